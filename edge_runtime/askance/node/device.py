"""The device as a state machine: each call takes what happened and returns what to do.

It opens no socket and reads no clock, and no failure of its disk, broker, trainer or model stops
it from scoring.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.events import Alert, Verdict
from askance.core.model import Model
from askance.node.actions import Action, Now, Publish
from askance.node.event_queue import EventQueue
from askance.node.operating import supervise
from askance.node.scoring.ordered_watcher import StreamConfig
from askance.node.scoring.runner import ModelRunner, finite
from askance.node.storage.checkpointer import Checkpointer
from askance.node.storage.event_log import MAX_ENTRIES, EventLog, LogStorage
from askance.node.storage.sensor_history import HISTORY_NOTE, SensorHistory
from askance.node.storage.state_store import StateStore
from askance.node.updates.model_store import ModelStore
from askance.node.updates.retraining import RetrainingRequests
from askance.node.updates.updater import Updater
from askance.node.uplink.alert_publisher import AlertPublisher
from askance.node.uplink.connection import TrainerConnection
from askance.node.uplink.log_uploader import LogUploader
from askance.node.uplink.throttle import StatusThrottle
from askance.node.uplink.trainer_client import TrainerClient
from askance.protocol.keys import Identity
from askance.protocol.messages import Command, truncate
from askance.protocol.status import Phase, Status
from askance.protocol.topics import ROLL_CALL, topic
from askance.protocol.transfer import Files, prune

_MAX_PROBLEMS = 8
_MAX_PERIODS_SHOWN = 4
_UNPAIRED = "a model is needed, but no trainer is paired: `askance keys CONFIG` says how"


@dataclass(frozen=True, kw_only=True)
class DeviceDeps:
    """What the process gives a device: its config, its key, and access to the disk."""

    name: str
    version: str
    run: str  # random, and new at every start
    identity: Identity
    trainer: str | None  # the fingerprint to trust
    config: StreamConfig
    training: Mapping[str, Any]
    configured: bytes | AskanceError | None  # the config's model, or why it could not be read
    load_model: Callable[[bytes], Model]
    files: Files
    store: LogStorage
    max_entries: int = MAX_ENTRIES
    sources: Mapping[str, str] = field(default_factory=dict)  # a digest for each sensor


class Device:
    """Wires the parts together. `tick` runs each in turn, and every other event ends in a tick."""

    def __init__(self, deps: DeviceDeps, events: EventQueue) -> None:
        self._deps, self._events = deps, events
        name, files, config = deps.name, deps.files, deps.config
        self._state = state = StateStore(files, events)
        self._log = log = EventLog(deps.store, name, deps.run, events, deps.max_entries)
        history = SensorHistory.read(log.note(HISTORY_NOTE))
        renamed = history.renamed(deps.sources) | config.stream.renamed
        config = replace(config, stream=msgspec.structs.replace(config.stream, renamed=renamed))
        self._runner = runner = ModelRunner(config, events)
        models = ModelStore(files, config, deps.load_model, deps.configured)
        self._updater = updater = Updater(models, state, runner, events)
        self._requests = RetrainingRequests(models, state, runner, events, deps.training, deps.run)
        self._connection = TrainerConnection(name, deps.identity, deps.trainer, state, events)
        self._client = TrainerClient(
            self._connection,
            state,
            models,
            updater,
            self._requests,
            LogUploader(log),
            self._run_command,
        )
        self._checkpointer = Checkpointer(files, log, state, runner, events)
        self._publisher, self._throttle = AlertPublisher(name, log, events), StatusThrottle()
        self._online = self._streaming = False
        self._now = Now(events.time, 0.0)  # as of the latest message or command
        self._fed_at = 0.0
        self._refused = 0
        self._wanted: bytes | None = None
        self._blobs: set[str] | None = None
        self._echoes = [topic(name, "alerts"), topic(name, "notices")]
        self.subscriptions = [topic(name, "from-trainer"), ROLL_CALL, *self._echoes]
        self.will = (topic(name, "online"), b"offline")
        updater.start(lambda model: runner.start(model, log.note, files, history.states))
        self._checkpointer.start(history, history.continued(deps.sources, runner.name))

    def connected(self, now: Now) -> list[Action]:
        self._online, self._wanted = True, None
        self._publisher.restart()
        self._throttle.restart()
        self._connection.reconnect()
        return [Publish(self.will[0], b"online", retain=True), *self.tick(now)]

    def disconnected(self, now: Now) -> list[Action]:
        self._online = False
        self._connection.end_session()
        return self.tick(now)

    def receive(self, received: str, payload: bytes, now: Now) -> list[Action]:
        replies: list[Publish] = []
        self._now = now
        try:
            if received in self._echoes:
                self._publisher.echoed(payload, now.monotonic)
            elif received == ROLL_CALL:
                if payload in (b"", self._deps.name.encode()):
                    self._connection.reconnect()
            elif received == self.subscriptions[0]:
                replies = self._client.receive(payload, now.monotonic)
            else:
                raise AskanceError("it is on a foreign topic")
        except AskanceError:
            self._refused += 1
            return []
        return [*replies, *self.tick(now)]

    def feed(
        self, values: Array, times: Array, now: Now, unread: Array | None = None
    ) -> list[Action]:
        if len(times):
            self._streaming = self._checkpointer.memory_changed = True
            self._fed_at = now.monotonic
            self._runner.feed(values, times, unread)
        return self.tick(now)

    def verdict(self, alert_id: str, verdict: Verdict, now: Now) -> list[Action]:
        return self.command(Command("", verdict, alert_id), now)

    def command(self, command: Command, now: Now) -> list[Action]:
        """One that did not come through the trainer. Raises `AskanceError` if it cannot be done."""
        self._now = now
        self._run_command(command)
        return self.tick(now)

    def tick(self, now: Now) -> list[Action]:
        now_s, in_session = now.monotonic, self._connection.state == "connected"
        if not self._streaming:
            self._events.time = now.wall
        sends = self._client.fetch(now_s) if in_session else []
        self._updater.step()
        self._runner.check_model_fit()
        self._ask_for_model(now_s, in_session)
        self._prune_files()
        events = self._checkpointer.step(now_s)
        if self._online:
            status = self.status(now)
            sends += self._connection.hello(now_s)
            sends += self._client.send_updates(status, now_s) if in_session else []
            sends += self._publisher.step(now_s)
            sends += self._publish_state(status, now_s)
        return [*events, *sends]

    def stop(self, now: Now) -> list[Action]:
        self._throttle.restart()
        actions = self.tick(now)
        self._updater.stop()
        self._checkpointer.save_memory()
        return [*actions, Publish(*self.will, retain=True)]

    @property
    def former_sensors(self) -> list[str]:
        """Those that an earlier config had, and this one has not."""
        return self._runner.former_sensors

    def wanted(self) -> Array | None:
        return self._runner.supervisor.wanted(self._runner.live.wanted())

    def open_alerts(self) -> list[Alert]:
        return self._runner.supervisor.open_alerts()

    def site_maintenance_s(self, now: Now) -> float:
        """How much is left of the period that the whole site is in, or 0."""
        periods, time = self._runner.supervisor.periods, self._stream_time(now)
        return max([0.0, *(p.end - time for p in periods if p.has_begun and not p.sensors)])

    def surprise(self) -> dict[str, float | None]:
        return self._runner.surprise()

    def set_problem(self, key: str, text: str | None) -> None:
        """Adds a trouble of the process around the device to its status, or clears it."""
        if text is None:
            self._events.solved(f"outside {key}")
        else:
            self._events.problems[f"outside {key}"] = truncate(text)

    def status(self, now: Now) -> Status:
        runner, updater, cursors = self._runner, self._updater, self._log.cursors
        model, latest, updates = runner.live.watcher.model, runner.latest, self._state.updates
        phase: Phase = "probation" if updates.probation else "watching" if model else "collecting"
        return Status(
            device=self._deps.name,
            kind=runner.live.stream.kind,
            version=self._deps.version,
            phase=phase,
            progress=1.0 if model else float(runner.live.watcher.progress()),
            model=model.id if model else None,
            release=updates.running.number if updates.running else 0,
            provider=model.network.provider if model else None,
            rows=runner.rows,
            score=finite(latest.score) if latest else None,
            alarm=latest.alarm if latest else False,
            open_alerts=len(cursors.open),
            trainer=self._connection.state,
            retraining=self._requests.pending,
            download=updater.download.progress if updater.download else None,
            undelivered=max(0, self._log.newest - cursors.delivered),
            lost=cursors.lost,
            refused_messages=self._refused,
            problems=tuple(self._events.problems.values())[:_MAX_PROBLEMS],
            maintenance=tuple(
                truncate(f"{period.describe()}, set by {period.by}")
                for period in runner.supervisor.periods[:_MAX_PERIODS_SHOWN]
            ),
        )

    def _run_command(self, command: Command) -> None:
        if command.verb == "retrain":
            self._requests.want("an operator asked for it")
            return
        if command.verb == "normal" or command.verb == "fault":
            self._runner.verdict(command.alert, command.verb)
        else:
            time = self._stream_time(self._now)
            self._events.add(supervise(self._runner.supervisor, command, time, self._now.wall))
        self._checkpointer.save_soon()

    def _stream_time(self, now: Now) -> float:
        """The stream's clock, which has gone on since its last row."""
        if not self._streaming:
            return now.wall
        since_s = min(now.monotonic - self._fed_at, self._deps.config.stream.period_s)
        return self._events.time + since_s

    def _ask_for_model(self, now_s: float, in_session: bool) -> None:
        if self._streaming and not (self._requests.pending or self._state.updates.busy):
            self._requests.want(self._runner.live.watcher.retraining(self._events.time))
        if self._requests.pending and self._connection.state == "unpaired":
            self._events.problem("unpaired", _UNPAIRED)
        if in_session:
            in_use = self._state.updates.running
            self._requests.send_if_wanted(in_use.model if in_use else None, now_s)

    def _prune_files(self) -> None:
        request, needed = self._state.updates.request, self._updater.files_needed()
        needed |= {blob.name for blob in request.blobs} if request else set()
        # At the start, a partial file may be of a download that the trainer will offer again.
        if self._blobs is not None and needed != self._blobs and self._state.saved:
            with suppress(OSError):  # the state store says so, when the disk is at fault
                prune(self._deps.files, needed)
        self._blobs = needed

    def _publish_state(self, status: Status, now_s: float) -> list[Publish]:
        name, sends = self._deps.name, []
        if self._throttle.due((status.phase, status.model), status.without_counters(), now_s):
            sends.append(Publish(topic(name, "state"), msgspec.json.encode(status), retain=True))
        mask = self.wanted()
        wanted = b"" if mask is None else mask.tobytes()
        if wanted != self._wanted:
            self._wanted, sensors = wanted, self._deps.config.stream.sensors
            chosen = [s for column, s in enumerate(sensors) if mask is None or mask[column]]
            payload = msgspec.json.encode({"sensors": chosen})
            sends.append(Publish(topic(name, "wanted"), payload, retain=True))
        return sends
