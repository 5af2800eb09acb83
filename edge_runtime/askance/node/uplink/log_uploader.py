"""Copies the event log to the trainer service, in acknowledged batches."""

from itertools import accumulate

from askance.node.storage.event_log import EventLog
from askance.protocol.limits import BATCH_BYTES, MAX_OPEN_ALERTS
from askance.protocol.messages import Entries, Entry, OpenAlerts, Position
from askance.protocol.retry import Retry

_ENTRIES_A_BATCH = 64


class LogUploader:
    """Sends one batch at a time, from wherever the service says its copy of the log ends.

    So a service restored from a backup gets again what it forgot.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._retry = Retry()
        self._after: int | None = None
        self._stored: Position | None = None
        self._batch: tuple[Entry, ...] = ()
        self._log_was_loaded = log.loaded

    def restart(self) -> None:
        self._log_was_loaded = self._log.loaded
        self._after, self._batch = None, ()
        self._retry.reset()

    def stored(self, position: Position | None) -> None:
        after = 0
        if self._batch and position == self._batch[-1].position:
            after = position.sequence
            self._log.settle(after, self._batch)
        elif position is not None:
            found = self._log.read(position.sequence - 1, 1)
            # Past the newest, or under another id, it is of a log that was wiped or restored.
            if found and found[0].position == position:
                after = position.sequence
        if after != self._after:  # a second answer to one batch must not start a second stream
            self._retry.reset()
        self._after, self._stored = after, position
        self._log.cursors.delivered = max(self._log.cursors.delivered, after)

    def open_alerts(self) -> OpenAlerts | None:
        """For the service to compare with its own, once it has the whole log."""
        log = self._log
        if log.loaded and self._after == log.newest and len(log.cursors.open) <= MAX_OPEN_ALERTS:
            return OpenAlerts(self._stored, tuple(log.cursors.open))
        return None

    def step(self, now_s: float) -> Entries | None:
        if self._log.loaded != self._log_was_loaded:
            self.restart()
        if self._after is None:
            return Entries(()) if self._retry.due(now_s) else None
        if self._after >= self._log.newest or not self._retry.due(now_s):
            return None
        entries = self._log.read(self._after, _ENTRIES_A_BATCH)
        sizes = accumulate(len(entry.body) + 64 for entry in entries)
        fitting = max(1, sum(size <= BATCH_BYTES for size in sizes))
        self._batch = tuple(entries[:fitting])
        return Entries(self._batch)
