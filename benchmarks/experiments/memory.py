"""Experiment 1: a Gaussian target changes its mean and variance, with and without the memory."""

import numpy as np

from benchmarks.experiments.agent import no_forgetting, paper_memory
from benchmarks.experiments.counts import HISTORY_DAYS, HOURS, RUSH, follow_change, gaussian
from benchmarks.experiments.curves import Curves, experiment
from benchmarks.experiments.learners import Gaussian, NetworkLearner

STEPS, MEMORY, MOST = 150, 200, 60
QUIET = gaussian(10 + 15 * RUSH, np.full(HOURS, 2.0), MOST)
BUSY = gaussian(20 + 20 * RUSH, np.full(HOURS, 4.0), MOST)


def run(seed: int) -> Curves:
    """How soon a model follows a change of mean and variance, with and without forgetting."""
    memories = {"memory": paper_memory(MEMORY), "no memory": no_forgetting(HISTORY_DAYS + STEPS)}
    learners = {"Gaussian": Gaussian, "SAE": lambda: NetworkLearner(HOURS, (8,), seed)}
    changes = {"Mean and variance rise": (QUIET, BUSY), "Mean and variance fall": (BUSY, QUIET)}
    return {
        change: {
            f"{model}, {name}": follow_change(learner(), memory, *targets, STEPS, seed)
            for model, learner in learners.items()
            for name, memory in memories.items()
        }
        for change, targets in changes.items()
    }


if __name__ == "__main__":
    experiment("memory", run, target=0.1, seeds=5)()
