"""Driving the device's watcher with a recording, retraining included."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from askance.adapters.config import Config
from askance.adapters.inference import Provider
from askance.adapters.models import load_model
from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Notice
from askance.core.inputs import column_indices
from askance.core.kinds import describe_mismatch, differing_sensors, make_watcher
from askance.core.model import Model, Stream
from askance.core.results import Results
from askance.core.settings import WatchSettings
from askance.core.supervision.handling import Period
from askance.core.supervision.supervisor import Supervisor
from askance.core.watcher import Watcher
from askance.node.intake.settings import SensorSettings, renamed_sensors
from askance_trainer.fitting.settings import Progress
from askance_trainer.recordings.recording import Recording
from askance_trainer.recordings.sensors import model_sensors
from askance_trainer.replay.verdicts import Operator, PlannedVerdict

_BLOCK_CELLS = 2**18
# With retraining or verdicts, how often the loop looks up from scoring.
_STEP_ROWS = 16
_STEP_S = 10.0


@dataclass(frozen=True)
class Replay:
    recording: Recording  # the part replayed, with its columns in the model's order
    model: Model  # the first one
    results: Results
    alerts: list[Alert]  # each episode once, as it stood at the end, oldest first
    notices: list[Notice]  # among them "retrained" for each swap, and "retraining-refused"


def replay(
    model_file: bytes,
    recording: Recording,
    settings: WatchSettings | None = None,
    *,
    adapt: bool = False,
    verdicts: Sequence[PlannedVerdict] = (),
    maintenance: Sequence[Period] = (),
    detail: bool = True,
    provider: Provider = "auto",
    progress: Progress | None = None,
) -> Replay:
    """Score a recording. Without `detail`, each sensor's surprise and expectation are not kept."""
    model = load_model(model_file, provider)
    settings = settings or WatchSettings.from_plain(model.card.settings)
    configured = settings.sensors if isinstance(settings, Config) else {}
    recording = in_model_order(recording, model.card.stream, configured)
    watcher = make_watcher(recording.stream, settings, model)
    trainer = _Trainer(model_file, settings, provider)
    supervisor = Supervisor(recording.stream, watcher.open_alerts)
    for period in maintenance:
        supervisor.set_maintenance(period, period.start)
    operator = Operator(verdicts, watcher, supervisor)
    parts = []
    for rows in _steps(recording, adapt or bool(verdicts), operator.times()):
        part = supervisor.feed(watcher.feed, recording.values[rows], recording.times[rows])
        now = float(recording.times[rows.stop - 1])
        following = recording.times[rows.stop] if rows.stop < len(recording.times) else math.inf
        part.events += operator.act(part.events, now, following)
        if adapt and (reason := watcher.retraining(now)):
            part.events.append(trainer.retrain(watcher, reason, now))
        if not detail:
            part.surprise = part.expected = part.tolerance = None
        parts.append(part)
        if progress:
            progress("replaying", rows.stop, len(recording.times))
    operator.check_done()
    results = Results.join([*parts, watcher.finish()])
    notices = [event for event in results.events if isinstance(event, Notice)]
    alerts = _episodes([*results.events, *supervisor.open_alerts()])
    return Replay(recording, model, results, alerts, notices)


def in_model_order(
    recording: Recording, trained_on: Stream, configured: Mapping[str, SensorSettings]
) -> Recording:
    """Match a table's columns to the model's by name. A few absent ones count as silent.

    As on a device, a config may have sensors that the model lacks, and may have dropped some.
    """
    names = recording.stream.sensors
    if not recording.stream.descriptor.is_table or names == trained_on.sensors:
        return recording
    known = model_sensors(trained_on, configured)
    if any(sensor.topic for sensor in configured.values()):
        known = tuple(name for name in known if name in names or name in configured)
    absent = [name for name in known if name not in names]
    if 2 * len(absent) > len(known) or not known:
        raise AskanceError(f"{recording.name}: {describe_mismatch(names, trained_on.sensors)}")
    wanted = (*known, *(name for name in names if name in configured and name not in known))
    columns = column_indices(names, wanted)
    values = recording.values[:, columns]
    values[:, columns < 0] = np.nan
    notes = [f"left out {name}: the model does not know it" for name in names if name not in wanted]
    notes += [f"{name} is not in {recording.name}, so it counts as silent" for name in absent]
    renamed = renamed_sensors(configured)
    stream = msgspec.structs.replace(recording.stream, sensors=wanted, renamed=renamed)
    notes += filter(None, [differing_sensors(stream, trained_on)])
    return dataclasses.replace(
        recording, stream=stream, values=values, notes=(*recording.notes, *notes)
    )


class _Trainer:
    """The trainer service's part, played at once and in this process."""

    def __init__(self, model_file: bytes, settings: WatchSettings, provider: Provider) -> None:
        self._model_file, self._settings, self._provider = model_file, settings, provider

    def retrain(self, watcher: Watcher, reason: str, now: float) -> Notice:
        from askance_trainer.training import retrain  # a plain replay needs no torch

        try:
            new = retrain(watcher.stream, watcher.examples(), self._settings, self._model_file)
        except AskanceError as error:
            return Notice("retraining-refused", now, f"kept the model although {reason}: {error}")
        self._model_file = new.data
        watcher.swap(load_model(new.data, self._provider))
        return Notice("retrained", now, f"retrained because {reason}")


def _steps(recording: Recording, short: bool, stops: Array) -> Iterator[slice]:
    """Runs of rows. They are cut by counting from the start, so none depends on later data."""
    count, width = recording.values.shape
    size = max(_STEP_ROWS, _BLOCK_CELLS // width)
    if short:
        stream = recording.stream
        size = math.ceil(_STEP_S / stream.period_s) if stream.is_waveform else _STEP_ROWS
    cuts = np.union1d(np.arange(0, count, size), [*np.searchsorted(recording.times, stops), count])
    return map(slice, cuts[:-1].tolist(), cuts[1:].tolist())


def _episodes(events: Sequence[Event]) -> list[Alert]:
    latest = {event.id: event for event in events if isinstance(event, Alert)}
    return sorted(latest.values(), key=lambda alert: alert.start)
