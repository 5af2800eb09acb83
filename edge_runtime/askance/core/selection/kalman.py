"""Estimates every sensor, with its variance, from the few that were read."""

import math

import numpy as np

from askance.core.arrays import Array, Arrays, State
from askance.core.selection.statistics import CENTRE, LARGEST_STEP, LOADINGS, RATE, SCALE

_BLOCK = 256  # sensors that share one covariance, which keeps a frame's cost linear in their count
_FAST_EWMA, _SLOW_EWMA = 0.4, 0.04  # how much of the two running rates one frame replaces
_OUTLIER = 5.0  # a reading further out, in its own deviations, moves the others less and less
_INFLATE_ABOVE = 2.0  # the median squared deviation at which the whole site is taken to have moved
_FARTHEST = 1e9  # keeps the square of a sentinel value finite


class KalmanFilter:
    """A Kalman filter over correlated random walks whose rates are learned as it runs.

    It works in standard deviations of the training data. Each frame takes one `advance`, then one
    `observe`. It holds the last values where sensors are unrelated.
    """

    def __init__(self, statistics: Arrays) -> None:
        self._centre, self._scale = statistics[CENTRE], statistics[SCALE]
        self._trained_rate = statistics[RATE]
        count = len(self._centre)
        edges = np.linspace(0, count, math.ceil(count / _BLOCK) + 1).astype(int)
        self._blocks = list(map(slice, edges, edges[1:]))
        self._correlations = [_correlation(statistics[LOADINGS][block]) for block in self._blocks]
        self._covariances = [correlation.copy() for correlation in self._correlations]
        self._mean = np.zeros(count)
        self._last = np.full(count, np.nan)
        self._age = np.zeros(count)  # frames since `_last`
        self._quick, self._slow = self._trained_rate.copy(), self._trained_rate.copy()

    def estimates(self) -> Array:
        """In the sensors' own units."""
        return self._centre + self._scale * self._mean

    def variance(self) -> Array:
        return np.concatenate([covariance.diagonal() for covariance in self._covariances])

    def rate(self) -> Array:
        """The variance that each sensor gains in a frame, as of now."""
        return 0.5 * self._trained_rate + 0.25 * (self._quick + self._slow)

    def advance(self, frames: float = 1.0) -> None:
        self._age += frames
        spread = np.sqrt(frames * self.rate())
        for block, correlation, covariance in zip(
            self._blocks, self._correlations, self._covariances, strict=True
        ):
            covariance += correlation * np.outer(spread[block], spread[block])
            _bound(covariance)

    def observe(self, values: Array) -> None:
        """Take a frame in the sensors' own units, not finite where there is no reading."""
        read = np.isfinite(values)
        reach = _FARTHEST * self._scale
        standard = np.clip(values - self._centre, -reach, reach) / self._scale
        inflation = self._covariance_inflation(standard, read)
        self._learn_rates(standard, read, inflation)
        for block, covariance in zip(self._blocks, self._covariances, strict=True):
            if inflation > 1:
                covariance *= inflation
                _bound(covariance)
            _kalman_update(
                self._mean[block], covariance, standard[block], np.flatnonzero(read[block])
            )
        self._last[read], self._age[read] = standard[read], 0

    def _covariance_inflation(self, standard: Array, read: Array) -> float:
        """When most readings are far out, as after an outage, the unread ones are too."""
        deviations = (standard - self._mean)[read] ** 2 / self.variance()[read]
        if len(deviations) < 3:
            return 1.0
        return max(1.0, float(np.sort(deviations)[(len(deviations) - 1) // 2]) / _INFLATE_ABOVE)

    def _learn_rates(self, standard: Array, read: Array, inflation: float) -> None:
        again = np.flatnonzero(read & np.isfinite(self._last))
        age = self._age[again]
        step = np.minimum(np.abs(standard[again] - self._last[again]), LARGEST_STEP)
        seen = step**2 / (age * inflation)
        for rate, share in ((self._quick, _FAST_EWMA), (self._slow, _SLOW_EWMA)):
            rate[again] += (1 - (1 - share) ** age) * (seen - rate[again])

    def state(self) -> State:
        """In the sensors' own units, so that it holds under any model's statistics."""
        return {
            "estimates": self.estimates(),
            "last": self._centre + self._scale * self._last,
            "age": self._age.copy(),
            "spreads": self._scale * np.sqrt([self.variance(), self._quick, self._slow]),
        }

    def restore(self, state: State) -> None:
        """Covariances start again from the trained correlations: they are too large to store."""
        self._mean, self._last = (
            np.clip((state[name] - self._centre) / self._scale, -_FARTHEST, _FARTHEST)
            for name in ("estimates", "last")
        )
        self._age = state["age"].copy()
        spread, quick, slow = np.minimum(state["spreads"] / self._scale, LARGEST_STEP)
        self._quick, self._slow = quick**2, slow**2
        self._covariances = [
            correlation * np.outer(spread[block], spread[block])
            for block, correlation in zip(self._blocks, self._correlations, strict=True)
        ]


def _correlation(loadings: Array) -> Array:
    loadings = loadings.astype(float)
    correlation = loadings @ loadings.T
    np.fill_diagonal(correlation, 1)
    return correlation


def _bound(covariance: Array) -> None:
    """A sensor that is silent for months is no less known than one silent for days."""
    if covariance.diagonal().max() > LARGEST_STEP**2:
        shrink = LARGEST_STEP / np.sqrt(np.maximum(covariance.diagonal(), LARGEST_STEP**2))
        covariance *= np.outer(shrink, shrink)


def _kalman_update(mean: Array, covariance: Array, standard: Array, read: Array) -> None:
    """The Kalman update, in place. An outlier counts as noisy to the others, exact to itself."""
    if not len(read):
        return
    innovation = standard[read] - mean[read]
    cross = covariance[read]
    joint = cross[:, read]
    np.fill_diagonal(joint, np.maximum(joint.diagonal(), (innovation / _OUTLIER) ** 2))
    whiten = np.linalg.inv(np.linalg.cholesky(joint))
    gain = whiten @ cross
    mean += (whiten @ innovation) @ gain
    covariance -= gain.T @ gain
    mean[read] = standard[read]
    covariance[read] = covariance[:, read] = 0
