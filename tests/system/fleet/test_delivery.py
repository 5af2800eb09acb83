"""Alerts reach the service exactly once. Numbers are rows of docs/fleet.md's fault table."""

import json
import shutil
import sqlite3

import pytest

from askance.node.actions import Now, Publish
from askance.node.storage import event_log
from askance.node.uplink.alert_publisher import ANNOUNCEMENTS_IN_FLIGHT
from askance.node.uplink.log_uploader import LogUploader
from askance.protocol.limits import BATCH_BYTES
from askance_trainer.fleet import entries
from support import toy
from support.world import World


def on_topic(world, channel):
    return [publish for publish in world.traffic if publish.topic.endswith(f"/{channel}")]


def test_01_broker_returns_wiped_and_the_service_returns_last(world):
    node = world.add()
    node.raise_alerts(30)
    world.step()
    world.set_broker(False)
    world.kill_service()
    node.raise_alerts(30)
    world.release(node, toy.model(1.1))
    world.traffic.clear()
    world.set_broker(True)
    world.run(200)
    assert {p.topic.rpartition("/")[2] for p in world.traffic if p.retain} == {
        "online",
        "state",
        "wanted",
    }
    assert node.troubled_by("no trainer answers")
    world.start_service()
    world.until(lambda: node.status.release == 1)
    world.check(node)
    assert not node.troubled_by("no trainer answers")


def test_02_a_backlog_of_100_000_drains_a_batch_at_a_time(calm_world):
    world = calm_world
    world.set_broker(False)
    node = world.add()
    for _ in range(50):
        node.raise_alerts(1000)
    assert node.status.undelivered == 100_000
    world.passes = lambda publish: None if publish.topic.endswith("/alerts") else publish
    world.set_broker(True)
    while node.status.undelivered:
        world.traffic.clear()
        world.step()
        assert sum(len(p.payload) for p in on_topic(world, "to-trainer")) < 2 * BATCH_BYTES
        assert len(on_topic(world, "alerts")) <= ANNOUNCEMENTS_IN_FLIGHT
    world.check(node)
    assert node.status.lost == 0


def test_03_a_link_that_goes_silent_is_noticed_and_regained(calm_world):
    world, node = calm_world, calm_world.add()
    world.until(lambda: node.status.trainer == "connected")
    world.passes = lambda publish: None
    node.raise_alerts(3)
    world.until(lambda: node.status.trainer == "unreachable", within_s=60)
    world.passes = lambda publish: publish
    world.set_broker(True)
    world.check(node)
    assert len(on_topic(world, "alerts")) == 6 + 6 + 2  # those that never came back went again


def test_other_tools_see_each_alert_once_however_long_the_service_is_away(calm_world):
    world, node = calm_world, calm_world.add()
    world.kill_service()
    node.raise_alerts(20)
    world.run(600)
    node.stop()
    node.start()
    world.run(10)
    seen = [json.loads(publish.payload) for publish in on_topic(world, "alerts")]
    assert [(a["id"], a["end"]) for a in seen] == [(a.id, a.end) for a in node.raised]
    assert seen[0]["sensors"][0]["name"] == "boiler"


def test_an_alert_that_a_throttling_broker_dropped_is_published_again_in_order(calm_world):
    world, node = calm_world, calm_world.add()
    world.run(5)
    passed, drops = [], [True]

    def throttle(publish):
        if publish.topic.endswith("/alerts"):
            if drops and drops.pop():
                return None
            passed.append(json.loads(publish.payload))
        return publish

    world.passes = throttle
    node.raise_alerts(10)
    world.run(20)
    assert len(passed) == 19  # the one that is missing holds up no other
    world.set_broker(False)  # as the link does when an acknowledgement is overdue
    world.set_broker(True)
    world.run(5)
    assert [(a["id"], a["end"]) for a in passed[19:]] == [(a.id, a.end) for a in node.raised]


@pytest.mark.parametrize(
    ("channel", "cause"),
    [("alerts", "does not pass on"), ("to-trainer", "ACL allows"), ("from-trainer", "ACL allows")],
)
def test_05_a_denied_topic_is_reported_and_the_outbox_kept(calm_world, channel, cause):
    world = calm_world
    world.passes = lambda publish: None if publish.topic.endswith(channel) else publish
    node = world.add()
    node.raise_alerts(2)
    world.until(lambda: node.troubled_by(cause))
    world.passes = lambda publish: publish
    world.check(node)
    assert node.status.problems == ()


def test_06_malformed_messages_are_counted_and_change_nothing(calm_world):
    world, node = calm_world, calm_world.add()
    world.run(5)
    junk = [
        b"",
        b"{",
        b"{}",
        b"\x01",
        b"\x01" * 200,
        b"x" * 2**20,
        b'{"a":' * 1500,
        b"{" + b" " * 2**20,
    ]
    for payload in junk:
        world.send(Publish("askance/plant/to-trainer", payload))
        world.send(Publish("askance/plant/from-trainer", payload))
    world.step()
    node.call("receive", "askance/other/from-trainer", b"{}")
    world.service.step([("askance/../to-trainer", b"{}"), ("elsewhere", b"")], world.now)
    assert node.status.refused_messages == len(junk) + 1
    assert world.service.refused_messages == len(junk) + 2
    world.check(node)


@pytest.mark.parametrize("seed", range(4))
def test_08_either_end_killed_at_any_moment(scratch, seed):
    world = World(scratch, seed, loss=0.15)
    node, chance = world.add(), world.random.random
    for _ in range(300):
        node.feed([toy.HOT if chance() < 0.5 else toy.CALM for _ in range(3)])
        if chance() < 0.1:
            node.disk.crash_at = node.disk.moments + world.random.randint(1, 4)
        if chance() < 0.1:
            world.start_service()
        world.step()
    node.disk.crash_at = None
    node.feed([toy.CALM])
    world.check(node)
    stored = world.stored(node)
    assert len(stored) == 2 * len({alert for alert, _ in stored}) > 300  # each began and ended once
    world.close()


def test_08_nothing_is_acknowledged_that_the_service_failed_to_commit(calm_world, monkeypatch):
    world, node = calm_world, calm_world.add()
    world.run(5)
    store = entries.append

    def store_then_fail(*arguments):
        store(*arguments)
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(entries, "append", store_then_fail)
    node.raise_alerts(5)
    world.run(20)
    assert (node.status.undelivered, world.stored(node)) == (10, [])
    monkeypatch.undo()
    world.check(node)


@pytest.mark.parametrize("restored", [False, True], ids=["wiped", "restored from an image"])
def test_09_new_alerts_of_a_device_that_went_back_are_no_duplicates(world, scratch, restored):
    node = world.add()
    node.raise_alerts(5)
    node.stop()
    shutil.copytree(node.folder, scratch / "image")
    node.start().raise_alerts(20)
    world.release(node, toy.model(1.1))
    world.until(lambda: node.status.release == 1)
    world.check(node)
    node.kill()
    shutil.rmtree(node.folder)
    shutil.copytree(scratch / "image", node.folder)
    for path in () if restored else set(node.folder.iterdir()) - {node.folder / "key.json"}:
        path.unlink()
    node.start().raise_alerts(40)
    world.until(lambda: node.status.release == 1)
    world.check(node)


def open_at_service(world):
    with world.operator() as store:
        listed = entries.listing(store, None, only_open=True, notices=False, last=99)
    return [json.loads(body)["id"] for _, body in listed]


def restore(node, image):
    node.kill()
    shutil.rmtree(node.folder)
    shutil.copytree(image, node.folder)
    return node.start()


@pytest.mark.parametrize("lists_them", [True, False], ids=["today's device", "one of 0.1.0"])
@pytest.mark.parametrize("logged", [0, 5], ids=["an empty log", "an older log"])
def test_09_an_alert_that_a_restored_device_has_forgotten_is_ended(
    world, scratch, monkeypatch, logged, lists_them
):
    if not lists_them:
        monkeypatch.setattr(LogUploader, "open_alerts", lambda _: None)
    node = world.add()
    node.raise_alerts(logged)
    node.stop()
    shutil.copytree(node.folder, scratch / "image")
    node.start().feed([toy.HOT])
    forgotten = node.raised[-1].id
    world.run(200)
    assert open_at_service(world) == [forgotten]
    restore(node, scratch / "image")
    world.until(lambda: not open_at_service(world), within_s=200)
    world.check(node)
    assert [end is None for alert, end in world.stored(node) if alert == forgotten] == [True, False]


def test_09_an_alert_is_ended_even_if_no_report_ever_listed_it(calm_world, scratch):
    world, node = calm_world, calm_world.add()
    node.raise_alerts(1)
    world.run(5)
    shutil.copytree(node.folder, scratch / "image")
    node.feed([toy.HOT])
    world.until(lambda: open_at_service(world))
    restore(node, scratch / "image")
    world.until(lambda: not open_at_service(world), within_s=10)


def test_09_the_service_has_just_those_alerts_open_that_a_restored_device_has(world, scratch):
    node = world.add()
    node.feed([toy.HOT])
    node.stop()
    shutil.copytree(node.folder, scratch / "image")
    node.start().feed([toy.CALM, toy.HOT])
    first, _, second = (alert.id for alert in node.raised)
    world.until(lambda: open_at_service(world) == [second])
    restore(node, scratch / "image")
    world.until(lambda: open_at_service(world) == [first])
    node.feed([toy.CALM])
    world.until(lambda: not open_at_service(world))


@pytest.mark.parametrize("lists_them", [True, False], ids=["today's device", "one of 0.1.0"])
def test_reports_and_entries_that_overtake_each_other_end_no_alert(
    scratch, monkeypatch, lists_them
):
    if not lists_them:
        monkeypatch.setattr(LogUploader, "open_alerts", lambda _: None)
    world = World(scratch, loss=0.3)
    node = world.add()
    for reading in [toy.HOT, toy.CALM] * 60:
        node.feed([reading])
        world.run(world.random.choice([1, 2, 3, 31]))
    world.check(node)
    assert world.stored(node) == [(alert.id, alert.end) for alert in node.raised]
    world.close()


def test_09_a_service_restored_from_a_backup_gets_back_what_it_forgot(world, scratch):
    node = world.add()
    world.check(node)
    world.kill_service()
    shutil.copytree(scratch / "fleet", scratch / "backup")
    world.start_service()
    for number in (1, 2):
        world.release(node, toy.model(1 + number / 10))
        world.until(lambda number=number: node.status.release == number)
        node.serve_probation()
        node.raise_alerts(20)
    world.check(node)
    world.kill_service()
    shutil.rmtree(scratch / "fleet")
    shutil.copytree(scratch / "backup", scratch / "fleet")
    assert world.release(node, toy.model(1.5)) == 1  # made before the device is heard from
    world.start_service()
    world.check(node)
    world.until(lambda: world.states(node).get(2) == "live")
    assert "has had release 2" in world.history(node, "release")[-2]["reason"]
    assert world.release(node, toy.model(1.5)) == 3
    world.until(lambda: node.status.release == 3)


def test_17_with_a_full_disk_it_scores_delivers_and_says_so(world):
    node = world.add()
    world.run(30)
    node.disk.full = True
    node.raise_alerts(10)
    assert node.troubled_by("No space left")
    world.until(lambda: len(world.stored(node)) == 20)
    node.disk.full = False
    world.until(lambda: not node.status.problems)
    node.start()
    world.check(node)
    assert sum(b'"type":"alert"' in entry.body for entry in node.store.read(0, 99)) == 22


def test_17_a_disk_that_is_full_from_the_start_loses_nothing_once_it_is_freed(world):
    node = world.add()
    node.raise_alerts(5)
    node.kill()
    (node.folder / "log.sqlite").rename(node.folder / "away")
    (node.folder / "log.sqlite").mkdir()  # which SQLite cannot open
    node.start().raise_alerts(5)
    world.until(lambda: len(world.stored(node)) == 10)
    (node.folder / "log.sqlite").rmdir()
    (node.folder / "away").rename(node.folder / "log.sqlite")
    world.until(lambda: len(world.stored(node)) == 20)
    world.check(node)


@pytest.mark.parametrize("disk_full", [False, True])
def test_17_what_overflows_the_log_is_counted_and_announced(world, monkeypatch, disk_full):
    monkeypatch.setattr(event_log, "MAX_UNSAVED", 50)
    world.set_broker(False)
    node = world.add()
    node.max_entries = 50
    node.start().disk.full = disk_full
    for _ in range(100):
        node.raise_alerts(1)
    node.disk.full = False
    world.set_broker(True)
    world.until(lambda: node.status.undelivered == 0)
    world.check(node)
    assert node.troubled_by(f"dropped before a trainer service had them: {node.status.lost}")
    missing = len(node.raised) - len(world.stored(node))
    assert 150 <= missing <= node.status.lost <= missing + len(node.notices)
    assert len(node.store.read(0, 999)) == 50


def test_17_a_corrupt_database_is_set_aside(world):
    node = world.add()
    world.check(node)
    node.stop()
    (node.folder / "log.sqlite").write_bytes(b"noise" * 2000)
    node.start()
    assert node.troubled_by("the alert log was damaged")
    assert (node.folder / "damaged-log.sqlite").exists()
    world.check(node)


def test_17_a_damaged_page_of_the_log_costs_only_its_own_entries(world):
    world.set_broker(False)
    node = world.add()
    node.raise_alerts(200)
    node.stop()
    with (node.folder / "log.sqlite").open("r+b") as file:
        file.seek(4096 * 15)
        file.write(bytes(4096))
    world.set_broker(True)
    node.start()
    world.until(lambda: node.status.undelivered == 0)
    assert node.troubled_by("entries were recovered")
    assert 380 < len(world.stored(node)) == 400 - node.status.lost < 400


@pytest.mark.parametrize("wall", [0.0, 1_700_000_000.0 - 3600, 4e9])
def test_18_a_jump_of_the_wall_clock_changes_neither_order_nor_updates(world, wall):
    node = world.add()
    node.raise_alerts(3)
    world.run(10)
    world.now = Now(wall, world.now.monotonic)
    node.start().raise_alerts(3)
    world.release(node, toy.model(1.1))
    world.until(lambda: node.status.release == 1)
    world.check(node)
    assert world.stored(node) == [(alert.id, alert.end) for alert in node.raised]


def test_an_open_alert_outlives_a_kill_and_ends_once(world):
    node = world.add()
    node.feed([toy.HOT])
    node.start().feed([toy.HOT, toy.CALM])
    assert [alert.outcome for alert in node.raised] == [None, "recovered"]
    assert node.raised[0].id == node.raised[1].id


def test_an_open_alert_is_ended_aloud_when_its_sensors_leave_the_config(world):
    node = world.add()
    node.feed([toy.HOT])
    node.stream, node.model = toy.Stream("sensors", ("other",), 60.0), None
    node.start()
    assert [alert.outcome for alert in node.raised] == [None, "sensor removed"]
