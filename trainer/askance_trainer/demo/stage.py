"""A broker, a trainer service and a paired device, as real processes on loopback."""

import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from askance.adapters.broker import BrokerSettings
from askance.adapters.mqtt import Link, Message
from askance.core.errors import AskanceError
from askance.core.events import Event
from askance.protocol.entries import read_event
from askance.protocol.status import Status
from askance.protocol.topics import topic
from askance_trainer.up.pairing import pair

DEVICE = "demo"

_STATE = topic(DEVICE, "state")
_PATIENCE_S = 180
_STOP_S = 10


class Stage:
    """The demo's view of the device: what any other client of the broker would see."""

    def __init__(self, link: Link, folder: Path, processes: Mapping[str, subprocess.Popen[bytes]]):
        self._link, self._folder, self._processes = link, folder, processes
        self._entries: set[bytes] = set()
        self._status: Status | None = None
        self.on_event: Callable[[Event], None] = lambda _: None

    @property
    def status(self) -> Status:
        self.wait_until(lambda: self._status is not None, "the device to start")
        assert self._status is not None
        return self._status

    def publish(self, name: str, reading: Mapping[str, object]) -> None:
        self._link.publish(name, msgspec.json.encode(reading))

    def listen(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left_s := deadline - time.monotonic()) > 0:
            for message in self._link.poll(left_s):
                if isinstance(message, Message):
                    self._take(message)
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise AskanceError(f"the demo's {name} stopped:\n{self._log(name)}")

    def wait_until(self, done: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not done():
            if time.monotonic() > deadline:
                logs = "\n".join(map(self._log, ("device", "trainer")))
                raise AskanceError(f"the demo gave up waiting for {what}:\n{logs}")
            self.listen(0.05)

    def stop_device(self) -> Status:
        """Its last word on itself."""
        device = self._processes["device"]
        self._processes = {name: p for name, p in self._processes.items() if p is not device}
        self.listen(0.5)
        _stop(device)
        self.listen(0.3)
        return self.status

    def _take(self, message: Message) -> None:
        if message.topic == _STATE:
            self._status = msgspec.json.decode(message.payload, type=Status)
        elif message.payload not in self._entries:  # an entry may be sent twice
            self._entries.add(message.payload)
            self.on_event(read_event(message.payload))

    def _log(self, name: str) -> str:
        return (self._folder / f"{name}.log").read_text()[-2000:]


@contextmanager
def open_stage(device_config: Mapping[str, Any]) -> Iterator[Stage]:
    with ExitStack() as stack:
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, previous)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="askance-demo-")))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        url = f"mqtt://127.0.0.1:{port}"
        _write_configs(folder, url, device_config)
        commands = {
            "broker": ["askance_trainer.demo.broker", str(port)],
            "trainer": ["askance", "serve", "trainer.yaml"],
            "device": ["askance", "run", "device.yaml"],
        }
        processes = {
            name: stack.enter_context(_running(folder, name, command))
            for name, command in commands.items()
        }
        topics = [_STATE, topic(DEVICE, "alerts"), topic(DEVICE, "notices")]
        link = stack.enter_context(Link(BrokerSettings(url=url), "askance.narrator", topics))
        stage = Stage(link, folder, processes)
        stage.wait_until(lambda: stage.status.trainer == "connected", "the trainer to answer")
        yield stage


def _write_configs(folder: Path, url: str, device_config: Mapping[str, Any]) -> None:
    """And pair the two, as `askance keys` and `askance fleet approve` would."""
    fingerprint = pair(DEVICE, folder / "device", folder / "trainer")
    paired = {"device": DEVICE, "trainer": {"fingerprint": fingerprint}, **device_config}
    for name, config in (("trainer", {}), ("device", paired)):
        whole = {"broker": {"url": url}, "state_dir": name, **config}
        (folder / f"{name}.yaml").write_text(json.dumps(whole))


@contextmanager
def _running(folder: Path, name: str, command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / f"{name}.log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "askance_trainer.child_process", *command],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # on Ctrl-C they are stopped in order, from here
        )
    with process:
        try:
            yield process
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_S)
    except subprocess.TimeoutExpired:
        process.kill()
