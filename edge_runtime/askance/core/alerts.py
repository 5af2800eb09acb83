"""The life of an alert, which is the same for every kind of stream."""

import math
from collections import deque
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from askance.core.arrays import State
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, alert_id

RECENT = 256  # ended alerts that an operator can still judge

# confirmed: an operator called it a fault. accepted: an operator called it normal, so it has ended
# for its readers, but its cause goes on and must not raise it again.
Phase = Literal["open", "confirmed", "accepted", "ended"]
Cause = Literal["recovered", "cannot assess", "merged", "adopted", "worsened", "normal", "fault"]

# Any other pair leaves the alert as it is: a confirmed fault, for one, is never adopted.
TRANSITIONS: dict[tuple[Phase, Cause], Phase] = {
    ("open", "recovered"): "ended",
    ("open", "cannot assess"): "ended",
    ("open", "merged"): "ended",
    ("open", "adopted"): "ended",
    ("open", "normal"): "accepted",
    ("open", "fault"): "confirmed",
    ("confirmed", "recovered"): "ended",
    ("confirmed", "cannot assess"): "ended",
    ("confirmed", "merged"): "ended",
    ("confirmed", "normal"): "accepted",
    ("accepted", "recovered"): "ended",
    ("accepted", "cannot assess"): "ended",
    ("accepted", "merged"): "ended",
    ("accepted", "adopted"): "ended",
    ("accepted", "worsened"): "ended",
    ("accepted", "fault"): "ended",
}
_ANNOUNCED = ("open", "confirmed")


class AlertRecord(msgspec.Struct):
    alert: Alert
    phase: Phase


class AlertBook:
    """The alerts whose cause goes on, the ids of recent ones, and the events not yet taken."""

    def __init__(self) -> None:
        self.active: dict[str, AlertRecord] = {}
        self.events: list[Event] = []
        self._recent: deque[str] = deque(maxlen=RECENT)

    def new_id(self, kind: str, subject: str, time: float) -> str:
        """Unused even where the clock stands still, or went back."""
        while (fresh := alert_id(kind, subject, time)) in self._recent or fresh in self.active:
            subject += "+"
        return fresh

    def begin(self, alert: Alert) -> None:
        if alert.since is None or not -math.inf < alert.since <= alert.start:
            alert = replace(alert, since=alert.start)
        self.active[alert.id] = AlertRecord(alert, "open")
        self._recent.append(alert.id)
        self.events.append(alert)

    def update(self, identity: str, announce: bool = False, **fields: Any) -> None:
        record = self.active[identity]
        record.alert = replace(record.alert, **fields)
        if announce and record.phase in _ANNOUNCED:
            self.events.append(record.alert)

    def apply(self, identity: str, cause: Cause, time: float) -> Phase:
        """Follow the table, announce an end, and return the phase that the alert is now in."""
        record = self.active.get(identity)
        if record is None:
            return "ended"
        before, record.phase = record.phase, TRANSITIONS.get((record.phase, cause), record.phase)
        if before in _ANNOUNCED and record.phase not in _ANNOUNCED:
            end = max(time, record.alert.start)
            self.events.append(replace(record.alert, end=end, outcome=cause))
        if record.phase == "ended":
            del self.active[identity]
        return record.phase

    def is_open(self, identity: str) -> bool:
        return identity in self.active and self.active[identity].phase in _ANNOUNCED

    def open_alerts(self) -> list[Alert]:
        return [record.alert for record in self.active.values() if record.phase in _ANNOUNCED]

    def knows(self, identity: str) -> bool:
        return identity in self.active or identity in self._recent

    def check_known(self, identity: str) -> None:
        if not self.knows(identity):
            raise AskanceError(f"there is no open or recent alert {identity!r}")

    def condense(self, first: int) -> None:
        """Of the events from that one on, keep only each alert's last."""
        fresh = self.events[first:]
        last = {event.id: event for event in fresh if isinstance(event, Alert)}
        self.events[first:] = [e for e in fresh if not isinstance(e, Alert) or last[e.id] is e]

    def take_events(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def state(self) -> State:
        return {"active": msgspec.to_builtins([*self.active.values()]), "recent": [*self._recent]}

    def restore(self, state: State) -> None:
        records = msgspec.convert(state["active"], list[AlertRecord])
        self.active = {record.alert.id: record for record in records}
        self._recent = deque(state["recent"], RECENT)
