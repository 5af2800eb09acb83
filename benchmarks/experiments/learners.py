"""The paper's model representations. Rows lie between 0 and 1, with NaN where unread."""

import math
from typing import Protocol

import numpy as np
import torch
from sklearn.decomposition import MiniBatchDictionaryLearning

from askance.core.arrays import Array
from askance_trainer.fitting.fit import fit, fit_autoencoder
from askance_trainer.fitting.settings import Schedule
from askance_trainer.models.build import build
from askance_trainer.models.shapes import SaeShape

FIRST_EPOCHS, UPDATE_EPOCHS = 150, 5
BATCHES = 2
"""Gradient steps in an epoch, so that a large memory gets no more of them than a small one."""


class Learner(Protocol):
    def learn(self, rows: Array) -> None:
        """Train on the memory: from scratch the first time, briefly from then on."""

    def rebuild(self, rows: Array) -> Array: ...


class Gaussian:
    """A mean for each hour. Its variance is the residual that every learner is given."""

    def learn(self, rows: Array) -> None:
        self._mean = rows.mean(0)

    def rebuild(self, rows: Array) -> Array:
        return np.broadcast_to(self._mean, rows.shape)


class Dictionary:
    def __init__(self, atoms: int, active: int, seed: int) -> None:
        self._coder = MiniBatchDictionaryLearning(
            atoms,
            alpha=0.02,
            transform_algorithm="omp",
            transform_n_nonzero_coefs=active,
            random_state=seed,
        )
        self._random = np.random.default_rng(seed)
        self._batches = 20

    def learn(self, rows: Array) -> None:
        self._mean = rows.mean(0)
        for _ in range(self._batches):
            self._coder.partial_fit(self._random.choice(rows, 32) - self._mean)
        self._batches = 1

    def rebuild(self, rows: Array) -> Array:
        return self._mean + self._coder.transform(rows - self._mean) @ self._coder.components_


class NetworkLearner:
    """The SAE as published: tied sigmoid layers, sparsity, greedy stages, unread inputs zeroed."""

    def __init__(self, width: int, hidden: tuple[int, ...], seed: int, rate: float = 0.01) -> None:
        shape = SaeShape(hidden=hidden, noise=0.01, hide=0.0, reads_mask=False, bounded=True)
        self._network = build(shape, 1, width, seed)
        self._seed, self._rate, self._updates = seed, rate, 0

    def learn(self, rows: Array) -> None:
        first, batch = not self._updates, math.ceil(len(rows) / BATCHES)
        epochs = FIRST_EPOCHS if first else UPDATE_EPOCHS
        schedule = Schedule(
            epochs=epochs, batch=batch, learning_rate=self._rate, holdout=0, patience=0
        )
        if first:
            fit_autoencoder(self._network, *_masked(rows), schedule, self._seed)
        else:
            seed = self._seed + self._updates
            fit(self._network, self._network.loss, _masked(rows), schedule, seed)
        self._updates += 1

    def rebuild(self, rows: Array) -> Array:
        with torch.no_grad():
            values, mask = (torch.tensor(part, dtype=torch.float32) for part in _masked(rows))
            return self._network(values, mask)[:, 0].numpy()


def _masked(rows: Array) -> tuple[Array, Array]:
    return np.nan_to_num(rows)[:, None], np.isfinite(rows)[:, None]
