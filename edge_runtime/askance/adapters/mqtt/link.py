"""The link itself: a network thread that keeps a connection open, and the calls its owner makes."""

import math
import random
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from askance.adapters.broker import BrokerSettings, check_secrets
from askance.adapters.mqtt.causes import cause_of_error
from askance.adapters.mqtt.connection import BrokerConnection, ConnectOptions
from askance.adapters.mqtt.events import Connected, Disconnected, LinkEvent, Trouble
from askance.adapters.mqtt.queues import Counts, Inbox, Outgoing, SendQueue
from askance.adapters.mqtt.retain import RetainSupport
from askance.adapters.mqtt.size_limit import SizeLimit

_FIRST_RETRY_S = 0.2
_LAST_RETRY_S = 8.0
_STABLE_S = 5.0
_FLUSH_S = 3.0
_REFUSES_RETAINED = "it seems to take no retained messages; askance goes on without them"
_NOTHING_RETAINED = (
    "the broker takes no retained messages, so a tool that subscribes later sees this device's "
    "state only when it is next published"
)


class Link:
    """Use it as a context manager: leaving sends what is queued, then disconnects.

    It connects in the background, and reconnects and resubscribes for as long as it is open.
    Delivery is not promised: whatever matters must be sent again after `Connected`.
    With no broker it never connects, and is only something to wait on.
    `will` is a topic and a payload, retained if the broker retains anything.
    Each direction queues up to `buffer_bytes`.
    `poll` and `publish` belong to one thread; `wake` is safe anywhere, even in a signal handler.
    """

    def __init__(
        self,
        broker: BrokerSettings | None,
        client_id: str,
        subscriptions: Iterable[str],
        will: tuple[str, bytes] | None = None,
        buffer_bytes: int = 8 * 1024 * 1024,
    ) -> None:
        if broker:
            check_secrets(broker)  # each connection reads them afresh, so they can be rotated
        self.connected = False
        options = broker and ConnectOptions(
            broker, client_id, list(dict.fromkeys(subscriptions)), will
        )
        self._inbox = Inbox(buffer_bytes)
        self._queue = SendQueue(buffer_bytes)
        self._size_limit, self._retain = SizeLimit(), RetainSupport()
        self._connections = self._refused = self._dropped = 0
        self._closing = threading.Event()
        self._close_by = math.inf
        self._doorbell, self._button = socket.socketpair()
        self._button.setblocking(False)
        self._thread = threading.Thread(
            target=self._keep_connected, args=[options], name="mqtt", daemon=True
        )

    def __enter__(self) -> "Link":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._close_by = time.monotonic() + _FLUSH_S
        self._closing.set()
        self._wake_network_thread()
        self._thread.join(_FLUSH_S + 1 if self.connected else 0.2)
        self._button.close()
        self._doorbell.close()

    def poll(self, timeout_s: float) -> list[LinkEvent]:
        """What has happened since the last call, in order; waits if nothing has."""
        return self._inbox.take(max(timeout_s, 0.0))

    def wake(self) -> None:
        """Makes the current or next `poll` return at once."""
        self._inbox.wake()

    def publish(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> bool:
        """Never blocks. False means dropped and counted: the link is down, or its queue full."""
        if not (self.connected and self._queue.put(Outgoing(topic, payload, qos, retain))):
            self._refused += 1
            return False
        self._wake_network_thread()
        return True

    @property
    def behind(self) -> bool:
        """Whether received messages are still waiting to be polled."""
        return self._inbox.waiting

    @property
    def counts(self) -> Counts:
        inbox, unsent = self._inbox, self._refused + self._dropped
        return Counts(self._connections, inbox.received, inbox.shed, inbox.oversize, unsent)

    def _wake_network_thread(self) -> None:
        with suppress(BlockingIOError):
            self._button.send(b"!")

    def _keep_connected(self, options: ConnectOptions | None) -> None:
        retry_s = _FIRST_RETRY_S
        while options and not self._closing.is_set():
            started = time.monotonic()
            try:
                cause = self._run_connection(options)
            except Exception as error:  # nothing may end this thread: nobody would notice
                cause = cause_of_error(error, options.broker)
            if self.connected and time.monotonic() - started > _STABLE_S:
                retry_s = _FIRST_RETRY_S
            self._report_end(options.broker.address, cause)
            # The spread keeps a fleet from returning to a restarted broker all at once.
            self._closing.wait(retry_s * random.uniform(0.5, 1.0))
            retry_s = min(retry_s * 1.5, _LAST_RETRY_S)

    def _run_connection(self, options: ConnectOptions) -> str:
        options = replace(options, retains=self._retain.is_expected)
        connection = BrokerConnection(options, self._inbox, self._size_limit)
        patience_s = options.broker.keepalive_s / 4
        try:
            while not connection.ended and not self._finished(connection):
                connection.exchange(self._doorbell, 0.1 if self._closing.is_set() else patience_s)
                if connection.ready:
                    self._serve(connection, options)
        finally:
            self._dropped += len(connection.in_flight)
            connection.close(
                cleanly=not connection.ended and connection.drained and not self._queue
            )
        refused = connection.hung_up_on_retained or (
            not connection.accepted and self._accepts_plain_will(options)
        )
        self._retain.connection_ended(refused=refused)
        return _REFUSES_RETAINED if refused else connection.ended or "closed"

    def _accepts_plain_will(self, options: ConnectOptions) -> bool:
        """Tries the connection that has just failed again, with nothing retained."""
        if not (options.will and options.retains) or self._closing.is_set():
            return False
        plain = replace(options, subscriptions=(), retains=False)
        trial = BrokerConnection(plain, self._inbox, self._size_limit)
        try:
            while not (trial.ended or trial.ready or self._closing.is_set()):
                trial.exchange(self._doorbell, 1.0)
        finally:
            trial.close(cleanly=not trial.ended)
        return trial.accepted

    def _finished(self, connection: BrokerConnection) -> bool:
        flushed = connection.drained and not self._queue
        return self._closing.is_set() and (flushed or time.monotonic() > self._close_by)

    def _serve(self, connection: BrokerConnection, options: ConnectOptions) -> None:
        if not self.connected:
            self.connected = True
            self._connections += 1
            self._inbox.tell(Connected(), first=True)
            if not options.retains:
                self._inbox.tell(Trouble(_NOTHING_RETAINED, "retain"))
        while self._queue and connection.has_room:
            self._send(connection, self._queue.take())
        self._inbox.flush()

    def _send(self, connection: BrokerConnection, message: Outgoing) -> None:
        cause = "the broker hangs up on messages this large; raise its max_packet_size"
        if self._size_limit.allows(message.size, time.monotonic()):
            try:
                connection.send(message)
                return
            except ValueError as error:
                cause = str(error)
        self._dropped += 1
        self._inbox.tell(
            Trouble(f"did not send {message.size:,} bytes to {message.topic!r}: {cause}", "unsent")
        )

    def _report_end(self, address: str, cause: str) -> None:
        if self.connected:
            self.connected = False
            self._inbox.tell(Disconnected(f"lost the broker at {address}: {cause}"))
        else:
            self._inbox.tell(
                Trouble(f"cannot connect to the broker at {address}: {cause}", f"broker {cause}")
            )
        while self._queue:
            self._queue.take()
            self._dropped += 1
        self._inbox.flush()
