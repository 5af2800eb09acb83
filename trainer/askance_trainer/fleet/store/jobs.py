"""Retraining jobs. Each is `uploading`, `queued` and `running`, and ends in one of two ways."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from askance.protocol.messages import Request
from askance_trainer.fleet.store.table import Table

JobState = Literal["uploading", "queued", "running", "released", "declined"]

_JOBS_KEPT = 200
_OPEN = "state IN ('uploading', 'queued', 'running')"


@dataclass(frozen=True)
class JobRow:
    id: int
    device: str
    request: str  # the id of the device's request
    body: str  # that request, as JSON
    state: JobState
    turn: int | None  # its place in the queue, while it is queued or running
    attempts: int
    reason: str | None  # why it was declined, or what it waits for
    created: float

    @property
    def parsed_request(self) -> Request:
        return msgspec.json.decode(self.body, type=Request)


class JobTable(Table[JobRow]):
    name, row_type = "jobs", JobRow

    def get(self, job_id: int) -> JobRow | None:
        return self._first("WHERE id = ?", job_id)

    def for_request(self, device: str, request_id: str) -> JobRow | None:
        return self._first("WHERE device = ? AND request = ?", device, request_id)

    def open_of(self, device: str) -> JobRow | None:
        return self._first(f"WHERE device = ? AND {_OPEN}", device)

    def latest_of(self, device: str) -> JobRow | None:
        return self._first("WHERE device = ? ORDER BY id DESC", device)

    def of_device(self, device: str) -> list[JobRow]:
        return self._select("WHERE device = ? ORDER BY id", device)

    def queue(self, most: int) -> list[JobRow]:
        return self._select("WHERE turn IS NOT NULL ORDER BY turn LIMIT ?", most)

    def add(self, device: str, request: Request, wall: float) -> None:
        self._run(
            "INSERT INTO jobs (device, request, body, state, created)"
            " VALUES (?, ?, ?, 'uploading', ?)",
            device,
            request.id,
            msgspec.json.encode(request).decode(),
            wall,
        )
        self._keep_last(_JOBS_KEPT, device)

    def enqueue(self, job_id: int) -> None:
        """To the back of the queue, which is also where a failed attempt goes."""
        last = self._value("SELECT max(turn) FROM jobs WHERE turn IS NOT NULL") or 0
        sql = "UPDATE jobs SET state = 'queued', turn = ?, reason = NULL WHERE id = ?"
        self._run(sql, last + 1, job_id)

    def start_attempt(self, job_id: int) -> None:
        self._run(
            "UPDATE jobs SET state = 'running', attempts = attempts + 1, reason = NULL"
            " WHERE id = ?",
            job_id,
        )

    def take_back_attempt(self, job_id: int) -> None:
        """For an attempt that was cut short through no fault of the job, which keeps its turn."""
        self._run(
            "UPDATE jobs SET state = 'queued', attempts = attempts - 1"
            " WHERE id = ? AND state = 'running'",
            job_id,
        )

    def set_reason(self, job_id: int, reason: str) -> None:
        self._run("UPDATE jobs SET reason = ? WHERE id = ?", reason, job_id)

    def finish(self, job_id: int, refusal: str | None) -> None:
        sql = "UPDATE jobs SET state = ?, reason = ?, turn = NULL WHERE id = ?"
        self._run(sql, "released" if refusal is None else "declined", refusal, job_id)
