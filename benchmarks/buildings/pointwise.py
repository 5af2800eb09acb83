"""Tables for data sets that label every frame."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.settings import WatchSettings
from askance_trainer.recordings.recording import Recording
from benchmarks.buildings import peers
from benchmarks.buildings.product import variants

HEADER = ["Method", "F1", "False alarms", "Missed alarms"]


class Case(NamedTuple):
    history: Recording
    later: Recording
    faulty: Array  # for each of the later frames


def rows(cases: Sequence[Case], settings: WatchSettings, most_false: float) -> Iterator[list[str]]:
    """A peer gets the threshold that is best in hindsight, within `most_false` false alarms."""
    faulty = np.concatenate([case.faulty for case in cases])
    for name, variant in variants():
        alarms = [variant(case.history, case.later, settings).results.alarms for case in cases]
        yield row(name, np.concatenate(alarms), faulty)
    for name, peer in peers.PEERS.items():
        scores = np.concatenate([peer(case.history, case.later).max(1) for case in cases])
        levels = np.quantile(scores[~faulty], np.linspace(1 - most_false, 1, 50), method="higher")
        yield row(name, max((scores > x for x in levels), key=lambda a: f1(a, faulty)), faulty)
    yield row("Always alarming", np.ones_like(faulty), faulty)


def f1(alarms: Array, faulty: Array) -> float:
    return float(2 * (alarms & faulty).sum() / (alarms.sum() + faulty.sum()))


def row(name: str, alarms: Array, faulty: Array) -> list[str]:
    false, missed = alarms[~faulty].mean(), 1 - alarms[faulty].mean()
    return [name, f"{f1(alarms, faulty):.3f}", f"{false:.2%}", f"{missed:.2%}"]
