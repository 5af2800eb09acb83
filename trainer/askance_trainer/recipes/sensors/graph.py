"""The exported graph: the linear relations, plus the network's correction and widths."""

import torch
from torch import Tensor, nn

from askance.core.arrays import Array
from askance_trainer.models.sae import Sae
from askance_trainer.recipes.sensors.network import WIDTH_GAIN, Bands

REACH = 12.0  # in standard deviations: no reading sways an expectation further
OUTPUTS = "median", "widths"


class Graph(nn.Module):
    """From windows in the sensors' units, and calendar features, to each sensor's distribution."""

    def __init__(
        self,
        bands: Bands,
        centre: Array,
        per_unit: Array,
        linear: Array,
        gains: Array,
        widths: Array,
        least_width: Array,
    ) -> None:
        """`per_unit` standardises a channel, and `linear` takes those to the sensors' medians.

        `gains` scales the network's three outputs, and `widths` are those where it gives zero.
        """
        super().__init__()
        self.bands = bands
        self._centre, self._per_unit, self._linear, self._gains = (
            torch.tensor(array, dtype=torch.float32) for array in (centre, per_unit, linear, gains)
        )
        self._log_widths = torch.tensor(widths, dtype=torch.float32).log().flatten()
        self._least = torch.tensor(least_width, dtype=torch.float32).repeat(2)
        self._folded = None
        if isinstance(bands.autoencoder, Sae):
            self._folded = _Folded(bands, bands.autoencoder, self._gains, self._log_widths)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        if self._folded is None:
            windows = self._standard(frames)
            found, latest = self.bands(windows) * self._gains, windows[:, -1]
            shift, log_widths = found[:, 0], found[:, 1:].flatten(1) + self._log_widths
        else:
            latest = self._standard(frames.flatten(1))
            shift, log_widths = self._folded(latest)
        return torch.addmm(shift, latest, self._linear), log_widths.exp().maximum(self._least)

    def _standard(self, frames: Tensor) -> Tensor:
        return ((frames - self._centre) * self._per_unit).clamp(-REACH, REACH)


class _Folded(nn.Module):
    """`Bands` for an SAE, with the masks and constants folded into its weights.

    On one frame ONNX Runtime's time goes on the number of operators, and this has a third of them.
    """

    @torch.no_grad()
    def __init__(self, bands: Bands, network: Sae, gains: Tensor, log_widths: Tensor) -> None:
        super().__init__()
        (first, *inner), hidden, sensors = network.layers, bands.turns(), bands.sensors
        missing = 0 if network.missing is None else hidden @ network.missing
        self._up = ((1 - hidden)[:, None] * first.weight).flatten(0, 1).T.clone()
        self._up_bias = (first.up_bias + missing).expand(len(hidden), -1).flatten()
        self._encode = [_centred(layer.weight.T, layer.up_bias) for layer in inner]
        self._decode = [_centred(layer.weight, layer.down_bias) for layer in reversed(inner)]
        hidden, gain = hidden[:, None, :sensors], network.gain[:sensors] * gains[0]
        down = (hidden * first.weight[:, :sensors] * gain).flatten(0, 1)
        self._down, self._down_bias = _centred(down, first.down_bias[:sensors] * gain)
        gain = WIDTH_GAIN * gains[1:].flatten()
        self._spread = (hidden.repeat(1, 1, 2) * bands.widths.weight.T * gain).flatten(0, 1)
        self._spread_bias = bands.widths.bias * gain + log_widths
        self._units = len(first.up_bias)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        units = torch.addmm(self._up_bias, frames, self._up).sigmoid().reshape(-1, self._units)
        for matrix, bias in self._encode:
            units = torch.addmm(bias, units, matrix).sigmoid()
        widths = torch.addmm(self._spread_bias, units.reshape(-1, len(self._spread)), self._spread)
        for matrix, bias in self._decode:
            units = torch.addmm(bias, units, matrix).sigmoid()
        return torch.addmm(self._down_bias, units.reshape(-1, len(self._down)), self._down), widths


def _centred(matrix: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """The network centres each activation on a half before it multiplies."""
    return matrix.clone(), bias - matrix.sum(0) / 2
