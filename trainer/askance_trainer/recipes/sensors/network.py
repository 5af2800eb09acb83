"""The masked autoencoder that gives each sensor a distribution, and its training."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from msgspec import structs
from torch import Tensor, nn

from askance.core.arrays import Array
from askance.core.sensors.calendar import CALENDAR_FEATURES
from askance_trainer.fitting.fit import fit, pretrain
from askance_trainer.fitting.settings import Schedule
from askance_trainer.models.autoencoder import Autoencoder
from askance_trainer.models.build import build, load_weights, seeded, weights_fit
from askance_trainer.models.shapes import SaeShape, Shape, VraeShape
from askance_trainer.recipes.job import Job

GROUPS = 4  # the sensors are hidden from the network in this many turns
QUANTILE = 0.9  # that the width above reaches to. The width below mirrors it.

_STEPS = {"sae": 1, "vrae": 6}
_UPDATES = 400
_MOST_CELLS = 2_000_000
WIDTH_GAIN = 2.0  # lets a width change severalfold within so few updates


class Bands(nn.Module):
    """For a hidden sensor: what the linear relations miss of its median, and its two widths.

    All three are in units of the sensor's linear residual, and the widths are logarithms.
    """

    def __init__(self, autoencoder: Autoencoder, sensors: int) -> None:
        super().__init__()
        self.autoencoder, self.sensors = autoencoder, sensors
        blank = torch.zeros(1, autoencoder.steps, autoencoder.channels)
        self.widths = nn.Linear(autoencoder.encode(blank, blank).mean.shape[1], 2 * sensors)
        nn.init.zeros_(self.widths.weight)
        nn.init.zeros_(self.widths.bias)

    def of_code(self, code: Tensor) -> Tensor:
        """(batch, 3, sensors)."""
        shift = self.autoencoder.decode(code)[:, -1:, : self.sensors]
        return torch.cat([shift, WIDTH_GAIN * self.widths(code).unflatten(1, (2, -1))], 1)

    def turns(self) -> Tensor:
        """(turns, channels): 1 for the sensors that are hidden in each. The calendar never is."""
        groups, channels = min(GROUPS, self.sensors), torch.arange(self.autoencoder.channels)
        return (
            (channels % groups == torch.arange(groups)[:, None]) & (channels < self.sensors)
        ).float()

    def forward(self, windows: Tensor) -> Tensor:
        """Each sensor of a window's last frame, in the turn that hides it."""
        hidden = self.turns()
        masks = (torch.ones_like(windows)[:, None] * (1 - hidden[:, None])).flatten(0, 1)
        copies = (windows[:, None] * (1 - hidden[:, None])).flatten(0, 1)
        bands = self.of_code(self.autoencoder.encode(copies, masks).mean)
        bands = bands.reshape(-1, len(hidden), 3, self.sensors)
        return (bands * hidden[:, None, : self.sensors]).sum(1)

    def estimate(self, windows: Array) -> Array:
        parts = np.array_split(windows, math.ceil(windows.size / 500_000))
        with torch.no_grad():
            return np.concatenate([self(torch.tensor(part)).numpy() for part in parts])


def steps_for(job: Job) -> int:
    return _STEPS[job.training.model or "sae"]


def pinball(residuals: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """The quantile loss of a median and its two widths. The median's counts half."""

    def loss(errors: Tensor, quantile: float) -> Tensor:
        return errors * quantile - errors.clamp(max=0)

    widths = loss(residuals + below, 1 - QUANTILE) + loss(residuals - above, QUANTILE)
    return widths + residuals.abs() / 4


def untrained_bands(job: Job) -> Bands:
    sensors, seed = len(job.stream.sensors), job.training.seed
    channels = sensors + CALENDAR_FEATURES.shape[1]
    with seeded(seed):
        return Bands(build(_shape(job), steps_for(job), channels, seed), sensors)


def fit_bands(job: Job, windows: Array, residuals: Array, widths: Array, held_out: Array) -> Bands:
    """Teach it the linear residuals of hidden sensors. `widths` are their constant ones.

    The relations thus act as a skip connection. They carry over to a warmer season, where a
    sigmoid would saturate, and leave the network its few units for what bends.
    """
    bands, training = untrained_bands(job), job.training
    autoencoder, sensors = bands.autoencoder, bands.sensors
    step = math.ceil(windows.size / _MOST_CELLS)
    rows = np.argsort(held_out[::step], kind="stable") * step
    data = windows[rows], ~np.isnan(residuals[rows]), np.nan_to_num(residuals[rows])
    schedule = Schedule(holdout=min(0.5, float(held_out[rows].mean())), learning_rate=0.02)
    batches = math.ceil(len(rows) * (1 - schedule.holdout) / schedule.batch)
    known = {} if job.previous is None else job.previous.weights
    start = {name: known[name] for name in bands.state_dict() if name in known}
    warm = weights_fit(bands, start)
    epochs = min(100, math.ceil(_UPDATES / batches / (2 if warm else 1)))
    schedule = training.over(structs.replace(schedule, epochs=epochs, patience=0))
    if warm:
        load_weights(bands, start)
    else:
        pretrain(autoencoder, data[0], np.ones_like(data[0]), schedule, training.seed)
    constant = torch.tensor(widths)

    def loss(batch: Sequence[Tensor], done: Tensor) -> Tensor:
        frames, present, target = batch
        # A sensor is hidden for the whole window, or its own past would give it away.
        hidden = (torch.rand_like(target) < autoencoder.hide).float()
        mask = nn.functional.pad(1 - hidden, (0, frames.shape[2] - sensors), value=1)
        noisy = torch.add(frames, torch.randn_like(frames), alpha=autoencoder.noise)
        code, penalty = autoencoder.training_code(noisy, mask[:, None].expand_as(frames), done)
        found, weight = bands.of_code(code), hidden * present
        below, above = (found[:, 1:].exp() * constant.to(found.device)).unbind(1)
        losses = pinball(target - found[:, 0], below, above)
        return (losses * weight).sum() / weight.sum().clamp_min(1) + penalty

    fit(bands, loss, data, schedule, training.seed, job.progress)
    return bands


def _shape(job: Job) -> Shape:
    count = len(job.stream.sensors)
    hide = 1 / min(GROUPS, count)
    if job.training.model == "vrae":
        latent = min(16, max(4, count // 2))
        shape = VraeShape(units=24, latent=latent, patch=3, noise=0.1, hide=hide, kl_weight=0.002)
        return job.training.over(shape)
    return job.training.over(SaeShape(hidden=(32, 16), noise=0.1, hide=hide))
