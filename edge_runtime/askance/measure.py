"""What a model costs on this machine, measured through `Monitor` on made-up ordinary input."""

import itertools
import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from askance.adapters.inference import Provider
from askance.adapters.models import load_model
from askance.core.arrays import Array
from askance.core.model import Model
from askance.core.sensors.migration import site_model
from askance.monitor import Monitor

_UNITS = {"sensors": "frame", "windows": "window", "ecg": "second", "signal": "second"}
_BATCH = 256

# Makes the call that scores the next so many units, so that making input is not timed.
Workload = Callable[[int], Callable[[], object]]


@dataclass(frozen=True)
class Cost:
    asked: str
    provider: str
    unit: str
    load_ms: float
    median_us: float
    p99_us: float
    batch_us: float  # for each unit
    peak_mb: float  # of the whole process so far


def measure(model_file: bytes, provider: Provider, seconds: float) -> Cost:
    started = time.perf_counter()
    monitor = Monitor(load_model(model_file, provider))
    load_ms = (time.perf_counter() - started) * 1e3
    workload = _workload(monitor, np.random.default_rng(0))
    workload(_BATCH)()
    singles = list(_latencies_us(workload, 1, seconds / 2))
    batches = list(_latencies_us(workload, _BATCH, seconds / 2))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(
        provider,
        monitor.provider,
        _UNITS[monitor.kind],
        load_ms,
        float(np.median(singles)),
        float(np.percentile(singles, 99)),
        float(np.median(batches)) / _BATCH,
        peak / 1e6 * (1 if sys.platform == "darwin" else 1024),
    )


def _latencies_us(workload: Workload, units: int, seconds: float) -> Iterator[float]:
    deadline = time.perf_counter() + seconds
    while True:
        call = workload(units)
        started = time.perf_counter()
        call()
        ended = time.perf_counter()
        yield (ended - started) * 1e6
        if ended > deadline:
            return


def _workload(monitor: Monitor, rng: np.random.Generator) -> Workload:
    model, stream = monitor.model, monitor.model.card.stream
    if stream.is_waveform:
        second = _one_second(model, rng)

        def samples(units: int) -> Callable[[], object]:
            chunk = np.tile(second, (units, 1))
            return lambda: monitor.push_samples(chunk)

        return samples

    clock = itertools.count()

    def rows(units: int) -> Callable[[], object]:
        times = np.fromiter(clock, float, units) * stream.period_s
        values = _rows(model, times, rng)
        if units > 1:
            return lambda: monitor.push_batch(values, times)
        row, now = values[0], float(times[0])
        return lambda: monitor.push(row, now)

    return rows


def _rows(model: Model, times: Array, rng: np.random.Generator) -> Array:
    """Noise for windows. For sensors, their mean levels with a slight, slow swing."""
    if not model.card.stream.descriptor.is_table:
        width = model.card.spec["steps"] * len(model.card.stream.sensors)
        return rng.normal(size=(len(times), width))
    profile = site_model(model).profile
    swing = np.sin(times / model.card.stream.period_s / 5)[:, None] * profile.pace
    return profile.centre + swing / 50


def _one_second(model: Model, rng: np.random.Generator) -> Array:
    """Noise, or for an ECG the person's own beat."""
    stream = model.card.stream
    times = np.arange(0, 1, stream.period_s)
    noise = rng.normal(size=(len(times), len(stream.sensors)))
    if stream.kind != "ecg":
        return noise
    beat = model.arrays["normal_beat"]
    beat_times = np.arange(len(beat)) / model.card.spec["normal_beat_rate_hz"]
    return np.interp(times, beat_times, beat)[:, None] + 0.005 * np.ptp(beat) * noise
