"""The one config that `run`, `check`, `train` and `replay` share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from askance.adapters.broker import BrokerSettings, check_secrets
from askance.adapters.config.reader import read_settings
from askance.adapters.inference import Provider
from askance.adapters.notify_config import NotifyEntries
from askance.adapters.zone import check_zone, system_zone
from askance.core.descriptors import KINDS, Kind
from askance.core.errors import AskanceError
from askance.core.model import MAX_SENSORS, Stream
from askance.core.payloads.topics import check_topic
from askance.core.selection.budget import Budget, named
from askance.core.settings import WatchSettings
from askance.core.units import Duration, Section
from askance.node.intake.settings import SensorSettings, WaveformSettings, sensor_stream
from askance.node.settings import TrainerSettings
from askance.protocol.names import check_name


def check_interval(seconds: float) -> None:
    if not 0.001 <= seconds <= 31 * 86400:
        raise AskanceError("must be between 1ms and 31d")


class HomeAssistantSettings(Section, frozen=True):
    discovery: bool = False
    prefix: Annotated[str, check_topic] = "homeassistant"
    # A press is a plain MQTT message, which any client that the broker allows can send.
    buttons: bool = False
    sensor_entities: bool = True  # each adds about 300 bytes to the one discovery message


class PrometheusSettings(Section, frozen=True):
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] | None = None
    host: str = "127.0.0.1"


class Config(WatchSettings, frozen=True):
    """Every key is optional here. `load_device_config` asks for those that a device needs."""

    device: Annotated[str, check_name] | None = None
    broker: BrokerSettings | None = None
    state_dir: Path = Path("state")
    model: Path | None = None
    provider: Provider = "auto"
    kind: Kind = "sensors"
    interval_s: Annotated[Duration, check_interval] | None = msgspec.field(
        default=None, name="interval"
    )
    timezone: Annotated[str, check_zone] | None = None
    # How long a frame waits for sensors that stamp their readings. None: an interval, or 2 s.
    lateness_s: Duration | None = msgspec.field(default=None, name="lateness")
    sensors: dict[str, SensorSettings] = msgspec.field(default_factory=dict)
    waveform: WaveformSettings | None = msgspec.field(default=None, name="stream")
    training: dict[str, Any] = msgspec.field(default_factory=dict)
    trainer: TrainerSettings = TrainerSettings()
    home_assistant: HomeAssistantSettings = HomeAssistantSettings()
    prometheus: PrometheusSettings = PrometheusSettings()
    notify: NotifyEntries = None  # for the service that `askance up` starts

    @property
    def stream(self) -> Stream:
        """What a device with this config watches."""
        if self.waveform:
            names = tuple(self.waveform.channels) or (self.kind,)
            return Stream(self.kind, names, 1 / self.waveform.rate_hz)
        if self.interval_s is None:
            raise AskanceError("the config has neither an interval nor a stream")
        zone = self.timezone or system_zone()
        return sensor_stream(self.sensors, self.interval_s, zone)


def load_config(path: Path) -> Config:
    return _anchored(read_settings(path, Config, review), path)


def load_device_config(path: Path) -> Config:
    """A config with all that `askance run` needs."""
    return _anchored(read_settings(path, Config, review_for_device), path)


def review(config: Config) -> Iterator[tuple[str, str]]:
    if len(config.sensors) > MAX_SENSORS:
        yield "sensors", f"{len(config.sensors):,} are too many; the limit is {MAX_SENSORS:,}"
    if "" in config.sensors:
        yield "sensors", "a sensor needs a name"
    earlier_names = set(config.sensors)
    for name, sensor in config.sensors.items():
        if sensor.renamed_from in earlier_names:
            yield f"sensors.{name}.renamed_from", "that name is in use, or claimed twice"
        if sensor.renamed_from:
            earlier_names.add(sensor.renamed_from)
    if config.waveform and not KINDS[config.kind].is_waveform:
        yield "kind", "a config with a stream needs kind: ecg or kind: signal"
    if config.waveform and config.sensors:
        yield "sensors", "one device watches sensors or a stream; run a second one for the other"
    if KINDS[config.kind].scores_beats and config.waveform and len(config.waveform.channels) > 1:
        yield "stream.channels", f"kind {config.kind} watches one lead"


def review_for_device(config: Config) -> Iterator[tuple[str, str]]:
    yield from review(config)
    if config.device is None:
        yield "device", "is required: a name such as plantroom"
    if config.broker:
        yield from review_broker(config.broker)
    elif not (config.waveform and config.waveform.stdin):
        yield "broker", 'is required, for example {url: "mqtt://127.0.0.1:1883"}'
    if KINDS[config.kind].is_precut:
        yield "kind", "ready-cut windows come from files or Python; for a live waveform use signal"
    elif KINDS[config.kind].is_waveform:
        if config.waveform is None:
            yield "stream", "is required: its topic and its sampling rate"
    elif config.waveform is None:
        yield from _review_sensors(config)


def review_broker(broker: BrokerSettings) -> Iterator[tuple[str, str]]:
    """Files are named by their key: what was typed for a path may be the secret itself."""
    keys = ("password_file", "ca_file", "cert_file", "key_file")
    paths = {key: str(path) for key in keys if (path := getattr(broker, key))}
    try:
        check_secrets(broker)
    except AskanceError as error:
        mistake = str(error)
        for key in sorted(paths, key=lambda key: -len(paths[key])):
            mistake = mistake.replace(f"{key} {paths[key]}", key).replace(paths[key], f"the {key}")
        yield "broker", mistake


def _review_sensors(config: Config) -> Iterator[tuple[str, str]]:
    if config.interval_s is None:
        yield "interval", "is required: the time from one frame to the next, such as 1m"
    if not config.sensors:
        yield "sensors", "at least one is required; `askance discover URL` finds them"
    for name, sensor in config.sensors.items():
        if sensor.topic is None:
            yield f"sensors.{name}.topic", "is required"
    if config.selection.budget is not None and config.sensors and config.interval_s:
        try:
            Budget(list(config.sensors), config.interval_s, config.selection)
            named(list(config.sensors), config.selection.spotlight, "spotlight")
        except AskanceError as error:
            yield "selection", str(error)


def _anchored(config: Config, path: Path) -> Config:
    """The default state folder lies beside the file too."""
    return msgspec.structs.replace(config, state_dir=path.absolute().parent / config.state_dir)
