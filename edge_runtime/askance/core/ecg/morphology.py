"""Scores a beat's morphology against a template that follows posture and electrode drift.

A beat is compared with the network's expected beat and with the template, an EWMA of the recent
normal beats. The smaller distance counts. The tolerance follows the scatter of ordinary beats.

Neither the template nor the tolerance learns from a beat that is broader than the enrolled ones,
that belongs to a run of abnormal beats which began prematurely, or that is part of a ventricular
rhythm. Such a rhythm alarms even where one of its beats would pass for noise.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array, State
from askance.core.ecg.atrial_activity import AtrialActivity
from askance.core.ecg.shapes import Morphology, distance_at
from askance.core.ecg.ventricular_rhythm import MIN_SHAPE_CHANGE, VentricularRhythmDetector

# Distances are between unit vectors: 0.2 is a correlation of 0.98. Widths and sizes are logarithms.
BROADER = 0.2
_TOLERANCE, _PER_SCATTER = 0.22, 3.0
_FIRST_SCATTER, _SCATTER_RATE, _SCATTER_STEP = 0.1, 0.2, 2.5
_PER_WIDTH, _WIDTH_GAIN, _SIZE_GAIN = 0.6, 0.7, 2.2
_FLIPPED, _FLIP_BEATS = 0.2, 3
_NETWORK_PENALTY = 0.05  # it can bend a little towards any beat, which the average cannot
_ON_TIME = 0.5
_LEARNS_BELOW, _LEARNING_RATE = 0.9, 0.03
_QUIET_SCATTER_RATE = 0.01
_CLEARLY_ABNORMAL = 2.0  # the score that a beat would have in a calm signal
_REPEATS, _ABNORMAL_KEPT = 0.5, 4
_CONDUCTED_BEATS = 8  # so many, led by the atria, show that a run which began early is not ectopic


class BeatFeatures(NamedTuple):
    """What is measured of one beat. Widths and sizes are logarithms."""

    point: Array  # with the beat's own polarity
    p_wave: Array
    interval_s: float
    width: float
    size: float
    distance: float  # from the network's beat
    expected_width: float


class MorphologyScorer:
    def __init__(self, template: Morphology, atria: AtrialActivity, enrolled_width: float) -> None:
        self._atria = atria
        self._template, self._width = template.points[0].copy(), float(template.widths[0])
        self._broadest = enrolled_width + BROADER
        self._scatter = _FIRST_SCATTER  # the distance of ordinary beats now: noise raises it
        self._quiet_scatter = _FIRST_SCATTER  # the same, but slow to rise
        self._last_abnormal = np.zeros(
            (_ABNORMAL_KEPT, len(self._template))
        )  # the last beats that alarmed
        self._abnormal_count = 0
        self.ventricular = VentricularRhythmDetector(atria, len(self._template))
        self.forget_gain()

    def forget_gain(self) -> None:
        self._sizes: deque[float] = deque(maxlen=5)
        self._sign = 0.0  # of the last normal beat
        self._flipped = 0  # beats in a row with the other sign
        self._alarmed = False  # the last beat did
        self._ectopic = 0  # positive in a run of odd beats that began early

    def score(self, beat: BeatFeatures, gain: float, prematurity: float) -> float:
        """Score a beat, and learn from it. 1 is the alarm level."""
        match = beat.point.dot(self._template) / math.sqrt(self._template.dot(self._template))
        sign = math.copysign(1, match)
        self._flipped = self._flipped + 1 if sign == -self._sign else 0
        distance, widening = distance_at(match), beat.width - self._width
        if beat.distance + _NETWORK_PENALTY < distance:
            distance, widening = beat.distance + _NETWORK_PENALTY, beat.width - beat.expected_width

        early, broad = prematurity > _ON_TIME, beat.width > self._broadest
        clearly_abnormal = (
            distance > _TOLERANCE
            and self._abnormality(beat, distance, widening, self._quiet_scatter) > _CLEARLY_ABNORMAL
        )
        self._atria.note(beat.p_wave, beat.interval_s, beat.size, early)
        is_ventricular = not early and self.ventricular.includes(
            beat.point, self._template, distance, clearly_abnormal
        )
        if is_ventricular or (
            clearly_abnormal and (early or broad) and self._repeats(beat, distance)
        ):
            self._scatter = min(
                self._scatter, self._quiet_scatter
            )  # it was no noise that raised it
        score = gain * self._abnormality(beat, distance, widening, self._scatter)
        if is_ventricular:
            score = max(score, gain * distance / MIN_SHAPE_CHANGE)
        self._note(beat, sign, distance, score)
        self._follow_run(prematurity)
        if not (self.ventricular.suspected or self._ectopic or broad):
            self._learn(beat, sign, distance, max(score, prematurity))
        return score

    def _repeats(self, beat: BeatFeatures, distance: float) -> bool:
        match = np.abs(self._last_abnormal @ beat.point).max()
        return self._alarmed and distance_at(match) < _REPEATS * distance

    def _follow_run(self, prematurity: float) -> None:
        if not self._alarmed:
            self._ectopic = 0
        elif self._ectopic and prematurity < 1 and self._atria.leads_beats():
            self._ectopic -= 1
        elif prematurity > _ON_TIME:
            self._ectopic = _CONDUCTED_BEATS

    def _abnormality(
        self, beat: BeatFeatures, distance: float, widening: float, scatter: float
    ) -> float:
        """Being broader or larger makes a difference in shape count for more, but is none alone."""
        growth = beat.size - sorted(self._sizes)[len(self._sizes) // 2] if self._sizes else 0.0
        emphasis = _WIDTH_GAIN * min(max(widening, -1), 1) + _SIZE_GAIN * min(max(growth, 0), 1)
        ordinary = min(distance, scatter)
        excess = distance - ordinary + _PER_WIDTH * max(widening, 0)
        if 0 < self._flipped <= _FLIP_BEATS:
            excess += _FLIPPED
        return (ordinary + excess * math.exp(emphasis)) / (_TOLERANCE + _PER_SCATTER * scatter)

    def _note(self, beat: BeatFeatures, sign: float, distance: float, score: float) -> None:
        self._alarmed = score >= 1
        if score < 1:
            self._sign, self._flipped = sign, 0
        else:
            self._last_abnormal[self._abnormal_count % _ABNORMAL_KEPT] = beat.point
            self._abnormal_count += 1
        if score < 1 or distance < _TOLERANCE / 2 + 2 * self._quiet_scatter:
            self._sizes.append(beat.size)

    def _learn(self, beat: BeatFeatures, sign: float, distance: float, score: float) -> None:
        """Odd beats that get here are noise or a new posture. They only widen the tolerance."""
        bounded = min(distance, _SCATTER_STEP * self._scatter + 0.01)
        self._scatter += _SCATTER_RATE * (bounded - self._scatter)
        if score < _LEARNS_BELOW:
            self._quiet_scatter = min(
                self._scatter,
                self._quiet_scatter + _QUIET_SCATTER_RATE * (self._scatter - self._quiet_scatter),
            )
            self._atria.learn(beat.p_wave, beat.interval_s)
            self._template *= 1 - _LEARNING_RATE
            self._template += beat.point * (sign * _LEARNING_RATE)
            self._width += _LEARNING_RATE * (beat.width - self._width)

    def state(self) -> State:
        return {
            "average": self._template.copy(),
            "width": self._width,
            "calm": self._quiet_scatter,
            "p_wave": self._atria.usual.copy(),
        }

    def restore(self, state: State) -> None:
        self._template, self._width = state["average"].copy(), state["width"]
        self._scatter = self._quiet_scatter = state["calm"]
        self._atria.usual = state["p_wave"].astype(float)
