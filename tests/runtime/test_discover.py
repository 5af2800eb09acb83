import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.adapters.config import load_device_config
from askance.node.actions import Now
from askance.node.discovery.config_text import config_text
from askance.node.discovery.survey import Survey
from askance.node.intake.probe import SensorProbe
from support.client import connect
from support.process import askance


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("discover") / "site.yaml"


def discover(file, messages, every_s=60):
    survey = Survey()
    for arrived in (0, every_s):
        for topic, payload in messages:
            survey.receive(topic, payload, False, arrived)
    file.write_text(config_text(survey, "site", {"url": "mqtt://127.0.0.1"}, "UTC"), "utf-8")
    return load_device_config(file)


def probe(config, messages):
    listener = SensorProbe(config.stream, config.sensors, Now(0, 0))
    for topic, payload in messages:
        listener.receive(topic, payload, False, 0)
    return listener.findings(Now(0, 0))


def test_the_config_for_real_firmware_reads_its_sensors_and_leaves_the_clutter_out(data, file):
    cases = [json.loads(line) for line in (data / "payloads.jsonl").read_text().splitlines()]
    messages = [
        (c["topic"], base64.b64decode(c["payload"]) if "encoding" in c else c["payload"].encode())
        for c in cases
    ]
    config = discover(file, messages)
    heard = probe(config, messages)
    assert all(sensor.readings for sensor in heard.values())
    expected = {
        "floor_2_meeting_room_temperature": (21.37, "gauge"),
        "loading_door_contact": (0, "state"),
        "chiller_energy_power_1": (395, "gauge"),
        "chiller_energy_total": (1851.9, "counter"),
        "pump_plug_energy": (312.48, "counter"),
        "air_sds0x1_pm2_5": (7.4, "gauge"),
        "rtl_433_gw1_nexus_th_2_temperature_c": (4.2, "gauge"),
        "bms1_modbus_ahu_1_fan_rpm": (1420, "gauge"),
    }
    assert {n: (heard[n].value, config.sensors[n].kind) for n in expected} == expected
    assert config.sensors["fan_power"].availability == "tele/fan/LWT"
    assert not [name for name in heard if name.endswith(("battery", "_id", "_ts", "f_cnt"))]
    assert "Sparkplug B" in file.read_text()


def test_a_lone_waveform_gives_a_waveform_config(file):
    config = discover(file, [("ward/ecg", json.dumps({"samples": [0] * 65}).encode())], 0.5)
    assert (config.kind, config.waveform.rate_hz, config.waveform.field) == ("ecg", 130, "samples")


NOW_S = 1_799_077_770


@given(
    st.sampled_from(["id", "tagId", "point_id", "name", "address", "value_type"]),
    st.permutations(range(3)),
    st.sampled_from([NOW_S, NOW_S * 1000, str(NOW_S * 10**9), "2027-01-04T15:49:30Z"]),
)
def test_list_items_are_picked_by_their_id_in_whatever_order_they_come(file, key, order, stamp):
    items = [{"unit": "bar", key: f"PLC.{n}x", "v": n, "q": True, "t": stamp} for n in range(3)]
    config = discover(file, [("plc", json.dumps({"at": stamp, "values": items}).encode())])
    later = json.dumps({"values": [items[n] for n in order[:2]]}).encode()
    heard = probe(config, [("plc", later)])
    assert {s.match[f"values.*.{key}"]: heard[n].value for n, s in config.sensors.items()} == {
        f"PLC.{n}x": n if n in order[:2] else None for n in range(3)
    }
    assert len(config.sensors) == 3


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        ({"temperature": 21, "battery": 97, "voltage": 2985}, ["temperature"]),
        ({"temperature": 21, "voltage": 3015}, ["temperature"]),
        ({"tempc": 21, "batt": 80, "volt": 2.9}, ["tempc"]),
        ({"t": 21, "BatV": 3.6, "batteryVoltage": 3.6, "vbat": 3.6, "Vcc": 3.3}, ["t"]),
        ({"t": 21, "lastSeen": 5, "when": NOW_S}, ["t"]),
        ({"voltage": 231, "power": 40}, ["power", "voltage"]),
        ({"voltage": 231, "battery": 100}, ["voltage"]),
        ({"voltage": 2.5, "bath": 38}, ["bath", "voltage"]),
        ({"energy_wh": NOW_S, "air_quality": 3}, ["air_quality", "energy_wh"]),
        ({"values": [{"id": "Battery", "v": 3}, {"id": 7, "v": 1}]}, ["values.*.v"]),
    ],
)
def test_neither_clocks_nor_batteries_are_taken_for_sensors(file, payload, fields):
    config = discover(file, [("zigbee2mqtt/hall", json.dumps(payload).encode())])
    assert [sensor.field for sensor in config.sensors.values()] == fields


names = st.text("a:#{}[],'\"\\ .é\u2028\n&*!-0", max_size=6)


@given(names.filter(lambda text: not set(text) & set("#\n")), names, names)
def test_no_topic_key_or_value_can_escape_into_the_config(file, topic, key, sender):
    messages = [(f"x{topic}", json.dumps({"device": sender, "t": 1, f"k{key}": 2}).encode())]
    config = discover(file, messages)
    assert {sensor.topic for sensor in config.sensors.values()} == {f"x{topic}"}
    assert {heard.value for heard in probe(config, messages).values()} in ({1}, {1, 2})
    assert config.interval_s == 60


def test_check_shows_each_sensors_value_or_why_it_has_none(broker, tmp_path):
    sensors = {
        "kept": {"topic": "a", "field": "t"},
        "wrong_field": {"topic": "a", "field": "x"},
        "out_of_range": {"topic": "a", "field": "t", "valid": [0, 10]},
        "wrong_topic": {"topic": "b"},
        "polled": {"topic": "c", "poll": {"topic": "c", "payload": "ON"}},
    }
    config = {"device": "d", "broker": {"url": broker.url}, "interval": "1m", "sensors": sensors}
    (tmp_path / "c.yaml").write_text(json.dumps({**config, "model": "later.model"}))
    with connect(broker) as link:
        link.publish("a", b'{"t": 85}', retain=True)
    done = askance("check", tmp_path / "c.yaml", "--live", "--for", "2s", "--json")
    report = json.loads(done.stdout)
    found = report["sensors"]
    assert [sensor["value"] for sensor in found.values()] == [85, None, None, None, 1]
    assert found["kept"]["age_s"] is None is not found["polled"]["age_s"]
    causes = ["retained", "none with this field", "not a valid reading", "nothing came on b"]
    assert all(cause in s["note"] for cause, s in zip(causes, found.values(), strict=False))
    assert "later.model" in report["warnings"][0]
    offline = askance("check", tmp_path / "c.yaml", "--json")
    assert (offline.returncode, json.loads(offline.stdout)["ok"]) == (2, False)


def test_discover_names_a_broker_that_is_silent_or_gone(broker):
    silent = askance("discover", broker.url, "--for", "0.1s")
    broker.kill()
    gone = askance("discover", broker.url)
    assert (silent.returncode, gone.returncode, silent.stdout) == (2, 2, "")
    assert "no reading" in silent.stderr
    assert "connection refused" in gone.stderr
