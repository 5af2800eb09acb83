"""Abnormal beats, from the raw signal, with no labels and the default threshold.

    python -m benchmarks.ecg.abnormal

Each record's model learns from its first five minutes and is tested on the rest. An abnormal beat
that is not found or not assessed counts as missed, and an alarm on no beat as false.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from askance.adapters.models import load_model
from askance.core.arrays import Array
from askance.core.kinds import make_watcher
from askance.core.results import Results
from askance.core.settings import WatchSettings
from askance.protocol.bundle import decode_bundle, encode_bundle
from askance_trainer.fitting.settings import TrainingSettings
from askance_trainer.recipes import ecg
from askance_trainer.recipes.job import Job
from askance_trainer.recordings.recording import Recording
from askance_trainer.replay.run import replay
from askance_trainer.replay.timeline import between
from askance_trainer.training import train_model
from benchmarks.ecg.records import (
    Record,
    match,
    precision_recall_f1,
    read_record,
    resampled,
    unpaced,
)
from benchmarks.ecg.template import best_alarms, template_scores
from benchmarks.table import print_table

ENROLMENT_S = 300
VENTRICULAR, SUPRAVENTRICULAR = list("VEF"), list("AaJS")
# The records that Yamac et al. (2022) leave out.
HARD = ("105", "114", "201", "202", "207", "209", "213", "222", "223", "234")
ADAPTED = ("119", "208")


class BeatCounts(NamedTuple):
    alarms: int
    ventricular_hits: int
    ventricular: int
    supraventricular_hits: int
    supraventricular: int

    @classmethod
    def of(cls, alarms: int, hit: Array, true: Array) -> "BeatCounts":
        """From the symbols of the beats that alarmed, and of all the beats."""
        classes = (VENTRICULAR, SUPRAVENTRICULAR)
        return cls(alarms, *(np.isin(s, kind).sum() for kind in classes for s in (hit, true)))

    def recalls(self) -> list[float]:
        return [
            self.ventricular_hits / self.ventricular,
            self.supraventricular_hits / self.supraventricular,
        ]

    def figures(self) -> list[float]:
        hits = self.ventricular_hits + self.supraventricular_hits
        return precision_recall_f1(hits, self.alarms, self.ventricular + self.supraventricular)


@dataclasses.dataclass
class MedianBeat:
    """Stands in for the network in the ablation."""

    template: Array

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        return [np.broadcast_to(self.template, inputs["beats"].shape)]


def enrol(recording: Recording, model: str = "sae") -> bytes:
    first = between(recording, None, f"{ENROLMENT_S}s")
    return train_model([first], WatchSettings(), TrainingSettings(model=model)).data


def watch(model: bytes, recording: Recording, adapt: bool = False) -> Results:
    return replay(model, between(recording, f"{ENROLMENT_S}s", None), adapt=adapt).results


def count(record: Record, results: Results, since_s: float = ENROLMENT_S) -> BeatCounts:
    alarmed = match(results.times, record.beat_times)[results.alarms & (results.times >= since_s)]
    hit, true = record.symbols[alarmed[alarmed >= 0]], record.symbols[record.beat_times >= since_s]
    return BeatCounts.of(len(alarmed), hit, true)


def _without_network(model_file: bytes, recording: Recording) -> Results:
    model = load_model(model_file)
    model = dataclasses.replace(model, network=MedianBeat(model.arrays["template"]))
    watcher = make_watcher(recording.stream, WatchSettings(), model)
    rest = between(recording, f"{ENROLMENT_S}s", None)
    return Results.join([watcher.feed(rest.values, rest.times), watcher.finish()])


def _variants(record: Record) -> Iterator[tuple[str, Results]]:
    recording = record.recording
    model = enrol(recording)
    yield "askance, sae", watch(model, recording)
    yield "askance, vrae", watch(enrol(recording, "vrae"), recording)
    yield "ablation: the median beat for the network", _without_network(model, recording)
    yield "with --adapt", watch(model, recording, adapt=True)
    for title, gain in (("inverted", -1), ("doubled", 2)):
        # The change comes in mid-stream, as when a lead is swapped.
        gains = np.where(recording.times < ENROLMENT_S, 1, gain)[:, None]
        changed = dataclasses.replace(recording, values=recording.values * gains)
        yield f"test part {title}", replay(model, changed).results
    slow = resampled(recording, 130)
    yield "all at 130 Hz", watch(enrol(slow), slow)
    yield "test part at 1,000 Hz", watch(model, resampled(recording, 1000))
    other = read_record(record.name, lead=1).recording
    yield "second lead", watch(enrol(other), other)


def _by_template(tested: list[tuple[Array, Array]]) -> BeatCounts:
    scores, symbols = map(np.concatenate, zip(*tested, strict=True))
    alarms = best_alarms(scores, np.isin(symbols, VENTRICULAR + SUPRAVENTRICULAR))
    return BeatCounts.of(alarms.sum(), symbols[alarms], symbols)


def _print_overall() -> None:
    headings = ("Without the hard records", "All records")
    totals = {heading: defaultdict(lambda: np.zeros(5, int)) for heading in headings}
    baseline = defaultdict(list)
    for record in unpaced():
        counted = {title: count(record, results) for title, results in _variants(record)}
        tested = record.beat_times >= ENROLMENT_S
        scores = template_scores(record, ENROLMENT_S)
        for heading in headings[record.name in HARD :]:
            baseline[heading].append((scores[tested], record.symbols[tested]))
            for title, counts in counted.items():
                totals[heading][title] += counts
    for heading in headings:
        found = {title: BeatCounts(*total) for title, total in totals[heading].items()}
        found["template and intervals, best threshold"] = _by_template(baseline[heading])
        rows = [[title, *counts.figures(), *counts.recalls()] for title, counts in found.items()]
        recalls = ["ventricular recall", "supraventricular recall"]
        print_table([heading, "precision", "recall", "F1", *recalls], rows)


def _always_retraining(model_file: bytes, recording: Recording) -> Results:
    """Swap in a new model every five minutes, whether the watcher asks for one or not."""
    settings, parts = WatchSettings(), []
    watcher = make_watcher(recording.stream, settings, load_model(model_file))
    for start_s in range(ENROLMENT_S, int(recording.times[-1]), ENROLMENT_S):
        stretch = between(recording, f"{start_s}s", f"{start_s + ENROLMENT_S}s")
        parts.append(watcher.feed(stretch.values, stretch.times))
        examples, previous = watcher.examples(), decode_bundle(model_file)
        job = Job(recording.stream, examples, settings, TrainingSettings(), previous)
        model_file = encode_bundle(ecg.train(job).bundle)
        watcher.swap(load_model(model_file))
    return Results.join([*parts, watcher.finish()])


def _print_adaptation() -> None:
    rows = []
    for record in map(read_record, ADAPTED):
        recording = record.recording
        model, since_s = enrol(recording), recording.times[-1] - ENROLMENT_S
        frozen, adapted = (watch(model, recording, adapt) for adapt in (False, True))
        runs = (frozen, adapted, _always_retraining(model, recording))
        swaps = sum(event.kind == "retrained" for event in adapted.events)
        rows.append(
            [record.name, *(count(record, run, since_s).figures()[1] for run in runs), swaps]
        )
    columns = ["frozen", "--adapt", "retrained every 5 min", "retrainings with --adapt"]
    print_table(["Recall in the last five minutes", *columns], rows)


if __name__ == "__main__":
    _print_overall()
    _print_adaptation()
