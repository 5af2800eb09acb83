"""What `discover` makes of Home Assistant's discovery configs."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.adapters.config import load_device_config
from askance.node.actions import Now
from askance.node.discovery.config_text import config_text
from askance.node.discovery.survey import Survey
from askance.node.discovery.templates import read_template
from askance.node.intake.probe import SensorProbe
from askance.node.intake.ranges import describe_misfit
from support import shop
from support.client import connect
from support.process import askance


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("entities") / "site.yaml"


def discover(file, platform, keys):
    survey, config = Survey(), {"name": "x", "stat_t": "t", "unit_of_meas": "V"} | keys
    survey.receive(f"homeassistant/{platform}/x/config", json.dumps(config).encode(), True, 0)
    survey.receive("other", b"1", False, 0)
    file.write_text(config_text(survey, "site", {"url": "mqtt://127.0.0.1"}, "UTC"), "utf-8")
    return load_device_config(file)


@pytest.mark.parametrize(
    ("platform", "keys", "payload", "value"),
    [
        ("sensor", {"val_tpl": "{{value_json['a b'].c[1]|float(0)}}"}, '{"a b":{"c":[1,2]}}', 2),
        ("sensor", {"val_tpl": "{{ value | int / 10 }}"}, "215", 21.5),
        ("sensor", {"val_tpl": "{{ value_json.w | multiply(0.01)|round(2) }}"}, '{"w":50}', 0.5),
        ("sensor", {"val_tpl": "{{ value | float / 1000000 }}"}, "2000000", 2),
        ("sensor", {"dev_cla": "enum", "ops": ["idle", "Heat"]}, "Heat", 1),
        ("binary_sensor", {"pl_on": "closed", "pl_off": "ajar"}, "ajar", 0),
        ("binary_sensor", {"pl_on": 1, "pl_off": "0"}, "1", 1),
        ("binary_sensor", {"pl_on": False, "pl_off": True}, "false", 1),
        ("binary_sensor", {"val_tpl": "{{ 'OFF' if value_json.c else 'ON' }}"}, '{"c":true}', 0),
        ("binary_sensor", {"val_tpl": "{%if not value_json%}ON{%else%}OFF{%endif%}"}, "true", 0),
        ("switch", {"pl_on": "1", "pl_off": "0", "stat_on": "up", "stat_off": "down"}, "up", 1),
    ],
)  # fmt: skip
def test_a_message_is_read_as_home_assistant_reads_it(file, platform, keys, payload, value):
    config = discover(file, platform, keys)
    probe = SensorProbe(config.stream, config.sensors, Now(0, 0))
    probe.receive("t", payload.encode(), False, 0)
    assert probe.findings(Now(0, 0))["x"].value == pytest.approx(value)


@pytest.mark.parametrize(
    ("platform", "keys", "reason"),
    [
        ("sensor", {"val_tpl": "{{ value | float * 1.8 + 32 }}"}, "no equivalent"),
        ("sensor", {"val_tpl": "{{ value | float / 0 }}"}, "no equivalent"),
        ("sensor", {"val_tpl": "{{ value_json.a.split(',')[0] }}"}, "no equivalent"),
        ("sensor", {"dev_cla": "battery"}, "about the device"),
        ("sensor", {"en": False}, "disabled"),
        ("sensor", {"unit_of_meas": None}, "not known to be a number"),
        ("binary_sensor", {"off_dly": 30}, "timer"),
        ("binary_sensor", {"pl_on": 0, "pl_off": 1}, "numbers other than"),
    ],
)
def test_an_entity_that_would_be_misread_is_left_out_with_its_reason(file, platform, keys, reason):
    assert list(discover(file, platform, keys).sensors) == ["other"]
    assert reason in next(line for line in file.read_text().splitlines() if "# x:" in line)


texts = st.text("a:#{}[],'\"\\ .é\u2028\n&*!-0~/", max_size=6)
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("t~n"), inner),
    max_leaves=3,
)
KEYS = "name stat_t unit_of_meas pl_on ops exp_aft avty avty_t dev ~ obj_id val_tpl cmps dev_cla"


@given(
    st.sampled_from(["sensor", "binary_sensor", "device"]),
    st.dictionaries(st.sampled_from(KEYS.split()), texts | anything, max_size=3),
)
def test_no_discovery_config_can_break_the_config(file, platform, keys):
    config = discover(file, platform, keys)
    assert len(config.sensors) <= 2
    assert any(sensor.topic == "other" for sensor in config.sensors.values())


@given(st.lists(st.sampled_from([*"()[]./*|'10 ", "value_json", "not ", " if ", " else ", "int"])))
def test_a_template_is_read_or_declined(parts):
    template = read_template("{{" + "".join(parts) + "}}")
    assert template is None or "value_json" in parts


def test_retained_configs_alone_give_a_config_even_for_some_topics_only(broker, file):
    with connect(broker) as link:
        for topic, payload in shop.discovery_messages():
            link.publish(topic, payload, retain=True)
    done = askance("discover", broker.url, "--for", "0.5s", "--topic", "modbus/#")
    file.write_text(done.stdout, "utf-8")
    assert {n: (s.kind, s.unit, s.column) for n, s in load_device_config(file).sensors.items()} == {
        "meter_energy": ("counter", "kW", "sensor.meter_energy"),
        "meter_pump": ("state", None, "binary_sensor.meter_pump"),
    }


@given(st.floats(0.01, 1e4), st.floats(0.01, 0.9), st.booleans(), st.integers(0, 499))
def test_a_learned_reading_fits_and_a_thousandfold_one_does_not(level, spread, rests, row):
    frames = level * np.random.default_rng(0).uniform(1 - spread, 1 + spread, 500)
    value = float(np.clip(frames[row], *np.quantile(frames, [0.01, 0.99])))
    frames = np.append(frames, [np.nan, np.inf, *[0] * 500 * rests])
    for kind in ("gauge", "counter"):
        assert describe_misfit(value, kind, frames) is None
        assert describe_misfit(value * 1000, kind, frames).endswith("scale by 0.001")
        assert describe_misfit(value / 1000, kind, frames).endswith("scale by 1000")
