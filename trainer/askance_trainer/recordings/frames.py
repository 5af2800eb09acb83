"""Each sensor's readings put onto one clock, by the device's own rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.framing.framer import ROUNDING_S, frame_series
from askance.core.framing.rules import Lifetime, SensorRules
from askance.core.framing.staleness import LONGEST_HOLD_S
from askance.core.units import describe_duration
from askance_trainer.recordings.cells import LARGEST
from askance_trainer.recordings.recording import MAX_CELLS

JITTER = 0.1  # of a period: rows this close to their pace are regular
_REGULAR_SHARE = 0.7
_FRAMES_A_READING = 20  # at most, when the interval is ours to choose
_ROUND_PERIODS_S = np.array(
    [0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]
    + [60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)]
)


@dataclass(frozen=True)
class SensorReadings:
    """Readings in order of time, one to a time."""

    times: Array
    values: Array  # NaN: an empty cell of a wide table, or "unavailable" in a long one
    rules: SensorRules
    is_long: bool
    changes_only: bool


@dataclass(frozen=True)
class FramedTable:
    times: Array
    values: Array
    period_s: float
    note: str | None  # how the rows were changed, unless each became a frame


def to_frames(sensors: list[SensorReadings], interval_s: float | None) -> FramedTable:
    """Empties `sensors` as it goes, so that a large table is not held twice."""
    clocks = list({id(sensor.times): sensor.times for sensor in sensors}.values())
    rows = clocks[0] if len(clocks) == 1 else np.unique(np.concatenate(clocks))
    if len(rows) < 2 and interval_s is None:
        raise AskanceError("it holds readings of only one moment; a history is needed")
    pace = _pace(rows, interval_s)
    keeps_rows = pace is not None and not any(sensor.changes_only for sensor in sensors)
    # Sensors that take turns make regular rows too, but none of them fills those rows.
    keeps_rows = keeps_rows and any(_fills(sensor, rows) for sensor in sensors)
    if keeps_rows and pace:
        times, period_s, note = rows, interval_s or pace, None
    else:
        period_s = interval_s or _choose_period(sensors, len(rows))
        times = _grid(rows, period_s, sensors)
        note = f"Put the readings onto one clock, a frame every {describe_duration(period_s)}" + (
            "." if interval_s else "; `interval` in a config sets another."
        )
    _check_size(len(times), len(sensors), period_s)
    values = np.empty((len(times), len(sensors)), np.float32)
    for index in reversed(range(len(sensors))):
        values[:, index] = _column(sensors.pop(), times, period_s, keeps_rows)
    return FramedTable(times, values, period_s, note)


def _pace(times: Array, interval_s: float | None = None) -> float | None:
    """The step of times that are about regular, gaps aside, and at the interval if one is set."""
    steps = np.diff(times)
    if not len(steps):
        return interval_s
    usual = interval_s or float(np.quantile(steps, 0.5, method="lower"))
    on_pace = np.abs(steps - usual) <= JITTER * usual
    # Rows that were dropped leave steps of a whole number of periods.
    on_grid = (np.abs(steps / usual - np.rint(steps / usual)) <= JITTER) & (steps > usual / 2)
    if on_pace.mean() < _REGULAR_SHARE and (on_pace.mean() < 0.4 or on_grid.mean() < 0.95):
        return None
    mean = float(steps[on_pace].mean())
    rounded = _round_period(mean)
    return rounded if abs(rounded / mean - 1) < 0.02 else float(f"{mean:.5g}")


def _round_period(seconds: float) -> float:
    return float(_ROUND_PERIODS_S[np.abs(np.log(_ROUND_PERIODS_S / seconds)).argmin()])


def _reading_times(sensor: SensorReadings) -> Array:
    return sensor.times if sensor.is_long else sensor.times[~np.isnan(sensor.values)]


def _fills(sensor: SensorReadings, rows: Array) -> bool:
    """Whether the sensor has readings in neighbouring rows, as a rule."""
    steps = np.diff(np.searchsorted(rows, _reading_times(sensor)))
    return len(rows) < 2 or (len(steps) > 0 and (steps == 1).mean() > 0.25)


def _choose_period(sensors: Sequence[SensorReadings], moments: int) -> float:
    """A round interval near the pace of the middle sensor."""
    paces = [np.diff(_reading_times(sensor)) for sensor in sensors]
    usual = [float(np.median(steps)) for steps in paces if len(steps)]
    if not usual:
        raise AskanceError("no sensor has two readings; a history is needed")
    # Bursts of changes between long silences must not make the frames countless.
    held_s = max(
        float(np.minimum(steps, _longest_hold_s(sensor)).sum())
        for sensor, steps in zip(sensors, paces, strict=True)
    )
    return _round_period(max(float(np.median(usual)), held_s / (_FRAMES_A_READING * moments)))


def _longest_hold_s(sensor: SensorReadings) -> float:
    """How far frames run on past a reading. A longer silence of all sensors is a gap."""
    return 7 * 86400.0 if sensor.changes_only else LONGEST_HOLD_S


def _grid(rows: Array, period_s: float, sensors: Sequence[SensorReadings]) -> Array:
    """Whole multiples of the period, as on the device, from the first reading to the last."""
    slots = np.unique(np.ceil((rows - ROUNDING_S) / period_s).astype(np.int64))
    reach = max(math.ceil(max(map(_longest_hold_s, sensors)) / period_s), 3)
    steps = np.diff(slots, append=slots[-1] + 1)
    counts = np.where(steps > reach, 1, steps)
    _check_size(int(counts.sum()), len(sensors), period_s)
    starts = np.repeat(slots - (np.cumsum(counts) - counts), counts)
    return (starts + np.arange(len(starts))) * period_s


def _check_size(frames: int, sensors: int, period_s: float) -> None:
    if frames * sensors > MAX_CELLS:
        raise AskanceError(
            f"a frame every {describe_duration(period_s)} makes {frames:,} frames of {sensors} "
            f"sensors, and the limit is {MAX_CELLS:,} values. Set a longer interval in a config."
        )


def _column(sensor: SensorReadings, times: Array, period_s: float, keeps_rows: bool) -> Array:
    rules = sensor.rules
    if sensor.changes_only and rules.stale_after_s is None:
        rules = msgspec.structs.replace(rules, stale_after_s=Lifetime(math.inf))
    if (
        keeps_rows
        and rules.stale_after_s is None
        and rules.kind != "state"
        and _fills(sensor, times)
    ):
        if sensor.times is times and rules.kind == "gauge" and not rules.valid:
            return np.where(np.abs(sensor.values) > LARGEST, np.inf, sensor.values)
        # In a regular table an empty cell is a missing reading, not a late one.
        rules = msgspec.structs.replace(rules, stale_after_s=Lifetime(period_s / 2))
    said = slice(None) if sensor.is_long else ~np.isnan(sensor.values)
    return frame_series(sensor.times[said], sensor.values[said], times, period_s, rules)
