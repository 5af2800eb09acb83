"""A model and a state that the released commit wrote go on detecting, and retrain."""

import os
import shutil

import msgspec
import numpy as np
import pytest

from askance.adapters.config import Config
from askance.adapters.state_folder import open_device
from askance.core.model import Stream
from askance.node.actions import Now
from askance.protocol.bundle import format_version
from askance.protocol.packing import unpack
from askance_trainer.demo import building
from support.sites import DAY, Device

pytestmark = pytest.mark.skipif(not os.environ.get("ASKANCE_STORED"), reason="see .ci/run")


def test_an_open_alert_recovers_a_new_fault_is_raised_and_a_new_model_follows(
    tmp_path, monkeypatch
):
    stored = shutil.copytree(os.environ["ASKANCE_STORED"], tmp_path / "stored")
    facts = unpack((stored / "facts").read_bytes(), dict)["sensors"]
    monkeypatch.setattr(Config, "stream", msgspec.convert(facts["stream"], Stream))
    device = Device(next((stored / "sensors").glob("*.model")).read_bytes())
    with open_device(Config(device="sensors", state_dir=stored / "sensors"), Now(0, 0)) as live:
        saved = live._runner.live.watcher
        device.watcher.restore(saved.state(), saved.memory())
    times, values = building.simulate(20)
    later = times >= facts["times"][0]
    times, values = times[later], values[later, :4]
    values[3 * DAY : 4 * DAY, 3] += 6
    device.feed(times, values, slice(5 * DAY))
    assert [(alert.id in facts["open"], alert.outcome) for alert in device.alerts] == [
        (True, "recovered"),
        (False, "recovered"),
    ]
    assert device.alerts[1].start == times[3 * DAY]
    device.retrain()
    assert format_version(device.model_file) == 2
    assert np.nanmax(device.feed(times, values, slice(5 * DAY, None)).scores) < 1
