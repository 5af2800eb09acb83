"""From the job table to the workers, and from their results to releases."""

import logging
import math
import sqlite3
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from askance.core.errors import AskanceError
from askance.node.actions import Now
from askance_trainer.fleet import jobs, releases
from askance_trainer.fleet.records import DISK_RETRY_S, Records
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

    def __init__(self, records: Records, workers: Workers, wake: Callable[[], None]) -> None:
        self._records, self._workers, self._wake = records, workers, wake
        self._attempts: dict[int, _Attempt] = {}

    def step(self, now: Now) -> set[str]:
        """Gives the devices whose jobs have ended."""
        ended = set()
        for job_id, attempt in list(self._attempts.items()):
            if not attempt.future.done():
                continue
            job = self._records.row("SELECT * FROM jobs WHERE id = ? AND turn IS NOT NULL", job_id)
            if job is None:
                del self._attempts[job_id]
            elif now.monotonic >= attempt.due_at and self._collect(job, attempt, now):
                ended.add(job["device"])
                self._wake()  # the next step frees its worker's place
        for job in jobs.in_line(self._records, self._workers.size + len(self._attempts)):
            waiting = job["id"] not in self._attempts and len(self._attempts) < self._workers.size
            if waiting and not self._start(job):
                ended.add(job["device"])
        return ended

    def stop(self) -> None:
        """A clean stop is no failure of the jobs that it interrupts."""
        for job_id in self._attempts:
            jobs.take_back_attempt(self._records, job_id)

    def _start(self, job: sqlite3.Row) -> bool:
        request, files = jobs.request_of(job), self._records.files(job["device"])
        if job["attempts"] >= jobs.MAX_ATTEMPTS:
            jobs.finish(self._records, job, f"the service stopped in {job['attempts']} attempts")
            return False
        try:
            base = files.read(request.base.name) if request.base else None
            task = Task(files.read(request.memory.name), base)
        except OSError as error:
            jobs.finish(self._records, job, f"the service cannot read the upload: {error.strerror}")
            return False
        self._records.run(
            "UPDATE jobs SET state = 'running', attempts = attempts + 1, reason = NULL"
            " WHERE id = ?",
            job["id"],
        )
        future = self._workers.submit(task)
        self._attempts[job["id"]] = _Attempt(future)
        future.add_done_callback(lambda _: self._wake())
        return True

    def _collect(self, job: sqlite3.Row, attempt: _Attempt, now: Now) -> bool:
        """Whether the job has ended. The attempt is kept until a later step finds that it has."""
        is_retry, attempt.due_at = attempt.due_at > -math.inf, now.monotonic + DISK_RETRY_S
        try:
            model = attempt.future.result()
        except AskanceError as error:
            jobs.finish(self._records, job, error)
            return True
        except Exception as error:  # the worker's, whatever it was
            if is_disk_full(error) and not is_retry:
                self._wait_for_disk(job, error)
                return False
            del self._attempts[job["id"]]
            return not is_disk_full(error) and self._count_failure(job, error)
        try:
            number = releases.create(self._records, job["device"], model, "retraining", now.wall)
        except AskanceError as error:
            jobs.finish(self._records, job, error)
        except OSError as error:
            self._wait_for_disk(job, error)
            return False
        else:
            jobs.finish(self._records, job)
            log.info("%s: trained release %d", job["device"], number)
        return True

    def _count_failure(self, job: sqlite3.Row, error: Exception) -> bool:
        log.warning("%s: attempt %d failed: %r", job["device"], job["attempts"], error)
        if job["attempts"] < jobs.MAX_ATTEMPTS:
            jobs.enqueue(self._records, job)
            return False
        jobs.finish(self._records, job, f"training failed {job['attempts']} times: {error}")
        return True

    def _wait_for_disk(self, job: sqlite3.Row, error: Exception) -> None:
        jobs.take_back_attempt(self._records, job["id"])
        jobs.note_wait(self._records, job, error)
