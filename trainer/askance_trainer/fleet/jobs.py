"""Retraining jobs. A device has one open job at most, so first come, first served is fair."""

import logging

from askance.protocol.messages import Answer, BlobRef, Request, truncate
from askance_trainer.fleet.store.fleet_store import FleetStore
from askance_trainer.fleet.store.jobs import JobRow

MAX_ATTEMPTS = 3

log = logging.getLogger(__name__)


def apply_request(store: FleetStore, device: str, request: Request | None, wall: float) -> None:
    """Opens a job for a new request, and closes one that the device no longer waits for."""
    if request is None or not store.jobs.for_request(device, request.id):
        cancel(store, device, "the device withdrew the request")
        if request is not None:
            store.jobs.add(device, request, wall)
            log.info("%s asks for a model: %r", device, request.reason)


def blobs_needed(store: FleetStore, device: str) -> list[BlobRef]:
    """The files that the device's open job trains from."""
    job = store.jobs.open_of(device)
    return job.parsed_request.blobs if job else []


def note_wait(store: FleetStore, job: JobRow, error: Exception) -> None:
    cause = getattr(error, "strerror", None) or error
    reason = truncate(f"waiting for the trainer's disk: {cause}")
    if job.reason != reason:
        store.jobs.set_reason(job.id, reason)
        log.error("%s: %s", job.device, reason)


def finish(store: FleetStore, job: JobRow, refusal: object = None) -> None:
    reason = None if refusal is None else truncate(refusal)
    store.jobs.finish(job.id, reason)
    if reason is not None:
        log.info("%s gets no model: %r", job.device, reason)


def cancel(store: FleetStore, device: str, reason: str) -> None:
    if job := store.jobs.open_of(device):
        finish(store, job, reason)


def answer(store: FleetStore, device: str, request: Request | None) -> Answer | None:
    job = store.jobs.for_request(device, request.id) if request else None
    return (
        Answer(job.request, job.reason) if job and job.state in ("released", "declined") else None
    )
