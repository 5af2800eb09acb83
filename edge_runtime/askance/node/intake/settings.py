"""The `sensors:` and `stream:` sections of a config: where readings come from."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from askance.core.errors import AskanceError
from askance.core.framing.rules import SensorRules
from askance.core.model import Stream
from askance.core.payloads.paths import check_path
from askance.core.payloads.topics import check_filter, check_topic
from askance.core.units import Section

TopicFilter = Annotated[str, check_filter]
FieldPath = Annotated[str, check_path]


class PollSettings(Section, frozen=True):
    """The message that makes a sensor, or its gateway, take a reading."""

    topic: Annotated[str, check_topic]
    payload: str = ""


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
    unit: str | None = None  # a label for alerts, such as "°C"; nothing is converted

    @property
    def takes_retained(self) -> bool:
        return self.kind == "state" if self.retained is None else self.retained


def sensor_stream(
    sensors: Mapping[str, SensorSettings], period_s: float, zone: str | None
) -> Stream:
    kinds = {name: str(sensor.kind) for name, sensor in sensors.items() if sensor.kind != "gauge"}
    units = {name: sensor.unit for name, sensor in sensors.items() if sensor.unit}
    return Stream("sensors", tuple(sensors), float(period_s), zone, kinds, units)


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
