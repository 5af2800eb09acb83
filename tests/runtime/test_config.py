import contextlib
import json
import math
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from askance.adapters.config import Config, load_config, load_device_config
from askance.adapters.config.suggestions import fields_of
from askance.adapters.trainer_config import load_trainer_config
from askance.adapters.zone import system_zone
from askance.core.errors import AskanceError

ROOT = Path(__file__).parents[2]
SMALLEST = """\
device: plantroom
broker: {url: "mqtt://127.0.0.1:1883"}
model: site.model
interval: 1m
sensors:
  boiler: {topic: tele/boiler/SENSOR, field: DS18B20-1.Temperature}
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "site.yaml"


def load(file, text, encoding="utf-8"):
    file.write_bytes(text.encode(encoding))
    return load_device_config(file)


def mistakes(file, text):
    with pytest.raises(AskanceError) as raised:
        load(file, text)
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_are_relative_to_the_file_as_any_editor_saves_it(file, encoding):
    config = load(file, SMALLEST.replace("\n", "\r\n"), encoding)
    assert (config.model, config.state_dir) == (file.parent / "site.model", file.parent / "state")
    assert (config.stream.sensors, config.stream.period_s) == (("boiler",), 60)


def test_training_needs_no_broker_and_no_topics(file):
    file.write_text("sensors: {meter: {kind: counter, stale_after: never}}\ntraining: {seed: 3}")
    config = load_config(file)
    assert (config.sensors["meter"].stale_after_s, config.training) == (math.inf, {"seed": 3})


def test_names_and_values_stay_as_they_were_typed(file):
    text = "  on: &a {topic: 010, field: 1.10, match: {id: 007}, valid: [0, 1e3]}\n  no: {<<: *a}\n"
    sensors = load(file, SMALLEST + text).sensors
    assert sensors["on"] == sensors["no"]
    found = sensors["on"]
    assert (found.topic, found.field, found.match) == ("010", "1.10", {"id": "007"})
    assert found.valid == (0, 1000)


def test_all_mistakes_come_at_once_with_their_lines_and_no_echoes(file):
    text = """\
device: plant room
broker: {url: "http://ann:secret@host", password: secret}
intervall: 1m
timezone: berlin
false_alarms: 1/week
sensors:
  a: {topic: a/#/b, kind: guage}
  b: {topik: x, valid: [3, 1]}
  c: {field: t}
  c: {field: t}
"""
    report = mistakes(file, text)
    expected = [
        "line 1: device: 'plant room' is not",
        "line 2: broker.password: unknown key; did you mean 'password_file'?",
        "line 2: broker.url: write the broker's address as mqtt://",
        "line 3: intervall: unknown key; did you mean 'interval'?",
        "line 4: timezone: 'berlin' is not a time zone; did you mean 'Europe/Berlin'?",
        "line 5: false_alarms: unknown key; it belongs under alerts",
        "line 7: sensors.a.kind: 'guage' is not known; did you mean 'gauge'?",
        "line 7: sensors.a.topic: in 'a/#/b'",
        "line 8: sensors.b: valid is [lowest, highest]",
        "line 8: sensors.b.topik: unknown key; did you mean 'topic'?",
        "line 10: sensors.c: is given twice",
        "line 10: sensors.c.topic: is required",
    ]
    lines = [line.strip() for line in report.splitlines()[1:]]
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected
    assert "secret" not in report


BOMB = "a: &a [x, x]\n" + "".join(
    f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("# to do\n---\n", "is empty"),
        ("interval: 1m", "broker: is required"),
        ("device:\xa0a\ninterval:\xa01m", "line 1: it has a no-break space"),
        ("device: a\nbroker:\n\xa0\xa0url: x", "line 3: it has a no-break space"),
        (SMALLEST.replace("SENSOR,", "SENSOR\u200b,"), "line 6: it has a zero width space"),
        (SMALLEST + '  "\\ud83d": {topic: a}', "line 7: a \\u escape is only half"),
        ('device: "\\UFFFFFFFF"', "no character"),
        ("- a", "not a list"),
        ("sensors:\n\ta: 1", "not tabs"),
        ("broker: {url: #}", "not valid YAML"),
        ("device: #1", "device: is required"),
        ("\0", "not a text file"),
        ("- " * 5000, "nested too deeply"),
        ("a: &a [*a]", "aliases"),
        (BOMB, "aliases"),
        ("#" * 2**21, "too large"),
        ("training: {a: !!python/name:os.system }", "training.a"),
        (SMALLEST + "stream: {topic: a, rate: 250}", "kind: ecg"),
        (SMALLEST + "selection: {budget: 1, always: [boilr]}", "boilr"),
        (SMALLEST.replace('"}', '", username: a, password_file: a}'), "password_file"),
    ],
    ids=lambda text: text[:20].encode("unicode_escape").decode(),
)
def test_a_bad_file_gets_its_cause(file, text, cause):
    assert cause in mistakes(file, text)


def test_a_config_written_by_a_json_library_keeps_its_emoji(file):
    sensors = {"fridge \N{ICE CUBE}": {"topic": "\N{HOUSE BUILDING}/t", "unit": "k\xa0W"}}
    text = json.dumps({**yaml.safe_load(SMALLEST), "sensors": sensors})
    ((name, sensor),) = load(file, text).sensors.items()
    assert {name: {"topic": sensor.topic, "unit": sensor.unit}} == sensors


SECRET = "hunter2"
SLIPS = [
    *(f"password{mark}{SECRET}" for mark in (":", "=", " ", ": ", ": a,", ": a: ", ": 'a'")),
    *(f"password: {mark}{SECRET}" for mark in ("*", "&", "!", "!a!", "!!", "%", "@", "|", '"\\')),
    *(f"{key}: {SECRET}" for key in ("password_file", "ca_file", "cert_file", "keepalive", "<<")),
    *(f"client_id: {form % SECRET}" for form in ("[!%s a]", "{%s: a}", "[!!int %s]", "[*%s]")),
    f"{SECRET}: a, {SECRET}: b",
]


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize(
    "form",
    ["broker: {url: 'mqtts://h', username: a, %s}", "broker:\n url: mqtts://h\n username: a\n %s"],
    ids=["flow", "block"],
)
def test_no_message_quotes_a_password_however_it_was_mistyped(file, form, slip):
    report = mistakes(file, f"{form % slip}\nnotify: [{{{slip}}}]\n")
    assert "line" in report and SECRET[1:] not in report
    file.write_text(form % slip)
    with pytest.raises(AskanceError) as raised:
        load_trainer_config(file, connecting=True)
    assert SECRET[1:] not in str(raised.value)


def test_a_password_that_strayed_from_its_section_is_not_quoted(file):
    report = mistakes(file, SMALLEST + f"  b: {{topic: b, password:{SECRET}}}")
    assert "line 7: sensors.b.password...: unknown key (write key: value" in report
    assert SECRET not in report


def keys_of(kind):
    if hasattr(kind, "__struct_fields__"):
        for field in fields_of(kind):
            yield field.encode_name
            yield from keys_of(field.type)
    for argument in getattr(kind, "__args__", ()):
        yield from keys_of(argument)


KEYS = sorted(set(keys_of(Config)))
values = st.recursive(
    st.sampled_from(
        ["~", "0", "-1", ".nan", ".inf", "on", "1m", "x", "'#'", "2020-13-01", "!!int x"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(st.sampled_from([*KEYS, "<<"]), inner), max_size=4).map(
            lambda pairs: "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
        )
    ),
)


@given(values)
def test_any_value_under_any_key_loads_or_is_refused_in_words(file, value):
    fields = "".join(f"{field.encode_name}: {value}\n" for field in fields_of(Config))
    with contextlib.suppress(AskanceError):
        assert isinstance(load(file, fields), Config)


@pytest.mark.parametrize("name", ["building.yaml", "ecg.yaml"])
def test_the_example_configs_are_sound(name):
    assert load_device_config(ROOT / "configs" / name).stream.sensors


def test_the_docs_name_every_key():
    pages = " ".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [key for key in KEYS if not re.search(rf"[`.]{key}[`.:]", pages)] == []


def test_the_system_zone_follows_tz(monkeypatch):
    monkeypatch.setenv("TZ", ":/usr/share/zoneinfo/Asia/Tokyo")
    assert system_zone() == "Asia/Tokyo"
