"""From `discover` and Home Assistant's history to three days of the devices' own messages."""

import json
import re
import subprocess
import time
from subprocess import PIPE

import pytest

from askance.adapters.config import load_device_config
from askance.adapters.models import load_model
from askance.cli.main import cli
from askance.core.events import Alert
from askance.core.kinds import make_watcher
from askance.node.actions import Now
from askance.node.discovery.config_text import config_text
from askance.node.discovery.survey import Survey
from askance.node.intake.sensors import SensorIntake
from support import shop
from support.client import connect
from support.process import ASKANCE

TIMES, STATES = shop.simulate(17)
FIRST_LIVE = 14 * 86400 // shop.STEP_S
SCALE, RELAY = "scale: 0.001, ", 'words: {"off": 1, "on": 0}, '
CONTACT, ON_CHANGE = 'words: {"false": 1, "true": 0}, ', "retained: true, stale_after: never, "


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, survey = tmp_path_factory.mktemp("shop"), Survey()
    for topic, payload in shop.discovery_messages():
        survey.receive(topic, payload, True, 0)
    for row in range(3):
        for topic, payload in shop.messages(STATES, row):
            survey.receive(topic, payload, False, row * shop.STEP_S)
    text = config_text(survey, "shop", {"url": "mqtt://127.0.0.1"}, "UTC")
    (folder / "site.yaml").write_text(text, "utf-8")
    shop.export_history(folder / "history.csv", TIMES + 10, STATES, FIRST_LIVE)
    train = ["train", folder / "history.csv", "--config", folder / "site.yaml"]
    cli(list(map(str, [*train, "-o", folder / "site.model"])), standalone_mode=False)
    return folder


def edited(folder, *changes):
    text = (folder / "site.yaml").read_text("utf-8").replace("# model:", "model:")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / "edited.yaml").write_text(text, "utf-8")
    return folder / "edited.yaml"


def sensors_in_alerts(path, retained=True):
    """The device starts at midnight, when the Zigbee devices have no change to report."""
    config, start = load_device_config(path), float(TIMES[FIRST_LIVE])
    model = load_model(config.model.read_bytes())
    order = {name: config.sensors[name] for name in model.card.stream.sensors}
    intake = SensorIntake(model.card.stream, order, None, Now(start, 0))
    watcher, events = make_watcher(model.card.stream, config, model), []
    for topic, payload in shop.messages(STATES, FIRST_LIVE - 1, is_first=True):
        if retained and topic.startswith("zigbee"):
            intake.receive(topic, payload, True, 0)
    for row in range(FIRST_LIVE, len(TIMES)):
        elapsed_s = TIMES[row] + 10 - start
        for topic, payload in shop.messages(STATES, row):
            intake.receive(topic, payload, False, elapsed_s)
        for values, times in intake.advance(Now(start + elapsed_s, elapsed_s)):
            events += watcher.feed(values, times, intake.unread(values)).events
    return {each.name for alert in events if isinstance(alert, Alert) for each in alert.sensors}


@pytest.mark.parametrize("retained", [True, False])
def test_a_config_from_discover_raises_no_false_alert(folder, retained):
    assert sensors_in_alerts(edited(folder), retained) == set()


@pytest.mark.parametrize(
    ("key", "sensor"),
    [
        (SCALE, "meter_energy"),
        (RELAY, "meter_pump"),
        (CONTACT, "back_door_door"),
        (ON_CHANGE, "heater_power"),
    ],
)
def test_each_key_that_discover_wrote_is_needed_for_that(folder, key, sensor):
    assert sensor in sensors_in_alerts(edited(folder, (key, "")))


def test_check_finds_a_wrong_unit_and_an_inverted_contact(folder, broker):
    def check(*changes):
        # Stamped, so that two messages can be five minutes apart.
        stamped = ("field: r40,", "field: r40, time_field: time,")
        config = edited(folder, ("mqtt://127.0.0.1", broker.url), stamped, *changes)
        command = [*ASKANCE, "check", config, "--live", "--for", "1s", "--json"]
        with subprocess.Popen(command, stdout=PIPE, stderr=PIPE) as process:
            next(line for line in process.stderr if b"listening" in line)
            for row in (FIRST_LIVE, FIRST_LIVE + 1):
                for topic, payload in shop.payloads(STATES, row).items():
                    stamp = {"time": time.time() + (row - FIRST_LIVE) * shop.STEP_S}
                    body = payload | stamp if topic == "modbus/7" else payload
                    link.publish(topic, json.dumps(body).encode())
            return json.loads(process.stdout.read())

    renamed = ("back_door_door: {", "door: {renamed_from: back_door_door, ")
    with connect(broker) as link:
        right, wrong = check(), check((SCALE, ""), (CONTACT, ""), renamed)
    assert right["warnings"] == []
    assert all(sensor["readings"] == 2 for sensor in right["sensors"].values())
    assert right["sensors"]["office_temperature"]["learned"] == [19, 21]
    door, meter = wrong["warnings"]
    assert re.match("door: it is 1, .* inverted", door)
    assert re.match(r"meter_energy: its rise .* scale by 0\.001", meter)
