"""Readiness and the watchdog, by systemd's notification protocol (sd_notify(3))."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Supervisor:
    """Does nothing unless systemd started this process with `Type=notify`."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self._beat_s = int(os.environ.get("WATCHDOG_USEC", "20000000")) / 1e6 / 4
        self._next_beat = 0.0

    def ready(self) -> None:
        self._notify("READY=1")

    def alive(self, monotonic: float) -> None:
        """Call it from the loop that does the work, so that a stuck loop is restarted."""
        if monotonic >= self._next_beat:
            self._next_beat = monotonic + self._beat_s
            self._notify("WATCHDOG=1")

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """For one long step, during which neither the start nor the watchdog should time out."""
        usual, longer = os.environ.get("WATCHDOG_USEC"), round(seconds * 1e6)
        self._notify(f"EXTEND_TIMEOUT_USEC={longer}")
        if usual:
            self._notify(f"WATCHDOG_USEC={max(longer, int(usual))}")
        try:
            yield
        finally:
            if usual:
                self._notify(f"WATCHDOG_USEC={usual}\nWATCHDOG=1")

    def stopping(self) -> None:
        self._notify("STOPPING=1")

    def _notify(self, message: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier, suppress(OSError):
                notifier.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
