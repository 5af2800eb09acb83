"""From `discover` to a webhook and a mailbox, through `askance up`, while the sensors change."""

import contextlib
import json
import re
import threading
import time
from collections import defaultdict

import numpy as np
import pytest
import yaml

from support import shop
from support.broker import MOSQUITTO
from support.client import connect
from support.process import askance, running
from support.receivers import SECRET, start_mail_server, start_webhook
from support.site import until

USUAL = {"Freezer": -20, "Office": 21, "Cellar": 12, "Loft": 17}
LEAK_CONFIG = shop.zigbee(
    "binary_sensor", "Sink", "water_leak", device_class="moisture", pl_on=True, pl_off=False
)


def temperature(room, times):
    noise = np.random.default_rng(int(times[0] * 1000) + USUAL[room]).normal(0, 0.05, len(times))
    return USUAL[room] + np.sin(times / 97) + 0.5 * np.sin(times / 41) + noise


class Building:
    """Thermometers that report all the time, and a leak sensor that reports only changes."""

    def __init__(self, link):
        self._link, self.rooms, self.offsets = link, [], {}

    def announce(self, topic, config):
        self._link.publish(topic, json.dumps(config).encode(), retain=True)

    def fit(self, room):
        self.announce(*shop.zigbee("sensor", room, "temperature", **shop.CELSIUS))
        self.rooms = [*self.rooms, room]

    def remove(self, room):
        self._link.publish(shop.zigbee("sensor", room, "temperature")[0], b"", retain=True)
        self.rooms = [each for each in self.rooms if each != room]

    def set_leak(self, is_wet):
        self.announce("zigbee2mqtt/Sink", {"water_leak": is_wet})

    def report(self):
        for room in self.rooms:
            value = temperature(room, np.array([time.time()]))[0] + self.offsets.get(room, 0)
            self._link.publish(f"zigbee2mqtt/{room}", b'{"temperature": %.2f}' % value)


@contextlib.contextmanager
def building_reporting(broker):
    stop = threading.Event()

    def report():
        while not stop.wait(0.1):
            building.report()

    with connect(broker, name="building") as link:
        building, thread = Building(link), threading.Thread(target=report)
        thread.start()
        try:
            yield building
        finally:
            stop.set()
            thread.join()


def succeed(*command):
    done = askance(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def told(receiver):
    """What it was told of each alert, by id, whether or not several shared a message."""
    states = defaultdict(list)
    for title, body in zip(receiver.titles, receiver.bodies, strict=False):
        text = body if title.endswith("more)") else f"{title}\n{body}"
        for state, alert_id in re.findall(r"^\[(.*?)\].*?\b([0-9a-f]{12})\b", text, re.S | re.M):
            states[alert_id].append(state)
    return dict(states)


@pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")
def test_each_incident_is_told_once_though_sensors_come_and_go(broker, tmp_path):
    config = tmp_path / "site.yaml"

    def discover():
        text = succeed("discover", broker.url, "--for", "1s").replace("# model:", "model:")
        notify = [{"url": hook.url}, {"url": mailbox.url, "severity": "critical"}]
        text = text.replace("interval: 1s", "interval: 0.25s")
        added = yaml.safe_dump({"notify": notify, "detection": {"clear_after": "2s"}})
        config.write_text(text + added, "utf-8")

    def fleet(*command):
        return succeed("fleet", "-c", config, *command)

    def alerts(*options):
        return [json.loads(line) for line in fleet("alerts", "--json", *options).splitlines()]

    def status():
        return json.loads(fleet("status", "--json"))["devices"][0]

    with (
        building_reporting(broker) as building,
        start_webhook() as hook,
        start_mail_server() as mailbox,
    ):
        for room in ("Freezer", "Office", "Cellar"):
            building.fit(room)
        building.announce(*LEAK_CONFIG)
        building.set_leak(False)
        discover()
        times = time.time() - np.arange(4000, 0, -1) / 4
        states = {f"sensor.{r.lower()}_temperature": temperature(r, times) for r in building.rooms}
        states["binary_sensor.sink_moisture"] = np.zeros(len(times), bool)
        shop.export_history(tmp_path / "history.csv", times, states, len(times))
        succeed(
            "train", tmp_path / "history.csv", "--config", config, "-o", tmp_path / "site.model"
        )

        with running("up", config) as first:
            first.wait_for("started with model")
            model = until(lambda: status().get("rows") and status()["model"], "a first frame")
            building.offsets["Freezer"] = 12
            (freezer,) = until(lambda: told(hook), "word of the freezer")
            assert hook.titles[0].startswith("[warning] site: freezer_temperature")
            assert mailbox.messages == []
            building.set_leak(True)
            (leak,) = until(lambda: [a["id"] for a in alerts() if a["kind"] == "limit"], "a leak")
            until(lambda: leak in told(hook) and leak in told(mailbox), "word of the leak")
            assert first.stop() == 0

        building.remove("Cellar")
        building.fit("Loft")
        discover()
        sensors = yaml.safe_load(config.read_text("utf-8"))["sensors"]
        assert ("loft_temperature" in sensors, "cellar_temperature" in sensors) == (True, False)
        restarted = time.time()
        with running("up", config) as second:
            until(lambda: status()["last_seen"] > restarted and status()["rows"], "new frames")
            assert status()["model"] == model
            assert {alert["id"] for alert in alerts("--open")} == {freezer, leak}
            building.offsets.clear()
            building.set_leak(False)
            for receiver in (hook, mailbox):
                until(
                    lambda r=receiver: all(s[-1] == "ended" for s in told(r).values()), "the ends"
                )
            assert second.stop() == 0

    assert {a["id"]: a["outcome"] for a in alerts()} == {freezer: "recovered", leak: "recovered"}
    assert told(hook)[leak] == told(mailbox)[leak] == ["critical", "ended"]
    # The leak may be counted into the freezer's incident, which makes that critical too.
    assert told(hook)[freezer] in (["warning", "ended"], ["warning", "now critical", "ended"])
    assert told(mailbox).get(freezer) in (None, ["critical", "ended"])
    assert SECRET not in json.dumps(first.log + second.log)
