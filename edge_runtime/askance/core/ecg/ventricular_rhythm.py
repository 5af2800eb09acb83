"""Tells a sustained ventricular rhythm from noise and from a change of posture."""

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.atrial_activity import AtrialActivity
from askance.core.ecg.shapes import apart

MIN_SHAPE_CHANGE = 0.25  # the least distance from the normal beat that can be such a rhythm
_RECENT_RATE = 0.2
_REPEATS = 0.7  # a beat's distance from the last few, over that from the normal beat
_PER_BEAT, _CONFIRMED, _MOST = 2, 4, 8  # evidence, of which any other beat takes 1 away


class VentricularRhythmDetector:
    """The last few beats agree on a new shape, and the atria no longer lead them."""

    def __init__(self, atria: AtrialActivity, length: int) -> None:
        self._atria = atria
        self._recent = np.zeros(length)  # noise averages out of it, and a rhythm stays
        self._evidence = 0

    @property
    def suspected(self) -> bool:
        return self._evidence > 0

    def includes(
        self, point: Array, normal: Array, distance: float, clearly_abnormal: bool
    ) -> bool:
        """Take a beat that came on time, and say whether it is part of a confirmed rhythm."""
        self._recent += _RECENT_RATE * (point - self._recent)
        if (
            distance > MIN_SHAPE_CHANGE
            and apart(self._recent, normal) > MIN_SHAPE_CHANGE
            and apart(self._recent, point) < _REPEATS * distance
            and not self._atria.leads_beats()
            and (clearly_abnormal or self._atria.was_visible())
        ):
            self._evidence = min(self._evidence + _PER_BEAT, _MOST)
        elif self._evidence:
            self._evidence -= 1
        return self._evidence >= _CONFIRMED and apart(self._recent, point) < distance
