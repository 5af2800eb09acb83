"""Tells two loggers with the same headings from two exports of one.

Exports of one sensor have the same readings wherever they cover the same time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance_trainer.recordings.order import Order
from askance_trainer.recordings.series import Series
from askance_trainer.recordings.sheet import Sheet

_SHORTEST_RUN = 20  # rows, on average; a file whose time steps back more often is just unsorted
_REPEATED_HOUR_S = 3600  # local times overlap by this much each autumn
_FEWEST_DIFFERENCES = 3
_MOST_DIFFERENT = 0.1  # of the readings that both runs cover


@dataclass(frozen=True)
class Run:
    """Rows of one file whose times run one way. Files joined end to end make several."""

    source: Sheet
    is_long: bool
    times: Array
    rows: slice  # among the rows of all the sensor's pieces
    start: float
    end: float

    def readings(self, values: Array) -> tuple[Array, Array]:
        """Times and values, oldest first, and one to a time."""
        known = np.isfinite(values[self.rows])
        order = Order.of([self.times[known]])
        return order.times, order.apply(values[self.rows][known])[0]


def overlapping_runs(pieces: Sequence[Series]) -> list[tuple[Run, Run]]:
    """Each run that starts before an earlier one ends, with the one that reaches furthest."""
    pairs = []
    furthest, *later = sorted(_runs(pieces), key=lambda run: run.start)
    for run in later:
        if run.start < furthest.end:
            pairs.append((furthest, run))
        furthest = max(furthest, run, key=lambda run: run.end)
    return pairs


def check_same_sensor(name: str, pairs: Sequence[tuple[Run, Run]], values: Array) -> None:
    """`values` are those of all the sensor's pieces, end to end."""
    for one, other in pairs:
        if _disagree(one, other, values):
            first, second = one.source, other.source
            where = (
                f"two parts of {first.name}"
                if first is second
                else f"{first.name} and {second.name}"
            )
            raise AskanceError(
                f"{where} have different readings of {name} over the same time, as two loggers "
                "would. If they are of different sensors, name their columns apart; otherwise "
                "keep one of them for that time."
            )


def _runs(pieces: Sequence[Series]) -> Iterator[Run]:
    first_row = 0
    for piece in pieces:
        signs = np.sign(np.diff(piece.times))
        turns = np.flatnonzero(signs == (-1 if signs.sum() >= 0 else 1)) + 1
        is_sorted = (len(turns) + 1) * _SHORTEST_RUN <= len(piece.times)
        for start, stop in pairwise([0, *(turns if is_sorted else ()), len(piece.times)]):
            times = piece.times[start:stop]
            rows = slice(first_row + start, first_row + stop)
            yield Run(piece.source, piece.is_long, times, rows, times.min(), times.max())
        first_row += len(piece.times)


def _disagree(one: Run, other: Run, values: Array) -> bool:
    runs = one.readings(values), other.readings(values)
    if min(len(times) for times, _ in runs) < _FEWEST_DIFFERENCES:
        return False
    # Each reading of the slower run is set against the nearest of the quicker one.
    (times, own), (quick_times, quick) = sorted(runs, key=lambda run: -np.median(np.diff(run[0])))
    nearest = np.rint(np.interp(times, quick_times, np.arange(len(quick)))).astype(int)
    apart_s = np.abs(quick_times[nearest] - times)
    covered = apart_s <= 0.75 * np.median(np.diff(quick_times))
    if not covered.any():
        return False
    # Within one file, a short overlap is a clock that was set back.
    is_long_enough = 2 * covered.sum() >= max(len(own), len(quick)) or (
        one.source is not other.source and np.ptp(times[covered]) > _REPEATED_HOUR_S
    )
    tolerance = 0.501 * max(_resolution(own), _resolution(quick))
    if one.is_long and (apart_s[covered] > 0).mean() > 0.5:
        # A database may export one named sensor at two paces.
        tolerance += 3 * max(np.abs(np.diff(each)).mean() for each in (own, quick))
    different = int((np.abs(quick[nearest] - own)[covered] > tolerance).sum())
    return bool(
        is_long_enough and different >= max(_FEWEST_DIFFERENCES, _MOST_DIFFERENT * covered.sum())
    )


def _resolution(values: Array) -> float:
    """What the values may have been rounded to: at most to whole numbers."""
    return float(np.diff(np.unique(values)).min(initial=1))
