"""Day-long faults in a house while winter turns to spring."""

import argparse
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.events import Alert
from askance_trainer.recordings.recording import Recording
from benchmarks.buildings import peers
from benchmarks.buildings.faults import Fault, clean_season, draw, listed_faults
from benchmarks.buildings.peers import Spell
from benchmarks.buildings.product import read, run, variants
from benchmarks.table import print_table

GRACE_S = 2 * 3600
MOST_FALSE = 16


class Judgement(NamedTuple):
    delays_s: dict[Fault, float]  # of the faults that were caught
    false: int

    def cells(self) -> list[object]:
        delay = f"{np.median([*self.delays_s.values()]) / 3600:.1f} h" if self.delays_s else ""
        return [len(self.delays_s), self.false, delay]


def as_spells(alerts: Iterable[Alert]) -> list[Spell]:
    return [Spell(alert.start, alert.end or math.inf, alert.sensors[0].name) for alert in alerts]


def judge(spells: Iterable[Spell], faults: Sequence[Fault]) -> Judgement:
    """A fault is caught by an alert raised during it that names its sensor first."""
    delays_s: dict[Fault, float] = {}
    false = 0
    for start, _, sensor in sorted(spells):
        near = [f for f in faults if f.sensor == sensor and f.start <= start <= f.end + GRACE_S]
        false += not near
        for fault in near:
            if start <= fault.end:
                delays_s.setdefault(fault, start - fault.start)
    return Judgement(delays_s, false)


def in_hindsight(rules: Sequence[Array], season: Recording, faults: Sequence[Fault]) -> Judgement:
    """The best that these scores do together, with each one's threshold chosen in turn, twice."""
    chosen: list[list[Spell]] = [[] for _ in rules]

    def merit(spells: list[Spell]) -> tuple[bool, int, int]:
        found = judge(spells, faults)
        return found.false <= MOST_FALSE, len(found.delays_s), -found.false

    choices = [
        [list(peers.spells(scores, season, level)) for level in peers.thresholds(scores)]
        for scores in rules
    ]
    for index in 2 * list(reversed(range(len(rules)))):
        others = [spell for at, spells in enumerate(chosen) if at != index for spell in spells]
        chosen[index] = max(choices[index], key=lambda spells: merit(others + spells))
    return judge([spell for spells in chosen for spell in spells], faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="new drawings of faults")
    seeds = parser.parse_args().seeds
    history, season, faults = read("house/history.csv"), read("house/season.csv"), listed_faults()
    replays = {name: variant(history, season, adapt=True) for name, variant in variants()}
    replays["askance without retraining"] = run(history, season)
    judged = {name: judge(as_spells(replay.alerts), faults) for name, replay in replays.items()}
    for name, peer in peers.PEERS.items():
        judged[name] = in_hindsight([peer(history, season)], season, faults)
    rules = (peers.linear_refit, peers.unchanged, peers.jitter)
    scores = [rule(history, season) for rule in rules]
    judged["Three rules: linear, unchanged, jitter"] = in_hindsight(scores, season, faults)
    header = ["Caught of 24", "False alerts", "Median delay"]
    print_table(["Method", *header], [[name, *found.cells()] for name, found in judged.items()])

    clean, rows = clean_season(), []
    for seed in range(seeds):
        drawn, faults = draw(clean, seed)
        found = judge(as_spells(run(history, drawn, adapt=True, seed=seed).alerts), faults)
        missed = (f"{fault.sensor} {fault.kind}" for fault in faults if fault not in found.delays_s)
        rows.append([seed, *found.cells(), ", ".join(missed)])
    print_table(["Seed", *header, "Missed"], rows)


if __name__ == "__main__":
    main()
