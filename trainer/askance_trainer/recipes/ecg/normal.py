"""Which of a person's unlabelled beats are their normal ones.

An autoencoder trained on all of them would learn the ventricular beats too, and rebuild them well.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.beats import ADOPTED, INTERVAL, WAVE
from askance.core.ecg.filters import unit
from askance.core.ecg.morphology import BROADER
from askance.core.ecg.shapes import AlignedBeats, align, centred, morphology_of, qrs_of

_ALIKE = 0.9  # a correlation
_NEAR = 0.18  # a distance between outlines
_LONGEST_S = 1.5
_STEADY_BEATS = 12
_RACING_S = 0.55
_SECOND_SHAPE_SHARE = 0.1


class NormalBeats(NamedTuple):
    template: Array
    shapes: AlignedBeats  # of all the beats, lined up with the template
    main: Array  # masks: the beats like the template,
    second: Array  # and those of another shape that the heart keeps up
    odd: Array  # beats that are clearly neither


def find_normal(rows: Array, times: Array) -> NormalBeats:
    waves = rows[:, :WAVE].astype(float)
    known = np.isfinite(rows[:, INTERVAL])
    usual = np.median(rows[known, INTERVAL]) if known.any() else 1.0
    intervals = np.where(known, rows[:, INTERVAL], usual).astype(float)
    unasked = rows[:, ADOPTED] == 0
    family = _main_family(waves, intervals, unasked)
    template = np.median(unit(centred(waves[family])), axis=0)
    template = np.median(align(waves[family], template).beats, axis=0)
    shapes = align(waves, template)
    points, widths = morphology_of(shapes.beats)
    apart = np.linalg.norm(points - morphology_of(template[None]).points, axis=1)
    polarity = shapes.signs == shapes.signs[family[0]]
    main = unasked & polarity & (apart <= max(_NEAR, float(np.quantile(apart[family], 0.75))))
    main[family[0]] = True

    steady = _steady(points * shapes.signs[:, None], intervals, times, intervals[main])
    second = unasked & steady & ~main
    # A short run of broad beats is ventricular. A bundle branch block that comes and goes lasts.
    broad = second & (widths > np.median(widths[main]) + BROADER)
    if intervals[broad].sum() < _SECOND_SHAPE_SHARE * intervals.sum():
        second &= ~broad
    odd = unasked & ~main & ~steady & (intervals < 0.95 * np.median(intervals[main]))
    return NormalBeats(template, shapes, main, second, odd)


def _main_family(waves: Array, intervals: Array, eligible: Array) -> Array:
    """The indices of the beats that are like the most typical one, which comes first.

    Ectopic beats may be the majority, but they come early or are broad, so they weigh less.
    """
    qrs = unit(qrs_of(centred(waves)))
    weights = np.minimum(intervals, _LONGEST_S) ** 2 * np.exp(
        -2 * morphology_of(centred(waves)).widths
    )
    likeness = qrs @ qrs.T
    votes = np.maximum(likeness - _ALIKE, 0) @ (weights * np.where(eligible, 1, 1e-6))
    best = likeness[votes.argmax()]
    return np.argsort(-best)[: max(np.count_nonzero(best > _ALIKE), len(waves) // 10)]


def _steady(points: Array, intervals: Array, times: Array, main_intervals: Array) -> Array:
    """Beats in long, unbroken runs of one shape that are no faster than a resting heart."""
    linked = (
        ((points[1:] * points[:-1]).sum(axis=1) > _ALIKE)
        & (np.abs(np.diff(times) - intervals[1:]) < 0.2)
        & (intervals[1:] > min(_RACING_S, 0.85 * float(np.median(main_intervals))))
    )
    steady = np.zeros(len(points), bool)
    for start, stop in pairwise([0, *(1 + np.flatnonzero(~linked)), len(points)]):
        steady[start:stop] = stop - start >= _STEADY_BEATS
    return steady
