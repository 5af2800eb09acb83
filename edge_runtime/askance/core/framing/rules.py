"""How one sensor's readings become one value a frame."""

import math
from typing import Literal

import msgspec

from askance.core.errors import AskanceError
from askance.core.units import Duration, Section

SensorKind = Literal["gauge", "state", "counter", "angle"]


class Lifetime(float):
    """A duration in seconds, or `never`.

    >>> Lifetime.parse("never")
    inf
    """

    @classmethod
    def parse(cls, value: object) -> "Lifetime":
        return cls(math.inf if value == "never" else Duration.parse(value))


class SensorRules(Section, frozen=True):
    # gauge: the mean of the frame's readings. state: the latest one, or one that came and went.
    # counter: its rise an hour. angle: the mean direction, in degrees.
    kind: SensorKind = "gauge"
    valid: tuple[float, float] | None = None  # readings outside this range are invalid
    # How long a reading stands in for later frames. None: for ever for a state, and otherwise
    # a few times the sensor's own recent silences.
    stale_after_s: Lifetime | None = msgspec.field(default=None, name="stale_after")

    def __post_init__(self) -> None:
        if self.valid and not self.valid[0] < self.valid[1]:
            raise AskanceError("valid is [lowest, highest], with the lowest first")
