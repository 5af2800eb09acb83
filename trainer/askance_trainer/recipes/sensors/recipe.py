"""From frames to a model, with the peaks that its first limits are set from."""

import dataclasses

import msgspec
import numpy as np

from askance.adapters.models import model_of
from askance.core.arrays import Array, Arrays
from askance.core.model import Card
from askance.core.selection.statistics import selection_statistics
from askance.core.sensors.backtest import backtest, no_peaks
from askance.core.sensors.calibration import FEWEST_CYCLES
from askance.core.sensors.expectation import INPUT, Slots, graph_input
from askance.core.sensors.migration import site_model
from askance.core.sensors.model import PAST_TIMES, PAST_VALUES, SiteModel
from askance.core.sensors.profile import RELATION, Profile
from askance.core.sensors.statistics import STATISTICS, rows_where
from askance.core.sensors.training_buffer import memory_rows, misfit
from askance.core.sensors.traits import least_width, sensor_traits
from askance.core.units import describe_duration
from askance.protocol.bundle import Encoder
from askance_export.graph import export_graph
from askance_export.packing import pack_bundle
from askance_trainer.models.build import weights_of
from askance_trainer.recipes.job import Job, Trained
from askance_trainer.recipes.sensors.expectation import (
    Expectations,
    as_shown,
    fit_expectations,
    predicted_by,
)
from askance_trainer.recipes.sensors.faults import past_faults
from askance_trainer.recipes.sensors.frames import Frames, gather, no_nan_warnings, prepare
from askance_trainer.recipes.sensors.graph import OUTPUTS
from askance_trainer.recipes.sensors.network import steps_for
from askance_trainer.recipes.sensors.shapes import SiteShapes

_FEW = 300  # frames
_LEAST_KEPT = np.float32(0.97)
_SHAPE = rows_where(lambda statistic: statistic.span == "shape")


def train(job: Job, use_network: bool = True) -> Trained:
    """Without `use_network` both networks give way to linear models, which shows what they earn."""
    values, times = gather(job)
    previous = None if job.previous is None else site_model(model_of(job.previous, "cpu"))
    notes: list[str] = []
    with no_nan_warnings():
        frames = _keep_scales(prepare(job, values, times, steps_for(job)), previous)
        shown = as_shown(job, frames, previous)
        traits = _traits(job, frames, previous)
        # A device's memory lacks its faults already, and holds what an operator called normal.
        if (
            previous is None
            and (faults := past_faults(frames, shown) & (traits["binary"] == 0)).any()
        ):
            notes += _fault_notes(job, faults)
            values = np.where(faults, np.float32(np.nan), values)
            frames = prepare(job, values, times, steps_for(job))
            shown, traits = as_shown(job, frames, previous), _traits(job, frames, previous)
        least = least_width(frames.scale, traits["resolution"])
        fitted = fit_expectations(job, frames, shown, least, use_network)
        profile, peaks = _calibrate(job, frames, fitted, traits)
    shapes = SiteShapes(frames.with_outliers, frames.scale, frames.spans)
    encoder, encoder_examples = _encoder(job, shapes, len(times), use_network)
    codes, novelty = shapes.references(encoder)
    peaks[:, 1, _SHAPE] = novelty[:, None]
    judged = _judged_rows(job, frames)
    error, previous_error = _error(frames, judged, fitted.held_out[judged, RELATION]), None
    if previous is not None:
        peaks = _keep_peaks(peaks, previous)
    if previous is not None and previous.encode is not None:  # any model betters one of format 1
        expected = predicted_by(previous, shown[judged], times[judged])[0]
        previous_error = _error(frames, judged, expected)
    bands = fitted.graph.bands
    card = Card(
        stream=job.stream,
        architecture=job.training.model or "sae",
        examples=len(times),
        parameters=sum(weight.numel() for weight in bands.parameters()) + profile.precision.size,
        spec={
            "spans": msgspec.to_builtins(frames.spans),
            "statistics": [statistic.name for statistic in STATISTICS],
            "network_share": round(float(fitted.network_share.mean()), 2),
            "encoder_examples": encoder_examples,
        },
    )
    steps = frames.spans.steps
    inputs = {INPUT: graph_input(shown[-32 - steps :], frames.slots[-33:], steps).astype("f")}
    arrays = profile.arrays() | selection_statistics(values, times, job.stream.period_s)
    arrays |= {"codes": codes, "peaks": peaks}
    past = slice(-memory_rows(job.stream), None)
    weights = weights_of(bands) | {PAST_VALUES: values[past], PAST_TIMES: times[past]}
    graph = export_graph(fitted.graph, inputs, OUTPUTS)
    bundle = msgspec.structs.replace(
        pack_bundle(card, graph, inputs, arrays, weights), encoder=encoder
    )
    return Trained(bundle, error, previous_error, (*notes, *_notes(job, frames)))


def _calibrate(
    job: Job, frames: Frames, fitted: Expectations, traits: Arrays
) -> tuple[Profile, Array]:
    """Run the device's scorer with each row's held-out expectation in the place of the model's."""
    period_s, count = job.stream.period_s, len(frames.centre)
    residuals = frames.values - fitted.held_out[:, RELATION]
    errors = residuals / np.where(residuals < 0, *fitted.held_out_widths)
    profile = Profile(
        centre=frames.centre,
        scale=frames.scale,
        tables=fitted.held_out.astype(np.float32),
        baseline=np.zeros(0),
        precision=fitted.precision.astype(np.float32),
        misfit=np.maximum(misfit(errors[frames.current :].astype(np.float32)).mean(), 0.1),
        **traits,
    )

    def predict(_: Array, rows: Slots) -> tuple[Array, Array]:
        return np.zeros((), np.float32), fitted.held_out_widths[:, rows]

    # A clock that only goes forward, with the same gaps, so that a time tells its row.
    times = np.abs(np.diff(frames.times, prepend=frames.times[0])).clip(period_s / 2).cumsum()
    no_codes = np.zeros((count, 0, 0), np.float32)
    model = SiteModel(profile, frames.spans, None, predict, None, no_codes, no_peaks(count))
    peaks, baseline = backtest(model, job.stream, frames.with_outliers, times, times.searchsorted)
    return dataclasses.replace(profile, tables=fitted.tables, baseline=baseline), peaks


def _encoder(job: Job, shapes: SiteShapes, examples: int, use_network: bool) -> tuple[Encoder, int]:
    """Shapes change little with the season, so an encoder serves until there is twice the data."""
    if job.previous is not None and job.previous.encoder is not None:
        learned_from = job.previous.card.spec["encoder_examples"]
        if examples < 2 * learned_from:
            return job.previous.encoder, learned_from
    return shapes.fit_encoder(job.training.seed, use_network), examples


def _keep_scales(frames: Frames, previous: SiteModel | None) -> Frames:
    if previous is None:
        return frames
    kept = frames.lost(previous.profile)
    # Floors are shares of the scale. A calm season, or a memory that lacks every alert's frames,
    # must not tighten them at each retraining.
    known = np.isfinite(previous.profile.silence) & (previous.profile.binary == 0)
    scale = np.maximum(frames.scale, known * _LEAST_KEPT * previous.profile.scale)
    return dataclasses.replace(
        frames,
        centre=np.where(kept, previous.profile.centre, frames.centre),
        scale=np.where(kept, previous.profile.scale, scale),
    )


def _traits(job: Job, frames: Frames, previous: SiteModel | None) -> Arrays:
    traits = sensor_traits(
        frames.with_outliers, frames.centre, frames.scale, job.stream, frames.spans
    )
    if previous is None:
        return traits
    kept = frames.lost(previous.profile)
    return {k: np.where(kept, getattr(previous.profile, k), found) for k, found in traits.items()}


def _keep_peaks(peaks: Array, previous: SiteModel) -> Array:
    """A sensor with too few ordinary cycles left keeps the peaks that it had."""
    count = min(len(peaks), len(previous.peaks))
    unknown = np.count_nonzero(~np.isnan(peaks[:, 1, 0]), 0) < FEWEST_CYCLES
    np.copyto(
        peaks[len(peaks) - count :], previous.peaks[len(previous.peaks) - count :], where=unknown
    )
    return peaks


def _judged_rows(job: Job, frames: Frames) -> Array:
    """The rows of the site as it is now that the previous model has not seen, if there are any."""
    rows = np.arange(frames.current, len(frames.times))
    if job.previous is None:
        return rows
    unseen = rows[~np.isin(frames.times[rows], job.previous.weights[PAST_TIMES])]
    return unseen if len(unseen) else rows


def _error(frames: Frames, rows: Array, expected: Array) -> float:
    """The mean size of the residuals, in each sensor's standard deviations."""
    sizes = np.abs(frames.values[rows] - expected) / frames.scale
    return float(np.nanmean(np.minimum(sizes, 3)))


def _fault_notes(job: Job, faults: Array) -> list[str]:
    lengths_s = faults.sum(0) * job.stream.period_s
    return [
        f"{name} seems to have been faulty for {describe_duration(length_s)}, which is not learned"
        for name, length_s in zip(job.stream.sensors, lengths_s.tolist(), strict=True)
        if length_s
    ]


def _notes(job: Job, frames: Frames) -> tuple[str, ...]:
    low, high = np.fmin.reduce(frames.values), np.fmax.reduce(frames.values)
    notes = []
    if len(frames.times) < _FEW:
        notes.append(f"{len(frames.times)} frames are few: expect false alerts and missed faults")
    for name, least, most in zip(job.stream.sensors, low, high, strict=True):
        if np.isnan(least):
            notes.append(f"{name} has no readings, so it is not watched until a retraining")
        elif least == most:
            notes.append(f"{name} is constant at {least:g}, so only a clear change will alert")
    return tuple(notes)
