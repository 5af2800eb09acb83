"""Experiment 2: the target turns from Gaussian to Poisson, under four kinds of model."""

import numpy as np

from benchmarks.experiments.agent import paper_memory
from benchmarks.experiments.counts import (
    HISTORY_DAYS,
    HOURS,
    RUSH,
    follow_change,
    gaussian,
    poissonian,
)
from benchmarks.experiments.curves import Curves, experiment
from benchmarks.experiments.learners import Dictionary, Gaussian, NetworkLearner

STEPS, MOST, UNITS = 150, 16, 32
BEFORE = gaussian(6 + 3 * RUSH, np.full(HOURS, 0.7), MOST)
# Low rates, since a Poisson distribution with a high one is all but Gaussian.
AFTER = poissonian(1 + 3 * RUSH, MOST)


def run(seed: int) -> Curves:
    """How close each kind of model gets to a Poisson target, having learned a Gaussian one."""
    learners = {
        "Gaussian": Gaussian(),
        "dictionary": Dictionary(UNITS, 8, seed),
        "SAE, 1 layer": NetworkLearner(HOURS, (UNITS,), seed),
        "SAE, 5 layers": NetworkLearner(HOURS, (UNITS,) * 5, seed),
    }
    memory = paper_memory(HISTORY_DAYS)
    return {
        "Gaussian to Poisson": {
            name: follow_change(learner, memory, BEFORE, AFTER, STEPS, seed)
            for name, learner in learners.items()
        }
    }


if __name__ == "__main__":
    experiment("representation", run, target=0.05, seeds=5)()
