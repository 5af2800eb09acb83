"""What is expected of every sensor: linear relations, the network's part, and the calendar's."""

from dataclasses import dataclass

import numpy as np
import torch

from askance.core.arrays import Array
from askance.core.sensors.calendar import CALENDAR_FEATURES, Calendar
from askance.core.sensors.expectation import graph_input
from askance.core.sensors.model import SiteModel
from askance.core.sensors.profile import RELATION
from askance_trainer.recipes.job import Job
from askance_trainer.recipes.sensors.frames import FOLDS, Frames, latest_readings, quantile
from askance_trainer.recipes.sensors.graph import REACH, Graph
from askance_trainer.recipes.sensors.network import QUANTILE, fit_bands, pinball, untrained_bands
from askance_trainer.recipes.sensors.relations import fill_gaps, fit_relations, mend
from askance_trainer.recipes.sensors.routine import fit_routine

_SHARES = np.linspace(0, 1, 5, dtype=np.float32)
_STALE = 12  # frames for which a sensor's last reading is better than a stand-in
_LOPSIDED = 0.3  # no constant width is less than this share of the other side's
_STEADY = 0.6  # the share of a routine's width that is the same at every hour
_WIDTH_IN_MEAN_ERRORS = 1.6


@dataclass(frozen=True)
class Expectations:
    """In the sensors' own units."""

    graph: Graph
    tables: Array
    precision: Array
    # For each row, from other days: what `tables` would hold if the graph's median were zero.
    held_out: Array
    held_out_widths: Array  # (2, rows, sensors)
    network_share: Array


def predicted_by(model: SiteModel, frames: Array, times: Array) -> tuple[Array, Array]:
    """A model's medians, without its baselines, and its widths."""
    slots = Calendar(model.zone).numbers(times)
    median, widths = model.predict(_padded(frames, model.spans.steps), slots)
    return median + model.profile.tables[slots, RELATION], widths * np.ones((2, *median.shape), "f")


def as_shown(job: Job, frames: Frames, previous: SiteModel | None) -> Array:
    """Frames as a device shows them to the graph: last readings, and stand-ins in long gaps.

    The stand-ins come from the previous model where it knows the sensor. So one that has been in
    alert for longer than the memory reaches keeps the relations it had.
    """
    rng = np.random.default_rng(job.training.seed)
    held, age = latest_readings(frames.values)
    stale = age > _STALE
    shown = np.where(np.isnan(held), frames.centre, held)
    if previous is not None and (known := stale & np.isfinite(previous.profile.silence)).any():
        for _ in range(3):
            expected, widths = predicted_by(previous, shown, frames.times)
            bias = np.nan_to_num(np.nanmean(frames.values - expected, 0))
            shown = np.where(known, expected + bias, shown)
        # Without noise, a stand-in would give away the very sensors that it came from.
        shown += known * widths.min(0) * rng.standard_normal(shown.shape, "f")
        stale &= ~known
    stale &= ~np.isnan(held[-1])
    if stale.any():
        filled = fill_gaps((shown - frames.centre) / frames.scale, stale, rng)
        shown = np.where(stale, filled * frames.scale + frames.centre, shown)
    return shown


def fit_expectations(
    job: Job, frames: Frames, shown: Array, least_width: Array, use_network: bool
) -> Expectations:
    # Of a sensor with few readings left, only its stand-ins tell how it follows the others.
    present = ~np.isnan(frames.values) | (frames.scarce & (job.previous is not None))
    folds, scale, window = frames.folds, frames.scale, frames.spans.window
    least = least_width / scale
    mended = mend(np.clip((shown - frames.centre) / scale, -REACH, REACH), present, window)
    # A device's stand-in for a sensor in a long alert drifts apart from the one used here.
    absent = frames.absent
    relations = fit_relations(mended, present, folds, window, absent)
    target = np.where(present, mended, np.nan)
    recent = np.arange(len(folds))[:, None] >= frames.current

    def by_calendar(values: Array) -> tuple[Array, Array]:
        return fit_routine(np.where(recent, values, np.nan), frames.slots, folds)

    bias, held_bias = by_calendar(target - relations.held_out)
    linear = relations.held_out + held_bias * recent
    routine, held_routine = by_calendar(target)
    errors = np.abs(target - held_routine)
    steady = _STEADY * np.nan_to_num(np.nanmean(errors, 0))
    routine_width, held_width = (
        np.maximum(_WIDTH_IN_MEAN_ERRORS * (steady + (1 - _STEADY) * table.clip(0)), least)
        for table in by_calendar(errors)
    )

    widths = _constant_widths(target - linear, least)
    unit, unseen = widths.mean(0), _never_trained_on(job, frames)
    residuals = np.clip((target - linear) / unit, -8, 8)
    windows = graph_input(
        _padded(mended * ~absent, frames.spans.steps), frames.slots, frames.spans.steps
    )
    bands, share = untrained_bands(job), np.zeros_like(unit)
    found, optimism = np.zeros((len(folds), 3, len(unit)), np.float32), np.ones_like(unit)
    if use_network:
        bands = fit_bands(job, windows, residuals, widths / unit, unseen)
        found = bands.estimate(windows)
        share, optimism = _trust(residuals, found, widths / unit, least / unit, unseen)
    found *= share
    held_widths = np.maximum(np.exp(found[:, 1:]) * widths, least)
    held_widths[~unseen] /= optimism

    features = CALENDAR_FEATURES.shape[1]
    graph = Graph(
        bands,
        np.pad(frames.centre, (0, features)),
        np.pad(~absent / scale, (0, features), constant_values=1),
        np.pad(relations.coupling * scale, ((0, features), (0, 0))),
        np.stack([share * unit * scale, share, share]),
        widths * scale,
        least_width,
    )
    origin = np.stack([frames.centre, frames.centre, 0 * scale])
    return Expectations(
        graph,
        np.stack([bias + relations.intercept, routine, routine_width], 1) * scale + origin,
        relations.precision / scale / scale[:, None],
        np.stack([linear + found[:, 0] * unit, held_routine, held_width], 1) * scale + origin,
        held_widths.swapaxes(0, 1) * scale,
        share,
    )


def _never_trained_on(job: Job, frames: Frames) -> Array:
    """Every fourth day by the calendar. Retraining starts from the last weights, so a day that the
    network is judged on must have been held out of every training."""
    days = frames.times // (frames.spans.cycle * job.stream.period_s)
    unseen = days % FOLDS == 0
    return unseen if 0.1 < unseen.mean() < 0.5 else frames.folds == FOLDS - 1


def _padded(frames: Array, steps: int) -> Array:
    return np.concatenate([frames[:1].repeat(steps - 1, 0), frames], dtype=np.float32)


def _constant_widths(residuals: Array, least: Array) -> Array:
    sample = residuals[:: max(1, len(residuals) // 4000)]
    widths = np.nan_to_num([-quantile(sample, 1 - QUANTILE), quantile(sample, QUANTILE)])
    return np.maximum(np.maximum(widths, _LOPSIDED * widths.max(0)), least).astype(np.float32)


def _trust(
    residuals: Array, found: Array, widths: Array, least: Array, unseen: Array
) -> tuple[Array, Array]:
    """How much of the network's output serves each sensor best on the days that it has not seen,
    and how many times better it does on the others."""

    def loss(rows: Array, share: Array | float) -> Array:
        rows = rows[:: max(1, len(rows) // 2000)]
        below, above = np.maximum(np.exp(share * found[rows, 1:]) * widths, least).swapaxes(0, 1)
        parts = residuals[rows] - share * found[rows, 0], below, above
        return np.nanmean(pinball(*map(torch.tensor, parts)).numpy(), 0)

    judged, trained = np.flatnonzero(unseen), np.flatnonzero(~unseen)
    losses = np.nan_to_num([loss(judged, share) for share in _SHARES])
    share = _SHARES[losses.argmin(0)]
    optimism = losses.min(0) / losses[0] / (loss(trained, share) / loss(trained, 0))
    return share, np.clip(np.nan_to_num(optimism, nan=1), 1, 3)
