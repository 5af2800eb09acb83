"""Releases: interrupted anywhere, bad in every way, and rolled back."""

import numpy as np
import pytest
from msgspec.structs import replace

from askance.core.errors import AskanceError
from askance.core.model import Stream
from askance.node.actions import Publish
from askance.node.updates.updater import MAX_STARTS
from askance.protocol import limits
from askance.protocol.bundle import SelfTest, model_id
from askance.protocol.formats import with_checksum
from askance.protocol.messages import BlobRef
from askance_trainer.fleet import commands, releases, rollouts
from support import toy
from support.world import Crash, World

OLD, NEW, FLOOD = toy.model(), toy.model(1.1, size=120_000), toy.model(3.0, size=120_000)
ONES = np.ones(2, np.float32)


def install(world, node, data):
    number = world.release(node, data)
    world.until(lambda: node.status.release == number)
    node.serve_probation()
    world.until(lambda: world.states(node)[number] == "live")


def bytes_down(world):
    return sum(len(p.payload) for p in world.traffic if p.topic.endswith("from-trainer"))


def test_a_release_is_on_probation_then_committed_and_outlives_a_restart(world):
    node = world.add()
    world.release(node, NEW)
    world.until(lambda: world.states(node).get(1) == "probation")
    node.serve_probation()
    assert (node.status.phase, node.status.rows) == ("watching", 60)
    world.until(lambda: world.states(node)[1] == "live")
    assert (node.start().status.model, node.status.phase) == (model_id(NEW), "watching")


def test_04_chunks_too_large_for_the_broker_give_way_to_small_ones(calm_world):
    world = calm_world
    world.passes = lambda publish: publish if len(publish.payload) < 8192 else None
    node = world.add()
    world.release(node, NEW)
    world.run(10)
    world.check(node)
    assert node.status.release == 0
    world.until(lambda: node.status.release == 1)
    assert node.said("max_packet_size")


def test_10_chunks_lost_doubled_reordered_and_corrupt_in_both_directions(world, monkeypatch):
    def corrupt(publish):
        if len(publish.payload) < 10_000 or world.random.random() > 0.2:
            return publish
        return Publish(publish.topic, publish.payload[:-1] + bytes([publish.payload[-1] ^ 1]))

    monkeypatch.setattr(toy.ToyWatcher, "upload_bytes", 1_000_000)
    world.passes = corrupt
    node = world.add(model=None)
    node.feed([toy.CALM] * toy.ENOUGH)
    world.until(lambda: node.status.release == 1)
    assert len(world.workers.tasks) == 1
    assert node.status.refused_messages and world.service.refused_messages
    world.check(node)


def test_10_transfers_resume_where_a_restart_of_both_ends_left_them(calm_world, monkeypatch):
    world, size = calm_world, 2_000_000
    monkeypatch.setattr(toy.ToyWatcher, "upload_bytes", size)
    node = world.add(model=None)
    node.feed([toy.CALM] * toy.ENOUGH)
    for moved in (size / 2, size * 3 / 2):
        world.until(lambda moved=moved: sum(len(p.payload) for p in world.traffic) > moved)
        world.start_service()
        node.start()
    world.until(lambda: node.status.release == 1)
    assert sum(len(publish.payload) for publish in world.traffic) < 2.3 * size


def test_10_a_partial_file_spoiled_by_a_power_cut_is_fetched_again(world):
    node = world.add()
    (node.folder / f"{BlobRef.of(NEW, 'model').name}.part").write_bytes(bytes(60_000))
    world.release(node, NEW)
    world.until(lambda: node.status.model == model_id(NEW))


@pytest.mark.parametrize(
    ("data", "ending"), [(NEW, "live"), (FLOOD, "rejected")], ids=["good", "flood"]
)
def test_11_a_kill_before_or_after_any_write_of_an_update(scratch, data, ending):
    for moment in range(1, 200):
        world = World(scratch / str(moment))
        node = world.add()
        node.disk.crash_at = node.disk.moments + moment
        world.release(node, data)
        for _ in range(60):
            world.step()
            node.feed([toy.CALM] * 8)
            assert node.status.model in (model_id(OLD), model_id(data))
        assert world.states(node)[1] == ending
        assert node.status.model == model_id(data if ending == "live" else OLD)
        assert node.status.open_alerts == 0
        crashed, node.disk.crash_at = node.disk.moments >= node.disk.crash_at, None
        world.check(node)
        world.close()
        if not crashed:
            break
    assert 30 < moment < 199


def test_11_a_model_that_kills_the_process_is_given_up(world):
    node, loads = world.add(), []
    load = node.load_model

    def load_or_die(data):
        if data == NEW:
            loads.append(data)
            raise Crash
        return load(data)

    node.load_model = load_or_die
    node.start()
    world.release(node, NEW)
    world.until(lambda: world.states(node)[1] == "rejected")
    assert len(loads) == MAX_STARTS
    world.check(node)


@pytest.mark.parametrize(("end", "release"), [("kill", 0), ("stop", 1)])
def test_11_repeated_deaths_on_probation_roll_back_but_clean_restarts_do_not(world, end, release):
    node = world.add()
    world.release(node, NEW)
    world.until(lambda: node.status.release == 1)
    for _ in range(MAX_STARTS + 1):
        getattr(node, end)()
        node.start()
    assert node.status.release == release
    world.check(node)


BAD = {
    "misshapen": toy.model(self_test=SelfTest({"values": ONES}, {"score": np.ones(3, np.float32)})),
    "not finite": toy.model(np.nan),
    "differs from the trainer's": toy.model(graph=toy.graph(2.0)),
    "external tensors": toy.model(graph=toy.graph(1.0, toy.field(14, 1))),
    "cannot load": toy.model(graph=toy.field(1, 8)),
    "other sensors": toy.model(stream=Stream("sensors", ("lobby", "supply"), 60.0)),
    "KeyError": toy.model(spec={"fails": "swap"}),
    "could not score": toy.model(spec={"fails": "feed"}),
    "gave no score": toy.model(spec={"fails": "blank"}),
    "alarmed": FLOOD,
}


@pytest.mark.parametrize("reason", BAD)
def test_15_a_signed_but_bad_model_is_rejected_once_with_its_reason(world, monkeypatch, reason):
    node = world.add()
    install(world, node, NEW)
    monkeypatch.setattr(releases, "decode_bundle", len)  # a service that checks nothing
    world.release(node, BAD[reason])
    world.until(lambda: node.said("release 2"))
    node.serve_probation()
    world.until(lambda: world.states(node)[2] == "rejected")
    assert reason in world.history(node, "release")[-1]["reason"]
    assert (node.status.model, node.status.open_alerts) == (model_id(NEW), 0)
    node.start()
    world.run(100)
    assert len(node.said(reason)) == 1
    assert (node.status.release, world.states(node)[1]) == (1, "live")
    world.check(node)


def test_15_alarms_that_the_old_model_shares_are_no_mark_against_the_new(world):
    node = world.add()
    world.release(node, NEW)
    world.until(lambda: node.status.release == 1)
    node.feed([toy.HOT] * 100)
    assert (node.status.release, node.status.phase, node.status.open_alerts) == (1, "watching", 1)


@pytest.mark.parametrize(
    ("old", "frames"), [(OLD, 1), (OLD, 100), (None, 10)], ids=["once", "lasting", "a first model"]
)
def test_15_rows_that_no_model_can_score_are_no_mark_against_the_new_one(world, old, frames):
    node = world.add(model=old)
    world.release(node, NEW)
    world.until(lambda: node.status.release == 1)
    for _ in range(frames):
        node.feed([toy.POISON])
    assert node.status.phase == "probation" and node.troubled_by("rows went unscored")
    node.serve_probation()
    world.until(lambda: world.states(node)[1] == "live")


@pytest.mark.parametrize(
    ("old", "readings", "ending"),
    [
        (OLD, [toy.HOT, toy.HOT, toy.CALM], "live"),
        (OLD, [toy.HOT] * 3, "rejected"),
        (OLD, [toy.HOT, toy.HOT, toy.CALM] * 20, "rejected"),
        (None, [toy.HOT] * 31, "rejected"),
    ],
    ids=["twice", "three in a row", "on most rows", "a first model"],
)
def test_15_errors_of_the_new_model_alone_reject_it_once_they_repeat(world, old, readings, ending):
    node = world.add(model=old)
    world.release(node, toy.model(spec={"fails": "hot"}))
    world.until(lambda: node.status.release == 1)
    for reading in readings:
        node.feed([reading] * (100 if reading == toy.HOT else 1))
    node.serve_probation()
    world.until(lambda: world.states(node)[1] == ending)


def test_15_a_flood_is_judged_by_the_last_model_that_passed(world):
    node = world.add()
    for number, gain in enumerate((3.0, 4.0), 1):
        world.release(node, toy.model(gain))
        world.until(lambda number=number: node.status.release == number)
    node.serve_probation()
    assert node.status.model == node.start().status.model == model_id(OLD)
    assert node.raised[-1].outcome == "rolled back"


def test_13_an_oversize_model_is_refused_before_any_of_it_is_sent(world, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 100_000)
    node = world.add()
    world.release(node, NEW)
    world.until(lambda: world.states(node)[1] == "rejected")
    assert node.said("the limit is")
    assert bytes_down(world) < limits.CHUNK_BYTES


@pytest.mark.parametrize("name", ["*.model", "record", "memory-*"])
def test_17_a_corrupt_file_is_reported_and_made_good(world, name):
    node = world.add()
    install(world, node, NEW)
    node.stop()
    for path in node.folder.glob(name):
        path.write_bytes(path.read_bytes()[:-9])
    node.start()
    assert node.said("damaged")
    world.check(node)
    world.until(lambda: node.status.model == model_id(NEW) and not node.status.problems)


def test_17_an_update_waits_for_a_full_disk_without_downloading_over_and_over(calm_world):
    world, node = calm_world, calm_world.add()
    node.disk.full = True
    world.release(node, NEW)
    world.run(400)
    assert node.troubled_by("cannot store the new model")
    assert node.status.release == 0
    assert bytes_down(world) < 3 * len(NEW)
    node.disk.full = False
    world.until(lambda: node.status.release == 1)
    world.check(node)


def test_a_device_that_was_away_takes_only_the_latest_release(world):
    node = world.add()
    node.set_online(False)
    for gain in (1.1, 1.2, 1.3):
        world.release(node, toy.model(gain))
    node.set_online(True)
    world.until(lambda: world.states(node)[3] == "probation")
    assert len(node.said("is live")) == 1


def test_a_manual_rollback_is_a_new_release_even_of_the_configs_model(world):
    node = world.add()
    world.until(lambda: world.store.holds("plant", BlobRef.of(OLD, "model")))
    install(world, node, NEW)
    with world.operator() as store:
        rollouts.release_to(store, "plant", releases.earlier_model(store, "plant", None), "", 0)
    world.until(lambda: node.status.release == 2)
    assert node.status.model == model_id(OLD)


def test_a_model_newly_put_in_the_config_wins_over_the_release(world):
    node = world.add()
    install(world, node, NEW)
    node.model = toy.model(1.7)
    node.start()
    world.run(100)
    assert node.status.model == model_id(node.model)


def test_a_bad_model_in_the_config_stops_only_a_device_that_has_no_other(world):
    node = world.add()
    for bad in (AskanceError("no such file"), BAD["other sensors"]):
        node.model = bad
        with pytest.raises(AskanceError, match=r"no such file|other sensors"):
            node.start()
    node.model = OLD
    install(world, node.start(), NEW)
    node.model = BAD["other sensors"]
    assert node.start().status.model == model_id(NEW)
    assert node.troubled_by("the config's model is unusable")


def test_a_model_with_its_sensors_in_another_order_gets_the_right_columns(world):
    node = world.add()
    install(world, node, toy.model(stream=Stream("sensors", ("supply", "boiler"), 60.0)))
    for readings in ([toy.HOT, toy.CALM], [toy.CALM, toy.HOT]):
        node.call("feed", np.array([readings]), np.array([2e9]))
        assert node.status.alarm == (readings[1] == toy.HOT)


def test_a_watcher_that_keeps_failing_is_reported_and_the_device_lives(world):
    node = world.add(model=toy.model(spec={"fails": "feed"}))
    node.serve_probation()
    assert node.troubled_by("rows went unscored")
    install(world, node, NEW)
    assert node.status.problems == ()


def test_old_models_and_uploads_are_pruned_at_both_ends(calm_world):
    world, node = calm_world, calm_world.add()
    for number in range(1, releases.MODELS_KEPT + 5):
        with world.operator() as store:
            commands.add(store, "plant", "retrain", "", 0)
        world.until(lambda number=number: node.status.release == number)
        node.serve_probation()
    world.check(node)
    kept = world.store.files("plant").names()
    assert len(kept) == releases.MODELS_KEPT and all(name.endswith(".model") for name in kept)
    assert len(list(node.folder.glob("*.m*"))) == 2


def test_a_state_folder_of_a_later_release_is_refused_by_name(world):
    node = world.add()
    (node.folder / "record").write_bytes(with_checksum(b'{"format": 2}'))
    with pytest.raises(AskanceError, match="has format version 2"):
        node.start()


def test_a_model_for_another_interval_is_a_problem_until_it_is_replaced(calm_world):
    node = calm_world.add(model=toy.model(stream=replace(toy.STREAM, period_s=600.0)))
    calm_world.until(lambda: node.status.problems)
    assert "learned from frames 10 min apart" in node.status.problems[0]
    calm_world.release(node, toy.model(1.1))
    calm_world.until(lambda: node.status.release == 1)
    assert node.status.problems == ()
