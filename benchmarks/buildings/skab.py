"""The Skoltech Anomaly Benchmark (Katser and Kozitsin 2020): 34 runs of a pump rig."""

import numpy as np
import pandas as pd

from benchmarks.buildings import pointwise
from benchmarks.buildings.pointwise import Case
from benchmarks.buildings.product import config, part, read, run
from benchmarks.datasets import dataset
from benchmarks.table import print_table

TRAINING_ROWS = 400
MOST_FALSE = 0.1355  # of the best published method


def cases() -> list[Case]:
    found = []
    for path in sorted(dataset("skab").glob("*/*.csv")):
        recording = read(path, "anomaly", "changepoint")
        labels = pd.read_csv(path, sep=";", parse_dates=["datetime"], index_col="datetime").anomaly
        # Only the file's own rows count, and none that framing put into a missed second.
        seconds = (labels.index - pd.Timestamp(0)).total_seconds()
        rows = recording.times.searchsorted(seconds)
        history, later = (part(recording, each) for each in np.split(rows, [TRAINING_ROWS]))
        found.append(Case(history, later, labels.to_numpy()[TRAINING_ROWS:] > 0))
    return found


def main() -> None:
    runs = cases()
    alarms = np.concatenate([run(case.history, case.later).results.alarms for case in runs])
    defaults = pointwise.row("askance, defaults", alarms, np.concatenate([c.faulty for c in runs]))
    configured = pointwise.rows(runs, config("pump-rig.yaml"), MOST_FALSE)
    print_table(pointwise.HEADER, [defaults, *configured])


if __name__ == "__main__":
    main()
