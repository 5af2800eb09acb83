"""The job table. A device has one open job at most, so first come, first served is fair.

A job is `uploading`, `queued` and `running`, and ends `released` or `declined`. Only a job that is
queued or running has a `turn`.
"""

import logging
import sqlite3

import msgspec

from askance.protocol.messages import Answer, BlobRef, Request, truncate
from askance_trainer.fleet.records import Records

MAX_ATTEMPTS = 3
_JOBS_KEPT = 200
_OPEN = "state IN ('uploading', 'queued', 'running')"

log = logging.getLogger(__name__)


def follow(records: Records, device: str, request: Request | None, wall: float) -> None:
    """Opens a job for a new request, and closes one that the device no longer waits for."""
    known = "SELECT 1 FROM jobs WHERE device = ? AND request = ?"
    if request is None or not records.row(known, device, request.id):
        cancel(records, device, "the device withdrew the request")
        if request is not None:
            records.run(
                "INSERT INTO jobs (device, request, body, state, created)"
                " VALUES (?, ?, ?, 'uploading', ?)",
                *(device, request.id, msgspec.json.encode(request).decode(), wall),
            )
            records.trim("jobs", device, _JOBS_KEPT)
            log.info("%s asks for a model: %r", device, request.reason)


def open_job(records: Records, device: str) -> sqlite3.Row | None:
    return records.row(f"SELECT * FROM jobs WHERE device = ? AND {_OPEN}", device)


def request_of(job: sqlite3.Row) -> Request:
    return msgspec.json.decode(job["body"], type=Request)


def blobs(job: sqlite3.Row | None) -> list[BlobRef]:
    request = job and request_of(job)
    return [blob for blob in (request.memory, request.base) if blob] if request else []


def enqueue(records: Records, job: sqlite3.Row) -> None:
    """To the back of the line, which is also where a failed attempt goes."""
    last = records.value("SELECT max(turn) FROM jobs WHERE turn IS NOT NULL") or 0
    records.run(
        "UPDATE jobs SET state = 'queued', turn = ?, reason = NULL WHERE id = ?",
        last + 1,
        job["id"],
    )


def take_back_attempt(records: Records, job_id: int) -> None:
    """For an attempt that was cut short through no fault of the job, which keeps its turn."""
    records.run(
        "UPDATE jobs SET state = 'queued', attempts = attempts - 1"
        " WHERE id = ? AND state = 'running'",
        job_id,
    )


def note_wait(records: Records, job: sqlite3.Row, error: Exception) -> None:
    reason = truncate(
        f"waiting for the trainer's disk: {getattr(error, 'strerror', None) or error}"
    )
    if job["reason"] != reason:
        records.run("UPDATE jobs SET reason = ? WHERE id = ?", reason, job["id"])
        log.error("%s: %s", job["device"], reason)


def in_line(records: Records, most: int) -> list[sqlite3.Row]:
    return records.rows("SELECT * FROM jobs WHERE turn IS NOT NULL ORDER BY turn LIMIT ?", most)


def finish(records: Records, job: sqlite3.Row, refusal: object = None) -> None:
    state, reason = ("released", None) if refusal is None else ("declined", truncate(refusal))
    records.run(
        "UPDATE jobs SET state = ?, reason = ?, turn = NULL WHERE id = ?", state, reason, job["id"]
    )
    if reason is not None:
        log.info("%s gets no model: %r", job["device"], reason)


def cancel(records: Records, device: str, reason: str) -> None:
    if job := open_job(records, device):
        finish(records, job, reason)


def answer(records: Records, device: str, request: Request | None) -> Answer | None:
    row = request and records.row(
        f"SELECT * FROM jobs WHERE device = ? AND request = ? AND NOT {_OPEN}", device, request.id
    )
    return Answer(row["request"], row["reason"]) if row else None
