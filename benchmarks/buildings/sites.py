"""Many sites at once, with defaults: each trains on its history, and replays the rest adapting.

python -m benchmarks.buildings.sites [quiet|events] [--model linear] [--alertness 1.1]
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from askance.core.events import Alert
from askance.core.settings import WatchSettings
from askance_trainer.recordings.reader import read_recordings
from askance_trainer.recordings.recording import ReadOptions, Recording
from askance_trainer.replay.run import Replay
from benchmarks.buildings.faults import Fault, spoil
from benchmarks.buildings.product import trained
from benchmarks.datasets import dataset
from benchmarks.table import print_table

DAY_S, WEEK_S = 86400, 7 * 86400
KINDS = ("offset", "ramp", "stuck", "noise")
FAULTY_WEEKS, MOST_PASSES = 12, 6  # a short recording is replayed again, with other faults
SLACK_FRAMES = 3
Watch = Callable[[Recording], Replay]


def read_site(site: Path) -> tuple[Recording, Recording]:
    (history,) = read_recordings([site / "history.csv.gz"], "sensors")
    options = ReadOptions(model=history.stream)
    return history, read_recordings([site / "later.csv.gz"], "sensors", options)[0]


def alarming(replay: Replay) -> list[Alert]:
    return [alert for alert in replay.alerts if alert.kind not in ("silent", "invalid")]


def with_faults(
    history: Recording, later: Recording, rng: np.random.Generator
) -> tuple[Recording, list[Fault]]:
    """A day-long fault every fourth day, as large as the middle 80% of its sensor's history."""
    known, values, faults = pd.DataFrame(history.values), later.values.copy(), []
    spread = (known.quantile(0.9) - known.quantile(0.1)).to_numpy()
    lively = ((known.nunique() >= 30) & ((known.diff() != 0).mean() > 0.3)).to_numpy() & (
        spread > 0
    )
    day = int(DAY_S / later.stream.period_s)
    for earliest in range(day, len(values) - 2 * day, 4 * day):
        first = earliest + rng.integers(day)
        before = pd.DataFrame(values[first : first + day])
        candidates = np.flatnonzero(lively & (before.notna().mean() > 0.9) & (before.nunique() > 5))
        if len(candidates):
            sensor, kind = rng.choice(candidates), str(rng.choice(KINDS))
            size = spread[sensor] * rng.choice([-1, 1])
            spoil(values[first : first + day, sensor], kind, size, rng)
            start, end = later.times[[first, first + day - 1]]
            faults.append(Fault(start, end, later.stream.sensors[sensor], kind))
    return replace(later, values=values), faults


def quiet(site: Path, history: Recording, later: Recording, watch: Watch, seed: int) -> dict:
    """A fault is caught by an alert raised during it that names its sensor first."""
    plain, weeks = watch(later), len(later.times) * later.stream.period_s / WEEK_S
    rng, caught = np.random.default_rng(seed), []
    for _ in range(min(MOST_PASSES, int(np.ceil(FAULTY_WEEKS / weeks)))):
        faulty, faults = with_faults(history, later, rng)
        alerts = alarming(watch(faulty)) if faults else []
        caught += [
            any(start <= alert.start <= end and alert.sensors[0].name == name for alert in alerts)
            for start, end, name, _ in faults
        ]
    return {
        "Alerts a week": len(alarming(plain)) / weeks,
        "In alarm": plain.results.alarms.mean(),
        "Faults caught": np.mean(caught) if caught else np.nan,
    }


def events(site: Path, history: Recording, later: Recording, watch: Watch, seed: int) -> dict:
    """An event is caught by an alert raised during it."""
    replay, slack_s = watch(later), SLACK_FRAMES * later.stream.period_s
    listed = pd.read_csv(site / "events.csv", parse_dates=["start", "end"])
    spans = [(row.start.timestamp(), row.end.timestamp()) for row in listed.itertuples()]
    starts = np.array([alert.start for alert in alarming(replay)])
    inside = np.zeros(len(later.times), bool)
    for start, end in spans:
        inside |= (later.times >= start) & (later.times <= end)
    scores = np.nan_to_num(replay.results.scores)
    return {
        "Events": len(spans),
        "Caught": sum(((starts >= a - slack_s) & (starts <= b + slack_s)).any() for a, b in spans),
        "Alerts": len(starts),
        "In alarm outside": replay.results.alarms[~inside].mean(),
        "AP": average_precision_score(inside, scores) if inside.any() else np.nan,
    }


def by_family(rows: pd.DataFrame) -> pd.DataFrame:
    families = rows.groupby(lambda name: name.split("_")[0])
    table = families[["Events", "Caught", "Alerts"]].sum()
    table["F1"] = 2 * table.Caught / (table.Events + table.Alerts)
    return table.join(families[["In alarm outside", "AP"]].mean())


def _measure(judge: Callable[..., dict], options: argparse.Namespace, site: Path) -> dict:
    history, later = read_site(site)
    settings = WatchSettings.from_plain({"alerts": {"alertness": options.alertness}})
    watch = functools.partial(trained(history, settings, options.model), adapt=True)
    return judge(site, history, later, watch, options.seed)


def _rows(table: pd.DataFrame) -> Iterator[list[object]]:
    for name, row in (*table.iterrows(), ("Mean", table.mean())):
        yield [name, *("" if np.isnan(cell) else round(float(cell), 3) for cell in row)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", nargs="?", choices=["quiet", "events"])
    parser.add_argument("--model", default="sae", choices=["sae", "vrae", "linear"])
    parser.add_argument("--alertness", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1, help="for the added faults")
    options = parser.parse_args()
    for judge in (quiet, events):
        if options.part in (None, judge.__name__):
            sites = sorted(dataset(f"sites/{judge.__name__}").iterdir())
            with ProcessPoolExecutor(2) as pool:
                rows = pool.map(functools.partial(_measure, judge, options), sites)
                table = pd.DataFrame(list(rows), [site.name for site in sites])
            table = by_family(table) if judge is events else table
            print_table([judge.__name__, *table.columns], _rows(table))


if __name__ == "__main__":
    main()
