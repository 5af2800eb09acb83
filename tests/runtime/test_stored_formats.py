"""What a release has written must open whole. `tests/support/stored.py` writes it."""

import os
import shutil

import msgspec
import numpy as np
import pytest

from askance.adapters.config import Config
from askance.adapters.key_file import load_identity
from askance.adapters.log_store import LogStore
from askance.adapters.models import load_model
from askance.adapters.state_folder import open_device
from askance.core.kinds import make_watcher
from askance.core.model import Stream
from askance.core.settings import WatchSettings
from askance.node.actions import Now
from askance.node.settings import TrainerSettings
from askance.protocol.entries import read_event
from askance.protocol.packing import unpack

NOW = Now(0.0, 0.0)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Another release's or another machine's files where they are given, and else our own."""
    if folder := os.environ.get("ASKANCE_STORED"):
        return folder
    from support.stored import write_stored  # which trains, and so needs torch

    folder = tmp_path_factory.mktemp("written")
    write_stored(folder)
    return folder


@pytest.fixture
def stored(written, tmp_path):
    return shutil.copytree(written, tmp_path / "stored")


@pytest.mark.parametrize("kind", ["sensors", "ecg", "signal"])
def test_a_device_goes_on_from_its_state_folder(stored, monkeypatch, kind):
    facts, folder = unpack((stored / "facts").read_bytes(), dict)[kind], stored / kind
    monkeypatch.setattr(Config, "stream", msgspec.convert(facts["stream"], Stream))
    config = Config(device=kind, state_dir=folder, trainer=TrainerSettings(facts["trainer"]))
    with open_device(config, NOW) as device:
        assert device.tick(NOW) == []
        assert [alert.id for alert in device.open_alerts()] == facts["open"]
        examples = device._runner.live.watcher.examples()
        assert max(len(array) for array in examples.values() if array.ndim) == facts["remembered"]
        device.feed(facts["values"], facts["times"], NOW)
        status = device.status(NOW)
    assert (status.model, status.release, status.problems) == (facts["model"], 2, ())
    assert status.score is not None and status.alarm == bool(facts["open"])
    assert load_identity(folder).fingerprint == facts["fingerprint"]
    log = LogStore(folder)
    assert len([read_event(entry.body) for entry in log.read(0, facts["entries"])]) >= 5
    log.close()


def test_a_site_goes_on_from_its_state_folder_with_other_sensors(stored, monkeypatch):
    facts = unpack((stored / "facts").read_bytes(), dict)["sensors"]
    stream = msgspec.convert(facts["stream"], Stream)
    changed = msgspec.structs.replace(stream, sensors=("attic", *stream.sensors[:3]))
    monkeypatch.setattr(Config, "stream", changed)
    with open_device(Config(device="sensors", state_dir=stored / "sensors"), NOW) as device:
        assert [alert.id for alert in device.open_alerts()] == facts["open"] != []
        assert len(device._runner.live.watcher.examples()["times"]) == facts["remembered"]
        device.feed(np.roll(facts["values"], 1, axis=1), facts["times"], NOW)
        status = device.status(NOW)
    assert (status.model, status.alarm, status.problems) == (facts["model"], True, ())


def test_a_model_of_ready_cut_windows_still_scores(stored):
    model = load_model((stored / "windows.model").read_bytes())
    watcher = make_watcher(model.card.stream, WatchSettings(), model)
    assert watcher.push(np.linspace(0, 100, 24), 0.0).alarm


def test_the_service_finds_its_devices_alerts_releases_and_commands(stored):
    pytest.importorskip("askance_trainer")
    from askance_trainer.fleet import commands, entries, overview, releases
    from askance_trainer.fleet.store.fleet_store import open_store

    facts = unpack((stored / "facts").read_bytes(), dict)
    with open_store(stored / "fleet") as records:
        for device in overview.status(records, 0)["devices"]:
            known = facts.pop(device["device"])
            assert (device["model"], device["fingerprint"]) == (
                known["model"],
                known["fingerprint"],
            )
            assert (
                load_model(releases.earlier_model(records, device["device"], 1)).id
                == known["model"]
            )
            listed = entries.listing(
                records, device["device"], only_open=True, notices=False, last=9
            )
            assert [read_event(body).id for _, body in listed] == known["open"]
        assert [command.verb for command in commands.waiting(records, "sensors")] == ["fault"]
    assert not facts
