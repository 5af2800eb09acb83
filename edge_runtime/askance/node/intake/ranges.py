"""Compares a live reading with the frames that a model learned from, to find a mistaken config."""

import numpy as np

from askance.core.arrays import Array
from askance.core.framing.rules import SensorKind

_TAIL = 0.001  # of the frames at each end, which may be glitches
_RARE_STATE = 0.1
# Only a change of unit explains a reading this many times too large or too small.
_OTHER_MAGNITUDE = 30.0
_FACTORS = (1e3, 1e2, 10.0, 1e6)  # between units, the likeliest first


def learned_range(frames: Array) -> tuple[float, float] | None:
    known = frames[np.isfinite(frames)]
    if not len(known):
        return None
    low, high = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest").tolist()
    return low, high


def describe_misfit(value: float, kind: SensorKind, frames: Array) -> str | None:
    """Why `value`, which for a counter is its rate, is unlike that sensor's `frames`.

    >>> describe_misfit(1500.0, "gauge", np.linspace(0.2, 2, 50)).partition("; ")[2]
    'if the unit differs, multiply its scale by 0.001'
    """
    known = frames[np.isfinite(frames)]
    if not len(known) or kind == "angle":
        return None
    if kind == "state" or set(np.unique(known)) <= {0, 1}:
        return _describe_state(value, known)
    low, high = learned_range(known) or (0, 0)
    if _fits(value, known, low, high, is_rough=kind == "counter"):
        return None
    reading = f"its rise of {value:.4g} an hour" if kind == "counter" else f"{value:.6g}"
    text = f"{reading} is far from the {low:.4g} to {high:.4g} that the model learned"
    for factor in _FACTORS:
        for scale in (1 / factor, factor):
            if low <= value * scale <= high and _fits(value * scale, known, low, high, False):
                return f"{text}; if the unit differs, multiply its scale by {scale:g}"
    return f"{text}; check its unit and its field"


def _fits(value: float, known: Array, low: float, high: float, is_rough: bool) -> bool:
    """A counter's rate over some seconds `is_rough`: one step of its last digit is a high rate."""
    largest = max(abs(low), abs(high))
    margin = _OTHER_MAGNITUDE * largest if is_rough else max(high - low, largest / 10)
    if not low - margin <= value <= high + margin:
        return False
    # 1.5 kW lies within 0 to 2,000 W, yet nothing so near to 0 was ever read.
    sizes = np.abs(known[known != 0])
    return not (value and len(sizes) and abs(value) * _OTHER_MAGNITUDE < np.quantile(sizes, _TAIL))


def _describe_state(value: float, known: Array) -> str | None:
    share = float(np.mean(known == value))
    if share >= _RARE_STATE or (share and len(np.unique(known)) > 2):
        return None
    text = f"it is {value:g}, as in only {share:.1%} of the frames that the model learned"
    if value in (0, 1):
        return f"{text}; if nothing is unusual there now, it is inverted: swap 1 and 0 with words"
    return f"{text}; check its words and its field"
