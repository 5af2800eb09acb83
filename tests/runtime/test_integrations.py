import json
import logging
import re
import subprocess
import sys

import jinja2
import msgspec
import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from askance.adapters.config.device import HomeAssistantSettings
from askance.adapters.home_assistant import HomeAssistant
from askance.adapters.logs import RateLimit
from askance.adapters.mqtt import Counts
from askance.adapters.prometheus import DeviceMetrics
from askance.core.errors import AskanceError
from askance.core.events import Alert, Finding
from askance.node.intake.stats import IntakeStats
from askance.protocol.status import Status

AWKWARD = 'a "b" \\ {{ 1 }}\nc'
STATUS = Status(
    **dict.fromkeys(Status.__struct_fields__, 0)
    | {"device": "plant.room", "version": "1.0", "phase": "watching", "score": None}
    | {"model": "abc", "provider": "cpu", "download": None, "problems": (), "maintenance": ()}
)
ALERT = Alert(
    id="a1", kind="step", start=5, peak=2, sensors=(Finding(AWKWARD, 1, 2),), message="x" * 300
)
PRESS = "askance/plant.room/home-assistant/press"


def home(sensors=(), removed=(), **settings):
    return HomeAssistant("plant.room", HomeAssistantSettings(True, **settings), sensors, removed)


def pressed(assistant, payload, retained=False):
    return [(c.verb, c.alert) for c in assistant.receive(PRESS, payload, retained, 1000.0)]


def sent(assistant, alerts=(), at=0, **changes):
    messages = assistant.update(msgspec.structs.replace(STATUS, **changes), list(alerts), at)
    assert all(message.retain for message in messages)
    return {message.topic: json.loads(message.payload) for message in messages}


def test_discovery_has_what_home_assistant_requires():
    messages = sent(home([AWKWARD], buttons=True), [ALERT], retraining=True)
    (topic, config), *_ = messages.items()
    assert re.fullmatch(r"homeassistant/device/[\w-]+/config", topic)
    assert config["device"]["identifiers"] and config["origin"]["name"]
    components = config["components"].values()
    assert len({component["unique_id"] for component in components}) == len(components)
    assert [component["platform"] for component in components].count("button") == 4
    for component in components:
        for key in re.findall(r"value_json\.(\w+)", json.dumps(component)):
            assert key in messages[component["state_topic"]]
    state = messages[config["components"]["alert"]["state_topic"]]
    assert (state["alert"], state["score"], len(state["message"])) == ("ON", None, 255)
    model = messages[config["components"]["model"]["state_topic"]]
    assert (model["installed_version"], model["latest_version"]) == ("0", "1")


def test_scores_are_paced_alerts_are_not_and_a_restart_gets_everything_again():
    assistant = home()
    assert len(sent(assistant, score=0.1)) == 3
    assert not sent(assistant, at=1, score=0.2)
    assert [state["score"] for state in sent(assistant, [ALERT], 2, score=2).values()] == [2]
    assistant.receive("homeassistant/status", b"online", False, 0)
    assert len(sent(assistant, [ALERT], 3, score=2)) == 3


def test_a_press_needs_buttons_an_open_alert_and_a_fresh_message():
    assistant = home(buttons=True)
    assert PRESS in assistant.subscriptions
    assert PRESS not in home().subscriptions
    assert not pressed(assistant, b"normal")
    sent(assistant, [ALERT])
    assert not pressed(assistant, b"normal", retained=True)
    assert pressed(assistant, b"fault") == [("fault", "a1")]
    sent(assistant, [ALERT, replace(ALERT, id="a2", start=6)])
    assert pressed(assistant, b"snooze") == [("snooze", "a2")]
    assert pressed(assistant, b"acknowledge") == [("acknowledge", "a1"), ("acknowledge", "a2")]


@pytest.mark.parametrize(
    "payload", [b"other", b"\xff", b"[" * 5000, b" " * 9000, b'{"action": "snooze", "for": "soon"}']
)
def test_a_press_that_cannot_be_read_is_refused(payload):
    with pytest.raises(AskanceError):
        pressed(home(buttons=True), payload)


def test_the_maintenance_control_sets_and_ends_a_period():
    assistant = home(["boiler"], buttons=True)
    control = next(iter(sent(assistant).values()))["components"]["maintenance"]
    template = jinja2.Template(control["command_template"])
    (command,) = assistant.receive(PRESS, template.render(value=48).encode(), False, 1000.0)
    assert (command.verb, command.terms.end) == ("maintenance", 1000 + 48 * 3600)
    assert pressed(assistant, template.render(value=0).encode()) == [("end-maintenance", "")]


def test_each_sensor_has_a_problem_entity_and_its_name_stays_text():
    messages = sent(home([AWKWARD, "boiler"]), [ALERT])
    shown = {
        each["name"]: jinja2.Template(each["value_template"]).render(
            value_json=messages[each["state_topic"]]
        )
        for key, each in next(iter(messages.values()))["components"].items()
        if key.startswith("sensor_")
    }
    assert shown == {f"{AWKWARD} problem": "ON", "boiler problem": "OFF"}


def test_the_entity_of_a_removed_sensor_is_deleted():
    first, second, *_ = home(["boiler"], ["lobby"]).update(STATUS, [], 0)
    deleting, kept = (json.loads(each.payload)["components"] for each in (first, second))
    assert [deleting[key] for key in deleting.keys() - kept] == [{"platform": "binary_sensor"}]


def test_an_event_tells_of_each_new_or_worse_alert_once():
    assistant = home()
    assistant.already_told([replace(ALERT, id="old")])
    critical, asleep = replace(ALERT, severity="critical"), replace(ALERT, id="z", snoozed_until=9)
    for alert in (replace(ALERT, id="old"), ALERT, ALERT, critical, ALERT, critical, asleep):
        assistant.note(alert)
    assistant.note(replace(critical, end=7))
    assistant.note(replace(asleep, snoozed_until=None))
    events = [each for each in assistant.update(STATUS, [], 0) if each.topic.endswith("/event")]
    assert not any(each.retain for each in events)
    told = [(body["id"], body["event_type"]) for body in (json.loads(e.payload) for e in events)]
    assert told == [("a1", "warning"), ("a1", "critical"), ("z", "warning")]
    assert not assistant.update(STATUS, [], 1)


def test_prometheus_reads_the_page_and_sensor_names_stay_text():
    metrics = DeviceMetrics()
    metrics.update(
        STATUS, {AWKWARD: 0.5, "silent": None}, Counts(1, 9, 2, 0, 0), True, IntakeStats()
    )
    page = generate_latest(metrics)
    families = {family.name: family for family in text_string_to_metric_families(page.decode())}
    assert [(s.labels, s.value) for s in families["askance_sensor_surprise"].samples] == [
        ({"sensor": AWKWARD}, 0.5)
    ]
    assert families["askance_score"].samples == []
    dropped = families["askance_dropped_messages"]
    assert (dropped.type, dropped.samples[0].value) == ("counter", 2)


def test_the_prometheus_library_is_not_loaded_until_it_is_turned_on():
    script = "import sys, askance.adapters.process; print('prometheus_client' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_repeated_and_flooding_log_lines_are_held_back_and_counted_but_events_are_not():
    limit = RateLimit()

    def passed(texts, at, **extra):
        records = [logging.makeLogRecord({"msg": t, "created": at, **extra}) for t in texts]
        return [record.getMessage() for record in records if limit.filter(record)]

    assert passed("aaa", 100) == ["a"]
    assert passed("a", 161) == ["a (earlier lines held back: 2)"]
    assert len(passed(map(str, range(1000)), 170)) < 200
    assert passed("aa", 171, event={}) == ["a", "a"]
