"""Finding a person's beats, and training and calibrating their model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from askance.adapters.inference import OnnxNetwork
from askance.core.arrays import Array, Arrays
from askance.core.ecg.beats import ADOPTED, CENTRE, INTERVAL, ROW, WAVE, Beats
from askance.core.ecg.filters import RATE_HZ
from askance.core.ecg.frontend import FrontEnd
from askance.core.ecg.morphology import BROADER
from askance.core.ecg.shapes import (
    STEPS,
    align,
    centred,
    distances,
    expected_morphology,
    morphology_of,
)
from askance.core.errors import AskanceError
from askance.core.model import Architecture, Card
from askance.core.settings import WatchSettings
from askance.protocol.bundle import Bundle
from askance_export.graph import export_graph
from askance_export.packing import pack_bundle
from askance_trainer.fitting.fit import fit
from askance_trainer.fitting.settings import Schedule
from askance_trainer.models.autoencoder import Autoencoder
from askance_trainer.models.build import build
from askance_trainer.models.shapes import SaeShape, VraeShape
from askance_trainer.recipes.ecg.augmentation import make_training_pairs
from askance_trainer.recipes.ecg.normal import NormalBeats, find_normal
from askance_trainer.recipes.job import Job, Trained
from askance_trainer.recordings.recording import Recording

FEWEST_BEATS = 60
_MOST_BEATS, _BLOCK = 2000, 50  # a longer recording is sampled in blocks of beats
_ANCHOR_BEATS = 64
_LESSONS = 4096
_LEAST_MISFIT = 0.08  # a very clean enrolment must not make every later beat look drifted
_SHAPES: dict[Architecture, SaeShape | VraeShape] = {
    "sae": SaeShape(hidden=(32, 4), noise=0, hide=0, reads_mask=False, greedy=False),
    "vrae": VraeShape(units=16, patch=16, noise=0, reads_mask=False),
}
_SCHEDULE = Schedule(epochs=12, batch=128, learning_rate=0.02, holdout=0)
_SCALE = 4.0  # a beat whose QRS complex has size 1 peaks at about 0.5


def examples(recordings: Sequence[Recording], settings: WatchSettings) -> Arrays:
    found = []
    for recording in recordings:
        front = FrontEnd(recording.stream.period_s, settings.ecg.pause_s)
        for part in (front.feed(recording.values[:, 0], recording.times), front.finish()):
            found += [(item.rows(), item.times) for item in part if isinstance(item, Beats)]
    rows, times = zip((np.empty((0, ROW), np.float32), np.empty(0)), *found, strict=True)
    return {"beats": np.concatenate(rows), "times": np.concatenate(times)}


def train(job: Job) -> Trained:
    rows, times = _checked(job.examples)
    if job.previous:
        rows, times = _anchored(rows, times, job.previous)
    normal = find_normal(rows, times)
    own, adopted = normal.main | normal.second, rows[:, ADOPTED] != 0
    if job.previous:
        own[:_ANCHOR_BEATS] = True
    elif own.sum() < FEWEST_BEATS // 4:
        raise AskanceError(
            f"only {own.sum()} of the {len(rows)} beats are alike enough to be taken as normal: "
            "check the electrodes, and record five minutes at rest"
        )
    chosen = np.flatnonzero(own | adopted)
    held_out = np.arange(len(chosen)) // 4 % 6 == 1

    architecture = job.training.model or "sae"
    module = _fitted(job, architecture, normal, chosen[~held_out])
    inputs = {"beats": normal.shapes.beats.astype(np.float32)}
    graph = export_graph(module, inputs, ["expected"])
    unseen = rows[chosen[held_out], :WAVE].astype(float)
    error = _misfit(graph, normal.template, unseen)

    arrays, spec = _description(rows, normal, own, job.previous)
    card = Card(
        stream=job.stream,
        architecture=architecture,
        examples=len(chosen),
        parameters=sum(parameter.numel() for parameter in module.parameters()),
        spec=spec | {"misfit": max(error, _LEAST_MISFIT), "adopted": int(adopted.sum())},
    )
    previous_error = None
    # A model that has learned approved beats must be free to forget them at no gain elsewhere.
    if job.previous and not job.previous.card.spec["adopted"]:
        previous_error = _misfit(job.previous.graph, job.previous.arrays["template"], unseen)
    bundle = pack_bundle(card, graph, inputs, arrays, {})
    return Trained(bundle, error, previous_error, _notes(job, normal, len(chosen)))


def _anchored(rows: Array, times: Array, previous: Bundle) -> tuple[Array, Array]:
    """Put some enrolled beats first, and leave out those much broader than they were.

    Else a slow change could be learned step by step, until ventricular beats passed as normal.
    """
    widths = morphology_of(centred(rows)).widths
    kept = (widths < previous.card.spec["width"] + BROADER) | (rows[:, ADOPTED] != 0)
    anchor = previous.arrays["anchor"]
    return np.concatenate([anchor, rows[kept]]), np.append(np.zeros(len(anchor)), times[kept])


def _description(
    rows: Array, normal: NormalBeats, own: Array, previous: Bundle | None
) -> tuple[Arrays, dict[str, float]]:
    """What the device and the report need besides the graph."""
    if previous:
        anchor, width = previous.arrays["anchor"], previous.card.spec["width"]
    else:
        anchor = rows[own][np.linspace(0, own.sum() - 1, _ANCHOR_BEATS).astype(int)]
        width = float(np.quantile(morphology_of(normal.shapes.beats[own]).widths, 0.9))
    beat = np.median(rows[normal.main, :WAVE], axis=0)
    r_index = CENTRE - 6 + int(np.abs(beat[CENTRE - 6 : CENTRE + 7]).argmax())
    arrays = {"template": normal.template, "anchor": anchor, "normal_beat": beat}
    return arrays, {"width": width, "normal_beat_rate_hz": RATE_HZ, "normal_beat_r_index": r_index}


class _NormalBeatGraph(nn.Module):
    """The graph: lined-up beats in, the normal beat that each is taken for out."""

    def __init__(self, network: Autoencoder, template: Array) -> None:
        super().__init__()
        self.network = network
        self.template: Tensor
        self.register_buffer("template", torch.tensor(template, dtype=torch.float32))

    def forward(self, beats: Tensor) -> Tensor:
        values = self._values(beats)
        return self.template + self.network(values, torch.ones_like(values))[..., 0] / _SCALE

    def loss(self, batch: Sequence[Tensor], done: Tensor) -> Tensor:
        shown, target = map(self._values, batch)
        everywhere = torch.ones_like(target)
        shown, mask = self.network.corrupt(shown, everywhere)
        return self.network.objective(shown, mask, target, everywhere, done)

    def _values(self, beats: Tensor) -> Tensor:
        return (_SCALE * (beats - self.template))[..., None]


def _fitted(
    job: Job, architecture: Architecture, normal: NormalBeats, chosen: Array
) -> _NormalBeatGraph:
    """Always from new weights, so that beats whose approval was withdrawn are forgotten."""
    training, beats = job.training, normal.shapes.beats
    network = build(training.over(_SHAPES[architecture]), STEPS, 1, training.seed)
    module = _NormalBeatGraph(network, normal.template)
    odd = np.setdiff1d(np.flatnonzero(normal.odd), chosen)
    random = np.random.default_rng(training.seed)
    pairs = make_training_pairs(beats[chosen], beats[odd], normal.template, _LESSONS, random)
    fit(module, module.loss, pairs, training.over(_SCHEDULE), training.seed, job.progress)
    return module


def _checked(found: Arrays) -> tuple[Array, Array]:
    rows, times = found.get("beats", np.empty(0)), found.get("times", np.empty(0))
    if times.ndim != 1 or rows.shape != (len(times), ROW) or not _are_beats(rows):
        raise AskanceError("the examples are not the beats of an ECG")
    if len(rows) < FEWEST_BEATS:
        raise AskanceError(
            f"too little to learn from: {len(rows)} clear beats were found, and at least "
            f"{FEWEST_BEATS} are needed (about 1 minute of ECG; 5 minutes is best)"
        )
    kept = np.arange(len(rows)) // _BLOCK % -(-len(rows) // _MOST_BEATS) == 0
    return rows[kept], times[kept]


def _are_beats(rows: Array) -> bool:
    waves, intervals = rows[:, :WAVE], rows[:, INTERVAL]
    return bool(
        np.isfinite(waves).all() and np.ptp(waves, axis=1).all() and not (intervals <= 0).any()
    )


def _misfit(graph: bytes, template: Array, waves: Array) -> float:
    beats = align(waves, template).beats
    return float(
        distances(
            morphology_of(beats), expected_morphology(OnnxNetwork(graph, "cpu"), beats)
        ).mean()
    )


def _notes(job: Job, normal: NormalBeats, used: int) -> tuple[str, ...]:
    widths = morphology_of(normal.shapes.beats).widths
    notes = [f"{used} of {len(widths)} beats were taken as normal"]
    if broad := np.count_nonzero(widths[normal.second] > np.median(widths[normal.main]) + BROADER):
        notes.append(
            f"{broad} of them are broader than the rest but came in long, steady runs: "
            "if those are not normal for this person, train on another stretch"
        )
    if job.settings.alerts.false_alarms is not None:
        notes.append("alerts.false_alarms does not apply to kind ecg: use alerts.alertness")
    return tuple(notes)
