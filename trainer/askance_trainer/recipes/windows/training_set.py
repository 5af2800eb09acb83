"""A job's windows made ready to learn from: checked, ordered and standardised."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch

from askance.core.arrays import Array, Arrays
from askance.core.errors import AskanceError
from askance.core.windows.scorer import assessable, graph_rows
from askance.core.windows.spec import MAX_CELLS
from askance_trainer.models.build import weights_of
from askance_trainer.recipes.job import Job
from askance_trainer.recipes.windows.graph import Scaling

MIN_WINDOWS = 20
# More windows than either limit allows are sampled down to it.
MAX_WINDOWS = 20_000
MAX_TRAINING_CELLS = 2**24
STRETCHES = 50
# A model keeps some of the windows that it first learned from, for its retraining: this many
# values of the ordinary ones, and as many of those set aside.
KEPT_CELLS = 2**16
# The ordinary ones top up a device's memory that holds fewer windows than this.
TOPPED_UP_TO = 1000
# Where a row comes from: the job's examples, or one of the previous model's two stores.
EXAMPLE, KEPT, ASIDE = range(3)


@dataclass(frozen=True)
class TrainingSet:
    """The rows are shuffled, so the last of them are fit to be held out."""

    rows: Array
    values: Array
    mask: Array
    origins: Array
    labels: Array | None
    scaling: Scaling
    start: Arrays | None  # the previous network's weights

    @classmethod
    def of(cls, job: Job) -> "TrainingSet":
        rows, labels = _usable(job)
        start = dict(job.previous.weights) if job.previous else None
        parts = [rows, *_stores(rows, start, job)] if start else [rows]
        rows, origins = np.vstack(parts), np.repeat(range(len(parts)), [*map(len, parts)])
        order = _shuffled(len(rows), job)[: min(MAX_WINDOWS, MAX_TRAINING_CELLS // rows.shape[1])]
        rows = rows[order]
        scaling = Scaling(start.pop("centre"), start.pop("scale")) if start else _scaling(rows, job)
        values, mask = (part.contiguous().numpy() for part in scaling(torch.from_numpy(rows)))
        labels = None if labels is None or start else labels[order]
        return cls(rows, values, mask, origins[order], labels, scaling, start)

    def take(self, chosen: Array) -> "TrainingSet":
        rows, values, mask, origins = (
            part[chosen] for part in (self.rows, self.values, self.mask, self.origins)
        )
        labels = None if self.labels is None else self.labels[chosen]
        return TrainingSet(rows, values, mask, origins, labels, self.scaling, self.start)

    def handed_on(self, other: Array) -> Arrays:
        """What the next retraining needs beside the network's weights.

        A device's memory is not kept in a retrained model, so what it forgets is forgotten.
        """
        kept = ~other & (self.origins == (KEPT if self.start else EXAMPLE))
        most = max(MIN_WINDOWS, KEPT_CELLS // self.rows.shape[1])
        stores = {"kept": self.rows[kept][:most], "aside": self.rows[other][:most]}
        return {**weights_of(self.scaling), **stores}

    def ordinary_range(self, other: Array) -> Array:
        """Each cell's median, and the range of 98% of its ordinary values, as three rows."""
        centre, scale = (part.T.ravel() for part in weights_of(self.scaling).values())
        rows = self.rows[~other]
        usual, low, high = np.quantile(np.where(np.isnan(rows), centre, rows), [0.5, 0.01, 0.99], 0)
        margin = 1e-3 * scale + 1e-6 * np.abs(usual)
        return np.array([usual, low - margin, high + margin])


def _usable(job: Job) -> tuple[Array, Array | None]:
    rows, channels = job.examples.get("windows", np.empty(0)), len(job.stream.sensors)
    if rows.ndim != 2 or rows.shape[1] % channels or not 0 < rows.shape[1] <= MAX_CELLS:
        raise AskanceError(
            f"expected rows of at most {MAX_CELLS} values in {channels} channels of equal length, "
            f"not an array shaped {rows.shape}"
        )
    rows = graph_rows(rows)
    usable = assessable(rows)
    if usable.sum() < MIN_WINDOWS:
        raise AskanceError(
            f"too little data: {usable.sum()} windows have half of their values or more, "
            f"and training needs {MIN_WINDOWS}"
        )
    labels = job.examples.get("labels")
    return rows[usable], None if labels is None else labels[usable]


def _stores(memory: Array, weights: Arrays, job: Job) -> tuple[Array, Array]:
    """Takes the previous model's windows out of its weights: the ordinary ones, and the others.

    Without the ordinary ones, a device's first hour would replace all that the model knew.
    """
    kept, aside = weights.pop("kept"), weights.pop("aside")
    if kept.shape[1] != memory.shape[1]:
        raise AskanceError("the windows are not as long as those of the model in use")
    settings = job.settings.memory
    room = 0 if settings.policy == "paper" else (settings.size or TOPPED_UP_TO) - len(memory)
    remembered = {row.tobytes() for row in memory}
    fresh = np.array([row.tobytes() not in remembered for row in kept], bool)
    return kept[fresh][: max(0, room)], aside


def _shuffled(count: int, job: Job) -> Array:
    """A stream's neighbouring windows are near copies, so they stay together in stretches."""
    random = np.random.default_rng(job.training.seed)
    if job.stream.descriptor.is_precut and job.previous is None:
        return random.permutation(count)
    stretches = np.array_split(np.arange(count), max(STRETCHES, count // 100))
    return np.concatenate([stretches[index] for index in random.permutation(len(stretches))])


def _scaling(rows: Array, job: Job) -> Scaling:
    """One scale for each channel, which keeps its shape. A spectrum loses its usual slope."""
    cells = rows.reshape(len(rows), len(job.stream.sensors), -1).transpose(0, 2, 1).astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of a channel that is never observed
        cells = _without_wild_values(cells)
        centre = np.nanmean(cells, axis=0 if job.stream.is_waveform else (0, 1))
        scale = np.sqrt(np.nanmean(np.square(cells - centre), axis=(0, 1)))
    shape = cells.shape[1:]
    centre, scale = np.nan_to_num(centre), np.where(scale > 0, scale, 1)
    return Scaling(np.broadcast_to(centre, shape), np.broadcast_to(scale, shape))


def _without_wild_values(cells: Array) -> Array:
    """One error code, such as -9999, would otherwise set the scale for all of its channel."""
    low, high = np.nanquantile(cells, [0.005, 0.995], axis=(0, 1))
    reach = np.where(high > low, 3 * (high - low), np.inf)
    return np.where((cells < low - reach) | (cells > high + reach), np.nan, cells)
