"""A recording's codes, as the exported graph gives them: a table and a map."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from askance.adapters.files import replacing
from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.kinds import make_watcher
from askance.core.model import Model, Stream
from askance.core.results import Results
from askance.core.settings import WatchSettings
from askance.core.windows.scorer import graph_rows, run_graph
from askance.core.windows.spec import WindowSpec
from askance.core.windows.spectra import Spectra
from askance_trainer.recordings.recording import Recording


def check_has_codes(stream: Stream) -> None:
    if not stream.descriptor.scores_windows:
        raise AskanceError(f"codes are for kinds windows and signal; the model is {stream.kind}")


@dataclass(frozen=True)
class Codes:
    """One row a window. A window that cannot be assessed has NaN for its code."""

    results: Results
    mean: Array
    spread: Array
    labels: Array | None

    @classmethod
    def of(cls, model: Model, recording: Recording, settings: WatchSettings) -> "Codes":
        stream, rows, spec = recording.stream, recording.values, WindowSpec.of(model.card)
        results = make_watcher(stream, settings, model).feed(rows, recording.times)
        if np.isnan(results.scores).all():
            raise AskanceError(f"{recording.name} has no window that can be assessed")
        if spec.samples:
            spectra = Spectra(spec.samples, len(stream.sensors), stream.period_s)
            rows, _ = spectra.feed(rows, recording.times)
        *_, mean, spread = run_graph(model.network, graph_rows(rows), spec.int8)
        mean[np.isnan(results.scores)] = spread[np.isnan(results.scores)] = np.nan
        return cls(results, mean, spread, recording.labels)


def write_codes(path: Path, codes: Codes) -> None:
    results = codes.results
    table = {"time": results.times, "score": results.scores, "alarm": results.alarms.astype(int)}
    for name, part in (("mean", codes.mean), ("spread", codes.spread)):
        table |= {f"{name}_{index + 1}": column for index, column in enumerate(part.T)}
    with replacing(path) as file:
        pd.DataFrame(table).to_csv(file, index=False, float_format="%.9g")


def draw_map(path: Path, codes: Codes) -> None:
    """The means on their two principal axes, by score and, where the file has them, by class."""
    from matplotlib.figure import Figure

    known = ~np.isnan(codes.results.scores)
    x, y = _principal_plane(codes.mean[known]).T
    panels = 1 if codes.labels is None else 2
    figure = Figure(figsize=(6 * panels, 5), layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False, sharex=True, sharey=True)[0]
    scores = codes.results.scores[known]
    dots = axes[0].scatter(x, y, s=8, c=scores, cmap="coolwarm", vmin=0, vmax=2, rasterized=True)
    figure.colorbar(dots, ax=axes[0], extend="max", label="score (1 is the alarm level)")
    if codes.labels is not None:
        labels = codes.labels[known]
        for label in pd.Series(labels).value_counts().index[:10]:
            name = f"{label:g}" if isinstance(label, float) else str(label)
            among = labels == label
            axes[1].scatter(x[among], y[among], s=8, label=f"class {name}", rasterized=True)
        for text in axes[1].legend(markerscale=2).get_texts():
            text.set_parse_math(False)
    for panel in axes:
        panel.set(xlabel="first principal axis of the codes", ylabel="second principal axis")
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)


def _principal_plane(points: Array) -> Array:
    # A column of zeros gives a latent space of one dimension its second axis.
    centred = np.pad(points - points.mean(axis=0), ((0, 0), (0, 1)))
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
