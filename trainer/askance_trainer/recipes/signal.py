"""The recipe of kind `signal`: the device's own spectra, learned as windows."""

from collections.abc import Sequence

import numpy as np

from askance.core.arrays import Arrays
from askance.core.errors import AskanceError
from askance.core.inputs import column_indices
from askance.core.kinds import check_fit
from askance.core.settings import WatchSettings
from askance.core.units import describe_duration
from askance.core.windows.signal import check_rate
from askance.core.windows.spectra import Spectra, window_samples
from askance_trainer.recipes import windows
from askance_trainer.recipes.job import Job, Trained
from askance_trainer.recipes.windows.training_set import MIN_WINDOWS
from askance_trainer.recordings.recording import Recording


def examples(recordings: Sequence[Recording], settings: WatchSettings) -> Arrays:
    stream = recordings[0].stream
    samples = window_samples(settings.signal, stream.period_s)
    parts = []
    for recording in recordings:
        try:
            check_fit(recording.stream, stream)
            check_rate(recording.stream, stream)
        except AskanceError as error:
            raise AskanceError(
                f"{recording.name} is unlike {recordings[0].name}: {error}"
            ) from None
        spectra = Spectra(samples, len(stream.sensors), stream.period_s)
        names, values = recording.stream.sensors, recording.values
        if names != stream.sensors and sorted(names) == sorted(stream.sensors):
            values = values[:, column_indices(names, stream.sensors)]
        parts.append(spectra.feed(values, recording.times)[0])
    rows = np.vstack(parts)
    if len(rows) < MIN_WINDOWS:
        needed = (MIN_WINDOWS + 1) * samples // 2
        raise AskanceError(
            f"too little data: {len(rows)} windows, and training needs {MIN_WINDOWS}, which is "
            f"{describe_duration(needed * stream.period_s)} ({needed} samples) without a gap. "
            "Record for longer, or shorten signal.window"
        )
    return {"windows": rows, "samples": np.array([samples])}


def train(job: Job) -> Trained:
    samples = job.examples.get("samples", np.empty(0))
    if samples.shape != (1,) or samples.dtype.kind != "i":
        raise AskanceError("the examples do not say how long their windows are")
    return windows.train(job)
