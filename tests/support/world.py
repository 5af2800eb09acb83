"""Devices and a trainer service joined in memory, on a made-up clock and a link that misbehaves.

Their folders, databases, keys and ONNX Runtime sessions are real.
"""

import contextlib
import itertools
import json
import random
import sqlite3

import numpy as np
from paho.mqtt.client import topic_matches_sub

from askance.adapters.folder import Folder
from askance.adapters.key_file import load_identity
from askance.adapters.log_store import LogStore
from askance.adapters.models import load_model
from askance.core.events import Alert
from askance.core.settings import WatchSettings
from askance.node.actions import Now, Publish
from askance.node.device import Device, DeviceDeps
from askance.node.event_queue import EventQueue
from askance.node.scoring.ordered_watcher import StreamConfig
from askance.node.scoring.probation import PROBATION_ROWS
from askance.node.storage.event_log import MAX_ENTRIES
from askance_trainer.fleet import devices, overview, rollouts
from askance_trainer.fleet.service import SUBSCRIPTIONS, Service
from askance_trainer.fleet.store.fleet_store import open_store

from . import toy

TRUSTED = object()


class Crash(BaseException):
    """The process is gone."""


class Disk:
    """Stands between a device and its storage, to refuse writes or to crash around one."""

    def __init__(self):
        self.full = False
        self.crash_at = None  # counts the moments just before and just after each write
        self.moments = 0

    def wrap(self, real):
        disk = self

        class Wrapped:
            def __getattr__(self, name):
                method = getattr(real, name)
                writes = name in ("write", "append", "rename", "remove", "commit")
                return (lambda *arguments: disk.write(method, arguments)) if writes else method

        return Wrapped()

    def write(self, method, arguments):
        if self.full:
            raise OSError(28, "No space left on device")
        self._moment()
        result = method(*arguments)
        self._moment()
        return result

    def _moment(self):
        self.moments += 1
        if self.moments == self.crash_at:
            raise Crash


class Node:
    """One device. `raised` holds every alert that it ever showed, across its restarts."""

    def __init__(self, world, name, model, trainer):
        self.world, self.name, self.model = world, name, model
        self.folder, self.disk = world.folder / name, Disk()
        self.trainer = world.identity().fingerprint if trainer is TRUSTED else trainer
        self.stream, self.max_entries, self.load_model = toy.STREAM, MAX_ENTRIES, load_model
        self.make_watcher, self.settings, self.sources = toy.ToyWatcher, WatchSettings(), {}
        self.raised, self.notices = [], []
        self.device, self.online, self.accepted = None, True, 0
        self._times = itertools.count(1_700_000_000, 60)

    @property
    def fingerprint(self):
        return load_identity(self.folder).fingerprint

    @property
    def status(self):
        return self.device.status(self.world.now)

    def start(self):
        self.kill()
        identity, events = load_identity(self.folder), EventQueue(self.world.now.wall)
        self.store = LogStore(self.folder, lambda text: events.problem("damage", text))
        deps = DeviceDeps(
            name=self.name,
            version="test",
            run=self.world.random.randbytes(8).hex(),
            identity=identity,
            trainer=self.trainer,
            config=StreamConfig(self.stream, self.settings, self.make_watcher),
            sources=self.sources,
            training={},
            configured=self.model,
            load_model=self.load_model,
            files=self.disk.wrap(Folder(self.folder)),
            store=self.disk.wrap(self.store),
            max_entries=self.max_entries,
        )
        try:
            self.device = Device(deps, events)
        except Crash:
            return self.start()
        self.call("connected" if self.online and self.world.broker_up else "tick")
        return self

    def kill(self):
        if self.device:
            self.store.close()
        self.device = None

    def stop(self):
        self.call("stop")
        self.kill()

    def set_online(self, online):
        self.online = online
        self.call("connected" if online else "disconnected")

    def call(self, method, *arguments):
        try:
            actions = getattr(self.device, method)(*arguments, self.world.now)
        except Crash:
            self.start()
            return
        for action in actions:
            if isinstance(action, Publish):
                if self.online:
                    self.world.send(action)
            else:
                (self.raised if isinstance(action, Alert) else self.notices).append(action)

    def feed(self, readings):
        values = np.repeat(np.array(readings, np.float32)[:, None], len(self.stream.sensors), 1)
        self.call("feed", values, np.array([next(self._times) for _ in readings], float))

    def raise_alerts(self, count):
        self.feed([toy.HOT, toy.CALM] * count)

    def serve_probation(self):
        for _ in range(PROBATION_ROWS):
            self.feed([toy.CALM])

    def said(self, text):
        return [notice for notice in self.notices if text in notice.message]

    def troubled_by(self, text):
        return any(text in problem for problem in self.status.problems)


class World:
    def __init__(self, folder, seed=0, loss=0.0):
        """Each message is dropped, repeated and held back, each with the chance `loss`."""
        self.folder, self.random, self.loss = folder, random.Random(seed), loss
        self.now, self.nodes, self.broker_up = Now(1_700_000_000.0, 0.0), {}, True
        self.traffic, self._queue = [], []
        self.passes = lambda publish: publish
        self.workers, self.service, self._open = toy.ToyWorkers(), None, contextlib.ExitStack()
        self.start_service()

    def identity(self):
        return load_identity(self.folder / "fleet")

    def start_service(self):
        self.kill_service()
        self.store = self._open.enter_context(open_store(self.folder / "fleet"))
        self.service = Service(self.identity(), self.store, self.workers, lambda: None)
        self.send(*self.service.connected())

    def kill_service(self):
        self._open.close()
        self.service = None

    def close(self):
        self.kill_service()
        for node in self.nodes.values():
            node.kill()

    @contextlib.contextmanager
    def operator(self):
        with open_store(self.folder / "fleet") as store, store.transaction():
            yield store

    def add(self, name="plant", model=toy.model(), *, trainer=TRUSTED, approved=True, group=None):  # noqa: B008
        node = self.nodes[name] = Node(self, name, model, trainer)
        if approved:
            with self.operator() as store:
                devices.approve(store, name, node.fingerprint, group)
        return node.start()

    def release(self, node, data):
        with self.operator() as store:
            return rollouts.release_to(store, node.name, data, "a test", self.now.wall)

    def history(self, node, kind):
        with self.operator() as store:
            return [item for item in overview.history(store, node.name) if item["type"] == kind]

    def states(self, node):
        return {item["number"]: item["state"] for item in self.history(node, "release")}

    def set_broker(self, up):
        self.broker_up, self._queue = up, []
        for node in self.nodes.values():
            if node.device and node.online:
                node.call("connected" if up else "disconnected")
        if up and self.service:
            self.send(*self.service.connected())

    def send(self, *publishes):
        for publish in publishes if self.broker_up else ():
            self.traffic.append(publish)
            copies = 1 - (self.random.random() < self.loss) + (self.random.random() < self.loss)
            for passed in filter(None, [self.passes(publish)] * copies):
                delay_s = self.random.uniform(0, 3) if self.random.random() < self.loss else 0
                self._queue.append((self.now.monotonic + delay_s, passed))

    def step(self):
        """One round of deliveries. Time moves on when nothing is due."""
        due = [publish for at, publish in self._queue if at <= self.now.monotonic]
        self._queue = [item for item in self._queue if item[0] > self.now.monotonic]
        running = [node for node in self.nodes.values() if node.device]
        listeners = {}
        for node in running:
            for topic in node.device.subscriptions if node.online else ():
                listeners.setdefault(topic, []).append(node)
        for publish in due:
            for node in listeners.get(publish.topic, ()):
                node.call("receive", publish.topic, publish.payload)
        if not due:
            self.now = Now(self.now.wall + 1, self.now.monotonic + 1)
            for node in running:
                node.call("tick")
        if self.service:
            up = [(p.topic, p.payload) for p in due if topic_matches_sub(SUBSCRIPTIONS[0], p.topic)]
            self.send(*self.service.step(up, self.now))

    def run(self, seconds):
        end = self.now.monotonic + seconds
        self.until(lambda: self.now.monotonic >= end, seconds)

    def until(self, condition, within_s=3000):
        end = self.now.monotonic + within_s
        for _ in range(20_000):
            if condition():
                return
            assert self.now.monotonic <= end, [n.status for n in self.nodes.values() if n.device][
                :3
            ]
            self.step()
        raise AssertionError("messages go round for ever")

    def sql(self, statement):
        return self.store.database.execute(statement).fetchall()

    def count(self, rows):
        return self.sql(f"SELECT count(*) FROM {rows}")[0][0]

    def stored(self, node):
        """The alerts at the service, as (id, end)."""
        with self.operator() as store:
            query = "SELECT body FROM entries WHERE device = ? AND alert NOT NULL"
            rows = store.database.execute(query, [node.name]).fetchall()
        return [(body["id"], body["end"]) for body in (json.loads(row[0]) for row in rows)]

    def check(self, node):
        """What must hold after every fault in the table."""
        rows = node.status.rows
        node.raise_alerts(1)
        assert node.status.rows == rows + 2, "scoring goes on"
        assert node.raised[-1].outcome == "recovered", "the model in use is whole"
        last = (node.raised[-1].id, node.raised[-1].end)
        self.until(lambda: node.status.undelivered == 0 and last in self.stored(node))

        stored = self.stored(node)
        assert len(stored) == len(set(stored)), "no alert is stored twice"
        committed = {(alert.id, alert.end) for alert in node.raised} | set(_logged(node))
        assert len(committed - set(stored)) <= node.status.lost, "every drop is counted"

        if (record := node.folder / "record").exists():
            accepted = json.loads(record.read_text().splitlines()[0])["accepted"]
            assert accepted >= node.accepted, "the accepted release number never falls"
            node.accepted = accepted
        blobs = [p for p in node.folder.iterdir() if {".model", ".memory"} & set(p.suffixes)]
        assert len(blobs) <= 4, "the disk stays bounded"


def _logged(node):
    with contextlib.closing(sqlite3.connect(node.folder / "log.sqlite")) as database:
        bodies = [json.loads(row[0]) for row in database.execute("SELECT body FROM entries")]
    return [(body["id"], body["end"]) for body in bodies if body["type"] == "alert"]
