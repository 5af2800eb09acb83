"""Turns totals, such as a meter's kWh, into rates."""

import math
from dataclasses import dataclass, field

import numpy as np

from askance.core.arrays import Array
from askance.core.framing.readings import Readings, Runs

_HOUR_S = 3600.0
_MOST_FALLS = 8  # remembered of one counter


@dataclass
class _Falls:
    """A counter's falls that no rise has undone. Each was a reset, or is a dropout that goes on."""

    sizes: list[float] = field(default_factory=list)
    time: float = -math.inf  # of the last one, until the total next moves

    def is_sound(self, rise: float, time: float) -> bool:
        """Whether a step of the total tells the rate."""
        if rise < 0:
            self.sizes, self.time = [*self.sizes[1 - _MOST_FALLS :], -rise], time
            return False
        if rise == 0:  # a meter that has dropped out reads zero, and so does an idle one
            return time - self.time > _HOUR_S
        standing = [size for size in self.sizes if size > 2 * rise]
        sound = len(standing) == len(self.sizes) and self.time == -math.inf
        self.sizes, self.time = standing, -math.inf
        return sound


class Counters:
    def __init__(self, is_counter: Array) -> None:
        self._is_counter = is_counter
        self._totals, self._times, self._rates = np.full((3, len(is_counter)), np.nan)
        self._falls: dict[int, _Falls] = {}

    def rates(self, readings: Readings) -> tuple[Readings, Array]:
        """The readings with rises an hour in place of totals, and each one's weight in a mean.

        A fall gives no rate. Neither does the first rise after it, nor a later one that undoes
        most of it, which would be a huge rate. The rate before stands in for each of them.
        """
        weights = np.ones(len(readings.times))
        if not self._is_counter.any():
            return readings, weights
        where = np.flatnonzero(self._is_counter[readings.sensors] & np.isfinite(readings.values))
        sensors, times, totals = readings.at(where)
        runs = Runs(sensors)
        rises = totals - runs.previous(totals, self._totals)
        elapsed_s = times - runs.previous(times, self._times)
        rates = rises / np.where(elapsed_s > 0, elapsed_s, np.nan) * _HOUR_S
        for sensor in {*self._falls, *sensors[rises < 0].tolist()}:
            self._bridge_falls(sensor, np.flatnonzero(sensors == sensor), rises, times, rates)
        known = ~np.isnan(rates)
        self._rates[sensors[known]] = rates[known]
        values = readings.values.copy()
        values[where], weights[where] = rates, np.where(known, elapsed_s, 0)
        kept = weights > 0
        return readings._replace(values=values).at(kept), weights[kept]

    def shift(self, seconds: float) -> None:
        self._times += seconds
        for falls in self._falls.values():
            falls.time += seconds

    def _bridge_falls(
        self, sensor: int, own: Array, rises: Array, times: Array, rates: Array
    ) -> None:
        falls, last_rate = self._falls.setdefault(sensor, _Falls()), self._rates[sensor]
        for index, rise, time in zip(own, rises[own].tolist(), times[own].tolist(), strict=True):
            sound = math.isnan(rise) or falls.is_sound(rise, time)
            if not math.isnan(rates[index]):
                rates[index] = last_rate = rates[index] if sound else last_rate
        if not falls.sizes:
            del self._falls[sensor]
