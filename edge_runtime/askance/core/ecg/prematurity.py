"""Scores how premature a beat is, from its RR interval and the person's current rhythm."""

import math
from collections import deque

# RR intervals are handled as logarithms, so each number below is a relative change.
_WARM_UP = 6  # intervals
_TOLERANCE, _PER_IRREGULARITY = 0.08, 9.0
_FOLLOWING_WEIGHT = 0.25
_FAST_EWMA, _SLOW_EWMA, _LARGEST_STEP = 0.1, 0.01, 0.3
_TACHYCARDIA_RR_S = (
    0.6  # early beats in a row at a lower rate than this are a new rhythm, not a run
)
_LONGEST_WAIT_S = 1.0  # as far as the QRS detector looks for the following beat
# A dropped beat at most doubles an interval. Where longer ones keep coming, they are the heart's
# own pace, and the beats between them are bursts.
_BURST_END, _BURSTS, _BURST_DECAY = math.log(2.15), 2.5, 0.95


class PrematurityScorer:
    """Call `score` with each beat with an interval, then tell `learn` what became of it."""

    def __init__(self, rr_before_gap: float | None = None) -> None:
        self._rr_before_gap = rr_before_gap  # the usual interval before a gap
        self._first: list[float] = []
        self._first_odd = 0
        self._usual_rr = self._previous_rr = self._slow_rr = 0.0
        self._recent: deque[float] = deque(maxlen=4)
        # How far each interval was from the nearest of the last few. That stays small when early
        # beats come in a pattern, and grows in atrial fibrillation, where no beat is early.
        self._rr_deviations = deque([0.02] * 15, maxlen=15)
        self._tolerance = _TOLERANCE + _PER_IRREGULARITY * self._rr_deviations[0]
        self._bursts = 0.0
        self._was_normal_shape = self._was_early = False

    def after_gap(self) -> "PrematurityScorer":
        return PrematurityScorer(
            self._usual_rr if len(self._first) == _WARM_UP else self._rr_before_gap
        )

    def score(self, interval_s: float, following_s: float) -> float:
        """1 is early enough to alarm on timing alone. A long wait afterwards adds to it."""
        if len(self._first) < _WARM_UP:
            return 0.0
        rr, bursting = math.log(interval_s), self._bursts > _BURSTS
        early = (self._slow_rr if bursting else self._usual_rr) - rr
        if early <= 0:
            return 0.0
        wait = math.log(min(following_s, _LONGEST_WAIT_S)) - rr
        if following_s == math.inf:
            wait = max(wait, early)
        early += _FOLLOWING_WEIGHT * (min(wait, 2 * early) - early)
        prematurity = max(early, 0.0) / self._tolerance
        if self._was_early and interval_s > _TACHYCARDIA_RR_S and not bursting:
            return min(prematurity, 0.9)
        return prematurity

    def learn(
        self, interval_s: float, following_s: float, prematurity: float, normal_shape: bool
    ) -> None:
        rr = math.log(interval_s)
        if len(self._first) < _WARM_UP:
            self._first.append(interval_s)
            self._usual_rr = math.log(sum(self._first) / len(self._first))
            self._first_odd += not normal_shape
            if self._first_odd > _WARM_UP // 2 and self._rr_before_gap is not None:
                self._usual_rr = (
                    self._rr_before_gap
                )  # a run of odd beats is not the heart's own pace
        elif normal_shape and self._was_normal_shape:
            self._learn_pattern(rr)
            settled = prematurity < 1 and not self._was_early
            self._update_ewma(rr, _FAST_EWMA if settled else _SLOW_EWMA)
        elif self._was_normal_shape and following_s < math.inf:
            # An ectopic beat and the wait after it span two ordinary intervals.
            self._update_ewma(math.log((interval_s + following_s) / 2), _SLOW_EWMA)
        elif normal_shape:
            self._update_ewma(rr, _SLOW_EWMA)
        self._previous_rr = rr
        self._was_normal_shape, self._was_early = normal_shape, normal_shape and prematurity >= 0.9

    def _learn_pattern(self, rr: float) -> None:
        if self._recent:
            self._rr_deviations.append(min([abs(rr - other) for other in self._recent]))
            irregularity = sorted(self._rr_deviations)[len(self._rr_deviations) // 2]
            self._tolerance = _TOLERANCE + _PER_IRREGULARITY * irregularity
        self._recent.append(rr)
        self._bursts *= _BURST_DECAY
        if rr - self._previous_rr > _BURST_END:
            self._bursts, self._slow_rr = self._bursts + 1, rr

    def _update_ewma(self, rr: float, rate: float) -> None:
        self._usual_rr += rate * min(max(rr - self._usual_rr, -_LARGEST_STEP), _LARGEST_STEP)
