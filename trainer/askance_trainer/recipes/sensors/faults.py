"""Gross faults in a history. Left in, one would widen its sensor's limits until it is blind."""

import numpy as np
from scipy.ndimage import label, maximum_filter1d

from askance.core.arrays import Array
from askance.core.sensors.calendar import SLOTS_A_DAY
from askance_trainer.recipes.sensors.frames import Frames, quantile
from askance_trainer.recipes.sensors.graph import REACH
from askance_trainer.recipes.sensors.relations import rough_fit, smoothed

_GROSS = 12  # spreads
# What fills more of a sensor's rows than this, or comes more often, is one of its ways.
_MOST, _MOST_SPELLS = 0.25, 2
_ROUNDS = 6
_ALONG_TIME = [[0, 1, 0]] * 3


def past_faults(frames: Frames, shown: Array) -> Array:
    """The cells in which one sensor alone was far off for half a day or more, and came back."""
    slow, count = frames.spans.window, shown.shape[1]
    if count < 3:
        return np.zeros(shown.shape, bool)
    sizes = _departures(frames, shown)
    gross = sizes > _GROSS
    gross &= (sizes > 0.7 * sizes.max(1, keepdims=True)) & (gross.sum(1, keepdims=True) < count / 3)
    spells, _ = label(maximum_filter1d(gross, 2 * slow, 0), _ALONG_TIME)
    # Plant that is shut at weekends is not at fault, even in a history that holds only one.
    weekdays = spells[frames.slots < 5 * SLOTS_A_DAY].ravel()
    faulty = np.bincount(weekdays, minlength=spells.max() + 1) > 2 * slow + frames.spans.cycle // 2
    faulty[0] = faulty[spells[-1]] = False
    cells = faulty[spells]
    starts = np.diff((spells > 0).astype(int), axis=0, prepend=0) > 0
    return cells & (cells.mean(0) < _MOST) & (starts.sum(0) <= _MOST_SPELLS)


def _departures(frames: Frames, shown: Array) -> Array:
    """Lasting residuals in spreads, from a fit that leaves out each sensor's worst stretches."""
    values = np.clip((shown - frames.centre) / frames.scale, -REACH, REACH)
    present, trimmed = ~np.isnan(frames.values), values
    sample = slice(None, None, max(1, len(values) // 2000))
    for _ in range(_ROUNDS):
        expected = rough_fit(trimmed, present)[0]
        residuals = values - expected
        residuals -= quantile(residuals[sample], 0.5).astype(np.float32)
        sizes = np.abs(smoothed(residuals, frames.spans.window))
        trimmed = np.where(sizes > quantile(sizes[sample], 1 - _MOST), values - residuals, values)
    spread = np.maximum(1.48 * quantile(np.abs(residuals[sample]), 0.5), 0.05)
    return sizes / spread
