"""`askance run` as a process on a real broker: intake, memory, processor time and start-up.

Memory and processor time are read from /proc, so it needs Linux.
"""

import functools
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from askance.adapters.mqtt import Message
from askance.core.model import Stream
from askance.core.settings import WatchSettings
from askance_trainer.fitting.settings import TrainingSettings
from askance_trainer.recordings.recording import Recording
from askance_trainer.training import train_model
from benchmarks.datasets import dataset
from benchmarks.ecg.abnormal import enrol
from benchmarks.ecg.records import read_record
from benchmarks.live import Bench, is_retraining, notices, open_bench, read_table, round_trips_s
from benchmarks.speed.row import Row
from tests.support.process import Running
from tests.support.site import PairedSite, until

SENSORS = 40
NAMES = [f"s{n}" for n in range(SENSORS)]
PERIOD_S = 300
Layout = Literal["own topics", "one topic", "stamped"]

_WATCH_S = 15
_FULL_MEMORY = 42 * 86400 // PERIOD_S
_BARE_SUBSCRIBER = """
import json, sys, paho.mqtt.client as mqtt
def on_message(client, _, message):
    if message.topic == "homeassistant/status":
        client.publish("homeassistant/device/bare/config", "")
    else:
        json.loads(message.payload)
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_message = on_message
client.on_subscribe = lambda *_: client.publish("homeassistant/device/bare/config", "")
client.connect("127.0.0.1", int(sys.argv[1]))
client.socket().setsockopt(6, 1, 1)
client.subscribe([("site/#", 0), ("homeassistant/status", 0)])
client.loop_forever()
"""


@functools.cache
def _rooms() -> pd.DataFrame:
    return read_table(dataset("rooms/history.csv")).iloc[:, :SENSORS].set_axis(NAMES, axis=1)


@functools.cache
def _rooms_model() -> bytes:
    stream, table = Stream("sensors", tuple(NAMES), PERIOD_S), _rooms()
    history = Recording("rooms", stream, table.index.to_numpy(), table.to_numpy())
    return train_model([history], WatchSettings(), TrainingSettings()).data


def _rooms_site(bench: Bench, layout: Layout) -> PairedSite:
    sensors = {
        name: {
            "own topics": {"topic": f"site/{name}", "field": "value"},
            "one topic": {"topic": "site/all", "field": name},
            "stamped": {"topic": "site/all", "field": name, "time_field": "t"},
        }[layout]
        for name in NAMES
    }
    return bench.site(_rooms_model(), PERIOD_S, sensors=sensors)


def _frames(start: int, count: int) -> Iterator[tuple[str, bytes]]:
    """The rooms' whole days over and over, with the time running on."""
    bodies, first = _bodies(), int(_rooms().index[0])
    for row in range(start, start + count):
        yield "site/all", b'{"t":%d,%s' % (first + row * PERIOD_S, bodies[row % len(bodies)])


@functools.cache
def _bodies() -> list[bytes]:
    rows = _rooms().round(2).to_dict("records")
    day = 86400 // PERIOD_S
    return [json.dumps(row)[1:].encode() for row in rows[: len(rows) // day * day]]


def _blast(bench: Bench, messages: Iterator[tuple[str, bytes]]) -> float:
    """Seconds until the subscriber is through. Packets are made beforehand: paho is too slow."""
    packets = b"".join(_packet(*m) for m in [*messages, ("homeassistant/status", b"online")])
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", bench.broker.port)
    with client.socket() as wire:
        wire.setblocking(True)
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wire.recv(4)  # CONNACK
        started = time.perf_counter()
        wire.sendall(packets)
        bench.wait_for_discovery()
        return time.perf_counter() - started


def _packet(topic: str, payload: bytes) -> bytes:
    body = len(topic).to_bytes(2, "big") + topic.encode() + payload
    high, low = divmod(len(body), 128)
    return bytes([0x30, low | 0x80, high] if high else [0x30, low]) + body


def _no_shedding(device: Running) -> None:
    device.stop()
    if any("overloaded" in line["message"] for line in device.log):
        raise SystemExit("the device dropped messages, so the figure would flatter it")


def _cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _megabytes(pid: int, key: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{key}:")[2].split()[0]) * 1024 / 1e6


def intake() -> Iterator[Row]:
    """Bursts of about a second, since TCP may stall either subscriber for a fifth of one."""
    values = _rooms().round(2).to_numpy()

    def singles(start: int, count: int) -> Iterator[tuple[str, bytes]]:
        for n in range(start, start + count):
            yield f"site/{NAMES[n % SENSORS]}", b'{"value":%.2f}' % values.flat[n % values.size]

    cases = (
        ("1 a message", "own topics", 1, singles, 50_000, "0.7x"),
        ("40 a message", "one topic", SENSORS, _frames, 50_000, "0.7x"),
        ("40 a message, each message a frame to score", "stamped", SENSORS, _frames, 10_000, ""),
    )
    for name, layout, each, make, count, bar in cases:
        with (
            open_bench() as bench,
            open_bench() as other,
            bench.device(_rooms_site(bench, layout)) as device,
            _bare_subscriber(other),
        ):
            runs = [[_blast(s, make(n * count, count)) for s in (bench, other)] for n in range(5)]
            _no_shedding(device)
        ours, bare = each * count / np.median(runs, axis=0)
        measured = f"{ours:,.0f} ({ours / bare:.2f}x)"
        yield Row(f"MQTT readings a second, {name}", measured, f"bare paho {bare:,.0f}", bar)


@contextmanager
def _bare_subscriber(bench: Bench) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", _BARE_SUBSCRIBER, str(bench.broker.port)]) as bare:
        try:
            bench.wait_for_discovery()
            yield
        finally:
            bare.kill()


def memory() -> Iterator[Row]:
    """10 million readings are 250,000 frames, or 2.4 years."""
    with open_bench() as bench, bench.device(_rooms_site(bench, "stamped")) as device:
        resident = []
        for start in range(0, 250_000, 1000):
            _blast(bench, _frames(start, 1000))
            resident.append(_megabytes(device.process.pid, "VmRSS"))
        peak = _megabytes(device.process.pid, "VmHWM")
        private = _megabytes(device.process.pid, "RssAnon")
        _no_shedding(device)
    early, late = np.median(resident[20:30]), np.median(resident[-10:])
    river = "import river.anomaly; print(open('/proc/self/status').read().split('VmHWM:')[1])"
    peer = int(subprocess.check_output([sys.executable, "-c", river]).split()[0]) * 1024 / 1e6
    yield Row(
        "Peak memory, 40 sensors",
        f"{peak:.0f} MB ({private:.0f} MB its own, the rest library code)",
        f"importing River {peer:.0f} MB",
        "75 MB",
    )
    yield Row("After 1 and 10 million readings", f"{early:.1f} and {late:.1f} MB", "", "flat")


def idle() -> Iterator[Row]:
    with open_bench() as bench, bench.device(_rooms_site(bench, "own topics")) as device:
        before = _cpu_s(device.process.pid)
        time.sleep(_WATCH_S)
        share = (_cpu_s(device.process.pid) - before) / _WATCH_S
    yield Row("An idle device", f"{share:.2%} of a core", "", "0.5%")


def ecg() -> Iterator[Row]:
    """Record 119 at 360 Hz, in real time, five chunks a second."""
    record = read_record("119").recording
    model, lead = enrol(record), record.values[108_000:, 0].astype(float).round(3)
    chunks = (json.dumps(lead[at : at + 72].tolist()).encode() for at in range(0, len(lead), 72))
    with open_bench() as bench:
        site = bench.site(model, 1, kind="ecg", stream={"topic": "ecg", "rate": 360})
        with bench.device(site) as device:
            for _ in range(100):  # the beat finder settles
                bench.link.publish("ecg", next(chunks))
            bench.catch_up()
            time.sleep(1)
            before, started = _cpu_s(device.process.pid), time.monotonic()
            for step in range(1, 5 * _WATCH_S + 1):
                bench.link.publish("ecg", next(chunks))
                time.sleep(max(0, started + step / 5 - time.monotonic()))
            share = (_cpu_s(device.process.pid) - before) / _WATCH_S
    yield Row("One live ECG stream", f"{share:.2%} of a core", "", "2%")


def start() -> Iterator[Row]:
    """From starting the process until a score is on the broker, with readings always coming."""
    times_s = []
    for _ in range(5):
        with open_bench(["askance/bench/home-assistant"]) as bench:
            site, frames, seen = _rooms_site(bench, "stamped"), _frames(0, 10_000), []
            started = time.perf_counter()
            with bench.device(site):
                while not any(map(_has_score, seen)):
                    bench.link.publish(*next(frames))
                    bench.catch_up(seen)
                times_s.append(time.perf_counter() - started)
    yield Row("Start to first score", f"{statistics.median(times_s):.2f} s", "", "1 s")


def retraining() -> Iterator[Row]:
    """With a full memory, six weeks of frames. The first trip may find the worker still loading."""
    with open_bench() as bench:
        site = _rooms_site(bench, "stamped").pair()
        with site.service(), bench.device(site) as device:
            _blast(bench, _frames(0, _FULL_MEMORY))
            for start in range(_FULL_MEMORY, _FULL_MEMORY + 400, 100):
                until(lambda: not is_retraining(device))
                asked = len(notices(device, "retraining"))
                _blast(bench, _frames(start, 100))  # which ends the last model's probation
                site.fleet("retrain", site.name)
                until(lambda asked=asked: len(notices(device, "retraining")) > asked)
            until(lambda: not is_retraining(device))
    trips_s = round_trips_s(device)
    measured = (
        f"{statistics.median(trips_s):.1f} s (the worst of {len(trips_s)}: {max(trips_s):.1f} s)"
    )
    yield Row("Retraining request to new model live", measured, "", "15 s")


def _has_score(event: object) -> bool:
    return isinstance(event, Message) and json.loads(event.payload).get("score") is not None


ROWS = {row.__name__: row for row in (intake, memory, idle, ecg, start, retraining)}
