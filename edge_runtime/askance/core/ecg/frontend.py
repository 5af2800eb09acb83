"""From raw samples, in chunks of any size, to beats that can be trusted."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.beats import CENTRE, WAVE, Beats
from askance.core.ecg.filters import RATE_HZ, REACH_S, Resampler, Trace, vertex, windows
from askance.core.ecg.qrs_detector import AFTER, BEFORE, DetectedBeat, QrsDetector
from askance.core.ecg.quality import SignalQualityGate, is_live
from askance.core.errors import AskanceError

RATE_LIMITS_HZ = (100, 2048)
DELAY_S = REACH_S + AFTER / RATE_HZ
"""How much signal after a beat its verdict needs."""

_BATCH_S = 0.25  # small chunks wait until there is this much, since each pass has a fixed cost
_PIECE = 2**15  # samples worked on at once, which bounds the memory
_SHORTEST_S = 1.0  # a shorter stretch between gaps shows nothing
_EDGE = 25  # a beat needs 0.2 s of signal on each side
_HUGE = 1e15  # no recorder gives such a value, and its square must stay finite
_R_REACH = 7


class ClockJump(NamedTuple):
    """The stream's clock stepped by `step_s` to `time`. At the start, the step is NaN."""

    step_s: float
    time: float


class FrontEnd:
    """Cuts the stream at its gaps, so that no beat or interval is formed across one."""

    def __init__(self, period_s: float, pause_s: float) -> None:
        lowest, highest = RATE_LIMITS_HZ
        if not 1 / (highest + 0.5) <= period_s <= 1 / (lowest - 0.5):
            raise AskanceError(
                f"an ECG needs {lowest} to {highest} samples a second, "
                f"and this one has a sample every {period_s:g} s"
            )
        self._period_s, self._pause_s = period_s, pause_s
        self._batch = math.ceil(_BATCH_S / period_s)
        self._waiting: list[tuple[Array, Array]] = []
        self._count = 0
        self._time = math.nan
        self._segment: _Segment | None = None

    def feed(self, values: Array, times: Array) -> Iterator[Beats | ClockJump]:
        for start in range(0, len(values), _PIECE):
            piece = slice(start, start + _PIECE)
            self._waiting.append((values[piece].astype(float), times[piece].astype(float)))
            self._count += len(self._waiting[-1][0])
            if self._count >= self._batch:
                yield from self._work()

    def finish(self) -> Iterator[Beats | ClockJump]:
        if self._waiting:
            yield from self._work()
        yield from self._close()

    def _work(self) -> Iterator[Beats | ClockJump]:
        values, times = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._count = [], 0
        if not (timed := np.isfinite(times)).all():
            values, times = values[timed], times[timed]
            if not len(times):
                return
        steps = times - np.concatenate([[self._time], times[:-1]])
        self._time = times[-1]
        jumped = ~((steps > 0) & (steps <= 1.5 * self._period_s))
        valid = np.abs(values) < _HUGE
        cuts = 1 + np.flatnonzero(jumped[1:] | (valid[1:] != valid[:-1]))
        for start, stop in pairwise([0, *cuts.tolist(), len(values)]):
            if jumped[start] or not valid[start]:
                yield from self._close()
            if jumped[start]:
                yield ClockJump(float(steps[start]), float(times[start]))
            if valid[start]:
                self._segment = self._segment or _Segment(1 / self._period_s, self._pause_s)
                yield self._segment.feed(values[start:stop], times[start:stop])
            else:
                yield Beats(float(times[stop - 1]) - DELAY_S)

    def _close(self) -> Iterator[Beats]:
        if self._segment is not None:
            yield self._segment.close()
            self._segment = None


class _Segment:
    """One unbroken stretch of samples."""

    def __init__(self, rate_hz: float, pause_s: float) -> None:
        self._rate_hz = rate_hz
        self._pause = round(pause_s * RATE_HZ)
        self._held = (np.empty(0), np.empty(0))
        self._last_sample = (0.0, 0.0)
        self._stages: tuple[Resampler, QrsDetector, SignalQualityGate] | None = None
        self._trace: Trace | None = None
        self._age = 0  # samples at RATE_HZ that are settled
        self._linked = False  # the last peak was trusted, so an interval may start from it
        self._watched: tuple[int, float, float] | None = None  # the last beat: age, time and size

    def feed(self, values: Array, times: Array) -> Beats:
        self._last_sample = (values[-1], times[-1])
        until = float(times[-1]) - DELAY_S
        if self._stages is None:
            values, times = self._held = (
                np.concatenate([self._held[0], values]),
                np.concatenate([self._held[1], times]),
            )
            if len(values) < _SHORTEST_S * self._rate_hz:
                return Beats(until)
            self._held = (np.empty(0), np.empty(0))
            self._stages = (
                Resampler(self._rate_hz, values[0], times[0]),
                QrsDetector(),
                SignalQualityGate(),
            )
        return self._settle(self._stages, values, times, until, math.inf)

    def close(self) -> Beats:
        """The last beats, found as if the signal had then held still."""
        value, time = self._last_sample
        until = float(time) - DELAY_S
        if self._stages is None:
            return Beats(until)
        later = time + np.arange(1, DELAY_S * self._rate_hz) / self._rate_hz
        return self._settle(self._stages, np.full(len(later), value), later, until, time)

    def _settle(
        self,
        stages: tuple[Resampler, QrsDetector, SignalQualityGate],
        values: Array,
        times: Array,
        until: float,
        end_time: float,
    ) -> Beats:
        resampler, detector, gate = stages
        new = resampler.feed(values, times)
        past = self._trace or Trace(*(np.repeat(part[:1], BEFORE) for part in new))
        trace = self._trace = past.then(new)
        count = len(trace.clean) - BEFORE - AFTER
        if count <= 0:
            return Beats(until)
        beats = Beats(min(until, float(trace.times[BEFORE + count - 1]) - _R_REACH / RATE_HZ))
        found = [
            beat
            for beat in detector.find(trace.clean, self._age)
            if beat.peak.place - BEFORE + self._age > _EDGE
            and trace.times[round(beat.peak.place) + _EDGE] < end_time
        ]
        if found:
            self._cut(beats, found, gate, trace)
        self._look_for_pause(beats, BEFORE + count, trace)
        self._trace = trace.since(count)
        self._age += count
        return beats

    def _cut(
        self, beats: Beats, found: list[DetectedBeat], gate: SignalQualityGate, trace: Trace
    ) -> None:
        at = np.array([round(beat.peak.place) for beat in found])
        waves = windows(trace.clean, WAVE)[at - CENTRE]
        waves -= np.sort(waves[:, : 2 * CENTRE])[:, CENTRE, None]
        times, sizes = _r_peaks(waves, at, trace)
        admitted, noisy = gate.admit(found, at, waves, trace)
        intervals = []
        for beat, trusted, place, time, size in zip(
            found, admitted.tolist(), at.tolist(), times.tolist(), sizes.tolist(), strict=True
        ):
            self._look_for_pause(beats, place, trace)
            self._watched = (place - BEFORE + self._age, time, size) if trusted else None
            intervals.append(beat.before if self._linked else math.nan)
            self._linked = trusted
        beats.times, beats.waves, beats.noisy = times[admitted], waves[admitted], noisy[admitted]
        beats.intervals = np.array(intervals)[admitted] / RATE_HZ
        beats.following = np.array([beat.after for beat in found])[admitted] / RATE_HZ

    def _look_for_pause(self, beats: Beats, place: int, trace: Trace) -> None:
        """Note a pause if the last beat lies too far before `place`."""
        if self._watched is None:
            return
        age, time, size = self._watched
        start = age - self._age + BEFORE
        if place > start + self._pause:
            self._watched = None
            self._linked = is_live(trace, start, start + self._pause, size)
            if self._linked:
                beats.pauses.append(time)


def _r_peaks(waves: Array, at: Array, trace: Trace) -> tuple[Array, Array]:
    """The time and size of each QRS complex's largest deflection."""
    rows, deflection = np.arange(len(at)), np.abs(waves)
    near = slice(CENTRE - _R_REACH + 1, CENTRE + _R_REACH)
    top = near.start + deflection[:, near].argmax(axis=1)
    sizes = deflection[rows, top]
    fraction = vertex(deflection[rows, top - 1], sizes, deflection[rows, top + 1])
    return trace.times[at + top - CENTRE] + fraction / RATE_HZ, sizes
