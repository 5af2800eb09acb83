"""Synthetic ECG with known beats, and a watcher to feed it to. Needs numpy only."""

from dataclasses import dataclass

import numpy as np

from askance.core.ecg.beats import WAVE
from askance.core.ecg.shapes import align, centred, morphology_of
from askance.core.events import Alert
from askance.core.kinds import make_watcher
from askance.core.model import Card, Model, Stream
from askance.core.results import Results
from askance.core.settings import WatchSettings

RATE_HZ = 250
# Each wave is a Gaussian: its place and spread in seconds, and its height in millivolts.
SHAPES = {
    "N": [
        (-0.16, 0.025, 0.12),
        (-0.025, 0.008, -0.1),
        (0, 0.011, 1),
        (0.028, 0.01, -0.25),
        (0.24, 0.05, 0.25),
    ],
    # The same heart in another posture, and with a bundle branch block.
    "P": [(-0.16, 0.025, 0.1), (0, 0.011, 0.75), (0.026, 0.01, -0.5), (0.24, 0.05, 0.1)],
    "B": [(-0.16, 0.025, 0.12), (0, 0.014, 0.8), (0.06, 0.025, -0.55), (0.26, 0.05, 0.25)],
    # Ventricular beats: a broad one, and one no broader than a normal beat.
    "V": [(0, 0.03, 1.4), (0.07, 0.03, -0.4), (0.24, 0.06, -0.5)],
    "W": [(-0.03, 0.012, 0.7), (0, 0.011, -1), (0.03, 0.012, 0.9), (0.2, 0.05, -0.3)],
}


def steady(count, interval_s=0.8, shape="N"):
    return [(interval_s, shape)] * count


@dataclass
class Ecg:
    values: np.ndarray
    rate_hz: float
    beat_times: np.ndarray
    shapes: np.ndarray

    @property
    def times(self):
        return np.arange(len(self.values)) / self.rate_hz

    def span(self, start_s, stop_s):
        return slice(round(start_s * self.rate_hz), round(stop_s * self.rate_hz))


def heart(beats, rate_hz=RATE_HZ, noise=0.01, seed=0):
    """`beats` are (the interval before it, a name in SHAPES or the waves themselves)."""
    random = np.random.default_rng(seed)
    intervals, shapes = zip(*beats, strict=True)
    beat_times = np.cumsum(intervals * random.normal(1, 0.01, len(beats)))
    times = np.arange(round((beat_times[-1] + 0.6) * rate_hz)) / rate_hz
    values = 0.1 * np.sin(1.5 * times) + random.normal(0, noise, len(times))
    for time, shape in zip(beat_times, shapes, strict=True):
        near = slice(*np.searchsorted(times, [time - 0.3, time + 0.5]))
        for place, spread, height in SHAPES[shape] if isinstance(shape, str) else shape:
            values[near] += height * np.exp(-0.5 * ((times[near] - time - place) / spread) ** 2)
    names = np.array([shape if isinstance(shape, str) else "?" for shape in shapes])
    return Ecg(values, rate_hz, beat_times, names)


def new_watcher(model=None, rate_hz=RATE_HZ, **settings):
    stream = Stream("ecg", ("II",), 1 / rate_hz)
    return make_watcher(stream, WatchSettings.from_plain(settings), model)


def feed(watcher, values, times, chunk=10**9):
    parts = (slice(start, start + chunk) for start in range(0, len(values), chunk))
    return Results.join([watcher.feed(values[rows, None], times[rows]) for rows in parts])


def watch(ecg, model=None, chunk=10**9, **settings):
    watcher = new_watcher(model, ecg.rate_hz, **settings)
    return Results.join([feed(watcher, ecg.values, ecg.times, chunk), watcher.finish()])


def alerts(results, kind=None):
    """Each episode as it last stood."""
    latest = {event.id: event for event in results.events if isinstance(event, Alert)}
    return [alert for alert in latest.values() if kind in (None, alert.kind)]


@dataclass
class _MedianBeat:
    template: np.ndarray

    def run(self, inputs):
        return [np.broadcast_to(self.template, inputs["beats"].shape)]


def median_model():
    """A model whose network always expects the median "N" beat, made with no trainer."""
    ecg, watcher = heart(steady(40)), new_watcher()
    feed(watcher, ecg.values, ecg.times)
    waves = watcher.examples()["beats"][:, :WAVE].astype(float)
    template = np.median(align(waves, np.median(centred(waves), axis=0)).beats, axis=0)
    spec = {"width": float(morphology_of(template[None]).widths[0]), "misfit": 0.08}
    card = Card(stream=watcher.stream, architecture="sae", examples=40, parameters=0, spec=spec)
    arrays = {"template": template, "normal_beat": np.median(waves, axis=0)}
    return Model("median", card, arrays, _MedianBeat(template))
