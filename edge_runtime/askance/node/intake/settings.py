"""The `sensors:` and `stream:` sections of a config: where readings come from."""

import hashlib
import math
from collections.abc import Mapping
from typing import Annotated

import msgspec

from askance.core.errors import AskanceError
from askance.core.events import Severity
from askance.core.framing.rules import SensorRules
from askance.core.model import Limit, Stream
from askance.core.payloads.paths import check_path
from askance.core.payloads.topics import check_filter, check_topic
from askance.core.units import Duration, Section

TopicFilter = Annotated[str, check_filter]
FieldPath = Annotated[str, check_path]


class PollSettings(Section, frozen=True):
    """The message that makes a sensor, or its gateway, take a reading."""

    topic: Annotated[str, check_topic]
    payload: str = ""


class LimitSettings(Section, frozen=True):
    """A hard limit, in the sensor's unit: after its `scale`, and for a counter as a rate."""

    min: float | None = None
    max: float | None = None
    for_s: Duration = msgspec.field(default=Duration(0), name="for")
    severity: Severity = "warning"

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        if not bounds:
            raise AskanceError("a limit needs a min, a max or both")
        if not all(map(math.isfinite, bounds)):
            raise AskanceError("a limit's min and max must be finite numbers")
        if bounds != sorted(bounds):
            raise AskanceError("a limit's min must not be above its max")

    def as_limit(self) -> Limit:
        return Limit(self.min, self.max, float(self.for_s), self.severity)


def check_scale(scale: float) -> None:
    if scale == 0 or not math.isfinite(scale):
        raise AskanceError("must be a finite number other than 0, such as 0.001 for Wh to kWh")


class SensorSettings(SensorRules, frozen=True):
    topic: TopicFilter | None = None
    field: FieldPath | None = None  # None: the whole payload
    match: dict[str, str] = msgspec.field(default_factory=dict)  # path -> the value it must have
    words: dict[str, float] = msgspec.field(default_factory=dict)  # beyond ON, OFF and the like
    time_field: FieldPath | None = None  # None: the time of arrival
    retained: bool | None = None  # whether a retained value counts. None: only for a state
    availability: TopicFilter | None = None
    poll: PollSettings | None = None
    column: str | None = None  # its name in an exported history. None: its own name
    # Whether that history is already scaled, and already has `on` for 1 and `off` for 0.
    column_converted: bool = False
    unit: str | None = None  # a label for alerts, such as "°C"; nothing is converted
    scale: Annotated[float, check_scale] = 1.0  # multiplies each reading, before any other rule
    limit: LimitSettings | None = None
    renamed_from: str | None = None  # its name in an earlier config, and so in the model

    @property
    def source(self) -> str:
        """A digest of where its readings come from, by which a renamed sensor is recognised."""
        origin = (self.topic, self.field, sorted(self.match.items()), self.kind, self.scale)
        return hashlib.sha256(repr(origin).encode()).hexdigest()[:16]

    @property
    def takes_retained(self) -> bool:
        return self.kind == "state" if self.retained is None else self.retained


def renamed_sensors(sensors: Mapping[str, SensorSettings]) -> dict[str, str]:
    return {sensor.renamed_from: name for name, sensor in sensors.items() if sensor.renamed_from}


def sensor_stream(
    sensors: Mapping[str, SensorSettings], period_s: float, zone: str | None
) -> Stream:
    kinds = {name: str(sensor.kind) for name, sensor in sensors.items() if sensor.kind != "gauge"}
    units = {name: sensor.unit for name, sensor in sensors.items() if sensor.unit}
    limits = {name: sensor.limit.as_limit() for name, sensor in sensors.items() if sensor.limit}
    renamed = renamed_sensors(sensors)
    return Stream("sensors", tuple(sensors), float(period_s), zone, kinds, units, limits, renamed)


class WaveformSettings(Section, frozen=True):
    rate_hz: Annotated[float, msgspec.Meta(gt=0, le=100_000)] = msgspec.field(name="rate")
    topic: TopicFilter | None = None
    stdin: bool = False
    field: FieldPath | None = None  # the samples of the only channel
    channels: dict[str, FieldPath] = msgspec.field(default_factory=dict)  # name -> its samples
    match: dict[str, str] = msgspec.field(default_factory=dict)
    time_field: FieldPath | None = None

    def __post_init__(self) -> None:
        if self.stdin == (self.topic is not None):
            raise AskanceError("give either a topic or stdin: true")
        if self.field and self.channels:
            raise AskanceError("give either a field (one channel) or channels")
