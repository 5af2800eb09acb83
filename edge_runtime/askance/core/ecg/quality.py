"""Whether what the QRS detector took for beats comes from a heart.

A QRS detector reports peaks in any noise. Three things speak for a heart: a peak that stands out of
a calm baseline, a peak that repeats an earlier one, and slow, large waves at a steady fast rate.
Nothing is compared with the person's normal beat, so an abnormal rhythm is never taken for noise.
"""

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.beats import CENTRE
from askance.core.ecg.filters import RATE_HZ, Trace, unit, windows
from askance.core.ecg.qrs_detector import AHEAD, VISIBLE, DetectedBeat

_CLEAR, _FAINT = 6.0, 2.2  # times the envelope's floor
_ALIKE = 0.7  # a correlation
_BROAD = 0.45  # the share of the slope's power that slow waves have
_UNSTEADY, _STEADY = 0.4, 0.65  # correlations with the cycle before
_PER_SWAY = (
    15.0  # times the share of the power below 2.5 Hz: the most confidence that a wave can cost
)
_CONFIDENCE_LIMITS, _FIRST_CONFIDENCE, _LONE = (-3.0, 3.0), -1.0, 0.5

_QRS = slice(CENTRE - 16, CENTRE + 17)
_BEAT = slice(CENTRE - 27, CENTRE + 42)
_RECENT = 3
_CALM_BEATS, _SUDDEN = 16, 2.0
_NEAR = 50  # samples to each side in which a rail or hum rules out a peak
_LONG, _SPECTRUM = 4 * AHEAD, 640
_WANDER, _SWAY, _SLOW_WAVES = (
    slice(round(low_hz * _SPECTRUM / RATE_HZ), round(high_hz * _SPECTRUM / RATE_HZ))
    for low_hz, high_hz in ((0, 1.5), (0, 2.5), (1.5, 10))
)
_CYCLES = slice(round(0.16 * RATE_HZ), round(0.6 * RATE_HZ))


class SignalQualityGate:
    """Weighs the evidence peak by peak: one odd peak neither opens nor closes it."""

    def __init__(self) -> None:
        self._confidence = _FIRST_CONFIDENCE
        self._floors = np.full(_CALM_BEATS, np.inf)
        self._recent = np.zeros((_RECENT, _BEAT.stop - _BEAT.start - 4))

    def admit(
        self, found: list[DetectedBeat], at: Array, waves: Array, trace: Trace
    ) -> tuple[Array, Array]:
        """Which peaks are beats, and which lie in a burst of noise."""
        heights = np.array([beat.peak.height for beat in found])
        floors = np.array([beat.peak.floor or np.inf for beat in found])
        prominence = heights / floors
        weights = np.where(prominence > VISIBLE, 0.5, -1.0)
        alike = self._similarity(waves) > _ALIKE
        weights[alike & (prominence > _FAINT)] = 1
        weights[prominence > _CLEAR] = 2
        repeats = alike & (weights > 0)
        noisy = (prominence < _CLEAR) & self._sudden(floors)
        if (doubtful := noisy | (weights < 0)).any():
            ventricular = _fast_and_broad(at[doubtful], trace)
            weights[doubtful] = np.maximum(weights[doubtful], ventricular)
            repeats[doubtful] |= ventricular == 1
            noisy[doubtful] &= ventricular == -1
        weights[_artefacts(at, heights, waves, trace) | _between_rails(at, trace)] = -1

        lowest, highest = _CONFIDENCE_LIMITS
        confidence = []
        for weight, repeat in zip(weights.tolist(), repeats.tolist(), strict=True):
            # Bursts of noise stand out too, so lost confidence returns slowly unless peaks repeat.
            gained = (
                weight if repeat or self._confidence >= _FIRST_CONFIDENCE else min(weight, _LONE)
            )
            self._confidence = min(max(self._confidence + gained, lowest), highest)
            confidence.append(self._confidence)
        return (np.array(confidence) > 0) & (weights > -1), noisy

    def _sudden(self, floors: Array) -> Array:
        """Where noise has just risen. The tolerance for a beat's shape follows noise that stays."""
        known = np.concatenate([self._floors, floors])
        self._floors = known[-_CALM_BEATS:]
        return floors > _SUDDEN * np.sort(windows(known[:-1], _CALM_BEATS))[:, _CALM_BEATS // 4]

    def _similarity(self, waves: Array) -> Array:
        """Each peak's best correlation with the few before it, in slopes, which ignore wander."""
        beats = waves[:, _BEAT]
        slopes = np.concatenate([self._recent, unit(beats[:, 4:] - beats[:, :-4])])
        self._recent = slopes[-_RECENT:]
        pairs = (slopes[_RECENT:] * slopes[lag : lag - _RECENT] for lag in range(_RECENT))
        return np.max([pair.sum(axis=1) for pair in pairs], axis=0)


def is_live(trace: Trace, beat: int, stop: int, beat_size: float) -> bool:
    """Whether the stretch with no beats after `beat` looks like a lead that is still attached."""
    quiet = slice(beat + _NEAR, stop)
    hum, hum_before = np.median(trace.stray[quiet]), np.median(trace.stray[beat - AHEAD : beat])
    return bool(
        trace.moving[quiet].mean() > 0.1
        and hum < 0.1 * beat_size + 2 * hum_before
        and np.ptp(trace.clean[quiet]) < beat_size
    )


def _artefacts(at: Array, heights: Array, waves: Array, trace: Trace) -> Array:
    """Peaks on a rail, what leaks through the filter from hum or drift, steps and spikes."""
    size = np.ptp(waves[:, _QRS], axis=1)
    moving, stray, jerk = (
        windows(part, 2 * _NEAR)[at - _NEAR] for part in (trace.moving, trace.stray, trace.jerk)
    )
    railed = moving.sum(axis=1) < 0.1 * 2 * _NEAR
    leaked = (stray.sum(axis=1) > 3 * 2 * _NEAR * size) | (heights < 0.01 * size)
    early, late = waves[:, CENTRE - 24 : CENTRE - 6], waves[:, CENTRE + 7 : CENTRE + 25]
    rise = np.maximum(late.min(axis=1) - early.max(axis=1), early.min(axis=1) - late.max(axis=1))
    spike = jerk[:, _NEAR - 6 : _NEAR + 6].max(axis=1)
    spiked = (spike > 1.2 * size) & (spike * _NEAR > 2 * jerk.sum(axis=1))
    if spiked.any():
        # A paced beat has a spike too, but slow waves follow it.
        slopes = np.diff(waves[:, _QRS])
        spiked &= np.square(np.diff(slopes)).sum(axis=1) > 0.9 * np.square(slopes).sum(axis=1)
    return railed | leaked | spiked | (rise > 0.7 * size)


def _between_rails(at: Array, trace: Trace) -> Array:
    """Where the signal spends most of its time at its top and its bottom, as a square wave does."""
    levels = np.sort(windows(trace.clean, _LONG)[:, ::4][at + AHEAD - _LONG])
    bottom, top = levels[:, 6:7], levels[:, -7:-6]
    margin = 0.06 * (top - bottom)
    low, high = (levels < bottom + margin).mean(axis=1), (levels > top - margin).mean(axis=1)
    return (np.minimum(low, high) > 0.15) & (low + high > 0.55)


def _fast_and_broad(at: Array, trace: Trace) -> Array:
    """The weight of the signal around each peak as a ventricular rhythm.

    Steady slow waves speak for one. Unsteady ones may be fibrillation or a loose electrode, so they
    never add confidence. They use it up slowly, unless they also sway more slowly than
    fibrillation does. Steadiness is measured over four seconds, since slow noise is often steady
    for two.
    """
    near, stray = (windows(part, 2 * AHEAD)[at - AHEAD] for part in (trace.clean, trace.stray))
    power = _slope_power(near)
    broad = power[:, _SLOW_WAVES].sum(axis=1) > _BROAD * power.sum(axis=1)
    # Harmonics of hum can fold down to a few hertz, but then the hum itself is far larger.
    unmixed = stray.mean(axis=1) < near.std(axis=1)

    power = _slope_power(windows(trace.clean, _LONG)[at + AHEAD - _LONG])
    total = power.sum(axis=1) + np.finfo(float).tiny
    sway = power[:, _SWAY].sum(axis=1) / total
    power[:, _WANDER] = 0  # it is steady too
    autocorrelation = np.fft.irfft(power)[:, _CYCLES].max(axis=1) * _SPECTRUM / 2 / total
    doubt = np.maximum((autocorrelation - _UNSTEADY) / (_STEADY - _UNSTEADY), -_PER_SWAY * sway)
    steady = unmixed & (autocorrelation > _STEADY)
    return np.where(broad, np.where(steady, 1, np.clip(doubt, -0.9, -0.1)), -1)


def _slope_power(stretches: Array) -> Array:
    return np.abs(np.fft.rfft(np.diff(stretches), _SPECTRUM)) ** 2
