"""What a statistic is given: overlapping windows over the latest frames."""

import functools

import numpy as np

from askance.core.arrays import Array
from askance.core.sensors.history import PRESENT, FrameHistory
from askance.core.sensors.patterns import PatternMemory
from askance.core.sensors.profile import QUARTERS, Profile

REACH_BACK = 12  # frames within which two readings are neighbours


class Windows:
    """Windows of `length` frames that end `stride` apart, the last with the last of `rows`.

    The methods take cells as `channel` gives them, and return a row for each window.
    """

    def __init__(
        self,
        history: FrameHistory,
        profile: Profile,
        patterns: PatternMemory,
        length: int,
        stride: int,
    ) -> None:
        self.profile, self.patterns = profile, patterns
        self.length, self.stride = length, stride
        self.previous = np.zeros(len(profile.centre))  # the statistic, one window before these
        self.rows = slice(0)
        self.counts: Array | None = None  # of the readings in each quarter, once it is needed
        self._channels = history.channels

    def channel(self, channel: int | slice, earlier: int = 0) -> Array:
        """A channel of the history, with so many `earlier` frames before the first window's."""
        if earlier:
            return self._channels[channel, self.rows.start - earlier : self.rows.stop]
        return self._channels[channel, self.rows]

    def at_reading_before(self, channel: int) -> Array:
        """For each frame, the channel at the sensor's last reading before it, if that is recent."""
        cells, present = (self.channel(each, REACH_BACK)[:-1] for each in (channel, PRESENT))
        if present.all():
            return cells[REACH_BACK - 1 :]
        rows = np.arange(len(cells))[:, None]
        latest = np.maximum.accumulate(np.where(present, rows, -REACH_BACK))
        found = np.take_along_axis(cells, latest.clip(0), 0) * (rows - latest < REACH_BACK)
        return found[REACH_BACK - 1 :]

    def mean(self, cells: Array) -> Array:
        """`cells` is 0 where a reading is missing. A quarter with no reading counts as 0."""
        quarters = self._quarter_means(cells)
        return _averaging(len(quarters)) @ quarters

    def least_quarter(self, cells: Array) -> Array:
        """The mean of the quarter that is nearest zero, if all four lie on one side of it."""
        quarters = self._quarter_means(cells)
        return _nearest_zero(quarters, quarters)

    def least(self, cells: Array) -> Array:
        """The reading that is nearest zero, if all lie on one side of it."""
        cells = np.where(self.channel(PRESENT), cells, np.nan)
        quarters = cells.reshape(-1, self.stride, cells.shape[1])
        # A quarter with no reading gives NaN, and that gives 0.
        return _nearest_zero(np.fmin.reduce(quarters, 1), np.fmax.reduce(quarters, 1))

    def latest_sum(self, cells: Array) -> Array:
        """The sum over the frames that each window adds to the one before."""
        return self._quarter_sums(cells[self.length - self.stride :])

    def unfold(self, cells: Array) -> Array:
        """(windows, length, sensors), with NaN where a reading is missing."""
        cells = np.where(self.channel(PRESENT), cells, np.nan)
        starts = np.arange(0, len(cells) - self.length + 1, self.stride)
        return cells[starts[:, None] + np.arange(self.length)]

    def _quarter_means(self, cells: Array) -> Array:
        if self.counts is None:
            self.counts = np.maximum(self._quarter_sums(self.channel(PRESENT)), 1)
        return self._quarter_sums(cells) / self.counts

    def _quarter_sums(self, cells: Array) -> Array:
        return _summing(len(cells) // self.stride, self.stride) @ cells


def _nearest_zero(lows: Array, highs: Array) -> Array:
    quarters = _quarter_rows(len(lows))
    return np.fmax(lows[quarters].min(0), 0) + np.fmin(highs[quarters].max(0), 0)


# Sums over runs of rows are products with these matrices, which is quicker than reducing an axis.
@functools.lru_cache
def _averaging(quarters: int) -> Array:
    shape = quarters - QUARTERS + 1, quarters
    return np.mean([np.eye(*shape, k, np.float32) for k in range(QUARTERS)], 0)


@functools.lru_cache
def _summing(count: int, stride: int) -> Array:
    return np.eye(count, dtype=np.float32).repeat(stride, 1)


@functools.lru_cache
def _quarter_rows(quarters: int) -> Array:
    return np.arange(QUARTERS)[:, None] + np.arange(quarters - QUARTERS + 1)
