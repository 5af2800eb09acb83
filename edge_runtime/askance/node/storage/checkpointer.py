"""What is written to the disk, and when. Flash wears, so only alerts are written at once."""

import math

import msgspec

from askance.core.events import Alert, Event
from askance.node.event_queue import EventQueue
from askance.node.scoring.runner import ModelRunner
from askance.node.storage.event_log import EventLog
from askance.node.storage.state_store import StateStore
from askance.protocol.transfer import Files

MEMORY_INTERVAL_S = 900.0  # the most of the working memory that a power cut can cost
_CURSORS_INTERVAL_S = 5.0


class Checkpointer:
    """Commits new events to the log at once, and saves the working memory now and then."""

    def __init__(
        self,
        files: Files,
        log: EventLog,
        state: StateStore,
        runner: ModelRunner,
        events: EventQueue,
    ) -> None:
        self._files, self._log, self._state = files, log, state
        self._runner, self._events = runner, events
        self.memory_changed = False
        self._memory_due_s = math.inf
        self._marks_due_s = -math.inf
        self._state_is_behind = False

    def step(self, now_s: float) -> list[Event]:
        """Logs the new events, each with the watcher's state after it, and returns them."""
        events = self._events.take()
        self._log.add(events)
        events += self._reconcile()
        if self.memory_changed:
            self._memory_due_s = min(self._memory_due_s, now_s + MEMORY_INTERVAL_S)
        if now_s >= self._memory_due_s:
            self.save_memory()
        elif events:
            self._commit(with_state=True)
        if now_s >= self._marks_due_s:
            self._marks_due_s = now_s + _CURSORS_INTERVAL_S
            if self._log.changed or self._state_is_behind:
                self._commit(with_state=self._state_is_behind)
            if not self._state.saved:
                self._state.save()
        return events

    def save_soon(self) -> None:
        """For an operator's command, which would not come again."""
        self._memory_due_s = -math.inf

    def save_memory(self) -> None:
        self._memory_due_s = math.inf
        try:
            self._files.write(self._runner.name, self._runner.live.memory())
        except Exception as error:  # a full disk, or a watcher in a bad way
            self._events.problem("memory", f"cannot save the working memory: {error}")
        else:
            self.memory_changed = False
            self._events.solved("memory")
        self._commit(with_state=True)

    def _commit(self, *, with_state: bool) -> None:
        notes = {}
        try:
            notes = self._runner.notes() if with_state else {}
        except Exception as error:  # the alerts must be stored all the same
            self._events.problem("memory", f"cannot save the watcher's state: {error}")
        self._state_is_behind = not self._log.commit(notes)

    def _reconcile(self) -> list[Alert]:
        """No alert ends silently, nor is open unannounced, when one watcher replaces another."""
        outcome, self._runner.discontinuity = self._runner.discontinuity, None
        if outcome is None:
            return []
        held = {alert.id: alert for alert in self._runner.supervisor.open_alerts()}
        alerts = [
            msgspec.structs.replace(alert, end=max(self._events.time, alert.start), outcome=outcome)
            for alert in self._log.open_alerts()
            if held.pop(alert.id, None) is None
        ]
        alerts += held.values()
        self._log.add(alerts)
        return alerts
