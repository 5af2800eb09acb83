"""Making a model file, from recordings or from a device's memory."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import msgspec

from askance.core.arrays import Arrays
from askance.core.descriptors import KINDS, Kind
from askance.core.errors import AskanceError
from askance.core.kinds import check_fit, make_watcher
from askance.core.model import Stream
from askance.core.settings import WatchSettings
from askance.core.units import read_section
from askance.protocol.bundle import decode_bundle, encode_bundle
from askance_trainer.fitting.settings import Progress, TrainingSettings
from askance_trainer.recipes.job import Job, Recipe
from askance_trainer.recordings.recording import Recording


@dataclass(frozen=True)
class Retrained:
    data: bytes  # the model file
    error: float  # on held-out examples
    previous_error: float | None
    notes: tuple[str, ...]


def train_model(
    recordings: Sequence[Recording],
    settings: WatchSettings,
    training: TrainingSettings,
    progress: Progress | None = None,
) -> Retrained:
    stream = recordings[0].stream
    make_watcher(stream, settings)  # which refuses settings that the model could never run with
    examples = _recipe(stream.kind).examples(recordings, settings)
    return _train(Job(stream, examples, settings, training, progress=progress))


def retrain(
    stream: Stream,
    examples: Arrays,
    settings: WatchSettings,
    previous: bytes | None,
    training: Mapping[str, Any] | None = None,
) -> Retrained:
    """Learn a device's memory, and refuse a model that fits it worse than the one in use.

    Retraining starts from the weights of `previous`, and so keeps its training settings.
    `training` shapes a first model. When a site's sensors have changed, only the frames that
    `previous` keeps are used, and the two models are not compared.
    """
    bundle = None if previous is None else decode_bundle(previous)
    if bundle is not None:
        check_fit(stream, bundle.card.stream)
        training = bundle.card.training
    if bundle is not None and stream.descriptor.is_table:
        from askance_trainer.recipes.sensors.changed_sensors import can_go_on_from, with_past

        if not can_go_on_from(bundle, stream, examples):
            examples, bundle = with_past(bundle, stream, examples), None
    # These settings come from a device, which must not name a folder on the trainer.
    chosen = read_section({**(training or {}), "checkpoint": None}, TrainingSettings)
    result = _train(Job(stream, examples, settings, chosen, bundle))
    if result.previous_error is not None and not result.error <= result.previous_error:
        raise AskanceError(
            f"the new model does worse on held-out memory than the one in use "
            f"({result.error:.5g} against {result.previous_error:.5g})"
        )
    return result


def _train(job: Job) -> Retrained:
    trained = _recipe(job.stream.kind).train(job)
    card = msgspec.structs.replace(
        trained.bundle.card,
        settings=job.settings.plain(),
        training=msgspec.to_builtins(job.training) | {"checkpoint": None},
    )
    data = encode_bundle(msgspec.structs.replace(trained.bundle, card=card))
    return Retrained(data, trained.error, trained.previous_error, trained.notes)


def _recipe(kind: Kind) -> Recipe:
    return cast(Recipe, importlib.import_module(KINDS[kind].recipe))
