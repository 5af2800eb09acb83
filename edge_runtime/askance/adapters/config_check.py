"""The work of `askance check`: a config, the model that it names, and its sensors as they speak."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from askance.adapters.clock import read_clock
from askance.adapters.config import Config, read_settings
from askance.adapters.config.device import review, review_for_device
from askance.adapters.folder import Folder
from askance.adapters.models import load_model, read_model_file
from askance.adapters.mqtt.listening import listen
from askance.core.arrays import Array
from askance.core.descriptors import KINDS
from askance.core.errors import AskanceError
from askance.core.kinds import check_fit, framing_mismatch, with_column_order
from askance.core.units import describe_duration
from askance.node.event_queue import EventQueue
from askance.node.intake.probe import ProbeResult, SensorProbe, WaveformProbe
from askance.node.intake.sensors import poll_messages
from askance.node.storage.state_store import StateStore
from askance.protocol.bundle import Bundle, decode_bundle
from askance.protocol.messages import BlobRef


class CheckResult(msgspec.Struct, frozen=True):
    ok: bool
    summary: str
    warnings: list[str]
    sensors: dict[str, ProbeResult]


def check_config(path: Path, listen_s: float | None) -> CheckResult:
    """Raises for mistakes. When listening, a model is not needed, so its faults only warn."""
    warnings = []

    def review_all(config: Config) -> Iterator[tuple[str, str]]:
        for_device = listen_s is not None or _is_for_device(config)
        yield from review_for_device(config) if for_device else review(config)
        try:
            _check_model(config)
        except AskanceError as error:
            if listen_s is None:
                yield "model", str(error)
            warnings.append(str(error))

    config = read_settings(path, Config, review_all)
    bundle = _table_model_in_use(config)
    if bundle and (mismatch := framing_mismatch(config.stream, bundle.card.stream)):
        warnings.append(mismatch)
    sensors = {} if listen_s is None else _listen(config, listen_s, bundle)
    warnings += [f"{name}: {heard.misfit}" for name, heard in sensors.items() if heard.misfit]
    return CheckResult(True, f"{path} is fine: {_purpose(config)}", warnings, sensors)


def _is_for_device(config: Config) -> bool:
    return bool(config.broker or config.waveform or any(s.topic for s in config.sensors.values()))


def _purpose(config: Config) -> str:
    if not _is_for_device(config):
        return "it is for `train` and `replay`; a device would also need a broker"
    if config.waveform:
        return f"kind {config.kind} at {config.waveform.rate_hz:g} Hz"
    count, interval = len(config.sensors), describe_duration(config.stream.period_s)
    return f"{count} sensor{'s' if count > 1 else ''}, a frame every {interval}"


def _check_model(config: Config) -> None:
    if config.model is None:
        return
    trained_on = load_model(read_model_file(config.model), config.provider).card.stream
    if config.waveform or (config.sensors and config.interval_s):
        check_fit(with_column_order(config.stream, trained_on.sensors), trained_on)


def _table_model_in_use(config: Config) -> Bundle | None:
    """The device's current release, unless the config names a model that it has not yet seen."""
    if not (KINDS[config.kind].is_table and config.interval_s):
        return None
    with suppress(AskanceError, OSError):  # whoever loads the model reports that
        folder = Folder(config.state_dir)
        updates = StateStore(folder, EventQueue(0)).updates
        data = config.model and read_model_file(config.model)
        if updates.active and (not data or BlobRef.of(data, "model").name == updates.configured):
            data = folder.read(updates.active.model.name)
        return decode_bundle(data) if data else None
    return None


def _learned_frames(config: Config, bundle: Bundle | None) -> dict[str, Array]:
    frames = bundle.weights.get("past.values") if bundle else None
    if bundle is None or frames is None:
        return {}
    return dict(zip(config.stream.names_now(bundle.card.stream.sensors), frames.T, strict=False))


def _listen(config: Config, duration_s: float, bundle: Bundle | None) -> dict[str, ProbeResult]:
    if config.broker is None or (config.waveform and config.waveform.stdin):
        raise AskanceError("--live listens to a broker, and this stream comes from standard input")
    probe = (
        WaveformProbe(config.stream, config.waveform, read_clock())
        if config.waveform
        else SensorProbe(
            config.stream, config.sensors, read_clock(), _learned_frames(config, bundle)
        )
    )
    polls = poll_messages(config.sensors.values())
    for message in listen(config.broker, probe.subscriptions, duration_s, polls):
        probe.receive(message.topic, message.payload, message.retained, message.arrived)
    return probe.findings(read_clock())
