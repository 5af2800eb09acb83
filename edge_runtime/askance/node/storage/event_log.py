"""The device's log of alerts and notices. It is also the outbox: senders keep a place in it."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, islice
from typing import Protocol

import msgspec

from askance.core.events import Alert, Event
from askance.node.event_queue import EventQueue
from askance.protocol.entries import MAX_FINDINGS, write_event
from askance.protocol.messages import Entry, Position
from askance.protocol.packing import pack, unpack

MAX_ENTRIES = 200_000
MAX_UNSAVED = 2_000  # entries held in memory while the disk refuses them


class LogStorage(Protocol):
    """Entries and named notes, in one database. A failure is an `OSError`."""

    def newest(self) -> int:
        """The sequence number of the last entry, or 0."""

    def read(self, after: int, most: int) -> list[Entry]: ...

    def note(self, name: str) -> bytes | None: ...

    def commit(self, entries: Sequence[Entry], notes: Mapping[str, bytes], keep: int) -> int:
        """All on the disk, or none. Keeps `keep` entries, and gives the oldest one's number."""


class Cursors(msgspec.Struct):
    """How far each reader of the log has got. It is stored as the note "marks"."""

    announced: int = 0  # the broker has passed on every entry up to here
    delivered: int = 0  # the trainer service has stored every entry up to here
    lost: int = 0
    shed: int = 0  # of those, the ones past `delivered`, which must not be counted again
    open: dict[str, Alert] = {}  # the alerts that have no end yet


class EventLog:
    """Entries that the disk refuses wait in memory, and can be read and sent from there."""

    def __init__(
        self, store: LogStorage, device: str, run: str, events: EventQueue, most: int = MAX_ENTRIES
    ) -> None:
        self._store, self._device, self._events, self._most = store, device, events, most
        self._ids = (f"{run}-{number}" for number in count(1))
        self._unsaved: deque[Entry] = deque()
        self.loaded = False  # until then, sequence numbers are provisional
        self._saved_cursors = b""
        self.newest = 0
        self.cursors = Cursors()
        try:
            self._load()
        except OSError as error:
            self._cannot_store(error)

    @property
    def changed(self) -> bool:
        return bool(self._unsaved) or pack(self.cursors) != self._saved_cursors

    def open_alerts(self) -> list[Alert]:
        return list(self.cursors.open.values())

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            self.newest += 1
            position = Position(self.newest, next(self._ids))
            self._unsaved.append(Entry(position, write_event(event, self._device, position.id)))
            if isinstance(event, Alert) and event.end is None:
                self.cursors.open[event.id] = msgspec.structs.replace(
                    event, sensors=event.sensors[:MAX_FINDINGS]
                )
            elif isinstance(event, Alert):
                self.cursors.open.pop(event.id, None)

    def commit(self, notes: Mapping[str, bytes]) -> bool:
        try:
            if not self.loaded:
                self._load()
            cursors = pack(self.cursors)
            oldest = self._store.commit([*self._unsaved], {**notes, "marks": cursors}, self._most)
        except OSError as error:
            self._cannot_store(error)
            self._shed()
            return False
        self._unsaved.clear()
        self._saved_cursors = cursors
        self._events.solved("log")
        self.settle(oldest - 1)
        return True

    def read(self, after: int, most: int) -> list[Entry]:
        try:
            entries = self._store.read(after, most) if self.loaded else []
        except OSError as error:
            self._cannot_store(error)
            return []  # going on from memory would skip what is on the disk
        waiting = (entry for entry in self._unsaved if entry.position.sequence > after)
        return [*entries, *islice(waiting, most - len(entries))]

    def settle(self, through: int, arrived: Sequence[Entry] = ()) -> None:
        """Up to `through`, an entry that was undelivered and has not `arrived` is lost."""
        cursors = self.cursors
        new = sum(entry.position.sequence > cursors.delivered for entry in arrived)
        missing = max(0, through - cursors.delivered - new)
        counted = min(missing, cursors.shed)
        cursors.shed -= counted
        cursors.delivered = max(cursors.delivered, through)
        self._lose(missing - counted)

    def note(self, name: str) -> bytes | None:
        try:
            return self._store.note(name)
        except OSError as error:
            self._cannot_store(error)
            return None

    def _load(self) -> None:
        """If the store opens late, what was logged meanwhile goes after what it holds."""
        stored, note = self._store.newest(), self._store.note("marks")
        cursors = unpack(note, Cursors) if note else Cursors()
        self.cursors = Cursors(
            min(cursors.announced, stored),
            min(cursors.delivered, stored),
            cursors.lost + self.cursors.lost,
            cursors.shed,
            cursors.open | self.cursors.open,
        )
        self._unsaved = deque(
            Entry(Position(sequence, entry.position.id), entry.body)
            for sequence, entry in enumerate(self._unsaved, stored + 1)
        )
        self.newest, self.loaded = stored + len(self._unsaved), True

    def _shed(self) -> None:
        dropped = [self._unsaved.popleft() for _ in range(len(self._unsaved) - MAX_UNSAVED)]
        undelivered = sum(entry.position.sequence > self.cursors.delivered for entry in dropped)
        self.cursors.shed += undelivered
        self._lose(undelivered)

    def _lose(self, entries: int) -> None:
        if entries:
            self.cursors.lost += entries
            text = f"log entries dropped before a trainer service had them: {self.cursors.lost:,}"
            self._events.problem("lost", text)

    def _cannot_store(self, error: OSError) -> None:
        self._events.problem("log", f"cannot store alerts, which wait in memory: {error}")
