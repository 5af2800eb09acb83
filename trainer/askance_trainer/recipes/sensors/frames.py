"""The frames to learn from: in order, bounded in number, and without impossible readings."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from askance.core.arrays import Array, Arrays
from askance.core.errors import AskanceError
from askance.core.sensors.angles import angle_mask, around
from askance.core.sensors.calendar import Calendar
from askance.core.sensors.model import PAST_TIMES, PAST_VALUES
from askance.core.sensors.profile import LARGEST, Profile, Spans
from askance.core.sensors.training_buffer import FEWEST, in_sample, memory_rows
from askance.core.settings import WatchSettings
from askance_trainer.recipes.job import Job
from askance_trainer.recordings.recording import Recording

FOLDS = 4

_HABIT = 3  # days with outliers that make them one of a sensor's ways
_MOST_CELLS = 4_000_000
_MOST_ROWS = 120_000


@dataclass(frozen=True)
class Frames:
    values: Array  # NaN where missing
    with_outliers: Array  # limits must know the habitual spikes that would only mislead a fit
    times: Array
    slots: Array
    spans: Spans
    centre: Array
    scale: Array
    current: int  # the first row since the last site-wide change

    @property
    def days(self) -> Array:
        """Each row's day, counted back so that the last one is whole."""
        back = np.arange(len(self.times))[::-1] // self.spans.cycle
        return back[0] - back

    @property
    def folds(self) -> Array:
        """Whole days are held out in turn. The last day is in the last fold."""
        days = self.days
        return (days - days[-1] - 1) % FOLDS

    @property
    def absent(self) -> Array:
        """The sensors with no reading in the last two days."""
        return np.all(np.isnan(self.values[-2 * self.spans.cycle :]), axis=0)

    @property
    def scarce(self) -> Array:
        """The sensors with under a quarter of the others' readings."""
        heard = np.count_nonzero(~np.isnan(self.values), 0)
        return heard < 0.25 * np.median(heard)

    def lost(self, previous: Profile) -> Array:
        """The scarce sensors that the previous model knew."""
        return self.scarce & np.isfinite(previous.silence)


def examples(recordings: Sequence[Recording], settings: WatchSettings) -> Arrays:
    count = sum(len(recording.times) for recording in recordings)
    share = min(_MOST_ROWS, max(4000, _MOST_CELLS // len(recordings[0].stream.sensors))) / count
    picks = [(r, in_sample(np.arange(len(r.times)), share)) for r in recordings]
    values = np.concatenate([recording.values[rows] for recording, rows in picks])
    return {"values": values, "times": np.concatenate([r.times[rows] for r, rows in picks])}


def gather(job: Job) -> tuple[Array, Array]:
    """The examples in time order, after as much of the previous model's as a memory holds.

    A device's memory starts empty, so without those its first retraining would forget the weeks
    that the model came from.
    """
    values, times = job.examples["values"], job.examples["times"]
    if values.shape != (len(times), len(job.stream.sensors)) or not np.isfinite(times).all():
        raise AskanceError("the examples are not timed frames of these sensors")
    values = np.where(np.abs(values) < np.float32(LARGEST), values, np.nan).astype(np.float32)
    order = np.argsort(times, kind="stable")
    values, times = values[order], times[order]
    if job.settings.memory.policy != "paper" and len(times):
        # An adopted frame comes twice: with and without the sensors that were in alert.
        times, firsts = np.unique(times, return_index=True)
        values = np.fmax.reduceat(values, firsts) if len(times) < len(values) else values
    heard = ~np.isnan(values).all(1)
    values, times = values[heard], times[heard]
    room = memory_rows(job.stream) - len(times)
    if job.previous is not None and room > 0 and len(times):
        old_values, old_times = job.previous.weights[PAST_VALUES], job.previous.weights[PAST_TIMES]
        older = np.flatnonzero((old_times < times[0]) | (old_times[0] > times[-1]))[-room:]
        values = np.concatenate([old_values[older], values])
        times = np.concatenate([old_times[older], times])
    if len(times) < FEWEST:
        raise AskanceError(f"too little data: {len(times)} frames, and training needs {FEWEST}")
    if (angles := angle_mask(job.stream)) is not None:
        usual = np.degrees(np.angle(np.nansum(np.exp(1j * np.radians(values)), 0))) % 360
        if job.previous is not None:  # north must not turn from 0 into 360 between two models
            usual = around(usual, job.previous.arrays["centre"], angles)
        values = around(values, usual, angles)
    return values, times


def prepare(job: Job, values: Array, times: Array, steps: int) -> Frames:
    spans = Spans.choose(job.stream.period_s, len(times), steps)
    values, current = values.copy(), 0
    for onset in sorted(job.examples.get("changes", ())):
        first = int(np.count_nonzero(times < onset))
        if current < first <= len(times) - spans.window:
            _bridge(values, first, 7 * spans.cycle)
            current = first
    with_outliers = values.copy()
    _drop_impossible(values, spans.cycle)
    dropped = by_day(np.isnan(values) & ~np.isnan(with_outliers), spans.cycle)
    with_outliers = np.where(np.any(dropped, axis=1).sum(0) >= _HABIT, with_outliers, values)
    centre, scale = _centre_and_scale(values)
    slots = Calendar(job.stream.zone).numbers(times)
    return Frames(values, with_outliers, times, slots, spans, centre, scale, current)


@contextmanager
def no_nan_warnings() -> Iterator[None]:
    """For statistics of sensors that may have no reading at all."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


def latest_readings(values: Array) -> tuple[Array, Array]:
    """Each cell's last reading, NaN before the first, and how many rows ago that was."""
    rows = np.arange(len(values), dtype=np.int32).reshape(-1, *[1] * (values.ndim - 1))
    last = np.maximum.accumulate(np.where(np.isnan(values), -len(values), rows))
    return np.take_along_axis(values, last.clip(0), 0), rows - last


def by_day(values: Array, day: int) -> Array:
    """(days, day, ...), without the oldest rows that make no whole day."""
    return values[len(values) % day :].reshape(-1, day, *values.shape[1:])


def quantile(values: Array, share: float) -> Array:
    """`np.nanquantile` along the first axis, without its loop over the others."""
    ordered = np.sort(values, 0)
    position = share * np.maximum(np.count_nonzero(~np.isnan(values), 0) - 1, 0)[None]
    low, high = (
        np.take_along_axis(ordered, f(position).astype(int), 0) for f in (np.floor, np.ceil)
    )
    return (low + (high - low) * (position % 1))[0]


def _bridge(values: Array, first: int, reach: int) -> None:
    """Lift the frames before a site-wide change to the level after it.

    How the sensors move together then still counts, though the days since the change are few.
    """
    after, before = values[first : first + reach], values[max(0, first - reach) : first]
    values[:first] += np.nan_to_num(quantile(after, 0.5) - quantile(before, 0.5))


def _drop_impossible(values: Array, day: int) -> None:
    """Blank readings, such as -999, that lie far beyond all that a sensor does on most days."""
    days = by_day(values, day)
    low, high = quantile(np.fmin.reduce(days, 1), 0.25), quantile(np.fmax.reduce(days, 1), 0.75)
    reach = np.where(high > low, 8 * (high - low), np.inf)
    values[(values < low - reach) | (values > high + reach)] = np.nan


def _centre_and_scale(values: Array) -> tuple[Array, Array]:
    sample = values[:: max(1, len(values) // 4000)].astype(float)
    centre = np.nan_to_num(quantile(sample, 0.5))
    spread = np.nanstd(np.clip(sample, quantile(sample, 0.02), quantile(sample, 0.98)), 0)
    scale = np.where(spread > 1e-6 * np.abs(centre), spread, np.nanstd(values, 0, dtype=float))
    # All that a constant sensor says of its scale is its value.
    guess = np.maximum(0.02 * np.abs(centre), 0.1)
    scale = np.where(scale > np.maximum(1e-6 * np.abs(centre), 1e-12), scale, guess)
    return centre.astype(np.float32), scale.astype(np.float32)
