"""The product and its ablation, as the building benchmarks run them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from askance.adapters.config import load_config
from askance.core.settings import WatchSettings
from askance_trainer.fitting.settings import TrainingSettings
from askance_trainer.recipes import sensors
from askance_trainer.recordings.reader import read_recordings
from askance_trainer.recordings.recording import ReadOptions, Recording
from askance_trainer.replay.run import Replay, replay
from askance_trainer.training import train_model
from benchmarks.datasets import dataset

Run = Callable[..., Replay]
DEFAULTS = WatchSettings()


def read(name: str | Path, *ignore: str) -> Recording:
    return read_recordings([dataset(str(name))], "sensors", ReadOptions(ignore=ignore))[0]


def part(recording: Recording, rows: object) -> Recording:
    return replace(recording, times=recording.times[rows], values=recording.values[rows])


def config(name: str) -> WatchSettings:
    return load_config(Path(__file__).parents[2] / "configs" / name)


def trained(
    history: Recording, settings: WatchSettings = DEFAULTS, model: str = "sae", **training: int
) -> Run:
    """Train, and return the replay of any later recording.

    The model "linear" leaves both networks out, in retraining too.
    """
    recipe = functools.partial(sensors.train, use_network=model != "linear")
    chosen = TrainingSettings(model="vrae" if model == "vrae" else "sae", **training)
    with mock.patch.object(sensors, "train", recipe):
        model_file = train_model([history], settings, chosen).data

    def watch(later: Recording, adapt: bool = False) -> Replay:
        with mock.patch.object(sensors, "train", recipe):
            return replay(model_file, later, adapt=adapt)

    return watch


def run(
    history: Recording,
    later: Recording,
    settings: WatchSettings = DEFAULTS,
    *,
    adapt: bool = False,
    model: str = "sae",
    seed: int = 0,
) -> Replay:
    return trained(history, settings, model, seed=seed)(later, adapt)


def variants() -> Iterator[tuple[str, Run]]:
    yield "askance", run
    yield "askance, VRAE", functools.partial(run, model="vrae")
    yield "askance without the network", functools.partial(run, model="linear")
