"""Learning windows: train a network, find the ordinary group, fit a detector, calibrate."""

import math
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from askance.core.arrays import Array, Arrays
from askance.core.errors import AskanceError
from askance.core.model import Card
from askance.core.settings import WatchSettings
from askance.core.windows.spec import WindowSpec
from askance_export.graph import export_graph
from askance_export.packing import pack_bundle
from askance_export.quantising import quicker_int8
from askance_trainer.fitting.fit import fit_autoencoder
from askance_trainer.fitting.settings import Detector, Schedule
from askance_trainer.models.autoencoder import Autoencoder
from askance_trainer.models.build import build, weights_of
from askance_trainer.models.shapes import SaeShape, Shape, VraeShape
from askance_trainer.recipes.job import Job, Trained
from askance_trainer.recipes.windows import groups
from askance_trainer.recipes.windows.calibration import fit_tail, measure, unseen_distances
from askance_trainer.recipes.windows.graph import OUTPUTS, Latent, WindowGraph, cell_tolerance
from askance_trainer.recipes.windows.training_set import ASIDE, EXAMPLE, TrainingSet
from askance_trainer.recordings.recording import Recording

BATCH = 64
# Optimiser steps, however many windows there are.
STEPS, WARM_STEPS = 1000, 400
# The compact VRAE reads a window in this many recurrent steps.
RECURRENCE = 7
LATENT = 8
MAX_REFERENCES = 2000


def examples(recordings: Sequence[Recording], settings: WatchSettings) -> Arrays:
    lengths = {recording.values.shape[1]: recording.name for recording in recordings}
    if len(lengths) > 1:
        listed = ", ".join(f"{length} in {name}" for length, name in lengths.items())
        raise AskanceError(f"the windows differ in length: {listed}")
    found = {"windows": np.vstack([recording.values for recording in recordings])}
    labels = [recording.labels for recording in recordings if recording.labels is not None]
    if len(labels) == len(recordings):
        found["labels"] = np.concatenate(labels)
    return found


def train(job: Job) -> Trained:
    if job.training.detector == "svm" and not job.previous and "labels" not in job.examples:
        raise AskanceError("detector svm needs labels: windows whose first column is their class")
    training_set = TrainingSet.of(job)
    return finish(job, training_set, learn(job, training_set))


def learn(job: Job, training_set: TrainingSet) -> Autoencoder:
    _, steps, channels = training_set.values.shape
    seed = job.training.seed
    shape: Shape = SaeShape(noise=0.3)
    if job.training.model != "sae":
        shape = VraeShape(latent=LATENT, patch=math.ceil(steps / RECURRENCE), noise=0.8, hide=0.1)
    network = build(job.training.over(shape), steps, channels, seed)
    schedule = _schedule(job, training_set)
    fit_autoencoder(
        network,
        training_set.values,
        training_set.mask,
        schedule,
        seed,
        job.progress,
        training_set.start,
    )
    return network


def finish(job: Job, training_set: TrainingSet, network: Autoencoder) -> Trained:
    """From a trained network to a calibrated model."""
    name = job.training.detector or "neighbour"
    count = len(training_set.rows)
    # Evenly through the shuffled rows, so that the same share of them is held out.
    chosen = np.linspace(0, count - 1, min(count, MAX_REFERENCES)).astype(int)
    held_out = chosen >= _schedule(job, training_set).trained_rows(count)
    training_set = training_set.take(chosen)
    latent = Latent.of(network, training_set.values, training_set.mask)
    other = find_others(job, name, training_set, latent)
    export = _exporter(name, network, training_set, latent, other)
    graph, inputs = export(np.ones_like(other)), {"windows": training_set.rows}
    int8 = quicker_int8(graph, inputs)

    examples = ~other & (training_set.origins == EXAMPLE)
    evaluated = examples & held_out if (examples & held_out).any() else examples
    error = rmse = float(measure(graph, training_set.rows[evaluated])[1].mean())
    tail = None
    if name not in groups.BOUNDARIES:
        distances = unseen_distances(export, training_set.rows, other, held_out)
        tail = fit_tail(distances[~other])
    # Only the default's distance is in the windows' own units, and so compares between models.
    if name == "neighbour":
        evaluated, error = examples, float(distances[examples].mean())
    before = None
    if job.previous:
        old_distances, old_rmses = measure(job.previous.graph, training_set.rows[evaluated])
        before = float((old_distances if name == "neighbour" else old_rmses).mean())

    samples = job.examples["samples"].item() if job.stream.is_waveform else None
    spec = WindowSpec(name, network.steps, samples, tail, max(rmse, 1e-3), bool(int8))
    arrays = {"ordinary": training_set.ordinary_range(other)}
    weights = {**weights_of(network), **training_set.handed_on(other)}
    bundle = pack_bundle(_card(job, network, count, spec), int8 or graph, inputs, arrays, weights)
    return Trained(bundle, error, before, _notes(job, name, other))


def _exporter(
    name: Detector, network: Autoencoder, training_set: TrainingSet, latent: Latent, other: Array
) -> Callable[[Array], bytes]:
    """Makes the graph whose detector is fitted to the rows that a mask marks."""
    ordinary = latent.mean[~other], training_set.values[~other], training_set.mask[~other]
    tolerance = cell_tolerance(network, *ordinary) if name == "neighbour" else None

    def export(references: Array) -> bytes:
        codes = latent.mean[references], latent.spread[references], other[references]
        detector = groups.fit_detector(name, latent.chart, *codes)
        graph = WindowGraph(training_set.scaling, network, detector, latent.readout, tolerance)
        return export_graph(graph, {"windows": training_set.rows}, OUTPUTS)

    return export


def _card(job: Job, network: Autoencoder, count: int, spec: WindowSpec) -> Card:
    return Card(
        stream=job.stream,
        architecture=job.training.model or "vrae",
        examples=count,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        spec=msgspec.to_builtins(spec),
    )


def _schedule(job: Job, training_set: TrainingSet) -> Schedule:
    steps = WARM_STEPS if training_set.start else STEPS
    epochs = min(200, math.ceil(steps * BATCH / len(training_set.rows) / 0.8))
    return job.training.over(Schedule(epochs, BATCH, holdout=0.2, patience=60, clip=5))


def find_others(job: Job, name: Detector, training_set: TrainingSet, latent: Latent) -> Array:
    """Which windows are not ordinary."""
    if job.previous:
        return groups.still_apart(latent.mean @ latent.chart, training_set.origins == ASIDE)
    if name == "svm" and training_set.labels is not None:
        classes, counts = np.unique(training_set.labels, return_counts=True)
        return training_set.labels != classes[counts.argmax()]
    if name in groups.CLUSTERINGS:
        return groups.smaller_cluster(latent.mean, name, job.training.seed)
    # A machine has its load and its idling, and a brain its sleep: a signal's regimes are normal.
    clean = job.stream.is_waveform if job.training.clean is None else job.training.clean
    if clean:
        return np.zeros(len(training_set.rows), bool)
    # The windows themselves part the same way with any seed; their codes do not.
    return groups.distinct_minority(
        latent.filled(training_set.values, training_set.mask), job.training.seed
    )


def _notes(job: Job, name: Detector, other: Array) -> tuple[str, ...]:
    if job.previous or not other.any():
        return ()
    if name == "svm":
        return (f"the commonest class, {1 - other.mean():.0%} of the windows, is taken for normal",)
    note = f"{other.mean():.0%} of the windows form a smaller group and are taken for abnormal"
    if name in groups.CLUSTERINGS:
        return (note,)
    return (f"{note}; if they are normal too, set `training: {{clean: true}}`",)
