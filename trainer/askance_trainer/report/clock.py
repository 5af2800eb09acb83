"""A recording's times as a reader wants to see them, and where they fall along a chart."""

import math
from dataclasses import dataclass
from datetime import datetime, timezone

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance.core.units import describe_duration
from askance_trainer.recordings.recording import Recording
from askance_trainer.report.chart import Tick, round_numbers

_DAY_S = 86400
_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_CALENDAR_STEPS = {
    "D": 1,
    "2D": 2,
    "3D": 3,
    "W-MON": 7,
    "2W-MON": 14,
    "MS": 30,
    "3MS": 91,
    "YS": 365,
}
_LONG_GAP = 0.05  # of the whole span
_SHOWN_GAP = 0.01  # of what is left


@dataclass(frozen=True)
class Clock:
    recording: Recording

    def moment(self, time: float) -> str:
        stream = self.recording.stream
        if stream.descriptor.is_precut:
            return f"row {round(time):,}"
        if stream.is_waveform:
            return self._elapsed(time)
        date = self._date(time)
        return f"{date.day} {date:%b %Y, %H:%M}" + (f":{date:%S}" if stream.period_s < 60 else "")

    def length(self, seconds: float) -> str:
        if self.recording.stream.descriptor.is_precut:
            return "1 row" if round(seconds) == 1 else f"{round(seconds):,} rows"
        return describe_duration(seconds)

    def ticks(self, start: float, end: float, most: int) -> list[tuple[float, str]]:
        """Round times between two, with their labels."""
        kind, least_s = self.recording.stream.descriptor, (end - start) / most
        if kind.is_precut:
            return [(row, f"{row:,.0f}") for row in round_numbers(start, end, most) if row % 1 == 0]
        if kind.is_table:
            return self._dates(start, end, least_s)
        if least_s < 0.5:
            return [(time, f"{time:.8g} s") for time in round_numbers(start, end, most)]
        step_s = next((s for s in _STEPS_S if s >= least_s), math.ceil(least_s / _DAY_S) * _DAY_S)
        steps = range(math.ceil(start / step_s), math.floor(end / step_s) + 1)
        return [(step * step_s, self._elapsed(step * step_s)) for step in steps]

    def _elapsed(self, seconds: float) -> str:
        minutes, second = divmod(int(max(seconds, 0)), 60)
        if self.recording.times[-1] < 3600:
            return f"{minutes}:{second:02}"
        return f"{minutes // 60}:{minutes % 60:02}:{second:02}"

    def _date(self, time: float) -> datetime:
        return pd.Timestamp(round(time, 3), unit="s", tz=self.recording.zone or timezone.utc)

    def _dates(self, start: float, end: float, least_s: float) -> list[tuple[float, str]]:
        steps = {f"{s}s": s for s in _STEPS_S} | {k: v * _DAY_S for k, v in _CALENDAR_STEPS.items()}
        step = next((name for name in steps if steps[name] >= least_s), None)
        first, last = (pd.Timestamp(self._date(time)).tz_localize(None) for time in (start, end))
        origin = first.floor(step) if step and steps[step] < _DAY_S else first.normalize()
        walls = pd.date_range(origin, last, freq=step or f"{math.ceil(least_s / 3e7)}YS")
        dates = walls.tz_localize(self.recording.zone or timezone.utc, "NaT", "NaT").dropna()
        step_s = steps[step] if step else least_s
        return [(d.timestamp(), _label(d, step_s)) for d in dates if d.timestamp() >= start]


def _label(date: datetime, step_s: float) -> str:
    if step_s >= 30 * _DAY_S:
        return f"{date:%b %Y}"
    if (date.hour, date.minute, date.second) == (0, 0, 0):
        return f"{date.day} {date:%b}"
    return f"{date:%H:%M}" if step_s >= 60 else f"{date:%H:%M:%S}"


@dataclass(frozen=True)
class Axis:
    """Times as fractions of a chart's width. `knots` are the ends of the stretches shown."""

    clock: Clock
    knots: Array
    places: Array

    @classmethod
    def between(cls, clock: Clock, start: float, end: float) -> "Axis":
        return cls(clock, np.array([start, max(end, start + 1e-3)]), np.array([0.0, 1.0]))

    @classmethod
    def whole(cls, clock: Clock) -> "Axis":
        return cls.over(clock, clock.recording.times)

    @classmethod
    def over(cls, clock: Clock, times: Array) -> "Axis":
        """Gaps that would crowd out the data are drawn narrow."""
        period_s = clock.recording.stream.period_s
        times = np.append(times[:: max(len(times) // 100_000, 1)], times[-1] + period_s)
        steps = np.diff(times)
        cuts, span_s = np.empty(0, int), times[-1] - times[0]
        for _ in range(4):  # shorter gaps stand out once the longest are closed
            cuts = np.flatnonzero(steps > max(_LONG_GAP * span_s, 10 * np.median(steps)))
            span_s = times[-1] - times[0] - steps[cuts].sum()
        inner = np.column_stack([times[cuts] + period_s, times[cuts + 1]]).ravel()
        knots = np.concatenate([times[:1], inner, times[-1:]])
        widths = np.diff(knots)
        widths[1::2] = _SHOWN_GAP * widths[::2].sum()
        return cls(clock, knots, np.append(0, np.cumsum(widths)) / widths.sum())

    def place(self, times: Array | float) -> Array:
        return np.asarray(np.interp(times, self.knots, self.places))

    def time(self, places: Array) -> Array:
        return np.interp(places, self.places, self.knots)

    def ticks(self, most: int) -> list[Tick]:
        stretches = self.knots.reshape(-1, 2)
        if len(stretches) == 1:
            found = self.clock.ticks(self.knots[0], self.knots[1], most)
        else:
            found = [(start, self.clock.moment(start).split(", ")[0]) for start, _ in stretches]
        ticks: list[Tick] = []
        for time, label in found:
            at = float(self.place(time))
            if not ticks or at - ticks[-1].at > 0.7 / most:
                ticks.append(Tick(at, label))
        return ticks
