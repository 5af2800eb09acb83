"""Calling a `windows` or `signal` graph, whose outputs begin with distance, rmse and seen."""

import math

import numpy as np

from askance.core.arrays import Array
from askance.core.model import Model, Network
from askance.core.settings import WatchSettings
from askance.core.windows.spec import WindowSpec

# A window with less than this share of its cells observed is not assessed.
MIN_SEEN = 0.5
# Far beyond any reading, and within float32.
_LARGEST = np.float32(1e30)
_BLOCK_CELLS = 2**15
_BLOCK_ROWS = 128


class WindowScorer:
    """Gives each window's score, where 1 is the alarm level, and its misfit, where 1 is usual."""

    def __init__(self, model: Model, settings: WatchSettings, false_share: float) -> None:
        self.spec = WindowSpec.of(model.card)
        self.width = self.spec.steps * len(model.card.stream.sensors)
        self._network = model.network
        tail = self.spec.tail
        self._level = (tail.level(false_share) if tail else 1) / settings.alerts.alertness
        # Drift shows in the distance long before the RMSE, which is what the paper's rule takes.
        by_distance = settings.memory.policy != "paper"
        self._misfit, self._usual = (
            (0, tail.usual) if tail and by_distance else (1, self.spec.usual_rmse)
        )
        self._row = np.zeros((1, self.width), np.float32)
        self._call, self._outputs = model.network.bind({"windows": self._row})

    def one(self, row: Array) -> tuple[float, float]:
        self._row[0] = row
        self._call()
        outputs = self._outputs
        if outputs[2].item() < MIN_SEEN:
            return math.nan, math.nan
        return outputs[0].item() / self._level, outputs[self._misfit].item() / self._usual

    def many(self, rows: Array) -> tuple[Array, Array]:
        outputs = np.array(run_graph(self._network, rows, self.spec.int8)[:3], float)
        outputs[:, outputs[2] < MIN_SEEN] = np.nan
        return outputs[0] / self._level, outputs[self._misfit] / self._usual


def graph_rows(values: Array) -> Array:
    """A float32 copy, in which whatever is no reading is NaN."""
    return np.where(np.abs(values) < _LARGEST, values, np.nan).astype(np.float32)


def assessable(rows: Array) -> Array:
    return np.isfinite(rows).mean(axis=1) >= MIN_SEEN


def run_graph(network: Network, rows: Array, singly: bool = False) -> list[Array]:
    """All of the graph's outputs for one or more float32 rows, a few rows at a time."""
    size = 1 if singly else min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // rows.shape[1])
    parts = [network.run({"windows": rows[at : at + size]}) for at in range(0, len(rows), size)]
    return [np.concatenate(output) for output in zip(*parts, strict=True)]
