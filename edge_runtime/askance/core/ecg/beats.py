"""Beats as the front end finds them, and as the working memory keeps them."""

from dataclasses import dataclass, field

import numpy as np

from askance.core.arrays import Array

# A wave holds 0.32 s before the centre of the QRS complex and 0.48 s after it.
CENTRE = 40
WAVE = CENTRE + 61

# A row of the memory is a wave, the interval before it, and 1 if the beat was found abnormal.
# Such a row leaves the quarantine only on an operator's word.
INTERVAL, ADOPTED, ROW = WAVE, WAVE + 1, WAVE + 2


@dataclass(slots=True)
class Beats:
    """What the front end has settled, up to the time `until`."""

    until: float
    times: Array = field(default_factory=lambda: np.empty(0))  # of the R peaks
    # Seconds from the beat before. NaN across a gap or a stretch that could not be assessed.
    intervals: Array = field(default_factory=lambda: np.empty(0))
    # Seconds to the beat after. Infinite when none came within a second.
    following: Array = field(default_factory=lambda: np.empty(0))
    waves: Array = field(default_factory=lambda: np.empty((0, WAVE)))
    # True where a burst of noise could make a normal beat look abnormal.
    noisy: Array = field(default_factory=lambda: np.empty(0, bool))
    # The times of beats after which a live, quiet signal showed no other for a pause's length.
    pauses: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.times)

    def rows(self, abnormal: Array | bool = False) -> Array:
        rows = np.empty((len(self), ROW), np.float32)
        rows[:, :WAVE], rows[:, INTERVAL], rows[:, ADOPTED] = self.waves, self.intervals, abnormal
        return rows
