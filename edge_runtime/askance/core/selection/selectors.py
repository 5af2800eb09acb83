"""The rules that say which sensors are most worth reading. Each returns them all, best first."""

from dataclasses import dataclass

import numpy as np

from askance.core.arrays import Array
from askance.core.selection.settings import Policy, SelectionSettings

_FLOOR = 0.03  # of the site's mean rate: even the quietest sensor may jump
_ALARMING = 0.1  # the draw of a sensor past the alarm level, whose case is already made
_SPOTLIGHT = 4.0  # makes a sensor's reads twice as frequent


@dataclass(frozen=True)
class RankingInputs:
    """What is known of each sensor before a frame."""

    waited: Array  # frames since it was asked for, 1 if that was the last frame
    surprise: Array  # at its last reading; 1 is the alarm level
    variance: Array  # of its estimate
    rate: Array  # the variance that it gains in a frame


@dataclass(frozen=True)
class Selectors:
    settings: SelectionSettings
    alertness: float
    costs: Array
    spotlight: Array

    def rank(self, policy: Policy, inputs: RankingInputs, random: np.random.Generator) -> Array:
        rule = {
            "uncertainty": self._uncertainty,
            "paper": self._paper,
            "rotation": self._rotation,
            "random": self._random,
        }[policy]
        return np.argsort(-rule(inputs, random), kind="stable")

    def _random(self, inputs: RankingInputs, random: np.random.Generator) -> Array:
        return random.random(len(inputs.waited))

    def _rotation(self, inputs: RankingInputs, _: np.random.Generator) -> Array:
        return inputs.waited

    def _paper(self, inputs: RankingInputs, random: np.random.Generator) -> Array:
        """Equations 20 and 21: the badly fitted sensors and the spotlight, thinned at random.

        The paper does not say how the set meets a budget. Here it comes first, in random order.
        """
        chosen = (inputs.surprise > self.settings.threshold / self.alertness) | self.spotlight
        kept = random.random(len(chosen)) >= self.settings.randomness
        return (chosen & kept) + self._random(inputs, random)

    def _uncertainty(self, inputs: RankingInputs, _: np.random.Generator) -> Array:
        """The squared error that a read saves, for its cost.

        A read of a random walk helps for about as long as the walk has waited (Whittle's index).
        Ranking by variance alone would spend the whole budget on the few noisiest sensors.
        Surprise past half the alarm level counts as more variance, up to the site's mean rate.
        """
        suspicion = 2 * np.clip(inputs.surprise, 0.5, 1) - 1
        draw = self.alertness * np.where(suspicion < 1, suspicion**2, _ALARMING)
        expected_error = inputs.variance + inputs.rate.mean() * (_FLOOR + draw) * inputs.waited
        return (
            expected_error
            * (inputs.waited + 1)
            * np.where(self.spotlight, _SPOTLIGHT, 1)
            / self.costs
        )
