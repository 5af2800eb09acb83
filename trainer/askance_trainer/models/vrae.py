"""The variational recurrent autoencoder of Pereira and Silveira.

configs/paper-vrae.yaml is the published one. The default is the same design made compact: fewer
units, and several samples read at each step, which shortens the recurrence.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from askance_trainer.models.autoencoder import Autoencoder, Code
from askance_trainer.models.shapes import VraeShape

FLOOR = 1e-4
"""The least spread or variance, which keeps logarithms finite on constant data."""


class Vrae(Autoencoder):
    """A Bi-LSTM encoder, a Gaussian code, and a Bi-LSTM decoder fed the code at every step."""

    def __init__(self, shape: VraeShape, steps: int, channels: int) -> None:
        super().__init__(steps, channels, shape.noise, shape.hide)
        self.shape = shape
        self.patch = min(shape.patch, steps)
        self.length = math.ceil(steps / self.patch)
        width = self.patch * channels
        inputs = 2 * width if shape.reads_mask else width
        self.encoder = nn.LSTM(inputs, shape.units, bidirectional=True)
        self.posterior = nn.Linear(2 * shape.units, 2 * shape.latent)
        self.decoder = nn.LSTM(shape.latent, shape.units, bidirectional=True)
        self.likelihood = nn.Linear(2 * shape.units, 2 * width)
        self._initialise()

    def encode(self, values: Tensor, mask: Tensor) -> Code:
        return self._code(self._summary(values, mask))

    def decode(self, code: Tensor) -> Tensor:
        return self._emit(code)[..., : self.channels]

    def training_code(self, values: Tensor, mask: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
        """A sample of the posterior; and an annealed KL term, plus L1."""
        summary = self._summary(values, mask)
        mean, spread = self._code(summary)
        code = torch.addcmul(mean, spread, torch.randn_like(mean)) if self.training else mean
        divergence = 0.5 * (mean.square() + spread.square() - 1) - spread.log()
        annealed = self.shape.kl_weight * (done / self.shape.anneal).clamp(max=1)
        penalty = annealed * divergence.sum() + self.shape.sparsity * summary.abs().sum()
        return code, penalty / len(values)

    def objective(
        self, shown: Tensor, shown_mask: Tensor, target: Tensor, weight: Tensor, done: Tensor
    ) -> Tensor:
        """The negative evidence lower bound of a window."""
        code, penalty = self.training_code(shown, shown_mask, done)
        expected, raw = self._emit(code).chunk(2, dim=-1)
        variance = softplus(raw) + FLOOR
        misfit = 0.5 * ((target - expected).square() / variance + (2 * math.pi * variance).log())
        return (misfit * weight).sum() / len(target) + penalty

    def _summary(self, values: Tensor, mask: Tensor) -> Tensor:
        """The two directions' final states, joined."""
        cells = values * mask
        if self.shape.reads_mask:
            cells = torch.cat([cells, 1 - mask], dim=2)
        if spare := self.length * self.patch - self.steps:
            cells = pad(cells, (0, 0, 0, spare))
        sequence = cells.reshape(-1, self.length, self.encoder.input_size).transpose(0, 1)
        _, (final, _) = self.encoder(sequence)
        summary: Tensor = final.transpose(0, 1).reshape(-1, 2 * self.shape.units)
        return summary

    def _code(self, summary: Tensor) -> Code:
        mean, raw = self.posterior(summary).float().split(self.shape.latent, dim=1)
        return Code(mean, softplus(raw) + FLOOR)

    def _emit(self, code: Tensor) -> Tensor:
        """(batch, steps, 2 * channels): each cell's mean, then its variance before SoftPlus."""
        states, _ = self.decoder(code.expand(self.length, -1, -1))
        cells: Tensor = self.likelihood(states).float().transpose(0, 1)
        return cells.reshape(-1, self.length * self.patch, 2 * self.channels)[:, : self.steps]

    def _initialise(self) -> None:
        """Xavier weights and zero biases, with forget gates open as Keras starts them."""
        for name, parameter in self.named_parameters():
            if parameter.ndim == 2:
                nn.init.xavier_uniform_(parameter)
            else:
                nn.init.zeros_(parameter)
            if "bias_ih" in name:
                nn.init.ones_(parameter[self.shape.units : 2 * self.shape.units])
