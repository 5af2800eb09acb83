"""The loop of `askance run`: messages to the intake, its rows to the device, its actions out."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from askance.adapters.clock import read_clock
from askance.adapters.config import Config
from askance.adapters.lines import LineReader
from askance.adapters.mqtt import Connected, Disconnected, Link, LinkEvent, Message, Trouble
from askance.adapters.problems import Problems
from askance.adapters.signals import stop_requests
from askance.adapters.state_folder import open_device
from askance.adapters.systemd import Supervisor
from askance.core.errors import AskanceError
from askance.core.events import Alert
from askance.node.actions import Action, Now, Publish
from askance.node.device import Device
from askance.node.intake.sensors import SensorIntake
from askance.node.intake.waveform import WaveformIntake

_TICK_S = 1.0

log = logging.getLogger(__name__)


def run_device(config: Config) -> None:
    """Returns after SIGTERM or Ctrl-C, or at the end of standard input if that is the stream."""
    with open_device(config, read_clock()) as device, ExitStack() as stack:
        process = _Process(config, device)
        if config.prometheus.port:
            process.serve_metrics(stack, config.prometheus.host, config.prometheus.port)
        process.run(stack.enter_context(stop_requests(process.link.wake)))


class _Process:
    def __init__(self, config: Config, device: Device) -> None:
        self._device = device
        self._name = name = config.device or ""
        self._intake = (
            WaveformIntake(config.waveform, read_clock())
            if config.waveform
            else SensorIntake(config.stream, config.sensors, config.lateness_s, read_clock())
        )
        self._home = None
        if config.home_assistant.discovery:
            from askance.adapters.home_assistant import HomeAssistant  # loaded only when used

            sensors, removed = tuple(config.sensors), device.former_sensors
            self._home = HomeAssistant(name, config.home_assistant, sensors, removed)
            self._home.already_told(device.open_alerts())
        own_topics = [*device.subscriptions, *(self._home.subscriptions if self._home else ())]
        self._own_topics = set(own_topics)
        topics = [*own_topics, *self._intake.subscriptions]
        self.link = Link(config.broker, f"askance-{name}", topics, device.will)
        from_stdin = config.waveform and config.waveform.stdin
        if from_stdin and sys.stdin is None:
            raise AskanceError("stream.stdin is set, but standard input is closed")
        self._lines = LineReader(sys.stdin.fileno(), self.link.wake) if from_stdin else None
        self._problems = Problems(device.set_problem)
        self._supervisor = Supervisor()
        self._update_metrics: Callable[[Now], None] | None = None
        self._next_tick = -math.inf

    def serve_metrics(self, stack: ExitStack, host: str, port: int) -> None:
        from askance.adapters.prometheus import serving  # the library takes time and memory

        metrics, device, link = stack.enter_context(serving(host, port)), self._device, self.link

        def update(now: Now) -> None:
            status, stats = device.status(now), self._intake.stats
            metrics.update(status, device.surprise(), link.counts, link.connected, stats)

        self._update_metrics = update

    def run(self, stopping: Callable[[], bool]) -> None:
        status = self._device.status(read_clock())
        model = f"model {status.model} on {status.provider}" if status.model else "no model yet"
        log.info("%s started with %s", self._name, model)
        self._tick(read_clock())
        with self.link:
            self._supervisor.ready()
            while not (stopping() or (self._lines and self._lines.ended)):
                self._turn()
            self._supervisor.stopping()
            self._advance(read_clock(), flush=True)
            self._report_notes(read_clock())
            self._act(self._device.stop(read_clock()))
        log.info("%s stopped after %d rows", self._name, self._device.status(read_clock()).rows)

    def _turn(self) -> None:
        events = self.link.poll(min(self._next_tick, self._intake.due) - time.monotonic())
        receive, own_topics, arrived = self._intake.receive, self._own_topics, None
        for event in events:
            if type(event) is Message and event.topic not in own_topics:
                arrived = event.arrived
                receive(event.topic, event.payload, event.retained, arrived)
            else:
                self._handle(event, read_clock())
        if self._lines and isinstance(self._intake, WaveformIntake):
            self._intake.receive_lines(*self._lines.take())
        now = read_clock()
        # Frames must not close ahead of the readings that are still queued for them.
        lag_s = now.monotonic - arrived if arrived and self.link.behind else 0.0
        self._advance(Now(now.wall - lag_s, now.monotonic - lag_s))
        if now.monotonic >= self._next_tick:
            self._tick(read_clock())

    def _handle(self, event: LinkEvent, now: Now) -> None:
        match event:
            case Message() if event.topic in self._device.subscriptions:
                self._act(self._device.receive(event.topic, event.payload, now))
            case Message() if self._home:
                try:
                    asked = self._home.receive(event.topic, event.payload, event.retained, now.wall)
                    for command in asked:
                        self._act(self._device.command(command, now))
                except AskanceError as error:
                    log.warning("refused a request from Home Assistant: %s", error)
                self._next_tick = now.monotonic
            case Connected():
                log.info("connected to the broker")
                self._problems.clear("broker")
                self._act(self._device.connected(now))
                self._poll_sensors()
                if self._home:
                    self._home.forget()
                self._next_tick = now.monotonic
            case Disconnected():
                log.warning("%s", event.cause)
                self._act(self._device.disconnected(now))
            case Trouble():
                self._problems.report(event.subject, event.cause, now.monotonic)

    def _advance(self, now: Now, flush: bool = False) -> None:
        fed = False
        for values, times in self._intake.advance(now, self._device.wanted(), flush):
            self._act(self._device.feed(values, times, read_clock(), self._intake.unread(values)))
            self._supervisor.alive(time.monotonic())
            fed = True
        if fed:
            self._poll_sensors()

    def _poll_sensors(self) -> None:
        for poll in self._intake.polls(self._device.wanted()):
            self.link.publish(poll.topic, poll.payload, qos=0)

    def _tick(self, now: Now) -> None:
        self._next_tick = now.monotonic + _TICK_S
        self._report_notes(now)
        self._problems.expire(now.monotonic)
        self._act(self._device.tick(now))
        if self._home and self.link.connected:
            status, alerts = self._device.status(now), self._device.open_alerts()
            maintenance_s = self._device.site_maintenance_s(now)
            self._act(self._home.update(status, alerts, now.monotonic, maintenance_s))
        if self._update_metrics:
            self._update_metrics(now)
        self._supervisor.alive(now.monotonic)

    def _report_notes(self, now: Now) -> None:
        for subject, text in self._intake.stats.take_notes().items():
            self._problems.report(f"input {subject}", f"{subject}: {text}", now.monotonic)

    def _act(self, actions: Iterable[Action]) -> None:
        for action in actions:
            if self._home and isinstance(action, Alert):
                self._home.note(action)
            if isinstance(action, Publish):
                self.link.publish(action.topic, action.payload, retain=action.retain)
            elif not isinstance(action, Alert):
                log.info("%s", action.message, extra={"event": action})
            elif action.end is None:
                log.warning("alert %s: %s", action.id, action.message, extra={"event": action})
            else:
                log.info("alert %s ended: %s", action.id, action.outcome, extra={"event": action})
