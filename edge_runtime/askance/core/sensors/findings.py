"""What an alert says of a sensor. Each sentence is made from the readings that it describes."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from askance.core.arrays import Array
from askance.core.events import Finding
from askance.core.model import Stream
from askance.core.sensors.calibration import GROSS
from askance.core.sensors.evidence import lengths_and_strides
from askance.core.sensors.history import (
    AGE,
    CHANGE,
    MEDIAN,
    PRESENT,
    READING,
    RESIDUAL,
    FrameHistory,
)
from askance.core.sensors.profile import OWN, RELATION, ROUTINE
from askance.core.sensors.scorer import Scorer
from askance.core.sensors.statistics import JOINT_FRAMES, STATISTICS, Statistic, rows_where
from askance.core.units import describe_duration

_OF_RANGE = rows_where(lambda statistic: statistic.expectation == OWN)
_JUMP = rows_where(lambda statistic: statistic.kind == "jump")
_OF_SHAPE = rows_where(lambda statistic: statistic.span == "shape")


class Description(msgspec.Struct, frozen=True):
    kind: str
    statistic: str
    score: float
    since: float
    is_far: bool  # the evidence is gross, and the readings lie beyond the sensor's own range
    finding: Finding
    sentence: str


class Facts(NamedTuple):
    """What a statistic's sentence may say of the readings since the trouble began."""

    reading: str  # the one that is most wrong
    range: str  # what was expected of it: "57.9 to 60.1", or "about 59" if it lies within that
    change: str  # from the reading before it
    duration: str
    mean: str
    expected: str  # on average
    lowest: str
    highest: str
    mean_change: str


def describe(scorer: Scorer, stream: Stream, sensor: int, scores: Array) -> Description:
    """`scores` holds each statistic of the sensor, as of the last frame."""
    # A jump is a wrong level too, and that an unfamiliar shape: say the plainest.
    plainest = next((rows for rows in (_JUMP, ~_OF_SHAPE) if (scores * rows).max() >= 1), True)
    row = int((scores * plainest).argmax())
    statistic, history = STATISTICS[row], scorer.history
    recent = history.latest(history.keep - scorer.spans.steps)
    rows = np.flatnonzero(history.channels[PRESENT, recent, sensor]) + recent.start
    cells = history.channels[:, :, sensor]
    expectation = _expectation(statistic, cells[:, rows[-1]])
    rows, since = _troubled(scorer, statistic, row, sensor, rows, expectation)
    sizes = np.abs(cells[RESIDUAL + expectation, rows])
    is_latest = statistic.expectation is None or (
        statistic.span == "frame" and not statistic.shared
    )
    worst = int(rows[-1] if is_latest else rows[sizes.argmax()])
    finding = _finding(scorer, stream, statistic, sensor, worst, expectation)
    facts = _facts(scorer, stream, finding, sensor, rows, worst, expectation, since)
    return Description(
        statistic.kind,
        statistic.name,
        float(scores.max()),
        since,
        bool(scores[_OF_RANGE].max() >= 1 and scores.max() >= GROSS),
        finding,
        f"{finding.name} {statistic.sentence.format(**facts._asdict())}",
    )


def _expectation(statistic: Statistic, cells: Array) -> int:
    if statistic.shared and abs(cells[RESIDUAL + ROUTINE]) > abs(cells[RESIDUAL + RELATION]):
        return ROUTINE
    return statistic.expectation or RELATION


def _troubled(
    scorer: Scorer, statistic: Statistic, row: int, sensor: int, rows: Array, expectation: int
) -> tuple[Array, float]:
    """Those of the sensor's `rows` that the trouble spans, and when it began."""
    history = scorer.history
    cells, value = history.channels[:, :, sensor], float(scorer.evidence.latest[row, sensor])
    length = lengths_and_strides(scorer.spans)[statistic.span][0]
    if statistic.shared:
        rows = rows[rows >= history.end - JOINT_FRAMES]
    elif statistic.expectation is not None:
        # As in a CUSUM, it began where the readings became more like these than like none.
        leaning = cells[RESIDUAL + expectation, rows[::-1]] * math.copysign(1, value)
        gains = np.minimum(leaning, 2 * abs(value)) - abs(value) / 2
        rows = rows[-1 - int(gains.cumsum().argmax()) :]
    elif statistic.kind == "stuck":
        changes = np.flatnonzero(cells[CHANGE, rows])
        if not len(changes):  # the rest began before the history does
            return rows, history.times.item(rows[-1]) - (value * length - 1) * history.period_s
        rows = rows[changes[-1] :]
    else:
        rows = rows[rows >= history.end - length]
    return rows, history.times.item(rows[0])


def _finding(
    scorer: Scorer, stream: Stream, statistic: Statistic, sensor: int, row: int, expectation: int
) -> Finding:
    history, profile, name = scorer.history, scorer.profile, stream.sensors[sensor]
    reading = history.channels[READING, row, sensor]
    if statistic.kind == "jump":
        cells, limit = history.channels[:, :, sensor], STATISTICS.index(statistic)
        expected = reading - _change(history, cells, row)
        widths = profile.scale[sensor] * np.sqrt(cells[AGE, row - 1] + 1)
    else:
        expected, limit = history.channels[MEDIAN + expectation, row, sensor], expectation
        widths = scorer.expectation.widths(history, row, expectation)[:, sensor]
    below, above = scorer.limits[:, limit, sensor] * widths
    numbers = np.array([expected, expected - below, expected + above])
    if stream.kinds.get(name) == "angle":
        turns = reading // 360 * 360
        reading, numbers = reading - turns, numbers - turns
        numbers = np.append(numbers[0] % 360, numbers[1:].clip(0, 360))
    elif statistic.kind != "jump":
        numbers = numbers.clip(*profile.bounds[:, sensor])
    else:
        numbers[1:] = numbers[1:].clip(*profile.bounds[:, sensor])
    observed, expected, low, high = (float(f"{x:.7g}") for x in (reading, *numbers))
    outside = math.isfinite(high - low) and low <= expected <= high and not low <= observed <= high
    finding = Finding(
        name, observed, expected, unit=stream.units.get(name), time=history.times.item(row)
    )
    return msgspec.structs.replace(finding, low=low, high=high) if outside else finding


def _change(history: FrameHistory, cells: Array, row: int) -> float:
    """From the sensor's reading before, which the history may have forgotten."""
    return float(cells[CHANGE, row]) * math.sqrt(cells[AGE, row - 1] + history.frames_since(row))


def _facts(
    scorer: Scorer,
    stream: Stream,
    finding: Finding,
    sensor: int,
    rows: Array,
    worst: int,
    expectation: int,
    since: float,
) -> Facts:
    history = scorer.history
    cells = history.channels[:, :, sensor].astype(float)
    readings = cells[READING, rows]
    expected = cells[MEDIAN + expectation, rows].clip(*scorer.profile.bounds[:, sensor]).mean()
    assert finding.observed is not None and finding.expected is not None
    # Enough decimals to show the sensor's spread, and that a reading lies outside its range.
    gaps = [abs(finding.observed - end) for end in (finding.low, finding.high) if end is not None]
    finest = min([float(scorer.profile.scale[sensor]) / 10, *gaps])
    decimals = max(0, -math.floor(math.log10(max(finest, 1e-9))))
    unit, is_angle = (
        f" {finding.unit}" * bool(finding.unit),
        stream.kinds.get(finding.name) == "angle",
    )

    def number(value: float, sign: str = "") -> str:
        return f"{round(value, decimals) + 0:{sign}.{decimals}f}"  # adding 0 turns -0 into 0

    def level(value: float) -> str:
        return number(value % 360 if is_angle else value) + unit

    allowed = f"about {level(finding.expected)}"
    if finding.low is not None and finding.high is not None:
        allowed = f"{number(finding.low)} to {number(finding.high)}{unit}"
    return Facts(
        reading=level(finding.observed),
        range=allowed,
        change=number(_change(history, cells, worst), "+") + unit,
        duration=describe_duration(history.times.item(rows[-1]) - since + history.period_s),
        mean=level(readings.mean()),
        expected=level(expected),
        lowest=level(readings.min()),
        highest=level(readings.max()),
        mean_change=number(np.abs(np.diff(readings)).sum() / max(len(rows) - 1, 1)) + unit,
    )
