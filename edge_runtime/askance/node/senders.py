"""The two readers of the log: one for the public topics, one for the trainer service."""

import math
from collections import deque
from itertools import accumulate

from askance.node.actions import Publish
from askance.node.bulletin import Bulletin
from askance.node.log import Log
from askance.protocol.entries import is_alert
from askance.protocol.limits import BATCH_BYTES, MAX_OPEN_ALERTS
from askance.protocol.messages import Entries, Entry, OpenAlerts, Position
from askance.protocol.retry import Retry
from askance.protocol.topics import topic

# Few enough for a broker that queues only ten messages for a client.
ANNOUNCEMENTS_IN_FLIGHT = 8
# Longer than the MQTT keepalive takes to expose a dead link.
ECHO_TIMEOUT_S = 120.0
_MOST_REPEATED = 256  # entries sent after one that has not come back, which go again with it
_ENTRIES_A_BATCH = 64


class Announcer:
    """Publishes each entry for other tools, and again only if the link broke before it came back.

    A broker acknowledges what it drops or denies, so the device listens to its own topics. An entry
    is not passed over because a later one came back: a broker that throttles drops only some.
    """

    def __init__(self, device: str, log: Log, bulletin: Bulletin) -> None:
        self._device, self._log, self._bulletin = device, log, bulletin
        self._in_flight: deque[Entry] = deque()  # from the oldest that has not come back
        self._unechoed: dict[bytes, float] = {}  # the bodies of those, and when each was sent
        self._echoed_at: dict[str, float] = {}  # by topic
        self._log_was_loaded = log.loaded

    def restart(self) -> None:
        self._log_was_loaded = self._log.loaded
        self._in_flight.clear()
        self._unechoed.clear()

    def echoed(self, payload: bytes, now_s: float) -> None:
        if self._unechoed.pop(payload, None) is not None:
            self._echoed_at[self._topic(payload)] = now_s
            self._bulletin.solved(f"echo {self._topic(payload)}")

    def step(self, now_s: float) -> list[Publish]:
        if self._log.loaded != self._log_was_loaded:
            self.restart()
        for body, sent_s in list(self._unechoed.items()):
            if now_s - sent_s > ECHO_TIMEOUT_S:
                self._give_up(body, sent_s)
        flying = self._in_flight
        while flying and flying[0].body not in self._unechoed:
            self._log.marks.announced = flying.popleft().position.sequence
        sent = flying[-1].position.sequence if flying else self._log.marks.announced
        room = min(ANNOUNCEMENTS_IN_FLIGHT - len(self._unechoed), _MOST_REPEATED - len(flying))
        entries = self._log.read(sent, room) if room and sent < self._log.newest else []
        flying.extend(entries)
        self._unechoed.update((entry.body, now_s) for entry in entries)
        return [Publish(self._topic(entry.body), entry.body) for entry in entries]

    def _give_up(self, body: bytes, sent_s: float) -> None:
        del self._unechoed[body]
        denied = self._topic(body)
        if self._echoed_at.get(denied, -math.inf) < sent_s:
            self._bulletin.problem(
                f"echo {denied}",
                f"the broker does not pass on {denied}: "
                "check that its ACL lets this device write and read its own topics",
            )

    def _topic(self, body: bytes) -> str:
        return topic(self._device, "alerts" if is_alert(body) else "notices")


class Courier:
    """Sends one batch at a time, from wherever the service says its copy of the log ends.

    So a service restored from a backup gets again what it forgot.
    """

    def __init__(self, log: Log) -> None:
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
        self._log.marks.delivered = max(self._log.marks.delivered, after)

    def open_alerts(self) -> OpenAlerts | None:
        """For the service to compare with its own, once it has the whole log."""
        log = self._log
        if log.loaded and self._after == log.newest and len(log.marks.open) <= MAX_OPEN_ALERTS:
            return OpenAlerts(self._stored, tuple(log.marks.open))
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
