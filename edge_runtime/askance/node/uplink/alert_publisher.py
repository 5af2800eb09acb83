"""Publishes the event log on the public `alerts` and `notices` topics."""

import math
from collections import deque

from askance.node.actions import Publish
from askance.node.event_queue import EventQueue
from askance.node.storage.event_log import EventLog
from askance.protocol.entries import is_alert
from askance.protocol.messages import Entry
from askance.protocol.topics import topic

# Few enough for a broker that queues only ten messages for a client.
ANNOUNCEMENTS_IN_FLIGHT = 8
# Longer than the MQTT keepalive takes to expose a dead link.
ECHO_TIMEOUT_S = 120.0
_MOST_REPEATED = 256  # entries sent after one that has not come back, which go again with it


class AlertPublisher:
    """Publishes each entry for other tools, and again only if the link broke before it came back.

    A broker acknowledges what it drops or denies, so the device listens to its own topics. An entry
    is not passed over because a later one came back: a broker that throttles drops only some.
    """

    def __init__(self, device: str, log: EventLog, events: EventQueue) -> None:
        self._device, self._log, self._events = device, log, events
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
            self._events.solved(f"echo {self._topic(payload)}")

    def step(self, now_s: float) -> list[Publish]:
        if self._log.loaded != self._log_was_loaded:
            self.restart()
        for body, sent_s in list(self._unechoed.items()):
            if now_s - sent_s > ECHO_TIMEOUT_S:
                self._give_up(body, sent_s)
        in_flight = self._in_flight
        while in_flight and in_flight[0].body not in self._unechoed:
            self._log.cursors.announced = in_flight.popleft().position.sequence
        sent = in_flight[-1].position.sequence if in_flight else self._log.cursors.announced
        room = min(ANNOUNCEMENTS_IN_FLIGHT - len(self._unechoed), _MOST_REPEATED - len(in_flight))
        entries = self._log.read(sent, room) if room and sent < self._log.newest else []
        in_flight.extend(entries)
        self._unechoed.update((entry.body, now_s) for entry in entries)
        return [Publish(self._topic(entry.body), entry.body) for entry in entries]

    def _give_up(self, body: bytes, sent_s: float) -> None:
        del self._unechoed[body]
        denied = self._topic(body)
        if self._echoed_at.get(denied, -math.inf) < sent_s:
            self._events.problem(
                f"echo {denied}",
                f"the broker does not pass on {denied}: "
                "check that its ACL lets this device write and read its own topics",
            )

    def _topic(self, body: bytes) -> str:
        return topic(self._device, "alerts" if is_alert(body) else "notices")
