"""Puts sensors that report at their own pace onto one clock. Files and live data both come here."""

from collections.abc import Sequence

import numpy as np

from askance.core.arrays import Array
from askance.core.framing.counters import Counters
from askance.core.framing.readings import Readings
from askance.core.framing.rules import SensorRules
from askance.core.framing.staleness import Staleness

# A reading stamped on a frame's own time belongs to that frame, whatever the rounding.
ROUNDING_S = 1e-5
_LARGEST = 1e30  # beyond it lie the "no data" markers of loggers, and float32 overflows


class Framer:
    """The frame at time T is made of the readings in (T - interval, T], and never of later ones.

    A sensor with no valid reading there keeps its latest one until that is stale. In a frame, NaN
    is a sensor that is silent or said it has no value, and an infinity is an invalid reading.
    """

    def __init__(self, rules: Sequence[SensorRules], interval_s: float) -> None:
        self._interval_s = interval_s
        self._low, self._high = np.array([r.valid or (-_LARGEST, _LARGEST) for r in rules]).T
        kinds = np.array([rule.kind for rule in rules])
        self._is_state, self._is_angle = kinds == "state", kinds == "angle"
        self._is_counter = kinds == "counter"
        self._counters = Counters(self._is_counter)
        # The latest total of each counter that is never stale, and so may send only changes.
        never_stale = np.array([rule.stale_after_s == np.inf for rule in rules])
        self._totals = dict.fromkeys(
            np.flatnonzero(self._is_counter & never_stale).tolist(), np.nan
        )
        self._staleness = Staleness(rules, interval_s)
        self._means, self._east, self._north = (_Means(len(rules)) for _ in range(3))
        self._began, self._brief = np.full((2, len(rules)), np.nan)  # of the frame still open
        self._latest = np.full(len(rules), np.nan)
        self._expiries = np.full(len(rules), -np.inf)

    def frames(self, readings: Readings, frame_times: Array, next_time: float = np.inf) -> Array:
        """One row for each of the increasing `frame_times`, from readings in order of time.

        Readings after the last of them wait in the frame that will close at `next_time`.
        """
        if self._totals:
            readings = self._with_held_totals(readings, frame_times)
        readings, weights = self._counters.rates(self._checked(readings))
        edges = np.append(frame_times, next_time) + ROUNDING_S
        rows = np.searchsorted(edges[:-1], readings.times)
        weights *= np.isfinite(readings.values) & ~self._is_state[readings.sensors]
        weights *= readings.times > edges[rows] - self._interval_s
        cells = rows * len(self._latest) + readings.sensors
        means = self._means.add(readings.values, weights, cells, len(edges))
        if self._is_angle.any():
            directions = self._directions(readings.values, weights, cells, len(edges))
            means = np.where(self._is_angle, directions, means)
        # A counter holds its last frame's rate: that of one step is 0 for a repeated message.
        smoothed = (weights > 0) & self._is_counter[readings.sensors]
        values = np.where(smoothed, means.ravel()[cells], readings.values)
        latest, expiries = self._latest_by_frame(readings._replace(values=values), cells, edges)
        if self._is_state.any():
            means = np.where(self._is_state, self._brief_states(readings, cells, latest), means)
        held = np.where(expiries[:-1] > edges[:-1, None], latest[:-1], np.nan)
        return np.where(np.isnan(means[:-1]), held, means[:-1])

    def shift(self, seconds: float) -> None:
        """The clock has jumped: what is held is no older or newer for that."""
        self._expiries += seconds
        self._counters.shift(seconds)
        self._staleness.shift(seconds)

    def _with_held_totals(self, readings: Readings, frame_times: Array) -> Readings:
        """Repeats those totals at each frame: a meter that says nothing has not risen."""
        parts = [readings]
        for sensor, before in self._totals.items():
            own = readings.at(readings.sensors == sensor)
            totals = np.append(before, own.values)
            held = totals[np.searchsorted(own.times, frame_times, "right")]
            repeats = Readings(np.full(len(held), sensor, own.sensors.dtype), frame_times, held)
            parts.append(repeats.at(np.isfinite(held)))
            self._totals[sensor] = totals[-1]
        joined = Readings(*map(np.concatenate, zip(*parts, strict=True)))
        return joined.at(np.argsort(joined.times, kind="stable"))

    def _checked(self, readings: Readings) -> Readings:
        """Sorted by sensor, and with values out of range made invalid."""
        sensors, times, values = readings.at(np.argsort(readings.sensors, kind="stable"))
        outside = (values < self._low[sensors]) | (values > self._high[sensors])
        return Readings(sensors, times, np.where(outside, np.inf, values))

    def _latest_by_frame(
        self, readings: Readings, cells: Array, edges: Array
    ) -> tuple[Array, Array]:
        """Each sensor's latest reading as of each frame, and when that goes stale."""
        width = len(self._latest)
        values = np.append(self._latest, readings.values)
        expiries = np.append(self._expiries, self._staleness.expiries(readings))
        latest = np.tile(np.arange(width), len(edges))
        latest[cells] = np.arange(width, len(values))
        latest = np.maximum.accumulate(latest.reshape(-1, width))
        self._latest, self._expiries = values[latest[-1]], expiries[latest[-1]]
        return values[latest], expiries[latest]

    def _brief_states(self, readings: Readings, cells: Array, latest: Array) -> Array:
        """Each state's last reading in a frame that differs from the one the frame began with.

        So a door that opens and shuts between two frames is open in one. NaN where there is none.
        """
        began = np.vstack([self._began, latest[:-1]])
        brief = np.full(latest.shape, np.nan)
        brief[0] = self._brief
        differs = self._is_state[readings.sensors] & np.isfinite(readings.values)
        differs &= readings.values != began.ravel()[cells]
        brief.ravel()[cells[differs]] = readings.values[differs]
        self._began, self._brief = began[-1], brief[-1]
        return brief

    def _directions(self, degrees: Array, weights: Array, cells: Array, rows: int) -> Array:
        radians = np.radians(np.where(weights > 0, degrees, 0))
        east = self._east.add(np.sin(radians), weights, cells, rows)
        north = self._north.add(np.cos(radians), weights, cells, rows)
        return np.degrees(np.arctan2(east, north)).round(9) % 360


class _Means:
    """Weighted means by frame and sensor, with the sums of the frame still open carried over."""

    def __init__(self, width: int) -> None:
        self._sums, self._weights = np.zeros((2, width))

    def add(self, values: Array, weights: Array, cells: Array, rows: int) -> Array:
        """NaN where there is nothing to average. The last row is the frame still open."""
        width = len(self._sums)
        sums, counted = (
            np.bincount(cells, terms, rows * width).astype(float, copy=False).reshape(-1, width)
            for terms in (np.where(weights > 0, values, 0) * weights, weights)
        )
        sums[0] += self._sums
        counted[0] += self._weights
        self._sums, self._weights = sums[-1].copy(), counted[-1].copy()
        return sums / np.where(counted > 0, counted, np.nan)


def frame_series(
    times: Array, values: Array, frame_times: Array, interval_s: float, rules: SensorRules
) -> Array:
    """One sensor's column, from its readings in order of time. Frames need not be evenly spaced.

    >>> frame_series(np.array([5.0, 10, 20]), np.array([1.0, 2, 4]), np.arange(10.0, 60, 10), 10,
    ...              SensorRules())
    array([1.5, 4. , 4. , 4. , nan])
    """
    readings = Readings(np.zeros(len(times), np.int16), times, values.astype(float, copy=False))
    return Framer([rules], interval_s).frames(readings, frame_times)[:, 0]
