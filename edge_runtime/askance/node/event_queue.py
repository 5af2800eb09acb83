"""Collects alerts, notices and current problems from every part of the device."""

from collections.abc import Iterable

from askance.core.events import Event, Notice
from askance.protocol.messages import truncate


class EventQueue:
    """Events wait here until the checkpointer takes them to the log, at the end of a tick."""

    def __init__(self, wall: float) -> None:
        self.time = wall  # on the stream's clock, once a row has come
        self._queued: list[Event] = []
        self.problems: dict[str, str] = {}
        self._announced: dict[str, str] = {}

    def add(self, events: Iterable[Event]) -> None:
        self._queued += events

    def notice(self, kind: str, message: str) -> None:
        self._queued.append(Notice(kind, self.time, message))

    def problem(self, key: str, text: str) -> None:
        """Stays in the status until it is `solved`. One that comes and goes is announced once."""
        if key not in self.problems and self._announced.get(key) != text:
            self._announced[key] = text
            self.notice("problem", text)
        self.problems[key] = truncate(text)

    def solved(self, key: str) -> None:
        self.problems.pop(key, None)

    def take(self) -> list[Event]:
        events, self._queued = self._queued, []
        return events
