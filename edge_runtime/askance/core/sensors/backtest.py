"""A model's first peaks: the device's own scorer, run over the frames that it learned from."""

import dataclasses
from collections.abc import Callable

import numpy as np

from askance.core.arrays import Array
from askance.core.model import Stream
from askance.core.sensors.calibration import CYCLES
from askance.core.sensors.expectation import Slots
from askance.core.sensors.model import SiteModel
from askance.core.sensors.profile import EXPECTATIONS, OWN, Spans
from askance.core.sensors.scorer import Scorer
from askance.core.sensors.statistics import STATISTICS
from askance.core.settings import WatchSettings


def no_peaks(sensors: int) -> Array:
    return np.empty((0, 2, len(STATISTICS), sensors), np.float32)


def first_row(rows: int, spans: Spans) -> int:
    """Where the last whole cycles begin."""
    return max(rows % spans.cycle, rows - CYCLES * spans.cycle)


def backtest(
    model: SiteModel,
    stream: Stream,
    values: Array,
    times: Array,
    slots: Callable[[Array], Slots] | None = None,
) -> tuple[Array, Array]:
    """The peaks of each cycle, and the baselines after the last."""
    row = first_row(len(times), model.spans)
    first_week = values[row : row + 7 * model.spans.cycle] - model.profile.centre
    baseline = np.zeros((EXPECTATIONS, values.shape[1]), np.float32)
    heard = np.maximum(np.count_nonzero(~np.isnan(first_week), 0), 1)
    baseline[OWN] = model.profile.centre + np.nansum(first_week, 0) / heard
    model = dataclasses.replace(
        model, profile=dataclasses.replace(model.profile, baseline=baseline)
    )
    scorer, peaks = Scorer(model, stream, WatchSettings(), slots), []
    while row < len(times):
        rows = slice(row, row + scorer.room)
        scorer.score(values[rows], times[rows])
        scorer.commit(scorer.room)
        if (found := scorer.end_segment()) is not None:
            peaks.append(found)
        row = rows.stop
    return np.array(peaks, np.float32), scorer.expectation.baseline
