"""Evenly spaced times for the samples of a waveform that arrives in chunks.

Counting samples gives the times; stamps, or else arrivals, only show where the gaps are and
correct the slow drift of a sensor whose true rate is not quite its nominal one.
"""

import math
from collections import deque
from typing import Literal, NamedTuple

import numpy as np

from askance.core.arrays import Array

_JITTER_S = 0.05  # of stamps; they may also be off by half a chunk
_STALL_S = 2.0  # without stamps, only a silence this long is taken for a gap
_REORDERING_S = 2.0  # a stamp further back than this is a clock that has been reset
_CLOCK_SET_S = 3600.0
_RACING_S = 60.0  # this far ahead of the wall clock, a recording is being played
_CATCH_UP_S = 20.0
_MOST_SLEW = 0.03
_UNIT_FIT = math.log(1.2)
_MISFITS_TOLERATED = 8
_REPEATS_REMEMBERED = 64

# misfit: the stamps have long disagreed with the rate, and are not being used.
# stray: this one stamp was wrong, and the chunk belongs where it came.
Seam = Literal["even", "gap", "repeat", "old", "misfit", "stray"]


class Placement(NamedTuple):
    """How a chunk joins the one before, and its times: none for a repeat or an old one."""

    seam: Seam
    samples: Array
    times: Array


class _Chunk(NamedTuple):
    stamp: float | None
    samples: Array
    arrival: float


class ChunkClock:
    """A stamp may be that of a chunk's first or last sample, and count from anywhere.

    Its unit is found from the stream: seconds, ms, us, ns, samples or chunks. A chunk whose stamp
    leaps waits for the next one, which shows whether the clock has changed or the stamp was wrong.
    """

    def __init__(self, rate_hz: float) -> None:
        self._period_s = 1 / rate_hz
        self._previous: _Chunk | None = None
        self._leap: tuple[_Chunk, float] | None = None  # and the error of its stamp
        self._began_at = 0.0
        self._end = 0.0  # the time of the latest sample
        self._lag_s = 0.0  # how far the count has fallen behind the stamps
        self._tick_s: float | None = None
        self._misfits = 0
        self._recent: deque[int] = deque(maxlen=_REPEATS_REMEMBERED)

    def place(self, samples: Array, stamp: float | None, arrival: float) -> list[Placement]:
        if stamp is not None and self._is_repeat(samples, stamp):
            return [Placement("repeat", samples, np.empty(0))]
        chunk = _Chunk(stamp, samples, arrival)
        return [*self._judge_leap(chunk), *self._place(chunk)]

    def finish(self) -> list[Placement]:
        """The chunk that is waiting, when no next one comes."""
        return self._judge_leap(None)

    def _place(self, chunk: _Chunk) -> list[Placement]:
        previous = self._previous
        if previous is None:
            self._began_at, self._end = chunk.arrival, chunk.arrival - self._span_s(chunk)
            return [self._count("even", chunk)]
        error_s = self._stamp_error_s(previous, chunk)
        if error_s is None:
            placed = self._by_arrival(previous, chunk)
            return [
                placed._replace(seam="misfit") if self._misfits > _MISFITS_TOLERATED else placed
            ]
        return self._by_stamp(previous, chunk, error_s)

    def _judge_leap(self, following: _Chunk | None) -> list[Placement]:
        if self._leap is None or self._previous is None:
            return []
        (chunk, error_s), previous, self._leap = self._leap, self._previous, None
        if following and (since_s := self._stamp_error_s(previous, following)) is not None:
            if self._is_jitter(since_s, following):
                return [Placement("old", chunk.samples, np.empty(0))]
            if self._is_jitter(since_s - self._span_s(chunk), following):
                due = (previous.stamp or 0) + self._span_s(chunk) / (self._tick_s or 1)
                return [self._count("stray", chunk._replace(stamp=due))]
        silence_s = self._silence_s(previous, chunk)
        # Only in a recording can more time have passed than the wall clock has seen.
        is_live = (
            previous.arrival - self._began_at > _STALL_S
            and self._end - previous.arrival < _RACING_S
        )
        is_gap = not is_live and 0 < error_s < silence_s + _CLOCK_SET_S
        return [self._after_gap(chunk, error_s if is_gap else silence_s)]

    def _is_repeat(self, samples: Array, stamp: float) -> bool:
        digest = hash((stamp, samples.tobytes()))
        if digest in self._recent:
            return True
        self._recent.append(digest)
        return False

    def _stamp_error_s(self, previous: _Chunk, chunk: _Chunk) -> float | None:
        """How much later the stamp is than an unbroken stream would have it."""
        if chunk.stamp is None or previous.stamp is None:
            return None
        ticks = chunk.stamp - previous.stamp
        spans_s = [self._span_s(each) for each in (previous, chunk)]
        if self._tick_s is None or self._misfits >= _MISFITS_TOLERATED:
            self._tick_s = self._unit_s(ticks, spans_s)
        if self._tick_s is None:
            self._misfits += 1
            return None
        return min((ticks * self._tick_s - span_s for span_s in spans_s), key=abs)

    def _unit_s(self, ticks: float, spans_s: list[float]) -> float | None:
        if not 1e-9 < ticks < 1e18:
            return None
        units_s = (1.0, 1e-3, 1e-6, 1e-9, self._period_s, spans_s[0])
        misfit, unit_s = min((abs(math.log(ticks * u / s)), u) for u in units_s for s in spans_s)
        return unit_s if misfit < _UNIT_FIT else None

    def _by_stamp(self, previous: _Chunk, chunk: _Chunk, error_s: float) -> list[Placement]:
        span_s = self._span_s(chunk)
        if self._is_jitter(error_s, chunk):
            self._misfits = 0
            self._lag_s += error_s
            slew = _slew(self._lag_s, span_s)
            self._lag_s -= slew * span_s
            return [self._count("even", chunk, slew)]
        self._misfits += 1
        reach_s = _REORDERING_S + 2 * span_s
        if -reach_s < error_s < 0:
            return [Placement("old", chunk.samples, np.empty(0))]
        if 0 < error_s < self._silence_s(previous, chunk) + reach_s:
            return [self._after_gap(chunk, error_s)]
        self._leap = chunk, error_s
        return []

    def _by_arrival(self, previous: _Chunk, chunk: _Chunk) -> Placement:
        span_s = self._span_s(chunk)
        lag_s = chunk.arrival - span_s - self._end
        waited_s = chunk.arrival - previous.arrival
        if lag_s > -_RACING_S and waited_s - span_s > _STALL_S:
            return self._after_gap(chunk, lag_s)
        in_real_time = lag_s > -_RACING_S and waited_s > span_s / 2
        return self._count("even", chunk, _slew(lag_s, span_s) if in_real_time else 0.0)

    def _after_gap(self, chunk: _Chunk, gap_s: float) -> Placement:
        self._end += max(gap_s, 2 * self._period_s)
        return self._count("gap", chunk)

    def _count(self, seam: Seam, chunk: _Chunk, slew: float = 0.0) -> Placement:
        times = self._end + np.arange(1, len(chunk.samples) + 1) * (self._period_s * (1 + slew))
        self._previous, self._end = chunk, float(times[-1])
        return Placement(seam, chunk.samples, times)

    def _span_s(self, chunk: _Chunk) -> float:
        return len(chunk.samples) * self._period_s

    def _silence_s(self, previous: _Chunk, chunk: _Chunk) -> float:
        return chunk.arrival - previous.arrival - self._span_s(chunk)

    def _is_jitter(self, error_s: float, chunk: _Chunk) -> bool:
        return abs(error_s) <= max(self._span_s(chunk) / 2, _JITTER_S)


def _slew(lag_s: float, span_s: float) -> float:
    return max(-_MOST_SLEW, min(_MOST_SLEW, lag_s / max(_CATCH_UP_S, span_s)))
