"""A score for each beat, from its morphology and its prematurity."""

import math
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array, State
from askance.core.ecg.atrial_activity import P_WAVE, AtrialActivity
from askance.core.ecg.beats import Beats
from askance.core.ecg.morphology import BeatFeatures, MorphologyScorer
from askance.core.ecg.prematurity import PrematurityScorer
from askance.core.ecg.shapes import align, distances, expected_morphology, morphology_of
from askance.core.model import Model

_EARLY_GAIN, _MOST_EARLY = 0.6, 1.8  # an odd shape counts for more when it comes early
_STALE_S = 10.0  # after so long with no beat, the rhythm and the gain before say nothing


class BeatScores(NamedTuple):
    """1 is the alarm level of the first three. A score is NaN where noise may be the cause."""

    scores: Array
    shape: Array
    timing: Array
    misfit: Array  # the distance from the network's beat, over that of held-out normal beats
    points: Array
    ventricular_rhythm: Array  # True where one is suspected, so that the beat is not learned


class BeatScorer:
    def __init__(self, model: Model, alertness: float) -> None:
        self._gain = math.sqrt(alertness)
        self._prematurity = PrematurityScorer()
        self._last_time = -math.inf
        self._atria = AtrialActivity(model.arrays["normal_beat"][P_WAVE])
        self.use(model)

    def use(self, model: Model) -> None:
        self._model = model
        self._template = model.arrays["template"].astype(float)
        # What the atria did before is kept, or a new model would hide a ventricular rhythm.
        self._atria.usual = model.arrays["normal_beat"][P_WAVE].astype(float)
        self._morphology = MorphologyScorer(
            morphology_of(self._template[None]), self._atria, model.card.spec["width"]
        )

    def score(self, beats: Beats) -> BeatScores:
        shapes = align(beats.waves, self._template)
        seen, expected = (
            morphology_of(shapes.beats),
            expected_morphology(self._model.network, shapes.beats),
        )
        from_expected = distances(seen, expected)
        columns = (beats.intervals, seen.widths, shapes.sizes, from_expected, expected.widths)
        points = seen.points * shapes.signs[:, None]
        features = map(
            BeatFeatures, points, beats.waves[:, P_WAVE], *(fact.tolist() for fact in columns)
        )
        per_beat = map(self._score_beat, features, beats.times.tolist(), beats.following.tolist())
        shape, timing, ventricular_rhythm = np.array([*per_beat]).T
        misfit = from_expected / self._model.card.spec["misfit"]
        scores = np.maximum(shape, timing)
        scores[beats.noisy & (scores >= 1)] = np.nan
        return BeatScores(scores, shape, timing, misfit, seen.points, ventricular_rhythm > 0)

    def points(self, waves: Array) -> Array:
        return morphology_of(align(waves, self._template).beats).points

    def normal_point(self) -> Array:
        return morphology_of(self._template[None]).points

    def _score_beat(
        self, beat: BeatFeatures, time: float, following_s: float
    ) -> tuple[float, float, bool]:
        if not 0 < time - self._last_time < _STALE_S:
            self._prematurity = self._prematurity.after_gap()
            self._morphology.forget_gain()
        self._last_time, interval_s = time, beat.interval_s
        timed = not math.isnan(interval_s)
        early = self._gain * self._prematurity.score(interval_s, following_s) if timed else 0.0
        gain = self._gain * (1 + _EARLY_GAIN * min(early, _MOST_EARLY))
        shape = self._morphology.score(beat, gain, early)
        if timed:
            self._prematurity.learn(interval_s, following_s, early, shape < 1)
        return shape, early, self._morphology.ventricular.suspected

    def state(self) -> State:
        return {"model": self._model.id, "form": self._morphology.state()}

    def restore(self, state: State) -> None:
        if state["model"] == self._model.id:
            self._morphology.restore(state["form"])
