"""The recurrent autoencoder of a site's shapes, its reference codes, and their peaks of novelty."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor, nn

from askance.adapters.inference import OnnxNetwork
from askance.core.arrays import Array
from askance.core.sensors import patterns
from askance.core.sensors.backtest import first_row
from askance.core.sensors.profile import Spans
from askance.protocol.bundle import Encoder
from askance_export.graph import export_graph
from askance_export.packing import self_test_of
from askance_trainer.fitting.fit import fit_autoencoder
from askance_trainer.fitting.settings import Schedule
from askance_trainer.models.build import build
from askance_trainer.models.shapes import VraeShape

_SHAPE = VraeShape(units=12, latent=8, patch=16, noise=0.1, reads_mask=False, kl_weight=0.05)
_EXAMPLES, _UPDATES, _BATCH = 4096, 200, 128
# Of the examples. Shapes that the site has never shown must not share a code with those it has.
_WAVES = 1024
_STRIDE = 7  # frames from one window to the next, at least


class SiteShapes:
    """The windows of the cycles that are calibrated on, as (sensors, windows, LENGTH)."""

    def __init__(self, values: Array, scale: Array, spans: Spans) -> None:
        first = first_row(len(values), spans)
        # Out of step with the day, so that a daily shape is seen at every phase.
        stride = next(n for n in itertools.count(_STRIDE) if math.gcd(n, spans.cycle) == 1)
        self._ends = np.arange(max(first, patterns.LENGTH - 1), len(values), stride)
        self._cycles = (self._ends - first) // spans.cycle
        self._count = (len(values) - first) // spans.cycle
        windows = values[self._ends[:, None] + np.arange(1 - patterns.LENGTH, 1)]
        shapes = patterns.shapes_of(windows, scale)
        self._whole = ~np.isnan(shapes[..., 0])
        self._shapes = np.nan_to_num(shapes, copy=False)

    def fit_encoder(self, seed: int, use_network: bool) -> Encoder:
        """Without `use_network` the codes are principal components, which shows what it earns."""
        rng = np.random.default_rng(seed)
        known, examples = self._shapes[self._whole], _waves(rng, _EXAMPLES)
        if len(known):
            examples[_WAVES:] = known[rng.integers(len(known), size=_EXAMPLES - _WAVES)]
        coder = _Coder(examples, seed) if use_network else _principal_components(examples)
        module, inputs = _Scaled(coder, examples), {patterns.INPUT: examples}
        graph = export_graph(module, inputs, ["codes"])
        return Encoder(graph, self_test_of(graph, inputs))

    def references(self, encoder: Encoder) -> tuple[Array, Array]:
        """The codes that a device starts with, and each cycle's peak of novelty among the rest."""
        sensors, flat = len(self._shapes), self._shapes.reshape(-1, patterns.LENGTH)
        (codes,) = OnnxNetwork(encoder.graph, "cpu").run({patterns.INPUT: flat})
        codes = codes.reshape(sensors, len(self._ends), -1)
        chosen = _farthest_first(codes, self._whole, patterns.capacity(sensors))
        known = codes[np.arange(sensors)[:, None], chosen].swapaxes(1, 2)
        peaks = np.full((self._count, sensors), np.nan, np.float32)
        for cycle in np.unique(self._cycles):
            own = self._cycles == cycle
            first, last = self._ends[own][[0, -1]]
            ends = self._ends[chosen]
            overlapping = (ends > first - patterns.LENGTH) & (ends < last + patterns.LENGTH)
            distances = patterns.nearest(
                codes[:, own], patterns.index_of(known + np.float32(1e3) * overlapping[:, None])
            )
            distances = np.where(self._whole[:, own] & (distances < 1e2), distances, np.nan)
            peaks[cycle] = np.fmax.reduce(distances, 1)
        return np.ascontiguousarray(known[..., ::-1]), peaks  # the rarest are replaced last


class _Coder(nn.Module):
    def __init__(self, examples: Array, seed: int) -> None:
        super().__init__()
        self.network = build(_SHAPE, patterns.LENGTH, 1, seed)
        epochs = math.ceil(_UPDATES * _BATCH / _EXAMPLES)
        schedule = Schedule(epochs, _BATCH, learning_rate=0.03, holdout=0, patience=0, clip=5)
        windows = examples[..., None]
        fit_autoencoder(self.network, windows, np.ones_like(windows), schedule, seed)

    def forward(self, shapes: Tensor) -> Tensor:
        return self.network.encode(shapes[..., None], torch.ones(())).mean


class _Scaled(nn.Module):
    """Codes whose distances are, on the whole, the root mean square differences of their shapes."""

    def __init__(self, coder: nn.Module, examples: Array) -> None:
        super().__init__()
        self.coder = coder
        with torch.no_grad():
            spread = float(coder(torch.tensor(examples)).var(0).sum().sqrt())
        self._gain = float(np.sqrt(examples.var(0).mean())) / max(spread, 1e-6)

    def forward(self, shapes: Tensor) -> Tensor:
        return self.coder(shapes) * self._gain


def _waves(rng: np.random.Generator, count: int) -> Array:
    """Sine waves of any phase, and of periods from two frames to two windows."""
    heights, phases, lengths = rng.random((3, count, 1))
    turns = np.arange(patterns.LENGTH) / (2 * patterns.LENGTH**lengths) + phases
    return (1.5 * heights * np.sin(2 * np.pi * turns)).astype(np.float32)


def _principal_components(examples: Array) -> nn.Module:
    layer = nn.Linear(patterns.LENGTH, _SHAPE.latent, bias=False)
    layer.weight.data = torch.tensor(np.linalg.eigh(examples.T @ examples)[1].T[-_SHAPE.latent :])
    return layer


def _farthest_first(codes: Array, whole: Array, count: int) -> Array:
    """For each sensor, so many windows, each as unlike those before it as any: (sensors, count)."""
    sensors, chosen = np.arange(len(codes)), []
    distances, squares = np.where(whole, np.inf, -1), (codes**2).sum(2)
    for _ in range(min(count, codes.shape[1])):
        chosen.append(pick := distances.argmax(1))
        products = (codes @ codes[sensors, pick][..., None])[..., 0]
        distances = np.minimum(distances, squares + squares[sensors, pick, None] - 2 * products)
    return np.stack(chosen, 1)[:, np.arange(count) % len(chosen)]
