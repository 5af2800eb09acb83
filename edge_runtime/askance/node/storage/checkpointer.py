"""What is written to the disk, and when. Flash wears, so only alerts are written at once."""

import math
from contextlib import suppress

from msgspec.structs import replace

from askance.core.events import Alert, Event
from askance.node.event_queue import EventQueue
from askance.node.scoring.runner import ModelRunner
from askance.node.storage.event_log import EventLog
from askance.node.storage.sensor_history import HISTORY_NOTE, SensorHistory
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
        self._history_notes: dict[str, bytes] = {}  # these go with the next state that is saved
        self._outdated: set[str] = set()

    def start(self, before: SensorHistory, now: SensorHistory) -> None:
        """Records this config's sensors, and lets go of the states of long past ones."""
        self._outdated = set(before.states) - set(now.states)
        if now != before:
            self._history_notes = {HISTORY_NOTE: now.write(), **dict.fromkeys(self._outdated, b"")}
            self._state_is_behind = True
        if self._runner.has_moved:
            self.save_soon()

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
            notes = self._runner.notes() | self._history_notes if with_state else {}
        except Exception as error:  # the alerts must be stored all the same
            self._events.problem("memory", f"cannot save the watcher's state: {error}")
        self._state_is_behind = not self._log.commit(notes)
        if HISTORY_NOTE in notes and not self._state_is_behind:
            self._history_notes = {}
            for name in self._outdated:
                with suppress(OSError):  # it only takes room
                    self._files.remove(name)

    def _reconcile(self) -> list[Alert]:
        """No alert ends silently, nor is open unannounced, when one watcher replaces another."""
        outcome, self._runner.discontinuity = self._runner.discontinuity, None
        if outcome is None:
            return []
        held = {alert.id: alert for alert in self._runner.supervisor.open_alerts()}
        stream, alerts = self._runner.config.stream, []
        for logged in self._log.open_alerts():
            names = tuple(finding.name for finding in logged.sensors)
            remain = [name in stream.sensors for name in stream.names_now(names)]
            if logged.id not in held:
                is_removed = stream.descriptor.is_table and not any(remain)
                why, end = "sensor removed" if is_removed else outcome, self._events.time
                alerts.append(replace(logged, end=max(end, logged.start), outcome=why))
            elif not stream.descriptor.is_table or set(names) <= set(stream.sensors):
                del held[logged.id]  # else it is announced again, under today's names
        alerts += held.values()
        self._log.add(alerts)
        return alerts
