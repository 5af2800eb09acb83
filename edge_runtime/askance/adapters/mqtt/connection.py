"""One connection to the broker, from opening its socket to closing it. Runs on the network thread.

Each connection has a new paho client, so nothing from a dead connection is sent again unasked.
"""

import math
import select
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from askance.adapters.broker import BrokerSettings, credentials, tls_context
from askance.adapters.mqtt.causes import cause_of_early_hang_up, cause_of_refusal
from askance.adapters.mqtt.events import Message, Trouble
from askance.adapters.mqtt.queues import Inbox, Outgoing
from askance.adapters.mqtt.size_limit import ALWAYS_ACCEPTED_BYTES, SizeLimit

_IN_FLIGHT = 16
_TOPICS_A_REQUEST = 8  # the most that AWS IoT takes
_BURST = 512
_HANDSHAKE_S = 10.0
# An acknowledgement is overdue after the keepalive, or after this long and the time to send.
_ACKNOWLEDGE_S = 20.0
_SLOWEST_BYTES_A_SECOND = 500


@dataclass(frozen=True)
class ConnectOptions:
    """What every connection of a link says to the broker."""

    broker: BrokerSettings
    client_id: str
    subscriptions: Sequence[str]
    will: tuple[str, bytes] | None
    retains: bool = True  # False: neither the will nor any message has the retain flag


class _Sent(NamedTuple):
    size: int
    retain: bool


class BrokerConnection:
    """`ended` holds the cause once the connection is over."""

    _socket: socket.socket

    def __init__(self, options: ConnectOptions, inbox: Inbox, size_limit: SizeLimit) -> None:
        self.ended: str | None = None
        self.in_flight: dict[int, _Sent] = {}  # by message id, oldest first
        self._options = options
        self._inbox = inbox
        self._size_limit = size_limit
        self.accepted = False
        self._retained_one = self._overdue = False
        self._acknowledge_by = math.inf
        self._unanswered: dict[int | None, Sequence[str]] = {}
        self._largest_acknowledged = 0
        self._client = self._connect()
        self._deadline = time.monotonic() + _HANDSHAKE_S

    @property
    def ready(self) -> bool:
        return self.accepted and not self._unanswered

    @property
    def has_room(self) -> bool:
        return not self.ended and len(self.in_flight) < _IN_FLIGHT and not self._client.want_write()

    @property
    def drained(self) -> bool:
        return not self.in_flight and not self._client.want_write()

    @property
    def hung_up_on_retained(self) -> bool:
        """Whether it ended on a retained message, without ever having taken one."""
        waiting = any(sent.retain for sent in self.in_flight.values())
        return waiting and not (self._retained_one or self._overdue)

    def send(self, message: Outgoing) -> None:
        # Only an acknowledgement can show that the broker takes messages of this size.
        qos = 1 if message.size > ALWAYS_ACCEPTED_BYTES else message.qos
        retain = message.retain and self._options.retains
        sent = self._client.publish(message.topic, message.payload, qos, retain)
        if qos:
            self.in_flight[sent.mid] = _Sent(message.size, retain)
            if len(self.in_flight) == 1:
                self._await_oldest()

    def exchange(self, doorbell: socket.socket, timeout_s: float) -> None:
        """Waits for traffic or the doorbell, then reads and writes what it can."""
        client, link = self._client, self._socket
        if self.ended:
            return
        decrypted = isinstance(link, ssl.SSLSocket) and link.pending()
        due = self._acknowledge_by if self.ready else self._deadline
        readable, writable, _ = select.select(
            [link, doorbell],
            [link] if client.want_write() else [],
            [],
            0 if decrypted else max(0, min(timeout_s, due - time.monotonic())),
        )
        if doorbell in readable:
            doorbell.recv(4096)
        unread = bool(decrypted or link in readable) and self._read_burst()
        if writable:
            client.loop_write()
        client.loop_misc()
        if not self.ready and time.monotonic() > self._deadline:
            self.ended = self.ended or "no answer"
        # Behind a burst of messages, the acknowledgement may only be unread.
        elif time.monotonic() > self._acknowledge_by and not (self.ended or unread):
            self._overdue = True
            self.ended = (
                "it stopped answering messages; it may be frozen, or throttling this client"
            )

    def close(self, *, cleanly: bool) -> None:
        """Unless it is closed cleanly, the broker publishes the will."""
        if cleanly:
            self._client.disconnect()
        elif self.ended and self.in_flight:
            # A broker that throttles leaves small messages unacknowledged as well.
            suspect = (min if self._overdue else max)(sent.size for sent in self.in_flight.values())
            if suspect > self._largest_acknowledged:
                self._size_limit.hung_up_on(suspect, time.monotonic())
        self._socket.close()

    def _connect(self) -> Client:
        broker, will = self._options.broker, self._options.will
        client_id = broker.client_id or self._options.client_id
        client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.username_pw_set(*credentials(broker))
        if broker.tls:
            client.tls_set_context(tls_context(broker))
        if will:
            client.will_set(*will, qos=1, retain=self._options.retains)
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        client.on_disconnect = self._on_disconnect
        client.connect(broker.host, broker.port, round(broker.keepalive_s))
        return client

    def _read_burst(self) -> bool:
        """Whether it stopped before the messages did."""
        inbox, read = self._inbox, self._client.loop_read
        for _ in range(_BURST):
            before = inbox.received
            if read():
                self.ended = self.ended or "it broke the MQTT protocol"
            if inbox.received == before:
                return False
            if inbox.has_full_batch:
                break
        return True

    def _await_oldest(self) -> None:
        """Each message's time starts when it is the oldest, so a slow link is not a dead one."""
        self._acknowledge_by = math.inf
        if oldest := next(iter(self.in_flight.values()), None):
            allowed_s = _ACKNOWLEDGE_S + oldest.size / _SLOWEST_BYTES_A_SECOND
            keepalive_s = self._options.broker.keepalive_s
            self._acknowledge_by = time.monotonic() + min(allowed_s, keepalive_s)

    def _on_socket_open(self, _: Any, __: Any, opened: Any) -> None:
        self._socket = opened
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self.ended = cause_of_refusal(str(reason))
            return
        self.accepted = True
        topics = self._options.subscriptions
        for start in range(0, len(topics), _TOPICS_A_REQUEST):
            group = topics[start : start + _TOPICS_A_REQUEST]
            # With clean sessions QoS 1 would deliver nothing more, and it makes brokers
            # queue, then drop, a burst that TCP alone would carry.
            _, request = client.subscribe([(topic, 0) for topic in group])
            self._unanswered[request] = group

    def _on_subscribe(
        self, _: Any, __: Any, request: int, answers: list[ReasonCode], ___: Any
    ) -> None:
        for topic, answer in zip(self._unanswered.pop(request, ()), answers, strict=False):
            if answer.is_failure:
                self._inbox.tell(
                    Trouble(
                        f"the broker refused the subscription to {topic!r}; check its ACL",
                        "subscription",
                    )
                )

    def _on_message(self, _: Any, __: Any, message: MQTTMessage) -> None:
        topic = ""  # which no subscription matches
        with suppress(UnicodeDecodeError):
            topic = message.topic
        self._inbox.add(
            Message(topic, bytes(message.payload), bool(message.retain), message.timestamp)
        )

    def _on_publish(self, _: Any, __: Any, message_id: int, *___: Any) -> None:
        was_oldest = message_id == next(iter(self.in_flight), None)
        size, retain = self.in_flight.pop(message_id, (0, False))
        if was_oldest:
            self._await_oldest()
        self._retained_one |= retain
        self._largest_acknowledged = max(self._largest_acknowledged, size)
        self._size_limit.acknowledged(size)

    def _on_disconnect(self, _: Any, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        if reason == "Keep alive timeout":
            cause = "it stopped answering"
        elif self.accepted:
            cause = "it closed the connection"
        else:
            cause = cause_of_early_hang_up(self._options.broker)
        self.ended = self.ended or cause
