"""From the job table to the workers, and from their results to releases."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from askance.core.errors import AskanceError
from askance.node.actions import Now
from askance_trainer.fleet import jobs, releases
from askance_trainer.fleet.store.fleet_store import DISK_RETRY_S, FleetStore
from askance_trainer.fleet.store.jobs import JobRow
from askance_trainer.fleet.task import Task, Workers, is_disk_full

log = logging.getLogger(__name__)


@dataclass
class _Attempt:
    future: Future[bytes]
    due_at: float = -math.inf  # when to collect it, if the disk has refused its result


class Dispatcher:
    """A job that the table calls running but no worker has, as after a crash, is started again.

    A full disk is no failure of a job. Its model waits here until its release is on the disk, and
    keeps its worker's place meanwhile.
    """

    def __init__(self, store: FleetStore, workers: Workers, wake: Callable[[], None]) -> None:
        self._store, self._workers, self._wake = store, workers, wake
        self._attempts: dict[int, _Attempt] = {}

    def step(self, now: Now) -> set[str]:
        """Gives the devices whose jobs have ended."""
        ended = set()
        for job_id, attempt in list(self._attempts.items()):
            if not attempt.future.done():
                continue
            job = self._store.jobs.get(job_id)
            if job is None or job.turn is None:
                del self._attempts[job_id]
            elif now.monotonic >= attempt.due_at and self._collect(job, attempt, now):
                ended.add(job.device)
                self._wake()  # the next step frees its worker's place
        for job in self._store.jobs.queue(self._workers.size + len(self._attempts)):
            waiting = job.id not in self._attempts and len(self._attempts) < self._workers.size
            if waiting and not self._start(job):
                ended.add(job.device)
        return ended

    def stop(self) -> None:
        """A clean stop is no failure of the jobs that it interrupts."""
        for job_id in self._attempts:
            self._store.jobs.take_back_attempt(job_id)

    def _start(self, job: JobRow) -> bool:
        request, files = job.parsed_request, self._store.files(job.device)
        if job.attempts >= jobs.MAX_ATTEMPTS:
            jobs.finish(self._store, job, f"the service stopped in {job.attempts} attempts")
            return False
        try:
            base = files.read(request.base.name) if request.base else None
            task = Task(files.read(request.memory.name), base)
        except OSError as error:
            jobs.finish(self._store, job, f"the service cannot read the upload: {error.strerror}")
            return False
        self._store.jobs.start_attempt(job.id)
        future = self._workers.submit(task)
        self._attempts[job.id] = _Attempt(future)
        future.add_done_callback(lambda _: self._wake())
        return True

    def _collect(self, job: JobRow, attempt: _Attempt, now: Now) -> bool:
        """Whether the job has ended. The attempt is kept until a later step finds that it has."""
        is_retry, attempt.due_at = attempt.due_at > -math.inf, now.monotonic + DISK_RETRY_S
        try:
            model = attempt.future.result()
        except AskanceError as error:
            jobs.finish(self._store, job, error)
            return True
        except Exception as error:  # the worker's, whatever it was
            if is_disk_full(error) and not is_retry:
                self._wait_for_disk(job, error)
                return False
            del self._attempts[job.id]
            return not is_disk_full(error) and self._count_failure(job, error)
        try:
            number = releases.create(self._store, job.device, model, "retraining", now.wall)
        except AskanceError as error:
            jobs.finish(self._store, job, error)
        except OSError as error:
            self._wait_for_disk(job, error)
            return False
        else:
            jobs.finish(self._store, job)
            log.info("%s: trained release %d", job.device, number)
        return True

    def _count_failure(self, job: JobRow, error: Exception) -> bool:
        log.warning("%s: attempt %d failed: %r", job.device, job.attempts, error)
        if job.attempts < jobs.MAX_ATTEMPTS:
            self._store.jobs.enqueue(job.id)
            return False
        jobs.finish(self._store, job, f"training failed {job.attempts} times: {error}")
        return True

    def _wait_for_disk(self, job: JobRow, error: Exception) -> None:
        self._store.jobs.take_back_attempt(job.id)
        jobs.note_wait(self._store, job, error)
