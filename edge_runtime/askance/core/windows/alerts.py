"""From runs of surprising windows to alerts with a start and an end."""

from askance.core.alerts import AlertBook, Cause
from askance.core.arrays import State
from askance.core.events import Alert, Event

# Hysteresis: an episode ends after this many windows in a row without an alarm.
CLEAR_WINDOWS = 3
# A change that an operator called normal alerts anew if it grows to this many times its peak.
WORSE = 2.0


class WindowAlerts:
    """At most one episode is in progress.

    One that an operator called normal has ended as an alert but goes on as `accepted`, so that
    the same change does not alert again while the model that knows it is on its way.
    """

    def __init__(self) -> None:
        self.book = AlertBook()
        self._calm = 0

    @property
    def current(self) -> Alert | None:
        return next(iter(self.book.active.values())).alert if self.book.active else None

    @property
    def accepted(self) -> bool:
        return bool(self.book.active) and not self.book.open_alerts()

    def extend(self, score: float, time: float) -> bool:
        """Count an alarm toward the episode in progress. False if it needs a new one."""
        if self.current is not None and score > WORSE * self.current.peak:
            self.book.apply(self.current.id, "worsened", time)
        if self.current is None:
            return False
        self._calm = 0
        if score > self.current.peak and not self.accepted:
            self.book.update(self.current.id, peak=score)
        return True

    def begin(self, alert: Alert) -> list[Event]:
        self.book.begin(alert)
        self._calm = 0
        return self.book.take_events()

    def calm(self, time: float, assessed: bool) -> list[Event]:
        """Count a window with no alarm."""
        self._calm += 1
        if self._calm < CLEAR_WINDOWS or self.current is None:
            return []
        return self.apply(self.current.id, "recovered" if assessed else "cannot assess", time)

    def apply(self, alert_id: str, cause: Cause, time: float) -> list[Event]:
        self.book.apply(alert_id, cause, time)
        return self.book.take_events()

    def model_changed(self) -> None:
        """An accepted change is for the new model to score."""
        if self.current is not None and self.accepted:
            self.book.apply(self.current.id, "adopted", self.current.start)

    def state(self) -> State:
        return {**self.book.state(), "calm": self._calm}

    def restore(self, state: State) -> None:
        self.book.restore(_from_format_1(state) if "current" in state else state)
        self._calm = state["calm"]


def _from_format_1(state: State) -> State:
    record = {"alert": state["current"], "phase": "accepted" if state["accepted"] else "open"}
    return {"active": [record] if state["current"] else [], "recent": state["recent"]}
