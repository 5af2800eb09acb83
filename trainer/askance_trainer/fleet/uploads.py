"""Pulling memories and models from devices, a few at a time, so that alerts keep their turn."""

import logging
import math
from itertools import islice

from askance.core.errors import AskanceError
from askance.protocol.messages import BlobRef, Chunk, Pull
from askance.protocol.transfer import Download
from askance_trainer.fleet import jobs
from askance_trainer.fleet.store.fleet_store import DISK_RETRY_S, FleetStore

MAX_UPLOADS_AT_ONCE = 8

log = logging.getLogger(__name__)


class Uploads:
    def __init__(self, store: FleetStore) -> None:
        self._store = store
        self._waiting: dict[str, BlobRef] = {}  # in order of arrival
        self._downloads: dict[str, Download] = {}
        self._failed: dict[str, BlobRef] = {}
        self._resume_at: dict[str, float] = {}  # for those whose files the disk has refused

    def review(self, device: str, in_use: BlobRef | None) -> None:
        """Queues the device's job once its files are here, or else the pull of the next one.

        The model in use is fetched even with no job, so that there is one to roll back to.
        """
        store, job = self._store, self._store.jobs.open_of(device)
        needed = job.parsed_request.blobs if job else []
        missing = [blob for blob in needed if not store.holds(device, blob)]
        if job and job.state == "uploading" and not missing:
            store.jobs.enqueue(job.id)
        if in_use and in_use != self._failed.get(device) and not store.holds(device, in_use):
            missing.append(in_use)
        download = self._downloads.get(device)
        if download and download.blob in missing[:1]:
            download.heard()
            return
        self._downloads.pop(device, None)
        if missing:
            self._waiting[device] = missing[0]
        else:
            self._waiting.pop(device, None)

    def forget(self, device: str) -> None:
        self._waiting.pop(device, None)
        self._downloads.pop(device, None)

    def retry_now(self, device: str) -> None:
        if device in self._downloads:
            self._downloads[device].retry_now()

    def take(self, device: str, chunk: Chunk, now_s: float) -> None:
        try:
            if device in self._downloads:
                self._downloads[device].take(chunk, now_s)
        except OSError as error:
            self._wait_for_disk(device, self._downloads[device].blob, error, now_s)

    def step(self, now_s: float) -> tuple[dict[str, Pull], set[str]]:
        """The pulls to send, and the devices whose transfer has ended, well or badly."""
        pulls, ended = {}, set()
        # One that has stalled goes on trying, but must not keep others waiting.
        room = MAX_UPLOADS_AT_ONCE - sum(not each.stalled for each in self._downloads.values())
        ready = (name for name in self._waiting if now_s >= self._resume_at.get(name, -math.inf))
        for device in [*self._downloads, *islice(ready, max(room, 0))]:
            download = self._downloads.get(device)
            blob = download.blob if download else self._waiting.pop(device)
            try:
                download = download or Download(blob, self._store.files(device))
                self._downloads[device] = download
                if pull := download.pull(now_s):
                    pulls[device] = pull
                    if download.trouble:
                        log.warning("%s: %s", device, download.trouble)
            except OSError as error:
                self._wait_for_disk(device, blob, error, now_s)
                continue
            except AskanceError as error:
                self._fail(device, blob, error)
            if download is None or download.done or device not in self._downloads:
                self.forget(device)
                ended.add(device)
        return pulls, ended

    def _fail(self, device: str, blob: BlobRef, error: AskanceError) -> None:
        self.forget(device)
        self._failed[device] = blob
        log.warning("%s: cannot fetch %s: %s", device, blob.name, error)
        if blob in jobs.blobs_needed(self._store, device):
            jobs.cancel(self._store, device, f"the upload failed: {error}")

    def _wait_for_disk(self, device: str, blob: BlobRef, error: OSError, now_s: float) -> None:
        """The fault is the service's own, so the request stands."""
        self.forget(device)
        self._waiting[device], self._resume_at[device] = blob, now_s + DISK_RETRY_S
        if job := self._store.jobs.open_of(device):
            jobs.note_wait(self._store, job, error)
        else:
            log.warning("%s: cannot store %s: %s", device, blob.name, error)
