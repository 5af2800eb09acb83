"""Checks askance against a real Home Assistant core, through mosquitto on loopback.

Run it with a Python that has Home Assistant, and give it the path of the `askance` command:

    python3.13 -m venv /tmp/core && /tmp/core/bin/pip install homeassistant paho-mqtt numpy
    /tmp/core/bin/python scripts/check_home_assistant.py .venv/bin/askance

Only the MQTT integration is set up: there is no web server, and no search of the network.
"""

import asyncio
import contextlib
import json
import logging
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from homeassistant import bootstrap, config_entries, const, core, loader
from homeassistant.components import mqtt
from homeassistant.helpers import entity_registry

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import shop
from support.broker import start_broker

ASKANCE = sys.argv[1]
PATIENCE_S = 60
ODD_NAME = "{{ 1 / 0 }} <b>"


class Complaints(logging.Handler):
    """Home Assistant only logs a config or a state that it refuses."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        if record.name != "homeassistant.helpers.frame":  # which is about its own code
            self.lines.append(f"{record.name}: {record.getMessage()}")


def check(holds, what):
    print(f"{'ok    ' if holds else 'FAILED'} {what}", flush=True)
    if not holds:
        raise AssertionError(what)


async def eventually(condition, what):
    for _ in range(10 * PATIENCE_S):
        if condition():
            break
        await asyncio.sleep(0.1)
    check(condition(), what)


async def start_core(folder, port):
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update(["http", "file_upload"])  # MQTT needs them only for its dialogs
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        data={"broker": "127.0.0.1", "port": port},
        options={},
        version=1,
        minor_version=2,
        source="user",
        title="loopback",
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    (folder / "configuration.yaml").touch()
    await hass.config_entries.async_add(entry)
    await hass.async_start()
    check(await mqtt.async_wait_for_mqtt_client(hass), f"Home Assistant {const.__version__} runs")
    return hass


@contextlib.contextmanager
def device_running(folder, url, sensors):
    limit = {"max": 0, "severity": "critical"}
    config = {
        "device": "plant",
        "broker": {"url": url},
        "interval": "1s",
        "home_assistant": {"discovery": True, "buttons": True},
        "sensors": {
            name: {"topic": f"plant/{topic}", "kind": "state", "limit": limit}
            for name, topic in sensors.items()
        },
    }
    (folder / "plant.yaml").write_text(json.dumps(config))
    command = [ASKANCE, "run", folder / "plant.yaml"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


async def check_the_devices_entities(hass, folder, url):
    def state(entity):
        return (found := hass.states.get(entity)) and found.state

    def attribute(entity, name):
        return hass.states.get(entity).attributes.get(name)

    async def call(service, entity, **data):
        domain = entity.partition(".")[0]
        await hass.services.async_call(domain, service, {"entity_id": entity, **data}, True)

    configs = []
    await mqtt.async_subscribe(
        hass,
        "homeassistant/device/askance_plant/config",
        core.callback(lambda message: configs.append(json.loads(message.payload))),
    )
    alert, event = "binary_sensor.plant_alert", "event.plant_new_alert"
    leak, smoke, door = (f"binary_sensor.plant_{n}_problem" for n in ("leak", "smoke", "door"))
    with device_running(folder, url, {"leak": "leak", "smoke": "smoke", ODD_NAME: "odd"}):
        await eventually(lambda: configs and state(leak) == "off", "a sensor has a problem entity")
        offered = {each["unique_id"] for each in configs[-1]["components"].values()}
        registry = entity_registry.async_get(hass).entities

        def available():
            entries = registry.values()
            return {e.unique_id for e in entries if state(e.entity_id) not in (None, "unavailable")}

        await eventually(lambda: available() == offered, f"all {len(offered)} entities are there")
        await mqtt.async_publish(hass, "plant/leak", "ON", retain=True)
        await eventually(lambda: state(leak) == state(alert) == "on", "a leak turns its entity on")
        check(state(smoke) == "off", "and no other sensor's")
        await eventually(lambda: attribute(event, "event_type") == "critical", "an event fires")
        await call("press", "button.plant_acknowledge_all")
        await eventually(lambda: attribute(alert, "acknowledged_by"), "a button acknowledges it")
        await call("press", "button.plant_snooze_for_1_hour")
        await eventually(lambda: attribute(alert, "snoozed_until"), "a button snoozes it")
        await call("set_value", "number.plant_maintenance", value=4)
        await eventually(lambda: state("number.plant_maintenance") == "4", "maintenance begins")
    await eventually(lambda: state(alert) == "unavailable", "a stopped device is unavailable")
    with device_running(folder, url, {"door": "door", "leak": "leak"}):
        await eventually(lambda: state(door) == "off", "an added sensor gets an entity")
        await eventually(lambda: smoke not in registry, "a removed sensor loses its entity")
        await eventually(lambda: state(leak) == "on", "the open alert is still shown")


async def check_discover(hass, folder, url):
    """Both read the same discovery configs and messages, and must agree."""

    async def askance(*arguments):
        return await asyncio.to_thread(subprocess.check_output, [ASKANCE, *arguments], text=True)

    for topic, payload in shop.discovery_messages():
        await mqtt.async_publish(hass, topic, payload, retain=True)
    for device in ("bridge", "Back door", "Sink", "Office", "Heater"):
        topic = f"zigbee2mqtt/{device}/{'state' if device == 'bridge' else 'availability'}"
        await mqtt.async_publish(hass, topic, '{"state": "online"}', retain=True)
    await mqtt.async_publish(hass, "esp-4f2a/status", "online", retain=True)
    for topic, payload in shop.messages(shop.simulate(1)[1], 80, is_first=True):
        await mqtt.async_publish(hass, topic, payload, retain=True)
    topics = [f"--topic={each}/#" for each in ("zigbee2mqtt", "esp-4f2a", "modbus")]
    text = await askance("discover", url, "--for", "2s", *topics)
    (folder / "shop.yaml").write_text(text, "utf-8")
    heard = json.loads(await askance("check", folder / "shop.yaml", "--live", "--for=2s", "--json"))
    sensors = yaml.safe_load(text)["sensors"]
    check(len(sensors) == len(shop.simulate(1)[1]), f"discover finds {len(sensors)} sensors")
    for name, keys in sensors.items():
        state = (found := hass.states.get(keys["column"])) and found.state
        theirs = float({"on": 1, "off": 0, None: "nan", "unavailable": "nan"}.get(state, state))
        ours = heard["sensors"][name]["value"]
        check(math.isclose(ours, theirs), f"{keys['column']} is {state}, and {ours:.8g} here")


async def main():
    logging.getLogger().addHandler(complaints := Complaints())
    with tempfile.TemporaryDirectory() as name, start_broker(folder := Path(name)) as broker:
        hass = await start_core(folder, broker.port)
        try:
            await check_the_devices_entities(hass, folder, broker.url)
            await check_discover(hass, folder, broker.url)
            check(not complaints.lines, "Home Assistant logged no warning or error")
        finally:
            print(*complaints.lines, sep="\n", end="")
            await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main())
