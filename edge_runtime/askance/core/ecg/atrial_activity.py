"""Whether the atria still lead the beats, whatever has become of their shape.

A change of posture can turn the QRS complex and the P wave into anything, but some P wave goes on
coming before each beat, and atrial fibrillation stays irregular. A ventricular rhythm is regular,
and has no P wave. One P wave is lost in noise, so several are compared.
"""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.beats import CENTRE
from askance.core.ecg.filters import unit, windows
from askance.core.ecg.shapes import detrending_matrix

# From 0.27 s to 0.08 s before the QRS complex, whose centre may move a little with its shape.
_SLACK, _LENGTH = 3, 24
P_WAVE = slice(CENTRE - 34 - _SLACK, CENTRE - 10 + _SLACK)
_LEVEL = detrending_matrix(_LENGTH, 3)
_USUAL_RATE = 0.03
_NORMAL_BEATS, _RECENT_BEATS = 48, 8  # beats
_SAME = 0.88  # the correlation of two average P waves
_VISIBLE, _KEPT = 0.3, 0.6  # a coherence, and the share of it that must remain
_CLEAR_S = 0.6  # after a shorter interval, the last T wave lies where the P wave would
_LARGEST = 0.3  # a P wave's height, over the size of the QRS complex
_IRREGULAR = 0.05  # a relative change of the interval


class AtrialActivity:
    def __init__(self, usual: Array) -> None:
        self.usual = usual.astype(float)
        self._normal_p_waves: deque[Array] = deque(maxlen=_NORMAL_BEATS)
        self._normal_intervals: deque[float] = deque(maxlen=_NORMAL_BEATS)
        self._p_waves: deque[Array] = deque(maxlen=_RECENT_BEATS)
        self._intervals: deque[float] = deque(maxlen=_RECENT_BEATS + 2)
        self._qrs_size = 0.0  # a logarithm

    def note(self, p_wave: Array, interval_s: float, qrs_size: float, early: bool) -> None:
        """Take the stretch before any beat. An early one has the last T wave there."""
        if not early:
            self._p_waves.append(p_wave)
            self._qrs_size = qrs_size
        if not math.isnan(interval_s):
            self._intervals.append(interval_s)

    def learn(self, p_wave: Array, interval_s: float) -> None:
        """Take the stretch before a normal beat."""
        self.usual += _USUAL_RATE * (p_wave - self.usual)
        self._normal_p_waves.append(p_wave)
        if not math.isnan(interval_s):
            self._normal_intervals.append(interval_s)

    def was_visible(self) -> bool:
        """Whether the normal beats had a sign of the atria. If not, its absence says little."""
        return _coherence(self._normal_p_waves) > _VISIBLE or _irregular(self._normal_intervals)

    def leads_beats(self) -> bool:
        """Whether the last few beats have such a sign."""
        if _irregular(self._intervals):
            return True
        before = _coherence(self._normal_p_waves)
        if _coherence(self._p_waves) <= _KEPT * max(before, _VISIBLE):
            return False
        recent = np.mean(self._p_waves, axis=0)
        return self._is_clear(recent) or (before > _VISIBLE and self._is_usual(recent))

    def _is_clear(self, stretch: Array) -> bool:
        """Whether what repeats is neither the last T wave nor the start of a broad QRS complex."""
        slopes = np.abs(np.diff(stretch[:_LENGTH]))
        return bool(
            min(self._intervals, default=0) > _CLEAR_S
            and slopes[-1] < slopes.max()
            and np.ptp(stretch[:_LENGTH]) < _LARGEST * math.exp(self._qrs_size)
        )

    def _is_usual(self, stretch: Array) -> bool:
        usual = unit(self.usual[_SLACK:-_SLACK] @ _LEVEL)
        return bool(np.abs(unit(windows(stretch, _LENGTH) @ _LEVEL) @ usual).max() > _SAME)


def _coherence(p_waves: deque[Array]) -> float:
    """The mean correlation of each pair, leaving out the end, where a QRS complex may begin."""
    if (count := len(p_waves)) < _RECENT_BEATS // 2:
        return 0.0
    total = unit(np.array(p_waves)[:, :_LENGTH] @ _LEVEL).sum(axis=0)
    return float(total @ total - count) / (count * (count - 1))


def _irregular(intervals: Iterable[float]) -> bool:
    """Whether most intervals are unlike both of the two before, since alternation is regular."""
    logs = [*map(math.log, intervals)]
    triples = zip(logs, logs[1:], logs[2:], strict=False)
    misses = [min(abs(last - first), abs(last - second)) for first, second, last in triples]
    return 2 * sum(miss > _IRREGULAR for miss in misses) > len(misses)
