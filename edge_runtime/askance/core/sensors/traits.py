"""What each sensor's history says of the sensor itself: the part of a profile that needs no fit."""

import numpy as np

from askance.core.arrays import Array, Arrays
from askance.core.model import Stream
from askance.core.sensors.profile import Spans

# No width is taken for less than this share of a sensor's scale. Sensors that agree to five
# decimals would otherwise alert on a rounding.
LEAST_WIDTH = 0.2
# A difference under this share of the reading, and under its usual spread, means nothing.
_PRECISION = 1e-3
# A sensor that never changed has this resolution, as a share of its guessed scale. It makes a
# change from 0 to 1 gross, so that no budget can hide a leak.
_UNTRIED = 0.3
_LEAST_SLOWNESS = 0.3
_RESTLESS = 0.15  # the share of readings that differ from the one before
_AT_A_STOP = 0.05  # the share of readings at a sensor's extreme that make it an end stop
_SILENT_S, _SILENT_FRAMES = 3 * 3600, (4, 12)
_USUAL_GAPS = 12, 4  # so many gaps are a habit, and a silence is this many times the longer ones


def sensor_traits(
    values: Array, centre: Array, scale: Array, stream: Stream, spans: Spans
) -> Arrays:
    """`values` is (frames, sensors), with NaN for no reading."""
    columns = zip(values.T, centre.tolist(), scale.tolist(), stream.sensors, strict=True)
    found = [_traits(*column, stream, spans) for column in columns]
    return {name: np.array([each[name] for each in found], np.float32).T for name in found[0]}


def least_width(scale: Array, resolution: Array) -> Array:
    return np.maximum(LEAST_WIDTH * scale, resolution)


def _traits(
    column: Array, centre: float, scale: float, name: str, stream: Stream, spans: Spans
) -> dict[str, object]:
    rows = np.flatnonzero(~np.isnan(column))
    readings = column[rows] if len(rows) else np.zeros(1)
    moves, gaps = np.abs(np.diff(readings)), np.diff(rows)
    finest = moves[moves > 0].min() if moves.any() else _UNTRIED * scale
    low, high = readings.min(), readings.max()
    # A valve rests at its end stops. A sensor that was never negative is taken for a power, a flow
    # or a count, which cannot be.
    stops = [low < high and (readings == end).mean() > _AT_A_STOP for end in (low, high)]
    walked = np.minimum(moves, 3 * scale) ** 2 / gaps if len(moves) else np.zeros(1)
    length = min(spans.long, len(readings))
    long_means = readings[len(readings) % length :].reshape(-1, length).mean(1)
    return {
        "resolution": max(finest, min(_PRECISION * abs(centre), scale)),
        "bounds": (low if stops[0] else 0 if low >= 0 else -np.inf, high if stops[1] else np.inf),
        "restless": np.count_nonzero(moves) > _RESTLESS * len(moves)
        and stream.kinds.get(name) != "state",
        "binary": len(rows) and np.isin(readings, (low, high)).all(),
        "pace": np.sqrt(walked.mean()),
        "slowness": np.clip(long_means.std() / scale, _LEAST_SLOWNESS, 1),
        "silence": _silent_after(gaps[gaps > 1] - 1, stream.period_s) if len(moves) else np.inf,
    }


def _silent_after(gaps: Array, period_s: float) -> float:
    habit, margin = _USUAL_GAPS
    usual = margin * np.quantile(gaps, 0.9) if len(gaps) >= habit else 0
    return float(np.clip(round(_SILENT_S / period_s), *_SILENT_FRAMES) + usual)
