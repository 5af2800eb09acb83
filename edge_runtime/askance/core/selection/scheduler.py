"""The loop of selection: want some sensors, take their readings, estimate the rest."""

from collections.abc import Sequence

import numpy as np

from askance.core.arrays import Array, Arrays, State
from askance.core.selection.budget import Budget, named
from askance.core.selection.kalman import KalmanFilter
from askance.core.selection.selectors import RankingInputs, Selectors
from askance.core.selection.settings import SelectionSettings


class ReadScheduler:
    """Holds the `wanted` mask for the next frame. Waits count frames, whatever the clock does."""

    def __init__(
        self,
        sensors: Sequence[str],
        period_s: float,
        settings: SelectionSettings,
        alertness: float = 1.0,
        statistics: Arrays | None = None,
    ) -> None:
        self._period_s, self._settings = period_s, settings
        self._budget = Budget(sensors, period_s, settings)
        spotlight = named(sensors, settings.spotlight, "spotlight")
        self._selectors = Selectors(settings, alertness, self._budget.costs, spotlight)
        self._filter = None if statistics is None else KalmanFilter(statistics)
        self._held = np.full(len(sensors), np.nan)
        self._waited = np.ones(len(sensors), np.int64)
        self._surprise = np.zeros(len(sensors))
        self._silent = np.zeros(len(sensors), bool)
        self._frames, self._time = 0, np.inf
        self._plan()

    def take(self, values: Array, time: float, surprise: Array | None) -> Array:
        """Take the wanted readings, NaN elsewhere, and return an estimate of every sensor."""
        read = np.isfinite(values)
        self._held[read] = values[read]
        self._silent[self.wanted] = ~read[self.wanted]
        if surprise is not None:
            self._surprise[self.wanted] = np.nan_to_num(np.where(read, surprise, 0)[self.wanted])
        estimates = self._held.copy()
        if self._filter is not None:
            skipped = (time - self._time) / self._period_s - 1
            if skipped > 0.5:
                self._filter.advance(skipped)
            self._filter.observe(values)
            estimates = np.where(read, values, self._filter.estimates())
            self._filter.advance()
        self._waited = np.where(self.wanted, 1, self._waited + 1)
        self._frames, self._time = self._frames + 1, time
        self._plan()
        return estimates

    def use(self, statistics: Arrays) -> None:
        """Go on under a new model. The wanted sensors stay: they may have been polled already."""
        kalman = KalmanFilter(statistics)
        if self._filter is None:
            self._catch_up(kalman)
        else:
            kalman.restore(self._filter.state())
        self._filter = kalman

    def _catch_up(self, kalman: KalmanFilter) -> None:
        kalman.observe(self._held)
        kalman.advance()

    def _plan(self) -> None:
        policy = self._settings.policy
        if self._filter is None:
            # A random choice shows a first model every pair of sensors, which a rotation does not.
            policy = "random" if policy == "uncertainty" else policy
            rate = variance = np.ones(len(self._waited))
        else:
            # Asking a silent sensor again does not make it better known.
            rate = self._filter.rate()
            variance = np.where(self._silent, rate * self._waited, self._filter.variance())
        inputs = RankingInputs(self._waited, self._surprise, variance, rate)
        random = np.random.default_rng([self._settings.seed, self._frames])
        ranking = self._selectors.rank(policy, inputs, random)
        self.wanted = self._budget.choose(ranking, self._waited)

    def state(self) -> State:
        return {
            "frames": self._frames,
            "time": self._time,
            "held": self._held.copy(),
            "waited": self._waited.copy(),
            "surprise": self._surprise.copy(),
            "silent": self._silent.copy(),
            "belief": None if self._filter is None else self._filter.state(),
        }

    def restore(self, state: State) -> None:
        self._frames, self._time = state["frames"], state["time"]
        self._held, self._waited, self._surprise, self._silent = (
            state[name].copy() for name in ("held", "waited", "surprise", "silent")
        )
        if self._filter is not None and state["belief"] is not None:
            self._filter.restore(state["belief"])
        elif self._filter is not None:
            self._catch_up(self._filter)
        self._plan()
