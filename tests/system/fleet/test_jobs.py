"""The service's job table and rollouts."""

import errno
import sqlite3

import pytest

from askance.core.errors import AskanceError
from askance.protocol import limits
from askance.protocol.bundle import decode_bundle, model_id
from askance_trainer.fleet import commands, jobs, overview, rollouts, uploads
from support import toy
from support.world import Disk


def ask(world, node):
    with world.operator() as store:
        commands.add(store, node.name, "retrain", "", 0)


def failing(error, times):
    errors = [error] * times

    def train(task):
        if errors:
            raise errors.pop()
        return toy.train(task)

    return train


def test_retraining_starts_from_the_devices_own_model_which_is_sent_only_once(calm_world):
    world, base = calm_world, toy.model(size=300_000)
    node = world.add(model=base)
    for number in (1, 2):
        ask(world, node)
        world.until(lambda number=number: node.status.release == number)
        node.serve_probation()
    first, second = world.workers.tasks
    assert first.base == base
    assert decode_bundle(second.base).card.spec["warm"]
    assert sum(len(p.payload) for p in world.traffic if p.topic.endswith("to-trainer")) < 400_000


@pytest.mark.parametrize(
    ("train", "attempts", "cause"),
    [
        (failing(RuntimeError("out of memory"), 9), jobs.MAX_ATTEMPTS, "out of memory"),
        (failing(AskanceError("it does worse"), 9), 1, "it does worse"),
        (lambda task: b"no model", 1, "not an askance model"),
    ],
)
def test_19_a_job_that_always_fails_is_answered_after_bounded_retries(
    world, train, attempts, cause
):
    world.workers.train = train
    node = world.add()
    ask(world, node)
    world.until(lambda: node.said(cause))
    world.run(100)
    assert (len(world.workers.tasks), node.status.retraining) == (attempts, False)
    world.check(node)


def test_19_a_job_outlives_a_failed_worker_and_a_killed_service_and_gives_one_release(world):
    world.workers.train, world.workers.held = failing(RuntimeError("killed"), 1), True
    node = world.add()
    ask(world, node)
    world.until(lambda: world.workers.tasks)
    world.workers.finish()
    world.until(lambda: len(world.workers.tasks) == 2)
    world.start_service()
    world.until(lambda: len(world.workers.tasks) == 3)
    world.workers.finish()
    world.run(200)
    assert world.states(node) == {0: "live", 1: "probation"}


@pytest.fixture
def service_disk(world):
    disk, files = Disk(), world.store.files
    world.store.files = lambda device: disk.wrap(files(device))
    return disk


def assert_released_at_the_first_attempt(world, node, trainings=1):
    world.until(lambda: node.status.release == 1)
    (job,) = world.history(node, "job")
    assert (job["state"], job["reason"], len(world.workers.tasks)) == ("released", None, trainings)
    assert job["attempts"] <= 1 and not node.said("no model")


@pytest.mark.parametrize("stage", ["upload", "release"])
def test_17_a_job_waits_for_the_services_full_disk_and_says_so(world, service_disk, stage):
    node, world.workers.held = world.add(), True
    ask(world, node)
    world.until(lambda: stage == "upload" or world.workers.tasks)
    service_disk.full, world.workers.held = True, False
    world.workers.finish()
    world.run(600)
    assert "No space left" in world.history(node, "job")[0]["reason"]
    world.check(node)
    service_disk.full = False
    assert_released_at_the_first_attempt(world, node)


def test_17_restarts_on_a_full_disk_use_up_no_attempts(world):
    node, disk, world.workers.held = world.add(), Disk(), True
    ask(world, node)
    world.until(lambda: world.workers.tasks)
    disk.full = True
    for trainings in range(1, jobs.MAX_ATTEMPTS + 2):
        world.store.files = lambda device, files=world.store.files: disk.wrap(files(device))
        world.until(lambda trainings=trainings: len(world.workers.tasks) == trainings)
        world.workers.finish()
        world.run(5)
        world.start_service()
    world.workers.held = False
    assert_released_at_the_first_attempt(world, node, jobs.MAX_ATTEMPTS + 2)


def test_17_a_model_outlives_commits_that_the_full_database_refuses(world, monkeypatch):
    def finish_then_fail(*arguments):
        finish(*arguments)
        raise sqlite3.OperationalError("database or disk is full")

    node, finish = world.add(), jobs.finish
    monkeypatch.setattr(jobs, "finish", finish_then_fail)
    ask(world, node)
    world.run(600)
    monkeypatch.undo()
    assert_released_at_the_first_attempt(world, node)


def test_17_a_workers_full_disk_is_waited_out(world):
    world.workers.train = failing(OSError(errno.ENOSPC, "No space left on device"), 5)
    node = world.add()
    ask(world, node)
    assert_released_at_the_first_attempt(world, node, trainings=6)


def test_13_an_oversize_upload_is_declined_unread(world, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 50)
    node = world.add()
    ask(world, node)
    world.until(lambda: node.said("the limit is"))
    assert not world.workers.tasks


def test_an_upload_lost_on_the_device_is_made_again(world):
    node = world.add()
    ask(world, node)
    world.until(lambda: list(node.folder.glob("*.memory")))
    next(node.folder.glob("*.memory")).write_bytes(b"cut short")
    world.until(lambda: node.status.release == 1)


@pytest.mark.parametrize("offline", [False, True])
def test_a_retraining_does_not_undo_an_operators_release(world, offline):
    world.workers.held = True
    node, chosen = world.add(model=None), toy.model(1.3, size=500_000)
    node.set_online(not offline)
    node.feed([toy.CALM] * toy.ENOUGH)
    world.until(lambda: offline or world.workers.tasks)
    world.release(node, chosen)
    node.set_online(True)
    world.workers.held = False
    world.workers.finish()
    world.run(300)
    assert node.status.model == model_id(chosen)


def test_20_three_hundred_devices_ask_together(calm_world, monkeypatch):
    world = calm_world
    monkeypatch.setattr(toy.ToyWatcher, "upload_bytes", 60_000)
    world.set_broker(False)
    nodes = [world.add(f"d{number}") for number in range(300)]
    for node in nodes:
        node.feed([toy.HOT])
        node.call("verdict", node.raised[0].id, "normal")
    world.set_broker(True)
    world.until(lambda: world.count("entries WHERE alert NOT NULL") == 600)
    assert len(world.workers.tasks) <= 2 * uploads.MAX_UPLOADS_AT_ONCE  # alerts did not queue
    world.until(lambda: world.count("releases WHERE number") == 300)
    world.until(lambda: all(node.status.release == 1 for node in nodes))
    assert len(world.workers.tasks) == world.count("jobs") == 300


def test_devices_that_vanish_mid_upload_do_not_block_the_rest(calm_world):
    world = calm_world
    nodes = [world.add(f"d{n}", None) for n in range(uploads.MAX_UPLOADS_AT_ONCE + 1)]
    world.run(3)
    for node in nodes:
        node.feed([toy.CALM] * toy.ENOUGH)
    for node in nodes[:-1]:
        node.kill()
    world.until(lambda: nodes[-1].status.release == 1, within_s=30)


def test_jobs_run_in_order_of_arrival_and_a_retry_goes_to_the_back(calm_world):
    world = calm_world
    world.workers.size, world.workers.held = 1, True
    world.workers.train = failing(RuntimeError("once"), 1)
    nodes = [world.add(name, None) for name in "cab"]
    for node in nodes:
        node.feed([toy.CALM] * toy.ENOUGH)
        world.run(3)
    world.workers.held = False
    world.workers.finish()
    world.run(10)
    assert [row[0] for row in world.sql("SELECT device FROM releases")] == [*"abc"]


@pytest.fixture
def ward(world):
    nodes = {name: world.add(name, group="ward") for name in "abcd"}
    world.until(lambda: all(world.states(node) for node in nodes.values()))
    return nodes


def test_a_rollout_reaches_the_rest_only_after_its_canaries_pass(world, ward):
    with world.operator() as store:
        rollout, canaries = rollouts.begin(store, "ward", toy.model(1.1), 2, 0)
    world.run(200)
    assert {name for name, node in ward.items() if node.status.release} == set(canaries)
    with world.operator() as store, pytest.raises(AskanceError, match="not every canary"):
        rollouts.promote(store, rollout, 0)
    for name in canaries:
        ward[name].serve_probation()
    world.run(200)
    with world.operator() as store:
        assert len(rollouts.promote(store, rollout, 0)) == 2
    world.until(lambda: all(node.status.release == 1 for node in ward.values()))


def test_a_rollout_halts_by_itself_when_a_canary_rejects_it(world, ward):
    with world.operator() as store:
        rollout, (failing_one, away) = rollouts.begin(store, "ward", toy.model(3.0), 2, 0)
    ward[away].set_online(False)
    world.until(lambda: ward[failing_one].status.release)
    ward[failing_one].serve_probation()
    world.until(lambda: world.states(ward[away])[1] == "withdrawn")
    ward[away].set_online(True)
    world.run(200)
    assert not any(node.status.release for node in ward.values())
    with world.operator() as store:
        assert overview.status(store, 0)["rollouts"][0]["state"] == "halted"
        with pytest.raises(AskanceError, match=f"halted: {failing_one} rejected it"):
            rollouts.promote(store, rollout, 0)
