"""The stacked denoising autoencoder of Wu, Guo and Ma.

Departures from the paper, which docs/papers.md explains: the first layer is told which inputs
are missing, the last is linear with a gain per input unless `bounded`, and activations are
centred before they are multiplied.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from askance_trainer.models.autoencoder import Autoencoder, Code, Loss
from askance_trainer.models.shapes import SaeShape

RHO = 0.05
"""The mean activation that the sparsity penalty asks of each hidden unit."""


def sparsity_penalty(activations: Tensor) -> Tensor:
    """Equations 16 and 17, summed over the units of one layer."""
    mean = activations.mean(0).clamp(1e-6, 1 - 1e-6)
    entropy = -RHO * math.log(RHO) - (1 - RHO) * math.log(1 - RHO)
    return -(RHO * mean.log() + (1 - RHO) * torch.log1p(-mean) + entropy).sum()


class TiedLayer(nn.Module):
    """One weight matrix, used upward (equation 8) and, transposed, downward (equation 9).

    Both directions return the sum before the sigmoid.
    """

    def __init__(self, below: int, above: int) -> None:
        super().__init__()
        # A sigmoid's slope is 1/4, so larger weights keep a signal's size through the stack.
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(above, below), gain=2.0))
        self.up_bias = nn.Parameter(torch.zeros(above))
        self.down_bias = nn.Parameter(torch.zeros(below))

    def up(self, below: Tensor) -> Tensor:
        return linear(below, self.weight, self.up_bias)

    def down(self, above: Tensor) -> Tensor:
        return torch.addmm(self.down_bias, above, self.weight)


class Sae(Autoencoder):
    """Tied sigmoid layers over the flattened window. Its codes have no spread."""

    def __init__(self, shape: SaeShape, steps: int, channels: int) -> None:
        super().__init__(steps, channels, shape.noise, shape.hide)
        self.shape = shape
        sizes = (steps * channels, *shape.hidden)
        self.layers = [TiedLayer(*pair) for pair in pairwise(sizes)]
        self.stack = nn.ModuleList(self.layers)
        self.missing = nn.Parameter(torch.zeros(sizes[0], sizes[1])) if shape.reads_mask else None
        self.gain = nn.Parameter(torch.ones(sizes[0]), requires_grad=not shape.bounded)

    def encode(self, values: Tensor, mask: Tensor) -> Code:
        top = self._activations(values, mask, len(self.layers))[-1]
        return Code(top, torch.zeros_like(top))

    def decode(self, code: Tensor) -> Tensor:
        return self._rebuild(code, len(self.layers))

    def training_code(self, values: Tensor, mask: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
        activations = self._activations(values, mask, len(self.layers))
        return activations[-1], self._with_sparsity(torch.zeros_like(done), activations)

    def objective(
        self, shown: Tensor, shown_mask: Tensor, target: Tensor, weight: Tensor, done: Tensor
    ) -> Tensor:
        """Equation 23 as a mean over observed cells, plus equation 17."""
        return self._objective(shown, shown_mask, target, weight, len(self.layers))

    def stages(self) -> list[Loss]:
        """Greedy layer-wise training (section III.C): each layer rebuilds the one below."""
        if not self.shape.greedy or len(self.layers) == 1:
            return []
        return [self._first_stage, *(partial(self._stage, k) for k in range(1, len(self.layers)))]

    def _activations(self, values: Tensor, mask: Tensor, depth: int) -> list[Tensor]:
        total = self.layers[0].up((values * mask).flatten(1))
        if self.missing is not None:
            total = torch.addmm(total, 1 - mask.flatten(1), self.missing)
        found = [total.sigmoid()]
        for layer in self.layers[1:depth]:
            found.append(layer.up(found[-1] - 0.5).sigmoid())
        return found

    def _rebuild(self, code: Tensor, depth: int) -> Tensor:
        for layer in reversed(self.layers[1:depth]):
            code = layer.down(code - 0.5).sigmoid()
        total = self.layers[0].down(code - 0.5)
        flat = total.sigmoid() if self.shape.bounded else total * self.gain
        return flat.reshape(-1, self.steps, self.channels)

    def _objective(
        self, shown: Tensor, shown_mask: Tensor, target: Tensor, weight: Tensor, depth: int
    ) -> Tensor:
        activations = self._activations(shown, shown_mask, depth)
        error = (self._rebuild(activations[-1], depth) - target).square()
        return self._with_sparsity((error * weight).sum() / weight.sum().clamp_min(1), activations)

    def _with_sparsity(self, loss: Tensor, activations: list[Tensor]) -> Tensor:
        if not self.shape.sparsity:
            return loss
        return loss + self.shape.sparsity * sparsity_penalty(torch.cat(activations, 1))

    def _first_stage(self, batch: Sequence[Tensor], done: Tensor) -> Tensor:
        values, mask = batch
        return self._objective(*self.corrupt(values, mask), values, mask, 1)

    def _stage(self, index: int, batch: Sequence[Tensor], done: Tensor) -> Tensor:
        with torch.no_grad():
            below = self._activations(*self.corrupt(*batch), index)[-1]
        layer = self.layers[index]
        above = layer.up(below - 0.5).sigmoid()
        error = (layer.down(above - 0.5).sigmoid() - below).square().mean()
        # Relative to the activations' own variance, so that sparsity weighs the same at any depth.
        return self._with_sparsity(error / (below.var(0, correction=0).mean() + 1e-6), [above])
