"""The kinds of evidence. To add one, write a function and give it a row in `STATISTICS`.

A statistic is a function of the latest frames, and is zero for what is most ordinary. It has no
limit of its own: the device calibrates one for each sensor and side.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.sensors.history import CHANGE, PRESENT, READING, RESIDUAL
from askance.core.sensors.profile import OWN, QUARTERS, RELATION, ROUTINE
from askance.core.sensors.windows import Windows

# Over each frame; a window of four hours; four such windows; or `patterns.LENGTH` frames.
Span = Literal["frame", "window", "long", "shape"]

# No residual counts for more in a mean, so that one wild reading sways none.
_CLIP = np.float32(10)
_SQUARED_CLIP = _CLIP**2
JOINT_FRAMES = 3


def residual(expectation: int, windows: Windows) -> Array:
    return windows.channel(RESIDUAL + expectation)


def step(windows: Windows) -> Array:
    return windows.channel(CHANGE) / windows.profile.scale


def joint_residual(windows: Windows) -> Array:
    """The root mean square of all sensors' changes and residuals in the last few frames.

    The sensor that adds most to it gets all of it, and the others their share.
    """
    cells = windows.channel(slice(CHANGE, RESIDUAL + OWN), JOINT_FRAMES - 1)
    squares = cells * cells
    squares[0] /= windows.profile.squared_step
    summed = np.add.reduce(np.minimum(squares, _SQUARED_CLIP, out=squares))
    energy = summed[2:] + summed[1:-1]
    energy += summed[:-2]
    total = np.add.reduce(energy, 1, keepdims=True)
    total /= np.maximum.reduce(energy, 1, keepdims=True, initial=1e-9)
    energy *= total / (len(cells) * JOINT_FRAMES * energy.shape[1])
    return np.sqrt(energy, energy)


def mean_residual(expectation: int, windows: Windows) -> Array:
    return windows.mean(_clipped(residual(expectation, windows)))


def lasting_residual(expectation: int, windows: Windows) -> Array:
    """What every quarter's mean exceeds."""
    return windows.least_quarter(_clipped(residual(expectation, windows)))


def lasting_level(expectation: int, windows: Windows) -> Array:
    """The lasting residual; on the high side, in units of how much long means vary.

    So a spiky load that never stops stands out. One that idles for hours is ordinary.
    """
    levels = lasting_residual(expectation, windows)
    return np.where(levels > 0, levels / windows.profile.slowness, levels)


def unbroken_residual(expectation: int, windows: Windows) -> Array:
    """What every reading exceeds, which no number of spikes can lift."""
    return windows.least(residual(expectation, windows))


def roughness(windows: Windows) -> Array:
    return windows.mean(_reversal_roots(windows)) ** 2


def lasting_roughness(windows: Windows) -> Array:
    return windows.least_quarter(_reversal_roots(windows)) ** 2


def rest(windows: Windows) -> Array:
    """For how many windows a sensor has been read and has not changed, short of an end stop."""
    moved = windows.latest_sum(np.abs(windows.channel(CHANGE))) > 0
    elapsed = (windows.latest_sum(windows.channel(PRESENT)) > 0).cumsum(0) / QUARTERS
    last_move = np.maximum.accumulate(np.where(moved, elapsed, -windows.previous))
    readings = windows.channel(READING)[windows.length - 1 :: windows.stride]
    low, high = windows.profile.bounds
    return (elapsed - last_move) * windows.profile.restless * (readings != low) * (readings != high)


def novelty(windows: Windows) -> Array:
    """The distance from the code of a window's shape to the nearest one in the memory."""
    distances = windows.patterns.distances(windows.unfold(windows.channel(READING)))
    return distances * (1 - windows.profile.binary)


def _clipped(residuals: Array) -> Array:
    return np.minimum(np.maximum(residuals, -_CLIP), _CLIP)


def _reversal_roots(windows: Windows) -> Array:
    """How much of each change undoes the one before, which smooth movement never does.

    As roots, so that many small reversals count for more in a mean than one spike.
    """
    now, before = windows.channel(CHANGE), windows.at_reading_before(CHANGE)
    reversal = np.minimum(np.abs(now), np.abs(before)) * (now * before < 0)
    return np.sqrt(np.minimum(reversal / windows.profile.scale, _CLIP))


class Statistic(NamedTuple):
    name: str
    kind: str  # of the alert that it raises, and its name under `detection.watch_for`
    span: Span
    measure: Callable[[Windows], Array]  # one row for each window, and a column for each sensor
    sentence: str  # with the fields of `findings.Facts`
    margin: float  # how far above a high daily peak the limit lies
    floor: float  # the least that such a peak is taken for, however quiet the sensor has been
    resolutions: float = 0.0  # a second floor, in steps of the sensor's resolution
    signed: bool = False  # whether it has a low side
    expectation: int | None = None  # the one whose residuals it measures, if any
    shared: bool = False  # whether all sensors have one limit


READ = "read {reading}, expected {range}"
AVERAGED = "averaged {mean} over {duration}, where {expected} was expected"
JUMPED = "jumped by {change} to {reading}, expected {range}"
NOISY = "was noisy for {duration}, changing by {mean_change} on average between readings"
STUCK = "read {reading} without a change for {duration}"
PATTERN = "followed an unfamiliar pattern for {duration}, between {lowest} and {highest}"


def _residuals(
    name: str,
    kind: str,
    span: Span,
    measure: Callable[[int, Windows], Array],
    expectation: int,
    margin: float,
    floor: float,
) -> Statistic:
    sentence, bound = READ if span == "frame" else AVERAGED, partial(measure, expectation)
    return Statistic(
        name, kind, span, bound, sentence, margin, floor, signed=True, expectation=expectation
    )


# In order of span. Margins and floors were fitted on many sites at once: see docs/buildings.md.
# fmt: off
STATISTICS: tuple[Statistic, ...] = (
    _residuals("relation", "level", "frame", residual, RELATION, 3.0, 2.6),
    _residuals("routine", "routine", "frame", residual, ROUTINE, 2.6, 3.0),
    _residuals("range", "range", "frame", residual, OWN, 1.1, 2.3),
    Statistic("step", "jump", "frame", step, JUMPED, 2.1, 0.7, 1, signed=True),
    Statistic("joint", "level", "frame", joint_residual, READ, 1.5, 1.9, 0, False, RELATION, True),
    _residuals("mean relation", "drift", "window", mean_residual, RELATION, 2.1, 1.7),
    _residuals("mean routine", "routine_drift", "window", mean_residual, ROUTINE, 1.45, 2.2),
    _residuals("unbroken range", "range", "window", unbroken_residual, OWN, 1.6, 1.5),
    Statistic("roughness", "noisy", "window", roughness, NOISY, 1.7, 0.08, 0.1),
    Statistic("rest", "stuck", "window", rest, STUCK, 1.7, 1.2),
    _residuals("lasting routine", "routine_drift", "long", lasting_residual, ROUTINE, 2.0, 1.6),
    _residuals("lasting range", "range", "long", lasting_level, OWN, 2.0, 0.9),
    Statistic("lasting roughness", "noisy", "long", lasting_roughness, NOISY, 1.8, 0.03, 0.1),
    Statistic("novelty", "pattern", "shape", novelty, PATTERN, 2.0, 0.16, 1),
)
# fmt: on


def rows_where(condition: Callable[[Statistic], bool]) -> Array:
    """A mask over the table."""
    return np.array([condition(statistic) for statistic in STATISTICS])
