"""Experiment 3: a 100 x 100 mixture of Gaussians, of which 25, 50 or 75% is read at each step."""

import copy

import numpy as np
from scipy.special import rel_entr

from askance.core.arrays import Array, Arrays
from askance.core.selection.scheduler import ReadScheduler
from askance.core.selection.settings import Policy, SelectionSettings
from askance.core.selection.statistics import selection_statistics
from askance.core.units import Duration
from benchmarks.experiments.agent import Agent, paper_memory
from benchmarks.experiments.curves import Curves, experiment
from benchmarks.experiments.learners import NetworkLearner

SIDE, COMPONENTS, NOISE = 100, 5, 0.01
STEPS, MEMORY = 30, 16
ALARM = 5 * NOISE
POLICIES: dict[str, Policy] = {
    "random": "random",
    "paper's rule": "paper",
    "default": "uncertainty",
}


def run(seed: int) -> Curves:
    """How soon an SAE learns a new field when each selector picks what it may read."""
    random = np.random.default_rng(seed)
    before, after = mixture(random), mixture(random)
    history, held_out = np.split(_noisy(before, 2 * MEMORY, random), 2)
    agent = Agent(
        NetworkLearner(SIDE**2, (8,), seed, 0.03), paper_memory(MEMORY), history, held_out
    )
    statistics = selection_statistics(history, np.arange(float(MEMORY)), 1.0)
    frames = _noisy(after, STEPS, random)
    curves: Curves = {}
    for share in (0.25, 0.5, 0.75):
        panel = curves[f"{share:.0%} read"] = {}
        for name, policy in POLICIES.items():
            reader = _reader(share, policy, statistics, seed)
            rebuilt, estimated = _follow(copy.deepcopy(agent), reader, frames)
            panel[name] = _divergence(rebuilt, after)
            if policy == "uncertainty":
                panel["default, its own estimate"] = _divergence(estimated, after)
    return curves


def mixture(random: np.random.Generator) -> Array:
    """A flattened field of round Gaussians on a low floor, scaled for a sigmoid to reach."""
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T
    centres = random.uniform(0.1, 0.9, (COMPONENTS, 1, 2)) * SIDE
    widths = random.uniform(0.04, 0.1, (COMPONENTS, 1)) * SIDE
    field = np.exp(-0.5 * ((places - centres) ** 2).sum(-1) / widths**2).sum(0)
    return 0.05 + 0.85 * field / field.max()


def _noisy(field: Array, count: int, random: np.random.Generator) -> Array:
    return field + random.normal(0, NOISE, (count, len(field)))


def _reader(share: float, policy: Policy, statistics: Arrays, seed: int) -> ReadScheduler:
    # No revisit time: the paper has none. Only the default consults the statistics.
    settings = SelectionSettings(share, policy, revisit_s=Duration(1e6), seed=seed)
    names = [str(place) for place in range(SIDE**2)]
    return ReadScheduler(
        names, 1.0, settings, statistics=statistics if policy == "uncertainty" else None
    )


def _follow(agent: Agent, reader: ReadScheduler, frames: Array) -> tuple[Array, Array]:
    """The field at each step, as the SAE rebuilds it and as the reader estimates it."""
    rebuilt = [agent.learner.rebuild(agent.remembered()[-1:])[0]]
    estimated = rebuilt.copy()
    for step, frame in enumerate(frames, 1):
        seen = np.where(reader.wanted, frame, np.nan)
        agent.observe(seen, step)
        # Equation 20: the updated model scores the last observation again.
        rebuilt.append(agent.learner.rebuild(seen[None])[0])
        estimated.append(reader.take(seen, step, np.abs(seen - rebuilt[-1]) / ALARM))
    return np.array(rebuilt), np.array(estimated)


def _divergence(believed: Array, field: Array) -> Array:
    """Of each row from the true field, with both scaled to sum to 1."""
    believed = np.maximum(believed, 0)
    return rel_entr(believed / believed.sum(1, keepdims=True), field / field.sum()).sum(1)


if __name__ == "__main__":
    experiment("field", run, target=0.05, seeds=5)()
