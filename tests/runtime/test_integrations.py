import json
import logging
import re
import subprocess
import sys

import msgspec
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from askance.adapters.config.device import HomeAssistantSettings
from askance.adapters.home_assistant import HomeAssistant
from askance.adapters.logs import RateLimit
from askance.adapters.mqtt import Counts
from askance.adapters.prometheus import DeviceMetrics
from askance.core.events import Alert, Finding
from askance.node.intake.stats import IntakeStats
from askance.protocol.status import Status

AWKWARD = 'a "b" \\ {{ 1 }}\nc'
STATUS = Status(
    **dict.fromkeys(Status.__struct_fields__, 0)
    | {"device": "plant.room", "version": "1.0", "phase": "watching", "score": None}
    | {"model": "abc", "provider": "cpu", "download": None, "problems": ()}
)
ALERT = Alert(
    id="a1", kind="step", start=5, peak=2, sensors=(Finding(AWKWARD, 1, 2),), message="x" * 300
)
PRESS = "askance/plant.room/home-assistant/press"


def home(**settings):
    return HomeAssistant("plant.room", HomeAssistantSettings(True, **settings))


def sent(assistant, alerts=(), at=0, **changes):
    messages = assistant.update(msgspec.structs.replace(STATUS, **changes), list(alerts), at)
    assert all(message.retain for message in messages)
    return {message.topic: json.loads(message.payload) for message in messages}


def test_discovery_has_what_home_assistant_requires():
    messages = sent(home(buttons=True), [ALERT], retraining=True)
    (topic, config), *_ = messages.items()
    assert re.fullmatch(r"homeassistant/device/[\w-]+/config", topic)
    assert config["device"]["identifiers"] and config["origin"]["name"]
    components = config["components"].values()
    assert len({component["unique_id"] for component in components}) == len(components)
    assert [component["platform"] for component in components].count("button") == 2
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
    assistant.receive("homeassistant/status", b"online", False)
    assert len(sent(assistant, [ALERT], 3, score=2)) == 3


def test_a_press_needs_buttons_an_open_alert_and_a_fresh_message():
    assistant = home(buttons=True)
    assert PRESS in assistant.subscriptions
    assert PRESS not in home().subscriptions
    assert assistant.receive(PRESS, b"normal", False) is None
    sent(assistant, [ALERT])
    assert assistant.receive(PRESS, b"normal", True) is None
    assert assistant.receive(PRESS, b"other", False) is None
    assert assistant.receive(PRESS, b"fault", False) == ("a1", "fault")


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
