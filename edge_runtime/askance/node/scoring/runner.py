"""Scoring that goes on whatever fails: across restarts, model swaps and faults in a watcher."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.events import Event, Verdict
from askance.core.kinds import differing_frames, differing_sensors, is_same_site, with_column_order
from askance.core.model import Model
from askance.core.results import Result, Results
from askance.core.supervision.supervisor import Supervisor
from askance.node.event_queue import EventQueue
from askance.node.scoring.ordered_watcher import OrderedWatcher, Snapshot, StreamConfig
from askance.node.scoring.probation import Probation
from askance.node.storage.sensor_history import state_name
from askance.protocol.formats import NewerFormat
from askance.protocol.transfer import Files

ReadNote = Callable[[str], bytes | None]

_SUPERVISOR_NOTE = "supervisor"


class ModelRunner:
    """Feeds the `live` watcher, and during probation also the old one that it would replace."""

    def __init__(self, config: StreamConfig, events: EventQueue) -> None:
        self.config, self._events = config, events
        stream = config.stream
        self.name = state_name(stream, stream.sensors)
        self.live: OrderedWatcher  # from `start` on
        self.has_moved = False  # its state came from that of other sensors
        self.supervisor = Supervisor(stream, lambda: self.live.watcher.open_alerts())
        self.probation: Probation | None = None
        self.latest: Result | None = None
        self.rows = 0
        self.former_sensors: list[str] = []
        # Why the open alerts may no longer be those in the log.
        self.discontinuity: str | None = "restarted"
        self._failures, self._is_scoring = 0, True
        self._fit_checked_for: Model | None = None

    def start(
        self, model: Model | None, note: ReadNote, files: Files, recent: Sequence[str]
    ) -> None:
        """`recent` names the latest saved states, newest first."""
        self._restore_supervisor(note(_SUPERVISOR_NOTE))
        name, saved = self._find_state(note, files, recent)
        order = saved.sensors if saved else ()
        stream = (
            self.config.stream_for(model) if model else with_column_order(self.config.stream, order)
        )
        self.live = OrderedWatcher(self.config, stream, model)
        if saved is None or not (stream.descriptor.is_table or saved.sensors == stream.sensors):
            return
        try:
            memory = self._read(files.read(name), "memory")
        except OSError:
            memory = None
        try:
            self.live.restore(saved, memory)
            self.has_moved = name != self.name
        except Exception as error:  # whatever is wrong with it, the device must start
            self._events.notice("problem", f"starting without the saved state: {error!r}")
            self.live = OrderedWatcher(self.config, stream, model)

    def _find_state(
        self, note: ReadNote, files: Files, recent: Sequence[str]
    ) -> tuple[str, Snapshot | None]:
        """The newest state of this site at this interval, and its name.

        One with only a few of today's sensors was probably a mistake, and comes last.
        """
        stream, names = self.config.stream, [self.name]
        if stream.descriptor.is_table and self.name not in recent[:1]:
            # askance 0.1.0 kept no list of its states, but each has a file of its memory.
            stored = sorted(name for name in files.names() if name.startswith("memory-"))
            names = [*dict.fromkeys([*recent, self.name, *stored])]
        last_resort: tuple[str, Snapshot | None] = self.name, None
        for name in names:
            saved = self._read(note(name), "state")
            if saved is None or state_name(stream, saved.sensors) != name:
                continue
            if is_same_site(stream, saved.sensors) or name == self.name:
                if 2 * len(saved.sensors) >= len(stream.sensors):
                    return name, saved
                last_resort = last_resort if last_resort[1] else (name, saved)
        return last_resort

    def feed(self, values: Array, times: Array, unread: Array | None) -> None:
        self._events.time = float(times[-1])
        results = self.supervisor.feed(self._score, values, times, unread)
        self._events.add(results.events)
        if len(results) and self._is_scoring:
            self.rows += len(results)
            self.latest = results.row(-1)

    def notes(self) -> dict[str, bytes]:
        """What `start` needs, by name."""
        supervised = Snapshot(self.config.stream.sensors, self.supervisor.state())
        return {self.name: self.live.state(), _SUPERVISOR_NOTE: supervised.write()}

    def verdict(self, alert_id: str, verdict: Verdict) -> None:
        self._events.add(self.supervisor.verdict(self._judge, alert_id, verdict, self._events.time))

    def _score(self, values: Array, times: Array, unread: Array | None) -> Results:
        """Never raises, so that hard limits are checked whatever becomes of the watcher."""
        old = None
        if self.probation:
            with suppress(Exception):  # an old model that fails is no mark against the new one
                old = self.probation.shadow.feed(values, times, unread)
        try:
            results = self.live.feed(values, times, unread)
        except Exception as error:  # from ONNX Runtime, or from a model's odd calibration
            cause = f"{type(error).__name__}: {error}"
            if self.probation and old is not None:  # else the fault is with the rows
                self.probation.count_error(cause)
            self._is_scoring = False
            self._failed(cause)
            return Results.unassessed(times)
        self._failures, self._is_scoring = 0, True
        self._events.solved("scoring")
        if self.probation:
            old = Results.unassessed(times[:0]) if old is None else old
            self.probation.compare(self.live, results, old)
        results.reads = results.estimates = None  # they are not in the config's order of columns
        return results

    def _judge(self, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        events = self.live.watcher.verdict(alert_id, verdict, time)
        if self.probation:
            with suppress(AskanceError):
                self.probation.shadow.watcher.verdict(alert_id, verdict, time)
        return events

    def switch(self, model: Model) -> None:
        """Put `model` on probation. If this raises, the old model goes on."""
        stream, is_table = self.config.stream_for(model), model.card.stream.descriptor.is_table
        columns = stream.names_now(model.card.stream.sensors)
        if stream == self.live.stream and (columns == stream.sensors or not is_table):
            # The watcher itself goes on, since a copy may lack a beat or a window under way.
            successor, self.live = self.live, self.live.copy()
            successor.watcher.swap(model)
        else:  # its columns are not those of the memory
            successor = OrderedWatcher(self.config, stream, model)
            if is_table:
                successor.take_over(self.live)
            self.discontinuity = "model changed"
        # A model that never finished its own probation is no standard to compare the next with.
        shadow = self.probation.shadow if self.probation else self.live
        self.probation = Probation(shadow)
        self.live, self.latest = successor, None

    def end_probation(self) -> None:
        if self.probation and self.probation.failure:
            self.live, self.latest, self.discontinuity = self.probation.shadow, None, "rolled back"
            self._failures = 0
        self.probation = None

    def check_model_fit(self) -> None:
        model = self.live.watcher.model
        if model is self._fit_checked_for:
            return
        self._fit_checked_for = model
        if model and (changes := differing_sensors(self.live.stream, model.card.stream)):
            self._events.notice("sensors", changes)
        if model and (mismatch := differing_frames(self.live.stream, model.card.stream)):
            self._events.problem("interval", mismatch)
        else:
            self._events.solved("interval")

    def surprise(self) -> dict[str, float | None]:
        if self.latest is None or self.latest.surprise is None:
            return {}
        values = map(finite, self.latest.surprise.tolist())
        return dict(zip(self.live.stream.sensors, values, strict=True))

    def _failed(self, cause: str) -> None:
        if self.probation and self.probation.failure:
            return
        self._events.problem("scoring", f"rows went unscored: {cause}")
        self._failures += 1
        # Once may be the input. Again and again is the watcher's state, but the memory is kept.
        if self._failures == 3:
            fresh = OrderedWatcher(self.config, self.live.stream, self.live.watcher.model)
            with suppress(Exception):
                fresh.watcher.restore(fresh.watcher.state(), self.live.watcher.memory())
            self.live, self.discontinuity = fresh, "restarted"

    def _restore_supervisor(self, note: bytes | None) -> None:
        if saved := self._read(note, "limits, snoozes and maintenance"):
            current = set(self.config.stream.sensors)
            self.former_sensors = [name for name in saved.sensors if name not in current]
            try:
                self.supervisor.restore(saved.contents, self.config.stream.renamed)
            except Exception as error:  # whatever is wrong with it, the device must start
                self._events.notice("problem", f"starting without snoozes or periods: {error!r}")

    def _read(self, data: bytes | None, what: str) -> Snapshot | None:
        try:
            return Snapshot.read(data) if data else None
        except NewerFormat:
            raise
        except AskanceError as error:
            self._events.notice("problem", f"starting without the saved {what}: {error}")
            return None


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
