"""An operator's verdicts on beats. They act at once, with no trainer, and override the model."""

import numpy as np

from askance.core.arrays import Array, State
from askance.core.ecg.beat_scorer import BeatScorer, BeatScores
from askance.core.ecg.beats import INTERVAL, WAVE

_ALERTS, _BEATS = 8, 12  # kept of each
_NEAR = 0.3
_EARLIER = 0.85  # the same shape at a much shorter interval is another finding
_APPROVED_SCORE = 0.9


class BeatVerdicts:
    """A few beats of each alert that was called normal, and whether that was taken back."""

    def __init__(self) -> None:
        self._rows: dict[str, Array] = {}
        self._withdrawn: set[str] = set()
        self._owners: list[str] = []
        self._points = self._intervals = self._reach = np.empty(0)
        self._refused: Array = np.empty(0, bool)

    def approve(self, alert_id: str, rows: Array) -> None:
        if len(rows):
            self._rows[alert_id] = rows[:: -(-len(rows) // _BEATS)].copy()
            self._rows = dict([*self._rows.items()][-_ALERTS:])
        self._withdrawn = (self._withdrawn & self._rows.keys()) - {alert_id}

    def withdraw(self, alert_id: str) -> None:
        self._withdrawn |= {alert_id} & self._rows.keys()

    def prepare(self, scorer: BeatScorer | None) -> None:
        """Call after any change, of the approvals or of the model."""
        self._owners = [owner for owner, rows in self._rows.items() for _ in rows if scorer]
        if scorer and self._owners:
            rows = np.concatenate([*self._rows.values()], dtype=float)
            self._points, self._intervals = scorer.points(rows[:, :WAVE]), rows[:, INTERVAL]
            self._refused = np.isin(self._owners, [*self._withdrawn])
            # A beat that was only early has a normal shape, which must not come to alarm.
            own = np.linalg.norm(self._points - scorer.normal_point(), axis=1)
            self._reach = np.where(self._refused & (own < _NEAR), 0, np.minimum(own / 2, _NEAR))
            self._reach[~self._refused] = _NEAR

    def overrule(self, scored: BeatScores, intervals: Array) -> dict[str, list[int]]:
        """Change the scores that a verdict covers, and list the approved beats by their alert."""
        approved: dict[str, list[int]] = {}
        if not self._owners:
            return approved
        near = 2 - 2 * scored.points @ self._points.T < self._reach**2
        refused = near[:, self._refused].any(axis=1)
        near &= ~self._refused & ~(intervals[:, None] < _EARLIER * self._intervals)
        for index in np.flatnonzero((scored.scores >= 1) & near.any(axis=1) & ~refused).tolist():
            approved.setdefault(self._owners[near[index].argmax()], []).append(index)
            scored.scores[index] = _APPROVED_SCORE
        for scores in (scored.scores, scored.shape):
            scores[refused] = np.maximum(scores[refused], 1)
        return approved

    def state(self) -> State:
        return {"rows": dict(self._rows), "withdrawn": sorted(self._withdrawn)}

    def restore(self, state: State) -> None:
        self._rows, self._withdrawn = dict(state["rows"]), set(state["withdrawn"])
