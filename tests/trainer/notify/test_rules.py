"""Who is told what and when, with a real database, real Apprise and a made-up clock."""

import contextlib
import itertools
import json
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.adapters.notify_config import read_receivers
from askance.core.errors import AskanceError
from askance.core.events import Alert, Finding, Notice
from askance.node.actions import Now
from askance.protocol.entries import write_event
from askance.protocol.messages import Entry, Position
from askance_trainer.fleet import entries
from askance_trainer.fleet.store.fleet_store import open_store
from askance_trainer.notify.incidents import MAX_ENDED
from askance_trainer.notify.notifier import make_notifiers
from support.receivers import SECRET, start_mail_server, start_webhook

NOON = 1_700_049_600.0  # UTC
HOUR = 3600


class Site:
    def __init__(self, store, hook):
        self.store, self.hook, self.now = store, hook, Now(NOON, 0.0)
        self._alerts, self._numbers = {}, itertools.count(1)
        store.database.execute("PRAGMA synchronous=OFF")
        for name, group in (("plant", None), ("shop", "shops")):
            store.devices.approve(name, "key", group)

    def start(self, **keys):
        receivers = read_receivers([{"url": self.hook.url, "timezone": "UTC"} | keys])
        (self.notifier,) = make_notifiers(receivers, self.store, self.now)
        return self

    def log(self, event, device="plant"):
        position = Position(number := next(self._numbers), str(number))
        entries.append(self.store, device, [Entry(position, write_event(event, device, "entry"))])

    def alert(self, name, device="plant", **fields):
        """Raises the alert of that sensor, or publishes it again with other fields."""
        alert = self._alerts.get(name) or Alert(
            id=name,
            kind="limit",
            start=self.now.wall,
            peak=2.0,
            sensors=(Finding(name, 1.0, 0.0),),
            message=f"{name} is too high",
        )
        self._alerts[name] = msgspec.structs.replace(alert, **fields)
        self.log(self._alerts[name], device)

    def end(self, name, device="plant"):
        self.alert(name, device, end=self.now.wall, outcome="recovered")

    def report(self, device="plant"):
        sql = "UPDATE devices SET seen = ? WHERE name = ?"
        self.store.database.execute(sql, [self.now.wall, device])

    def after(self, seconds=1):
        """The titles that are sent then."""
        self.now, before = Now(*(each + seconds for each in self.now)), len(self.hook.messages)
        self.notifier.read(self.store, self.now)
        self.notifier.send(self.now)
        return self.hook.titles[before:]


@contextlib.contextmanager
def open_site():
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with (
        tempfile.TemporaryDirectory(dir=in_memory) as folder,
        open_store(Path(folder)) as store,
        start_webhook() as hook,
    ):
        yield Site(store, hook)


@pytest.fixture
def site():
    with open_site() as made:
        yield made


def test_an_incident_is_told_once_again_if_it_worsens_and_once_at_its_end(site):
    site.start().alert("freezer")
    site.log(Notice("model", NOON, "a new model"))
    assert site.after() == ["[warning] plant: freezer (limit)"]
    site.alert("freezer", message="freezer and fridge are too high")
    assert site.after(2 * HOUR) == []
    site.alert("freezer", severity="critical")
    assert site.after() == ["[now critical] plant: freezer (limit)"]
    for severity in ("warning", "critical"):
        site.alert("freezer", severity=severity)
        assert site.after() == []
    site.end("freezer")
    assert site.after() == ["[ended] plant: freezer (limit)"]
    site.end("freezer")  # by the service, and then by the device
    assert site.after(2 * HOUR) == []
    assert [message["type"] for message in site.hook.messages] == ["warning", "failure", "success"]
    assert "freezer is too high\nSince 2023-11-15 12:00 UTC." in site.hook.messages[0]["message"]


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({}, "bcd"),
        ({"severity": "info"}, "abcd"),
        ({"severity": "critical"}, "c"),
        ({"groups": ["shops"]}, "d"),
        ({"devices": ["plant"]}, "bc"),
        ({"devices": ["plant"], "groups": ["shops"]}, "bcd"),
    ],
)
def test_a_receiver_hears_of_its_severities_devices_and_groups(site, keys, told):
    site.start(**keys)
    for name, severity in zip("abc", ("info", "warning", "critical"), strict=True):
        site.alert(name, severity=severity)
    site.alert("d", "shop")
    site.after()
    (message,) = site.hook.messages
    assert "".join(name for name in "abcd" if f"{name} is too high" in message["message"]) == told


def test_quiet_hours_hold_all_but_the_critical_until_the_local_morning(site):
    site.start(quiet_hours="20:00-07:00", timezone="Asia/Tokyo", remind=0)  # 21:00 there
    site.alert("fan")
    site.alert("door")
    site.end("door")
    assert site.after() == []
    site.alert("leak", severity="critical")
    assert site.after() == ["[critical] plant: leak (limit)"]
    assert site.after(10 * HOUR - 60) == []
    assert site.after(60) == ["[warning] plant: fan (limit) (and 1 more)"]
    assert "[warning, now ended] plant: door" in site.hook.messages[-1]["message"]


def test_a_critical_alert_is_repeated_until_it_is_acknowledged(site):
    site.start(remind="30m").alert("leak", severity="critical")
    site.alert("fan")
    site.after()
    reminder = ["[still critical, not acknowledged] plant: leak (limit)"]
    assert [site.after(900) for _ in range(4)] == [[], reminder, [], reminder]
    site.alert("leak", snoozed_until=site.now.wall + 2 * HOUR)
    assert [site.after(HOUR) for _ in range(2)] == [[], reminder]
    site.alert("leak", acknowledged_by="caretaker")
    assert site.after(24 * HOUR) == []


def test_a_snoozed_alert_is_told_only_if_it_outlasts_its_snooze(site):
    site.start()
    for name in ("brief", "lasting"):
        site.alert(name, snoozed_until=NOON + HOUR)
    assert site.after() == []
    site.end("brief")
    assert site.after(HOUR) == ["[warning] plant: lasting (limit)"]


def test_a_silent_device_is_told_of_but_not_blamed_for_the_services_own_stop(site):
    site.report()
    site.now = Now(NOON + 24 * HOUR, 0.0)
    assert site.start().after(299) == []
    assert site.after(2) == ["[warning] plant: offline"]
    assert site.start().after(HOUR) == []
    site.report()
    assert site.after() == ["[ended] plant: offline"]
    site.report()
    site.now = Now(site.now.wall + 24 * HOUR, site.now.monotonic)  # the clock is set
    assert site.after() == []


def test_a_new_receiver_or_group_member_begins_with_what_is_open(site):
    for device in ("plant", "shop"):
        site.alert(f"old {device}", device)
        site.end(f"old {device}", device)
        site.alert(f"open {device}", device)
    assert site.start(groups=["shops"]).after() == ["[warning] shop: open shop (limit)"]
    site.store.devices.set_group("plant", "shops")
    assert site.after() == ["[warning] plant: open plant (limit)"]


def test_a_revoked_device_brings_no_reminder(site):
    site.start().alert("leak", severity="critical")
    site.report()
    site.after()
    site.store.devices.revoke("plant")
    assert site.after(2 * HOUR) == []


def test_a_dead_endpoint_is_tried_ever_less_often_and_then_gets_one_message(site, caplog):
    caplog.set_level(1)
    site.start().hook.status = 503
    with site.store.transaction():
        for number in range(MAX_ENDED + 200):
            site.alert(f"door {number}")
            site.end(f"door {number}")
    site.alert("leak", severity="critical")
    for _ in range(60):
        site.after(10)
    assert 5 <= site.hook.requests <= 8
    site.start().hook.status = 200
    assert site.after() == ["[critical] plant: leak (limit) (and 1,200 more)"]
    assert site.hook.messages[0]["message"].startswith("1,181 are not shown")
    assert site.after(600) == []
    assert "notify entry 1: the endpoint answered with HTTP status 503" in caplog.text
    stored = b"".join(path.read_bytes() for path in site.store.folder.rglob("*.json"))
    assert SECRET not in caplog.text + stored.decode()
    assert "127.0.0.1" not in caplog.text


def test_a_flapping_alert_is_no_flood_even_across_restarts_and_delays_no_critical_one(site):
    for number in range(60):
        site.start().alert(f"door {number}")
        site.after(30)
        site.end(f"door {number}")
        site.after(30)
    assert len(site.hook.messages) <= 10 + 12
    site.alert("leak", severity="critical")
    assert site.after()[0].startswith("[critical] plant: leak")
    text = "".join(message["message"] for message in site.hook.messages)
    assert text.count("Ended at") == 60


STEPS = st.sampled_from(["warning", "critical", "end", "restart", "fail", "mend", "wait"])


@settings(max_examples=25)
@given(st.lists(st.tuples(STEPS, st.sampled_from("ab")), min_size=8, max_size=30))
def test_whatever_fails_each_incident_is_told_in_order_and_nothing_twice(steps):
    with open_site() as site:
        site.start(remind=0)
        names, current, worst = (f"s{number}x" for number in itertools.count()), {}, {}
        for step, sensor in [*steps, ("end", "a"), ("end", "b"), ("mend", "a")]:
            if step in ("warning", "critical"):
                name = current[sensor] = current.get(sensor) or next(names)
                site.alert(name, severity=step)
                worst[name] = min(step, worst.get(name, step))
            elif step == "end" and sensor in current:
                site.end(current.pop(sensor))
            elif step == "restart":
                site.start(remind=0)
            elif step in ("fail", "mend"):
                site.hook.status = 500 if step == "fail" else 200
            site.after(HOUR if step in ("wait", "mend") else 1)
        for name, severity in worst.items():
            told = []
            for message in site.hook.messages:
                several = "more)" in message["title"]
                lines = message["message"].splitlines() if several else [message["title"]]
                told += [line[1:].split("]")[0] for line in lines if f": {name} (" in line]
            assert told in (
                [f"{severity}, now ended"],
                ["warning", "ended"],
                [severity, "ended"],
                ["warning", f"now {severity}", "ended"],
            )


def test_a_damaged_record_starts_afresh_and_a_newer_one_is_refused(site):
    site.start().alert("fan")
    site.after()
    (path,) = (site.store.folder / "notified").iterdir()
    path.write_text("{")
    assert site.start().after() == ["[warning] plant: fan (limit)"]
    path.write_text(json.dumps({"format": 2}))
    with pytest.raises(AskanceError, match="upgrade askance"):
        site.start()


def test_a_sensors_name_stays_text_in_a_mail_and_in_a_chat(site):
    name = "<b>x</b>\r\nBcc: other@example.org @everyone <!here> [a](b)"
    site.alert(name)
    with start_mail_server() as mailbox:
        site.start(url=f"{mailbox.url}&format=html").after()
    (mail,) = mailbox.messages
    assert mail["Bcc"] is None
    assert "&lt;b&gt;x&lt;/b&gt;" in mail.get_body("html").get_content()
    site.start().after()
    sent = site.hook.titles[0] + site.hook.messages[0]["message"]
    assert "<b>x</b>\\r\\nBcc: other@example.org" in sent
    assert [markup for markup in ("@everyone", "<!here>", "](") if markup in sent] == []
