"""Limits, set on the device from each statistic's own recent peaks."""

import math

import numpy as np

from askance.core.arrays import Array
from askance.core.sensors.calendar import DAY_S
from askance.core.sensors.profile import Profile
from askance.core.sensors.statistics import STATISTICS, rows_where
from askance.core.settings import WatchSettings

CYCLES = 42  # whose peaks are kept: six weeks, once a cycle is a day
FEWEST_CYCLES = 4
DEFAULT_BUDGET = 1 / (7 * DAY_S)
GROSS = 2.5  # times a limit. No budget hides such evidence, and it teaches nothing.

_HIGH_QUANTILE = 0.9
_TAIL = 1.0  # the limit starts this many times (high - median) above the high peak
# The margin grows with the logarithm of the number of peaks in a week, as the largest of many does.
_MARGIN, _MARGIN_A_FOLD = 0.73, 0.063
_BY_BUDGET = 0.2  # limits go with this power of the budget: alerts rise about as its inverse
# Cycles shorter than a day do not show how far a slow sensor wanders in one. Its limits on level
# are wider by this for each e-fold that is missing.
_WANDERING = 0.5
_MOST_GROWTH = 2.0
_SMALL_SAMPLE = 3.0  # limits from n peaks are wider by this over n

_OF_SHAPE = rows_where(lambda statistic: statistic.span == "shape")  # the encoder may be new
_OF_LEVEL = rows_where(lambda each: each.expectation is not None and not each.shared)
_SHARED = rows_where(lambda statistic: statistic.shared)


def budget_of(settings: WatchSettings) -> float:
    return settings.alerts.false_alarms or DEFAULT_BUDGET


class Calibration:
    """`limits` is (2, statistics, sensors): the low side and the high, both positive.

    It is infinite for what is not watched, and for a sensor that is not known yet.
    """

    def __init__(
        self, profile: Profile, peaks: Array, settings: WatchSettings, cycle_s: float
    ) -> None:
        """`peaks` is (cycles, 2, statistics, sensors), newest last, and NaN where unknown."""
        watched = rows_where(lambda statistic: settings.detection.watches(statistic.kind))
        chances = max(1.0, watched.sum() * len(profile.centre) / (DEFAULT_BUDGET * cycle_s))
        margin = _MARGIN + _MARGIN_A_FOLD * math.log(chances)
        margin *= (
            DEFAULT_BUDGET / budget_of(settings)
        ) ** _BY_BUDGET / settings.alerts.alertness**0.5
        margins, floors, resolutions = np.array(
            [(statistic.margin, statistic.floor, statistic.resolutions) for statistic in STATISTICS]
        ).T[..., None]
        sides = np.stack([watched & rows_where(lambda statistic: statistic.signed), watched])
        self._margins = np.where(sides[..., None], margin * margins, np.inf)
        wandering = 1 + _WANDERING * profile.slowness**3 * max(0, math.log(DAY_S / cycle_s))
        self._margins = self._margins * np.where(_OF_LEVEL[:, None], wandering, 1)
        self._floors = np.maximum(floors, resolutions * profile.resolution / profile.scale)
        self.restore(peaks)

    def restore(self, peaks: Array) -> None:
        self.peaks = np.full((CYCLES, *peaks.shape[1:]), np.nan, np.float32)
        self.peaks[CYCLES - len(peaks[-CYCLES:]) :] = peaks[-CYCLES:]
        self._set_limits()

    def inherit(self, old: "Calibration", sensors: Array) -> None:
        """Take these sensors' peaks from an earlier model's calibration, where it knew them.

        They are scaled up where this model's are higher on a usual day, as its widths may differ.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            growth = np.fmin(np.fmax(self._usual / old._usual, 1), _MOST_GROWTH)
        known = np.count_nonzero(~np.isnan(old.peaks), 0) >= FEWEST_CYCLES
        inherited = known & sensors & ~_OF_SHAPE[:, None]
        self.restore(np.where(inherited, old.peaks * growth, self.peaks))

    def add(self, peaks: Array, ordinary: Array) -> None:
        """Take a cycle's peaks, for the sensors that were ordinary throughout it."""
        peaks = peaks.copy()
        peaks[:, _SHARED] = (peaks[:, _SHARED] * ordinary).max(2, keepdims=True)
        np.copyto(self.peaks, np.concatenate([self.peaks[1:], peaks[None]]), where=ordinary)
        self._set_limits()

    def _set_limits(self) -> None:
        ordered = np.ascontiguousarray(self.peaks.reshape(CYCLES, -1).T)
        ordered.sort()  # with NaN last
        known = CYCLES - np.isnan(ordered) @ np.ones(CYCLES, np.float32)
        median, high = (_quantile(ordered, known, share) for share in (0.5, _HIGH_QUANTILE))
        shape = self.peaks.shape[1:]
        self._usual = median.reshape(shape)
        limits = np.fmax((high + _TAIL * (high - median)).reshape(shape), self._floors)
        caution = np.where(known >= FEWEST_CYCLES, 1 + _SMALL_SAMPLE / known.clip(1), np.inf)
        self.limits = (limits * self._margins * caution.reshape(shape)).astype(np.float32)


def _quantile(ordered: Array, known: Array, share: float) -> Array:
    """Of each row's first `known` values."""
    position = share * np.maximum(known - 1, 0)
    below = position.astype(int) + np.arange(0, ordered.size, CYCLES)
    low, high = ordered.take(below), ordered.take(below + (position % 1 > 0))
    return low + (high - low) * (position % 1)
