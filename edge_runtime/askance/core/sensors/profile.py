"""What a model knows about a site, beside its graphs."""

from dataclasses import dataclass, fields
from functools import cached_property

import msgspec
import numpy as np

from askance.core.arrays import Array, Arrays
from askance.core.errors import AskanceError
from askance.core.sensors.calendar import DAY_S

LARGEST = 1e15  # a reading beyond this is invalid: its square would not fit a float32
# A reading is held against three expectations: from the other sensors and the calendar, from the
# calendar alone, and the sensor's own recent level.
RELATION, ROUTINE, OWN = range(3)
EXPECTATIONS = 3
QUARTERS = 4  # of a window, which moves on by one of them at a time

_FEWEST_CYCLES = 12  # in a history: a high quantile needs about that many peaks
_WINDOW_S = 4 * 3600
_HOP_RANGE = 2, 30


class Spans(msgspec.Struct, frozen=True):
    """Lengths in frames."""

    hop: int  # a quarter of a window
    cycle: int  # between two calibrations: a day, or less while the history is short
    steps: int = 1  # what the graph reads

    @property
    def window(self) -> int:
        return QUARTERS * self.hop

    @property
    def long(self) -> int:
        return QUARTERS * self.window

    @classmethod
    def choose(cls, period_s: float, rows: int, steps: int = 1) -> "Spans":
        cycle = min(DAY_S / period_s, rows / _FEWEST_CYCLES)
        hop = int(np.clip(round(min(_WINDOW_S / period_s, cycle) / QUARTERS), *_HOP_RANGE))
        return cls(hop, hop * max(QUARTERS, round(cycle / hop)), steps)


@dataclass(frozen=True)
class Profile:
    """All is in the sensors' units, and the last axis is the sensors'."""

    centre: Array
    scale: Array  # the standard deviation, with the tails trimmed
    resolution: Array  # the least difference that means anything
    bounds: Array  # (2,): what the sensor can read, as far as is known; else infinite
    restless: Array  # 1 where the readings change so often that a long rest is a fault
    binary: Array  # 1 where the sensor has only ever read one or two values
    pace: Array  # the root mean square of a frame's change
    slowness: Array  # how much of `scale` is left in means over a long window
    silence: Array  # frames without a reading that make a sensor silent; infinite if never heard
    # (slots, 3): what is added to the graph's median, the routine, and the routine's width
    tables: Array
    baseline: Array  # (EXPECTATIONS,): the mean residuals as training ended
    precision: Array  # (sensors,): the inverse of the sensors' covariance, with a ridge
    misfit: Array  # a scalar: the mean misfit of held-out frames

    @cached_property
    def squared_step(self) -> Array:
        """Of a usual change from one frame to the next."""
        return self.pace**2 + self.resolution**2

    @classmethod
    def of(cls, arrays: Arrays) -> "Profile":
        names = [field.name for field in fields(cls)]
        if not arrays.keys() >= {*names}:
            raise AskanceError("the model lacks the calibration of kind sensors")
        return cls(*(arrays[name] for name in names))

    def arrays(self) -> Arrays:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: np.array(part, np.float32, order="C") for name, part in parts.items()}
