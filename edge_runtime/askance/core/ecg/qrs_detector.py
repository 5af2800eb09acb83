"""QRS detection: which peaks of the signal's energy are heartbeats.

As in Pan and Tompkins, a threshold follows the size of recent beats, T waves are told by their
place, and a long interval is searched again at a lower threshold. Unlike there, each peak is
decided once, with one second of the future in view, so no verdict is ever taken back. All
thresholds are ratios, so gain, units and polarity do not matter.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.filters import RATE_HZ, lowpass, unit, vertex, windows

# Lengths are in samples at RATE_HZ.
_TAPS = np.arange(-14.0, 15.0)
_BAND = lowpass(_TAPS, 28 / RATE_HZ, 14) - lowpass(_TAPS, 6 / RATE_HZ, 14)
_SMOOTH = np.hanning(17)[1:-1] / 8
_REFRACTORY = 24  # allows 300 beats a minute
AHEAD = 125
_PAST = 875
_FILTER_REACH = len(_BAND) // 2 + len(_SMOOTH) // 2
BEFORE = _PAST + _FILTER_REACH
AFTER = AHEAD + _REFRACTORY + _FILTER_REACH
_STRIDE = 5  # the envelope is smooth enough to be sampled at every fifth sample
_SPANS = 5  # of 1.6 s: even at 20 beats a minute, two of them hold a beat

_STRONG, _WEAK = 0.3, 0.2  # fractions of the usual beat
VISIBLE = 3.2  # times the floor. Peaks of Gaussian noise stay below 3, 99 times in 100
_T_WAVE = 48
_HALF_SNIPPET = 20  # half the stretch over which two peaks are compared


class Peak(NamedTuple):
    place: float  # in samples from the start of the trace
    height: float
    floor: float  # the envelope between beats, on the noisier side
    least: float  # the envelope nearby puts the usual beat between these two
    most: float


class DetectedBeat(NamedTuple):
    """A peak taken for a beat. The intervals are in samples, and infinite where none was seen."""

    peak: Peak
    before: float
    after: float


class QrsDetector:
    def __init__(self) -> None:
        self._since = math.inf  # from the last beat to the start of the next call's stretch
        self._heights: deque[float] = deque(maxlen=8)
        self._intervals = deque([0.8 * RATE_HZ], maxlen=8)
        self._usual_height, self._usual_interval = 0.0, self._intervals[0]
        self._band_snippet = self._clean_snippet = np.zeros(2 * _HALF_SNIPPET + 1)
        self._last = -math.inf
        self._last_height = 0.0

    def find(self, clean: Array, age: int) -> list[DetectedBeat]:
        """The beats in `clean[BEFORE:-AFTER]`, which goes on where the last call's ended.

        `age` is how many samples the calls so far have covered.
        """
        band = np.convolve(clean, _BAND, "same")
        peaks = _peaks(band, age)
        end = len(clean) - AFTER
        self._last = BEFORE - self._since
        found = []
        for index, peak in enumerate(peaks):
            if peak.place >= end - 0.5:
                break
            later = peaks[index + 1 : index + 1 + AHEAD // _REFRACTORY]
            if beat := self._consider(peak, later, band, clean):
                found.append(beat)
                self._accept(beat, band, clean)
        self._since = end - self._last
        return found

    def _consider(
        self, peak: Peak, later: list[Peak], band: Array, clean: Array
    ) -> DetectedBeat | None:
        since = peak.place - self._last
        if since < _REFRACTORY - 1:
            return None
        usual = min(max(self._usual_height, peak.least), peak.most)
        soon = since < min(_T_WAVE, 0.75 * self._usual_interval)
        if soon and peak.height < 0.6 * min(self._last_height, usual):
            return None
        threshold = _STRONG * usual + 0.5 * peak.floor
        later = [other for other in later if other.place - peak.place < AHEAD - 1]
        next_strong = next((p for p in later if p.height > max(threshold, 0.8 * peak.height)), None)
        if peak.height > threshold:
            if next_strong and self._is_extra(peak, next_strong):
                return None
        elif self._fills_gap(peak, next_strong, later):
            if peak.height < _WEAK * usual and not self._is_faint_copy(peak, band):
                return None
        elif next_strong or not self._is_slow_wave(peak, clean):
            return None
        follower = next((p for p in later if p.height > 2 * threshold), next_strong)
        return DetectedBeat(peak, since, follower.place - peak.place if follower else math.inf)

    def _is_extra(self, peak: Peak, next_strong: Peak) -> bool:
        """A lesser peak between two beats that are an ordinary interval apart."""
        if next_strong.place - self._last > 1.2 * self._usual_interval:
            return False
        if (
            next_strong.place - peak.place < 0.3 * RATE_HZ
            and peak.height < 0.6 * next_strong.height
        ):
            return True  # a P wave
        return peak.height < min(0.8 * self._last_height, 0.8 * next_strong.height, 4 * peak.floor)

    def _fills_gap(self, peak: Peak, next_strong: Peak | None, later: list[Peak]) -> bool:
        """The best peak where a beat is due and no stronger one comes."""
        interval = self._usual_interval
        until = next_strong.place if next_strong else peak.place + AHEAD
        return (
            peak.place - self._last > 0.5 * interval
            and until - self._last > 1.5 * interval
            and until - peak.place > 0.3 * RATE_HZ
            and peak.height > 1.5 * peak.floor
            and not any(
                other.height > peak.height and other.place < min(until, self._last + 1.4 * interval)
                for other in later
            )
        )

    def _is_faint_copy(self, peak: Peak, band: Array) -> bool:
        """The last beat again, only far smaller: the gain has dropped, and this is no pause."""
        if peak.height < 6 * peak.floor:
            return False
        snippets = np.array([_snippet(band[shift:], peak.place - 1) for shift in range(3)])
        snippets, last = unit(snippets), unit(self._band_snippet)
        # A P wave that no QRS complex follows is much like one, but blunter.
        sharp = np.linalg.norm(np.diff(snippets[1])) > 0.9 * np.linalg.norm(np.diff(last))
        return bool(sharp and np.abs(snippets @ last).max() > 0.85)

    def _is_slow_wave(self, peak: Peak, clean: Array) -> bool:
        """One of a train of large waves with no sharp part, as in ventricular flutter."""
        if peak.height > 2 * peak.floor:
            return False
        return bool(np.ptp(_snippet(clean, peak.place)) > 0.3 * np.ptp(self._clean_snippet))

    def _accept(self, beat: DetectedBeat, band: Array, clean: Array) -> None:
        peak = beat.peak
        self._last, self._last_height = peak.place, peak.height
        if beat.before < 3 * RATE_HZ:
            self._intervals.append(beat.before)
            self._usual_interval = sorted(self._intervals)[len(self._intervals) // 2]
        # Neither noise nor jumps between the rails may raise the bar for the beats after them.
        snippet = _snippet(clean, peak.place)
        jump = peak.height > 2 * self._usual_height and abs(
            snippet[-1] - snippet[0]
        ) > 0.7 * np.ptp(snippet)
        if peak.height > VISIBLE * peak.floor and not jump:
            self._heights.append(peak.height)
            self._usual_height = sorted(self._heights)[len(self._heights) // 2]
            self._band_snippet, self._clean_snippet = _snippet(band, peak.place), snippet


def _snippet(signal: Array, place: float) -> Array:
    at = round(place)
    return signal[at - _HALF_SNIPPET : at + _HALF_SNIPPET + 1]


def _local_maxima(signal: Array) -> Array:
    """Local maxima, from `BEFORE` to as far as a refractory period around them is known."""
    end = len(signal) - _REFRACTORY - _FILTER_REACH
    middle = signal[BEFORE:end]
    tops = (middle > signal[BEFORE - 1 : end - 1]) & (middle >= signal[BEFORE + 1 : end + 1])
    return BEFORE + np.flatnonzero(tops)


def _crests(band: Array, envelope: Array) -> Array:
    """The crests of a train of slow waves, whose envelope is too even to have peaks."""
    at = _local_maxima(np.abs(band))
    at = at[(band[at - 4] + band[at + 4]) * band[at] > 0.4 * band[at] ** 2]
    around = envelope[at + _REFRACTORY // 2 * np.arange(-2, 3)[:, None]]
    return at[around.min(axis=0) > 0.4 * around.max(axis=0)]


def _peaks(band: Array, age: int) -> list[Peak]:
    envelope = np.sqrt(np.convolve(band * band, _SMOOTH, "same"))
    at = _local_maxima(envelope)
    at = at[envelope[at] >= windows(envelope, 2 * _REFRACTORY + 1)[at - _REFRACTORY].max(axis=1)]
    if len(crests := _crests(band, envelope)):
        at = np.union1d(at, crests)
    heights = envelope[at]
    places = at + 0.999 * vertex(envelope[at - 1], heights, envelope[at + 1], 0.5)

    # Peaks of the last second are only looked ahead to for now, so any window will do for them.
    starts = np.minimum(at - _PAST, len(envelope) - _PAST - AHEAD)
    sampled = windows(envelope, _PAST + AHEAD)[:, ::_STRIDE][starts]
    side = AHEAD // _STRIDE
    floors = np.sort(sampled[:, -2 * side :].reshape(-1, 2, side))[:, :, side // 3].max(axis=1)
    spans = sampled.reshape(-1, _SPANS, sampled.shape[1] // _SPANS).max(axis=2)
    latest = spans[:, -2:].max(axis=1)
    spans.sort()
    # Early on, most of the past is padding.
    young = at - BEFORE + age < _PAST // 2
    least = 0.6 * np.minimum(latest, np.where(young, spans[:, -1], spans[:, -3]))
    most = np.where(young, spans[:, -1], spans[:, -2])
    return list(map(Peak, *(part.tolist() for part in (places, heights, floors, least, most))))
