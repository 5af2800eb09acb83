"""The watcher of a site whose sensors are not all those that its model has learned."""

import numpy as np
from msgspec.structs import replace

from askance.core.arrays import Array, Arrays, State
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Verdict
from askance.core.inputs import column_indices
from askance.core.kinds import restore_watcher, watcher_of_kind
from askance.core.memory import Ring
from askance.core.model import Model, Stream
from askance.core.results import PER_SENSOR, Results
from askance.core.selection.budget import Budget
from askance.core.sensors.calendar import DAY_S
from askance.core.sensors.calibration import FEWEST_CYCLES
from askance.core.sensors.early_alerts import EarlyAlerts
from askance.core.sensors.layout import Layout
from askance.core.sensors.profile import LARGEST
from askance.core.sensors.rearrangement import joined_by_time, take_columns
from askance.core.sensors.training_buffer import site_pace
from askance.core.sentences import some_names
from askance.core.settings import WatchSettings
from askance.core.trigger import Trigger
from askance.core.watcher import Watcher

_CYCLES_TO_LEARN = FEWEST_CYCLES + 2  # the first and the last may not be whole


class ChangingSiteWatcher(Watcher):
    """The inner watcher has the model's columns, and is told that a removed sensor is unread.

    A new sensor gets early alerts, and its readings wait in a ring until a model has learned it.
    With no model at all, every sensor gets early alerts, and the inner watcher collects.
    """

    def __init__(self, stream: Stream, settings: WatchSettings, model: Model | None) -> None:
        self.stream, self._settings = stream, settings
        if settings.selection.budget is not None:
            Budget(stream.sensors, stream.period_s, settings.selection)  # raises for a bad one
        pace, cooldown_s = site_pace(stream, settings), settings.retraining.cooldown_s
        self._capacity = settings.memory.size or pace.size
        self._enough = min(pace.enough, self._capacity)
        self._trigger = Trigger(pace.cooldown_s if cooldown_s is None else cooldown_s, 1, 1)
        self._early = EarlyAlerts(stream, settings)
        self._arrange(model)

    def _arrange(self, model: Model | None) -> None:
        stream, layout = self.stream, Layout.of(self.stream, model)
        inner_stream = layout.model_stream(stream)
        self._inner = watcher_of_kind(
            inner_stream, _for_columns(self._settings, inner_stream), model
        )
        self.model, self._layout = model, layout
        self._new = column_indices(stream.sensors, layout.new)
        self._to_inner = column_indices(stream.sensors, layout.columns)
        self._to_inner[np.isin(self._to_inner, self._new)] = -1
        self._from_inner = column_indices(layout.columns, stream.sensors)
        self._from_inner[self._new] = -1
        self._is_direct = layout.columns == stream.sensors and not layout.new
        self._ring = Ring(self._capacity if layout.new else 1, len(layout.new))
        self._readings = np.zeros(len(layout.new), int)
        self._mark_unlearned()

    def _mark_unlearned(self) -> None:
        early, sensors = self._early, self.stream.sensors
        early.unlearned = np.isin(sensors, self._layout.new) | (self.model is None)
        # One that was silent all through the model's training is no news if it stays so.
        early.awaited = ~np.isin(sensors, self._layout.columns) | (self.model is None)

    def feed(self, values: Array, times: Array, unread: Array | None = None) -> Results:
        if self._is_direct and not self._early.is_needed:
            return self._inner.feed(values, times, unread)
        unread = np.zeros(values.shape, bool) if unread is None else unread
        if (wanted := self.wanted()) is not None and len(times) > 1:
            rows = [slice(row, row + 1) for row in range(len(times))]  # each has its own selection
            return Results.join([self.feed(values[row], times[row], unread[row]) for row in rows])
        not_read = unread if wanted is None else unread | ~wanted
        in_alert, alarms = self._early.take(values, times, not_read)
        hidden = unread | in_alert
        self._collect(np.where(hidden, np.nan, values)[:, self._new], times)
        results = self._inner.feed(
            take_columns(values, self._to_inner, np.nan),
            times,
            take_columns(hidden, self._to_inner, True),
        )
        for name in PER_SENSOR:
            if (table := getattr(results, name)) is not None:
                blank = False if table.dtype == bool else np.nan
                setattr(results, name, take_columns(table, self._from_inner, blank))
        if results.reads is not None and results.estimates is not None:
            results.reads[:, self._new] = ~unread[:, self._new]
            results.estimates[:, self._new] = values[:, self._new]
        results.alarms = results.alarms | alarms
        results.events += self._early.book.take_events()
        return results

    def _collect(self, values: Array, times: Array) -> None:
        usable = np.abs(values) < LARGEST
        if (rows := np.any(usable, axis=1)).any():
            self._ring.append(np.where(usable, values, np.nan)[rows], times[rows], 0)
            self._readings += usable.sum(0)

    def wanted(self) -> Array | None:
        mask = self._inner.wanted()
        return None if mask is None else take_columns(mask, self._from_inner, True)

    def open_alerts(self) -> list[Alert]:
        return [*self._inner.open_alerts(), *self._early.book.open_alerts()]

    def verdict(self, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        if not self._early.book.knows(alert_id):
            return self._inner.verdict(alert_id, verdict, time)
        self._early.judge(alert_id, verdict, time)
        return self._early.book.take_events()

    def progress(self) -> float:
        return self._inner.progress()

    def retraining(self, time: float) -> str | None:
        if reason := self._inner.retraining(time):
            return reason
        if not (self._layout.new and (ready := self._ready())):
            return None
        self._trigger.ask(f"there is enough data to learn {some_names(ready)}")
        return self._trigger.due(time)

    def _ready(self) -> list[str]:
        """The new sensors that the next model would have enough cycles of to set limits from.

        A cycle is a day, or a twelfth of a short history, so half of all frames will also do.
        """
        others = 0 if self.model is None else self.model.card.examples
        cycles = min(_CYCLES_TO_LEARN * DAY_S / self.stream.period_s, others, self._capacity / 2)
        counts = zip(self._layout.new, self._readings, strict=True)
        return [name for name, count in counts if count >= max(self._enough, cycles)]

    def examples(self) -> Arrays:
        """A new sensor is left blank until there is enough of it, and so stays unlearned."""
        examples = self._inner.examples()
        if self.model is None:
            return examples | {"values": _without_latecomers(examples["values"])}
        if self._is_direct:
            return examples
        values, times = (
            take_columns(examples["values"], self._from_inner, np.nan),
            examples["times"],
        )
        if ready := self._ready():
            waiting = self._ring.state()
            columns = column_indices(self._layout.new, self.stream.sensors)
            columns[~np.isin(self.stream.sensors, ready)] = -1
            new_values = take_columns(waiting["rows"], columns, np.nan)
            values, times = joined_by_time(values, times, new_values, waiting["times"])
        return examples | {"values": values, "times": times}

    def swap(self, model: Model) -> None:
        self._trigger.model_changed()
        if Layout.of(self.stream, model) == self._layout:
            self._inner.swap(model)
            self.model = model
            self._mark_unlearned()
            return
        state, memory, before = self.state(), self.memory(), self._inner.open_alerts()
        self._arrange(model)
        restore_watcher(self, self._settings, state, memory)
        # An alert on sensors that the new model lacks cannot be followed any further.
        kept = {alert.id for alert in self._inner.open_alerts()}
        time = max([0.0, *memory["rows"]["kept"]["times"][-1:].tolist()])
        self._early.book.events += [
            replace(alert, end=max(time, alert.start), outcome="model changed")
            for alert in before
            if alert.id not in kept
        ]

    def state(self) -> State:
        # More keys in the inner state, which a plain watcher can then go on from.
        early = {"sensors": [*self.stream.sensors], **self._early.state()}
        return {**self._inner.state(), "early": early, "new_trigger": self._trigger.state()}

    def memory(self) -> State:
        waiting = {"sensors": [*self._layout.new], **self._ring.state()}
        return {**self._inner.memory(), "sensors": [*self._layout.columns], "new": waiting}

    def restore(self, state: State, memory: State | None) -> None:
        """`restore_watcher` puts a state that was saved with other sensors into this form."""
        self._inner.restore(state, memory)
        if "early" in state:
            self._early.restore(state["early"])
            self._trigger.restore(state["new_trigger"])
        if memory is not None and "new" in memory:
            self._ring.restore(memory["new"])
            self._readings = np.count_nonzero(~np.isnan(memory["new"]["rows"]), 0)


def _without_latecomers(values: Array) -> Array:
    """A sensor that missed the first half of the frames would get no limits in a first model."""
    heard = ~np.isnan(values)
    heard = heard[np.any(heard, axis=1)]
    is_late = ~np.any(heard[: len(heard) // 2 + 1], axis=0)
    return np.where(is_late, np.float32(np.nan), values)


def _for_columns(settings: WatchSettings, stream: Stream) -> WatchSettings:
    """A read budget is for the model's sensors. One that is too small for those reads them all."""
    selection, known = settings.selection, set(stream.sensors)
    if selection.budget is None:
        return settings
    selection = replace(
        selection,
        costs={name: cost for name, cost in selection.costs.items() if name in known},
        always=tuple(name for name in selection.always if name in known),
        spotlight=tuple(name for name in selection.spotlight if name in known),
    )
    try:
        Budget(stream.sensors, stream.period_s, selection)
    except AskanceError:
        selection = replace(selection, budget=1.0, revisit_s=None)
    return replace(settings, selection=selection)
