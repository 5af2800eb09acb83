"""The house's season without its faults, and with faults of a new drawing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance_trainer.recordings.recording import Recording
from benchmarks.buildings.product import read
from benchmarks.datasets import dataset

DAY = 144  # frames
OUTDOORS = ("T6", "RH_6")


class Fault(NamedTuple):
    start: float
    end: float
    sensor: str
    kind: str


def listed_faults() -> list[Fault]:
    table = pd.read_csv(dataset("house/faults.csv"), parse_dates=["start", "end"])
    return [
        Fault(row.start.timestamp(), row.end.timestamp(), row.sensor, row.kind)
        for row in table.itertuples()
    ]


def clean_season() -> Recording:
    season = read("house/season.csv")
    original = pd.read_csv(dataset("house/original.csv"))[list(season.stream.sensors)]
    return replace(season, values=original.to_numpy()[-len(season.times) :].round(3))


def size_of(sensor: str) -> float:
    """3 degrees, or 10 points of humidity."""
    return 3.0 if sensor.startswith("T") else 10.0


def spoil(readings: Array, kind: str, size: float, rng: np.random.Generator) -> None:
    readings += {
        "offset": size,
        "ramp": np.linspace(0, 2 * size, len(readings)),
        "stuck": readings[np.isfinite(readings).argmax()] - readings.astype(float),
        "noise": rng.normal(0, abs(size) / 3, len(readings)),
    }[kind]


def draw(season: Recording, seed: int) -> tuple[Recording, list[Fault]]:
    """Six day-long faults of each kind, evenly spread, each on an indoor sensor."""
    rng = np.random.default_rng(seed)
    values, faults = season.values.copy(), []
    indoors = [name for name in season.stream.sensors if name not in OUTDOORS]
    kinds = rng.permutation(["offset", "ramp", "stuck", "noise"] * 6).tolist()
    spacing = (len(values) - 2 * DAY) // len(kinds)
    for index, kind in enumerate(kinds):
        first = 2 * DAY + index * spacing + rng.integers(spacing - 2 * DAY)
        sensor = str(rng.choice(indoors))
        size = size_of(sensor) * rng.choice([-1, 1])
        readings = values[first : first + DAY, season.stream.sensors.index(sensor)]
        spoil(readings, kind, size, rng)
        readings[:] = readings.round(3)
        faults.append(Fault(season.times[first], season.times[first + DAY - 1], sensor, kind))
    return replace(season, values=values), faults
