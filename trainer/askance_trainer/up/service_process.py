"""`askance serve` as a child process, which is started again if it dies or hangs.

It reports as it would to systemd, by the protocol of sd_notify(3).
"""

import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from askance.core.errors import AskanceError

_HUNG_AFTER_S = 120.0
_RESTART_AFTER_S = 5.0
_STOP_S = 20.0
_POLL_S = 0.2

log = logging.getLogger(__name__)


@contextmanager
def service_running(arguments: Sequence[str]) -> Iterator[None]:
    """Yields once the service is ready. If its first start fails, that is an error."""
    with (
        tempfile.TemporaryDirectory(prefix="askance-") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as reports,
    ):
        reports.bind(str(Path(folder) / "reports"))
        reports.settimeout(_POLL_S)
        service = _ServiceProcess(arguments, reports)
        watcher = threading.Thread(target=service.keep_running, daemon=True)
        try:
            if not service.wait_for_report():
                raise AskanceError("the service did not start, for the reason above")
            watcher.start()
            yield
        finally:
            service.stopping.set()
            if watcher.is_alive():
                watcher.join()
            service.end()


class _ServiceProcess:
    def __init__(self, arguments: Sequence[str], reports: socket.socket) -> None:
        self._arguments, self._reports = arguments, reports
        self.stopping = threading.Event()
        self._process = self._start()

    def wait_for_report(self) -> bool:
        """False if the process has ended or hangs, or is to be stopped."""
        since = time.monotonic()
        while self._process.poll() is None and time.monotonic() - since < _HUNG_AFTER_S:
            if self.stopping.is_set():
                break
            with suppress(TimeoutError):
                return bool(self._reports.recv(4096))
        return False

    def keep_running(self) -> None:
        while not self.stopping.is_set():
            if not self.wait_for_report() and not self.stopping.is_set():
                log.error("the service ended with status %d; starting it again", self.end())
                if not self.stopping.wait(_RESTART_AFTER_S):
                    with suppress(OSError):  # out of memory, say: the next turn tries again
                        self._process = self._start()

    def end(self) -> int:
        with self._process as process:
            process.terminate()
            try:
                return process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()
                return process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        module = ["askance_trainer.child_process", "askance", "serve"]
        reporting = {"NOTIFY_SOCKET": self._reports.getsockname(), "WATCHDOG_USEC": "20000000"}
        return subprocess.Popen(
            [sys.executable, "-m", *module, *self._arguments],
            stdin=subprocess.PIPE,
            env=os.environ | reporting,
            start_new_session=True,  # on Ctrl-C the device stops first
        )
