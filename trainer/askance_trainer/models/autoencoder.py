"""What both networks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

Loss = Callable[[Sequence[Tensor], Tensor], Tensor]
"""(a batch of each data array, the fraction of training done) -> the scalar to minimise."""


class Code(NamedTuple):
    """Where windows lie in the latent space. Each part is (batch, latent)."""

    mean: Tensor
    spread: Tensor


class Autoencoder(nn.Module, ABC):
    """Learns to rebuild windows.

    `values` and `mask` are float32 (batch, steps, channels). The mask is 1 where a value was
    observed and 0 elsewhere; a masked value has no effect, but must be finite.
    """

    def __init__(self, steps: int, channels: int, noise: float, hide: float) -> None:
        super().__init__()
        self.steps = steps
        self.channels = channels
        self.noise = noise
        self.hide = hide

    @abstractmethod
    def encode(self, values: Tensor, mask: Tensor) -> Code:
        """The windows' codes. Nothing is sampled."""

    @abstractmethod
    def decode(self, code: Tensor) -> Tensor:
        """The windows that (batch, latent) points stand for."""

    def training_code(self, values: Tensor, mask: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
        """The codes as training draws them, and the paper's penalties on them, for each window.

        For a recipe with a loss of its own.
        """
        return self.encode(values, mask).mean, torch.zeros_like(done)

    @abstractmethod
    def objective(
        self, shown: Tensor, shown_mask: Tensor, target: Tensor, weight: Tensor, done: Tensor
    ) -> Tensor:
        """The paper's loss, penalties included, for rebuilding `target` from `shown`.

        `weight` says how much each cell of the target counts. A recipe that damages or weights
        its windows in its own way calls this; others use `loss`.
        """

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        """What the network expects in every cell, observed or not."""
        return self.decode(self.encode(values, mask).mean)

    def loss(self, batch: Sequence[Tensor], done: Tensor) -> Tensor:
        """The denoising loss of a (values, mask) batch."""
        values, mask = batch
        return self.objective(*self.corrupt(values, mask), values, mask, done)

    def stages(self) -> list[Loss]:
        """Losses over (values, mask) to minimise in turn before `loss`, when starting cold."""
        return []

    def corrupt(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Add noise and hide cells at random, in training only."""
        if self.training and self.noise:
            values = torch.add(values, torch.randn_like(values), alpha=self.noise)
        if self.training and self.hide:
            mask = mask * (torch.rand_like(mask) >= self.hide)
        return values, mask
