"""The one training loop."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from msgspec import structs
from torch import Tensor, nn

from askance.core.arrays import Array, Arrays
from askance.core.errors import AskanceError
from askance_trainer.fitting.checkpoint import Checkpoint
from askance_trainer.fitting.cuda_graphs import GraphedStep
from askance_trainer.fitting.optimiser import Adam
from askance_trainer.fitting.precision import bfloat16_products
from askance_trainer.fitting.settings import Progress, Schedule
from askance_trainer.models.autoencoder import Autoencoder, Loss
from askance_trainer.models.build import load_weights, seeded, weights_fit

SAVE_EVERY = 10
"""Epochs between checkpoints."""
STAGE_SHARE = 0.1
"""Each greedy stage gets this fraction of the schedule's epochs, on top of them."""
EVALUATED_AT_ONCE = 2048
ONE_THREAD_BELOW = 200_000
"""With fewer parameters than this, threads spend longer meeting than they save."""


def fit(
    module: nn.Module,
    loss: Loss,
    data: Sequence[Array],
    schedule: Schedule,
    seed: int,
    progress: Progress | None = None,
) -> list[float]:
    """Minimise `loss` over the module's parameters, and return each epoch's loss.

    The arrays in `data` share their first axis, oldest row first. `loss` gets a batch of each
    (floats as float32) on the module's device, which is CUDA when there is one. Held-out rows
    are scored in eval mode, as if training were done. The module ends on the CPU in eval mode.
    """
    with seeded(seed), _training(module) as device:
        run = _Run(module, loss, [_tensor(array, device) for array in data], schedule)
        checkpoint = run.checkpoint(seed)
        losses, finished = checkpoint.restore() if checkpoint else ([], False)
        while not finished:
            losses.append(run.epoch(len(losses)))
            waited = run.keep_best(losses)
            finished = len(losses) == schedule.epochs or 0 < schedule.patience <= waited
            if checkpoint and (finished or len(losses) % SAVE_EVERY == 0):
                checkpoint.save(losses, finished)
            if progress:
                progress("training", schedule.epochs if finished else len(losses), schedule.epochs)
        run.restore_best()
    return losses


def fit_autoencoder(
    network: Autoencoder,
    values: Array,
    mask: Array,
    schedule: Schedule,
    seed: int,
    progress: Progress | None = None,
    start: Arrays | None = None,
) -> list[float]:
    """Train on the network's own loss: from `start` where those weights fit, else from scratch."""
    data = np.where(mask, values, np.float32(0)), mask.astype(np.float32)
    if start is not None and weights_fit(network, start):
        load_weights(network, start)
    else:
        pretrain(network, *data, schedule, seed)
    return fit(network, network.loss, data, schedule, seed, progress)


def pretrain(
    network: Autoencoder, values: Array, mask: Array, schedule: Schedule, seed: int
) -> None:
    """Run the network's greedy stages, if it has any."""
    brief = structs.replace(schedule, epochs=math.ceil(STAGE_SHARE * schedule.epochs), patience=0)
    for stage in network.stages():
        fit(network, stage, (values, mask), brief, seed)


@contextmanager
def _training(module: nn.Module) -> Iterator[torch.device]:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    module.to(device)
    # Gradients that fade along a recurrence become denormal, which slows a CPU many times over.
    torch.set_flush_denormal(True)
    threads = torch.get_num_threads()
    if sum(parameter.numel() for parameter in module.parameters()) < ONE_THREAD_BELOW:
        torch.set_num_threads(1)
    try:
        yield device
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
        module.cpu().eval()


def _tensor(array: Array, device: torch.device) -> Tensor:
    kind = np.float32 if array.dtype.kind in "fb" else None
    return torch.from_numpy(np.require(array, kind, ["C", "W"])).to(device)


class _Run:
    """One fit's tensors, all on the training device. The host reads one number an epoch."""

    def __init__(
        self, module: nn.Module, loss: Loss, data: list[Tensor], schedule: Schedule
    ) -> None:
        if not len(data[0]):
            raise AskanceError("there is nothing to train on")
        self._module, self._loss, self._schedule = module, loss, schedule
        self._rows = schedule.trained_rows(len(data[0]))
        self._data = data
        self._stops_early = schedule.patience > 0 and self._rows < len(data[0])
        self._adam = Adam([p for p in module.parameters() if p.requires_grad], schedule)
        self._weights = list(module.state_dict().values())
        self._best = [weight.clone() for weight in self._weights] if self._stops_early else []
        self._done, self._rate = (torch.zeros((), device=data[0].device) for _ in range(2))
        graphed = schedule.cuda_graphs and data[0].is_cuda
        self._step = GraphedStep(self._eager_step) if graphed else self._eager_step

    def checkpoint(self, seed: int) -> Checkpoint | None:
        if self._schedule.checkpoint is None:
            return None
        shapes = [part.shape for part in self._module.modules() if isinstance(part, Autoencoder)]
        plan = (seed, structs.replace(self._schedule, checkpoint=None), shapes)
        tensors = [*self._weights, *self._best, *self._adam.state]
        return Checkpoint(Path(self._schedule.checkpoint), repr(plan), self._data, tensors)

    def epoch(self, index: int) -> float:
        """Train on every row once. Returns the held-out loss if that is watched, else its own."""
        schedule = self._schedule
        self._done.fill_((index + 1) / schedule.epochs)
        fall = (1 + math.cos(math.pi * index / schedule.epochs)) / 2 if schedule.decay else 1
        self._rate.fill_(schedule.learning_rate * fall)
        self._module.train()
        order = torch.randperm(self._rows, device=self._done.device)
        # Even batches: a last one of a few rows would end each epoch on its noisiest step.
        batches = order.tensor_split(math.ceil(self._rows / schedule.batch))
        trained = torch.stack([self._step(rows) for rows in batches]).mean()
        loss = float(self._held_out_loss() if self._stops_early else trained)
        if not math.isfinite(loss):
            raise AskanceError(f"training diverged in epoch {index + 1}: lower learning_rate")
        return loss

    def keep_best(self, losses: list[float]) -> int:
        """Remember the weights if the last epoch is the best. Returns the epochs since the best."""
        if not self._stops_early:
            return 0
        waited = len(losses) - 1 - losses.index(min(losses))
        if not waited:
            _copy(self._weights, self._best)
        return waited

    def restore_best(self) -> None:
        if self._stops_early:
            _copy(self._best, self._weights)

    def _eager_step(self, rows: Tensor) -> Tensor:
        batch = [array.index_select(0, rows) for array in self._data]
        rounded = self._schedule.bfloat16
        with bfloat16_products(self._module, rows.device.type) if rounded else nullcontext():
            loss = self._loss(batch, self._done)
        self._adam.step(loss, self._rate)
        return loss.detach()

    def _held_out_loss(self) -> Tensor:
        self._module.eval()
        parts = [array[self._rows :].split(EVALUATED_AT_ONCE) for array in self._data]
        done = torch.ones_like(self._done)
        with torch.no_grad():
            totals = [self._loss(batch, done) * len(batch[0]) for batch in zip(*parts, strict=True)]
        return torch.stack(totals).sum() / (len(self._data[0]) - self._rows)


def _copy(sources: list[Tensor], targets: list[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
