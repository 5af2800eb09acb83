"""A trained model as the rules see it: a description, some arrays and a graph to call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import msgspec

from askance.core.arrays import Array, Arrays
from askance.core.descriptors import KINDS, Kind, KindDescriptor
from askance.core.events import Severity

Architecture = Literal["sae", "vrae"]

MAX_SENSORS = 1000


class Limit(msgspec.Struct, frozen=True):
    """A sensor's hard limit. A reading on `low` or `high` itself is within it."""

    low: float | None = None
    high: float | None = None
    delay_s: float = 0.0  # how long the readings must stay outside it
    severity: Severity = "warning"


class Stream(msgspec.Struct, frozen=True):
    """What is being watched.

    `sensors` names the columns: sensors, the ECG lead or the channels of a signal. A row of kind
    `windows` holds each of its channels' steps in turn. `period_s` is the time from one row to
    the next: the frame interval, one over the sampling rate, or 1 for `windows`.

    `zone` is the IANA zone in which the time of day is read. It is None for a file whose times
    had no zone: those are wall-clock times, counted as if they were UTC. A model keeps to the zone
    it was trained in, or else takes that of the stream it watches.

    `kinds`, `units` and `limits` are by name, for the sensors that are no plain gauges, those with
    a unit and those with a hard limit.
    """

    kind: Kind
    sensors: tuple[str, ...]
    period_s: float
    zone: str | None = None
    kinds: dict[str, str] = {}
    units: dict[str, str] = {}
    limits: dict[str, Limit] = {}
    renamed: dict[str, str] = {}  # today's name for each earlier one

    def names_now(self, earlier: tuple[str, ...]) -> tuple[str, ...]:
        """An earlier list of sensors under today's names. A name still in use stays as it is.

        >>> Stream("sensors", ("b", "c"), 60, renamed={"a": "c"}).names_now(("a", "b", "z"))
        ('c', 'b', 'z')
        """
        if not self.renamed:
            return earlier
        current, taken, names = set(self.sensors), set(earlier), []
        for name in earlier:
            new = name if name in current else self.renamed.get(name, name)
            names.append(name if new in taken else new)
            taken.add(new)
        return tuple(names)

    @property
    def descriptor(self) -> KindDescriptor:
        return KINDS[self.kind]

    @property
    def is_waveform(self) -> bool:
        return self.descriptor.is_waveform


class Card(msgspec.Struct, frozen=True, kw_only=True):
    """The description inside a model file."""

    stream: Stream
    architecture: Architecture
    examples: int  # how many frames, beats or windows it learned from
    parameters: int
    # Framing and calibration that only this kind's watcher understands, as plain values.
    spec: dict[str, Any] = {}
    # The `WatchSettings` and `TrainingSettings` it was made with, as plain values.
    # `askance_trainer.training` fills both in.
    settings: dict[str, Any] = {}
    training: dict[str, Any] = {}


class Network(Protocol):
    """A loaded graph. Outputs come in the graph's order."""

    @property
    def provider(self) -> str:
        """The execution provider really in use."""

    def run(self, inputs: Mapping[str, Array]) -> list[Array]: ...

    def bind(self, inputs: Mapping[str, Array]) -> tuple[Callable[[], None], list[Array]]:
        """The quick path for one shape: a call and the buffers that it writes its outputs to.

        Each call reads whatever the (contiguous) `inputs` arrays hold by then.
        """


@dataclass(frozen=True)
class Model:
    id: str  # a digest of the model file
    card: Card
    arrays: Arrays
    network: Network
    encoder: Network | None = None  # kind `sensors`: from a window's shape to its code
