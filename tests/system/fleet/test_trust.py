"""Nobody gets in, and nobody listens in."""

import pytest

from askance.adapters.key_file import load_identity, rotate_identity
from askance.node.actions import Publish
from askance.protocol.keys import Identity
from askance.protocol.messages import BlobRef, Command, Orders, Position, Release, Stored
from askance.protocol.session import Session, read_greeting
from askance_trainer.fleet import commands, devices, overview
from support import toy
from support.world import Node

UP, DOWN = "askance/plant/to-trainer", "askance/plant/from-trainer"


def order(world, node, verb, alert=""):
    with world.operator() as store:
        commands.add(store, node.name, verb, alert, 0)


def test_an_unpaired_device_scores_but_sends_no_trainer_anything_and_takes_nothing(calm_world):
    world = calm_world
    node = world.add(model=None, trainer=None)
    node.feed([toy.CALM] * toy.ENOUGH)
    world.release(node, toy.model())
    world.run(200)
    assert not [publish for publish in world.traffic if publish.topic == UP]
    assert (node.status.trainer, node.status.model) == ("unpaired", None)
    assert node.troubled_by("no trainer is paired")


def test_what_was_collected_before_pairing_trains_the_first_model(world):
    node = world.add(model=None, trainer=None)
    node.feed([toy.CALM] * toy.ENOUGH)
    node.stop()
    node.trainer = world.identity().fingerprint.upper()
    node.start()
    world.until(lambda: node.status.release == 1)


def test_13_a_trainer_with_an_unknown_key_gets_no_session(world):
    node = world.add(model=None, trainer=Identity.generate().fingerprint)
    node.feed([toy.CALM] * toy.ENOUGH)
    world.release(node, toy.model())
    world.run(200)
    assert node.troubled_by("not the trusted one")
    assert node.status.model is None
    assert all(p.payload.startswith(b"{") for p in world.traffic if p.topic == UP)


def test_13_a_recording_of_releases_and_commands_does_nothing(calm_world):
    world, node = calm_world, calm_world.add()
    order(world, node, "retrain")
    world.until(lambda: node.status.release == 1)
    node.serve_probation()
    world.run(5)
    recording = [publish for publish in world.traffic if publish.topic in (UP, DOWN)]
    for restart in (False, True):
        if restart:
            (node.folder / "record").unlink()  # so that only the session protects it
            (node.folder / "record.spare").unlink()
            node.start()
            world.kill_service()
        before = (node.status.release, node.status.refused_messages)
        world.send(*recording)
        world.run(5)
        assert node.status.release == before[0]
        assert node.status.refused_messages >= before[1] + 5
    world.start_service()
    world.send(*recording)
    world.run(100)
    assert len(node.said("an operator asked")) == len(world.workers.tasks) == 1


def test_13_another_devices_messages_are_refused(calm_world):
    world = calm_world
    node, other = world.add(), world.add("other")
    world.passes = lambda p: world._queue.append((0, Publish(DOWN, p.payload))) or p
    world.release(other, toy.model(1.1))
    world.until(lambda: other.status.release == 1)
    assert node.status.release == 0 < node.status.refused_messages


def test_13_a_lower_release_number_is_ignored_even_from_the_trainer(calm_world):
    world, node = calm_world, calm_world.add()
    world.release(node, toy.model(1.1))
    world.release(node, toy.model(1.2))
    world.until(lambda: node.status.release == 2)
    stale = Orders(seen=0, release=Release(1, BlobRef.of(toy.model(), "model")))
    world.send(*world.service._sessions.send("plant", stale))
    world.run(5)
    assert node.status.release == 2


def test_14_an_unapproved_device_is_told_why_and_nothing_is_trained_or_stored(world):
    node = world.add(model=None, approved=False)
    node.feed([toy.CALM] * toy.ENOUGH)
    world.until(lambda: node.status.trainer == "refused")
    assert node.troubled_by(f"askance fleet approve plant {node.fingerprint}")
    with world.operator() as store:
        assert overview.status(store, 0)["unapproved"][0]["fingerprint"] == node.fingerprint
        assert not (world.workers.tasks or world.count("entries"))
        devices.approve(store, "plant", node.fingerprint, None)
    world.until(lambda: node.status.release == 1)


def test_14_an_impostor_under_an_approved_name_neither_gets_in_nor_shuts_the_device_out(world):
    node = world.add()
    impostor = world.nodes["impostor"] = Node(world, "plant", None, node.trainer)
    impostor.folder = world.folder / "impostor"
    impostor.start().feed([toy.CALM] * toy.ENOUGH)
    world.until(lambda: impostor.status.trainer == "refused")
    world.check(node)
    assert not world.workers.tasks


@pytest.mark.parametrize("claims_the_key", [False, True])
def test_14_an_impostor_trainer_clears_nothing_and_orders_nothing(calm_world, claims_the_key):
    world = calm_world
    world.kill_service()
    node = world.add()
    node.raise_alerts(3)
    hello = read_greeting(next(p.payload for p in world.traffic if p.topic == UP), "plant")
    impostor = Session(Identity.generate(), "plant")
    impostor.meet(hello)
    if claims_the_key:  # it lets the real trainer begin the session, and then speaks for it
        world.start_service()
        world.until(lambda: node.status.trainer == "connected")
        world.kill_service()
    last = node.store.read(5, 1)[0].position
    for payload in (
        impostor.greeting(hello.session_key),
        impostor.seal(Stored(Position(last.sequence, last.id))),
        impostor.seal(Orders(seen=1, commands=(Command("1", "retrain"),))),
    ):
        node.call("receive", DOWN, payload)
    assert (node.status.undelivered >= 6, node.status.refused_messages) == (True, 3)
    assert not node.status.retraining


def test_14_a_revoked_device_is_cut_off_at_once_and_its_job_dropped(world):
    world.workers.held = True
    node = world.add()
    order(world, node, "retrain")
    world.until(lambda: world.workers.tasks)
    with world.operator() as store:
        devices.revoke(store, "plant")
    world.workers.finish()
    node.raise_alerts(2)
    world.until(lambda: node.troubled_by("revoked"))
    assert (world.stored(node), node.status.release) == ([], 0)
    assert 1 not in world.states(node)


@pytest.mark.parametrize("rotating", [["fleet"], ["plant"], ["fleet", "plant"] * 3])
def test_16_keys_rotated_while_a_device_is_away(world, rotating):
    node = world.add()
    world.check(node)
    node.stop()
    for owner in rotating:
        rotate_identity(world.folder / owner)
    world.start_service()
    world.release(node, toy.model(1.1))
    node.start()
    world.until(lambda: node.status.release == 1)
    world.check(node)


@pytest.mark.parametrize(
    ("owner", "cause"), [("fleet", "not the trusted"), ("plant", "not approved")]
)
def test_16_a_retired_key_is_refused_once_its_successor_has_been_seen(world, owner, cause):
    node, retired = world.add(), load_identity(world.folder / owner)
    rotate_identity(world.folder / owner)
    world.start_service()
    world.check(node.start())
    (world.folder / owner / "key.json").write_bytes(retired.encode())
    world.start_service()
    node.start()
    world.until(lambda: node.troubled_by(cause))


def test_22_a_bystander_sees_neither_memory_nor_model(calm_world):
    world = calm_world
    node = world.add(model=None)
    node.feed([toy.CALM] * toy.ENOUGH)
    world.until(lambda: node.status.release == 1)
    assert toy.SECRET in world.workers.tasks[0].upload
    assert not any(toy.SECRET in p.payload or b"ASKMODEL" in p.payload for p in world.traffic)


def test_a_verdict_is_obeyed_once_however_often_it_is_sent(world):
    node = world.add()
    node.feed([toy.HOT])
    world.until(lambda: world.stored(node))
    order(world, node, "normal", node.raised[0].id)
    order(world, node, "fault", node.raised[0].id)
    world.until(lambda: node.status.release == 1)
    assert [alert.outcome for alert in node.raised] == [None, "normal"]
    world.until(lambda: [c["state"] for c in world.history(node, "command")] == ["done", "failed"])
