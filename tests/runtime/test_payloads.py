import base64
import json
import math
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from askance.core.payloads.influx import parse_line
from askance.core.payloads.paths import FieldPath
from askance.core.payloads.stamps import read_stamp
from askance.core.payloads.topics import matches
from askance.core.payloads.words import text_to_number
from askance.node.intake.extractor import Extractor
from askance.node.intake.settings import SensorSettings

UTC, BERLIN = ZoneInfo("UTC"), ZoneInfo("Europe/Berlin")
NAN, INF = math.nan, math.inf

scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.text("onf1.e- ", max_size=4)
documents = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "t", "a.b", "0", "state"]), inner)
    ),
)


def extract(payload, on="x", **sensor):
    extractor = Extractor({"s": SensorSettings(topic="#", **sensor)}, UTC, 0)
    extractor.receive(on, payload, False, 0.0)
    return extractor.batch.take()[0], extractor.stats.take_notes().get("s", "")


def test_every_firmware_payload_gives_its_stated_reading(data):
    cases = [json.loads(line) for line in (data / "payloads.jsonl").read_text().splitlines()]
    for case in cases:
        payload = case["payload"].encode()
        field, expected = case["field"], case["expect"]
        readings, _ = extract(
            base64.b64decode(payload) if case.get("encoding") else payload,
            case["topic"],
            field=f"{field}.*" if isinstance(expected, list) and "*" not in field else field,
            match={key: str(value) for key, value in case.get("match", {}).items()},
            time_field=case.get("time_field"),
        )
        found = readings.values[np.isfinite(readings.values)].tolist()
        assert found == ([] if expected is None else np.ravel(expected).tolist()), case
        if "time_field" in case:
            time = pytest.approx(case["expect_time"] or NAN, abs=1e-5, nan_ok=True)
            assert readings.times[0] == time, case
    assert len(cases) > 40


@pytest.mark.parametrize(
    ("payload", "field", "values"),
    [
        (b'\xef\xbb\xbf{"t": 1}', "t", [1]),
        (b'{"t": 1, "unit": "\xb0C"}\0', "t", [1]),
        (b'{"name": "nan inf", "a": -NaN, "b": ovf, "t": 2}', "t", [2]),
        (b'{"a": 1e999, "t": 3}', "t", [3]),
        (b'{"t": 1' + b"0" * 400 + b"}", "t", [INF]),
        (b'{"t": "21.5 \xc2\xb0C"}', "t", [21.5]),
        (b'[{"t": 4}, {"t": 5}]', "-1.t", [5]),
        (b'{"28-01": {"t": 6}}', "*.t", [6]),
        (b"m t=1\nm t=2,u=t\n", "t", [1, 2]),
        (b'{"other": 1}', "t", []),
        (b"unavailable", "t", [NAN]),
        (b"Online", None, []),
        (b'{"state": "offline"}', "t", [NAN]),
        (b'"OPEN"', None, [1]),
        (b"12AB", None, [INF]),
        (b"1_000", None, [INF]),
        (b"1,234", None, [INF]),
    ],
)
def test_readings_in_untidy_payloads(payload, field, values):
    np.testing.assert_equal(extract(payload, field=field)[0].values, values)


@pytest.mark.parametrize(
    ("payload", "topic", "cause"),
    [
        (b"\x08\x01", "spBv1.0/a/DDATA/b", "Sparkplug B"),
        (b"\x08\x01\xff", "x", "binary"),
        (b'{"t": 2', "x", "truncated"),
        (b"[" * 500_000, "x", "nested too deeply"),
        (b"m a=1\n" * 10_001, "x", "10,000 lines"),
        (b'{"t": 1}', "x", "field: 't'"),
        (b"[410, 395]", "x", "field: '0'"),
        (b"overpower", "x", "'overpower'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_payload_is_explained(payload, topic, cause):
    readings, note = extract(payload, topic)
    assert cause in note
    assert not np.isfinite(readings.values).any()


def test_a_filter_and_a_clock_apply_to_the_item_that_a_star_stands_for():
    items = [{"n": n, "v": v, "t": 1.7e9 + v} for v, n in enumerate("abab")]
    payload = json.dumps({"all": items}).encode()
    readings, _ = extract(payload, field="all.*.v", match={"all.*.n": "b"}, time_field="all.*.t")
    assert (readings.values.tolist(), (readings.times - 1.7e9).tolist()) == ([1, 3], [1, 3])


def test_a_sensors_own_words_come_first():
    assert extract(b" Low\n", words={"low": 1, "high": 3})[0].values.tolist() == [1]


@pytest.mark.parametrize(
    "value",
    [
        1773480413,
        "1773480413000",
        1773480413_000000,
        1773480413_000000000,
        "2026-03-14 10:26:53",
        "2026-03-14T09:26:53.000000001Z",
        "2026-03-14T04:26:53-05:00",
    ],
)
def test_one_instant_in_each_spelling(value):
    assert read_stamp(value, BERLIN, 0) == pytest.approx(1773480413, abs=1e-5)


def test_the_hour_that_daylight_saving_repeats_stays_in_order():
    extractor = Extractor({"s": SensorSettings(topic="x", field="v", time_field="t")}, BERLIN, 0)
    for clock in ["01:40", "02:00", "02:20", "02:40", "02:00", "02:20", "02:40", "03:00"]:
        payload = json.dumps({"v": 1, "t": f"2026-10-25T{clock}:00"})
        extractor.receive("x", payload.encode(), False, 0.0)
    assert set(np.diff(extractor.batch.take()[0].times)) == {1200}


@given(st.binary() | documents.map(lambda document: json.dumps(document).encode()))
def test_no_payload_raises_and_sensors_read_together_as_they_do_alone(payload):
    fields = {"a": {}, "b": {}, "a.b": {}, "0": {}, "*.a": {"match": {"*.b": "1"}}}
    sensors = {f: {"field": f, "time_field": "t", **more} for f, more in fields.items()}
    together = Extractor({f: SensorSettings(topic="x", **s) for f, s in sensors.items()}, UTC, 0)
    together.receive("x", payload, False, 0.0)
    readings, _ = together.batch.take()
    for column, sensor in enumerate(sensors.values()):
        alone = extract(payload, **sensor)[0].values
        shared = readings.values[readings.sensors == column]
        assert [v for v in shared if abs(v) < 1e300] == [v for v in alone if abs(v) < 1e300]


@given(st.floats(allow_nan=False), st.sampled_from(["", " ", "\r\n", " kWh", "%"]))
def test_a_printed_number_reads_back(number, ending):
    assert text_to_number(f"{number!r}{ending}") == number


@given(st.lists(st.text("ab.:- ", min_size=1, max_size=3), min_size=1, max_size=3))
def test_any_keys_joined_by_dots_lead_to_their_value(keys):
    document = 7
    for key in reversed(keys):
        document = {key: document, "other": 0}
    assert FieldPath(".".join(keys)).find(document) == 7


@given(st.text("ab ,=", min_size=1), st.text('ab ,="\\'))
def test_escapes_in_line_protocol_read_back(name, text):
    key = name.replace(" ", r"\ ").replace(",", r"\,").replace("=", r"\=")
    quoted = text.replace("\\", r"\\").replace('"', r"\"")
    line = parse_line(f'm,tag={key} {key}="{quoted}",n=-5i 12')
    assert line == {"measurement": "m", "time": 12, "tag": name, name: text, "n": "-5"}


@given(
    st.lists(st.sampled_from(["a", "b", "+", "$S"]), min_size=1, max_size=3),
    st.sampled_from([[], ["#"]]),
    st.lists(st.sampled_from(["a", "b", "", "$S"]), min_size=1, max_size=4),
)
def test_topic_filters_agree_with_paho(levels, ending, topic):
    topic_filter, topic = "/".join(levels + ending), "/".join(topic)
    assert matches(topic_filter, topic) == topic_matches_sub(topic_filter, topic)


@pytest.mark.parametrize("payload", [b'{"contact":true,"t":5}', b'{"contact":"True","t":5}'])
def test_a_sensors_own_words_apply_to_booleans(payload):
    door = SensorSettings(topic="x", field="contact", words={"true": 0, "false": 1})
    extractor = Extractor({"door": door, "t": SensorSettings(topic="x", field="t")}, UTC, 0)
    extractor.receive("x", payload, False, 0.0)
    assert extractor.batch.take()[0].values.tolist() == [0, 5]
    assert extract(b"false", words=door.words)[0].values.tolist() == [1]
