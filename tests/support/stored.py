"""Writes every stored format into a folder, from simulated data, for tests to open again.

`python -m tests.support.stored FOLDER` at a release's commit gives that release's files. Set
`ASKANCE_STORED` to the folder, and tests/runtime/test_stored_formats.py opens them.
"""

import functools
import sys
from pathlib import Path

import numpy as np

from askance.core.kinds import make_watcher
from askance.core.model import Stream
from askance.core.settings import WatchSettings
from askance.protocol.packing import pack
from askance_trainer.demo import building
from askance_trainer.fitting.settings import TrainingSettings
from askance_trainer.fleet import commands
from askance_trainer.fleet.task import train
from askance_trainer.recordings.recording import Recording
from askance_trainer.training import train_model

from . import ecg, waves
from .world import World


def recordings():
    """For each live kind, enough to collect, to serve a probation twice, and some over."""
    times, values = building.simulate(12)
    heart = ecg.heart(ecg.steady(700))
    shaking, moments = waves.vibration(400)
    return {
        "sensors": (Stream("sensors", building.SENSORS[:4], 600.0, "UTC"), values[:, :4], times),
        "ecg": (Stream("ecg", ("ecg",), 1 / ecg.RATE_HZ), heart.values[:, None], heart.times),
        "signal": (waves.VIBRATION, shaking, moments),
    }


def live_a_little(world, kind, stream, values, times):
    """A real watcher collects, gets a model from real training, and is then given it again.

    Gives the device, and how many of the rows it has been fed.
    """
    world.workers.train = functools.partial(train, worker_index=0)
    node = world.add(kind, None)
    node.stream, node.make_watcher = stream, make_watcher
    node.start()
    step = len(times) // 100
    for start in range(0, len(times) - step, step):
        node.call("feed", values[start : start + step], times[start : start + step])
        world.run(3)
        if node.status.phase == "watching" and node.status.release == 2:
            return node, start + step
        if node.status.phase == "watching":
            world.release(node, next(node.folder.glob("*.model")).read_bytes())
            world.run(3)
    raise AssertionError(node.notices)


def write_stored(folder):
    world, facts = World(folder), {}
    for kind, (stream, values, times) in recordings().items():
        node, fed = live_a_little(world, kind, stream, values, times)
        rest = slice(fed, fed + len(times) // 50)
        if kind == "sensors":
            node.call("feed", values[rest] + [30, 0, 0, 0], times[rest])
            values, rest = values + np.array([30, 0, 0, 0]), slice(rest.stop, rest.stop + 5)
        world.run(3)
        examples = node.device._runner.live.watcher.examples()
        facts[kind] = {
            "stream": stream,
            "trainer": node.trainer,
            "fingerprint": node.fingerprint,
            "model": node.status.model,
            "open": [alert.id for alert in node.device.open_alerts()],
            "remembered": max(len(array) for array in examples.values() if array.ndim),
            "entries": node.store.newest(),
            "values": values[rest].astype(np.float32),
            "times": times[rest],
        }
        node.stop()
    with world.operator() as records:
        commands.add(records, "sensors", "fault", facts["sensors"]["open"][0], 0)
    world.close()
    rows = Recording("bumps", waves.WINDOWS, np.arange(200.0), waves.bumps(200))
    windows = train_model([rows], WatchSettings(), TrainingSettings(model="sae", epochs=5))
    (folder / "windows.model").write_bytes(windows.data)
    (folder / "facts").write_bytes(pack(facts))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    write_stored(Path(sys.argv[1]))
