import sqlite3
from contextlib import closing

import msgspec
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from askance.core.errors import AskanceError
from askance.core.model import Limit
from askance.protocol.messages import Terms
from askance_trainer.cli.fleet import command as fleet_command
from askance_trainer.fleet import commands
from askance_trainer.fleet.store.fleet_store import open_store
from support import toy

LIMITED = replace(toy.STREAM, limits={"supply": Limit(-10, 4, severity="critical")})


def at_service(world, node):
    with world.operator() as store:
        return [row.event for row in store.entries.open_alerts(node.name)]


def order(world, node, verb, alert="", **terms):
    with world.operator() as store:
        commands.add(store, node.name, verb, alert, world.now.wall, Terms(by="ann", **terms))
    world.until(lambda: world.history(node, "command")[-1]["state"] != "waiting")
    world.until(lambda: node.status.undelivered == 0)
    return world.history(node, "command")[-1]


def alerting(world):
    node = world.add()
    node.feed([toy.HOT])
    world.until(lambda: at_service(world, node))
    return node, node.raised[0].id


@pytest.mark.parametrize(("model", "reading"), [(None, toy.HOT), (toy.model(), toy.POISON)])
def test_a_limit_alerts_with_no_model_or_a_failing_one_and_outlives_a_crash(world, model, reading):
    node = world.add(model=model)
    node.stream = LIMITED
    node.start().feed([reading])
    node.start().feed([reading] * 3)
    (alert,) = node.raised
    world.until(lambda: at_service(world, node) == [alert])
    with pytest.raises(AskanceError, match="cannot be called normal"):
        order(world, node, "normal", alert.id)


def test_the_service_sees_an_acknowledgement_and_a_snooze_which_outlive_a_crash(world):
    node, alert = alerting(world)
    order(world, node, "acknowledge", alert)
    order(world, node, "snooze", alert, end=world.now.wall + 3600)
    node.start().feed([toy.HOT] * 30)
    (seen,) = at_service(world, node)
    assert seen.acknowledged_by == "ann" and seen.snoozed_until
    assert node.device.open_alerts() == [seen] and not node.status.retraining
    node.feed([toy.HOT] * 40)
    world.until(lambda: at_service(world, node) == [replace(seen, snoozed_until=None)])
    assert node.said("ann acknowledged") and node.said("ann snoozed")


def test_a_period_that_was_over_before_the_device_heard_of_it_fails(calm_world):
    node, _ = alerting(world := calm_world)
    node.set_online(False)
    with world.operator() as store:
        terms = Terms("ann", end=world.now.wall + 5)
        commands.add(store, node.name, "maintenance", "", world.now.wall, terms)
    world.run(10)
    node.set_online(True)
    world.until(lambda: world.history(node, "command")[0]["state"] == "failed")
    assert node.status.maintenance == ()


def test_a_device_of_the_first_release_is_sent_no_verb_that_it_cannot_read(calm_world):
    node, alert = alerting(world := calm_world)
    with world.operator() as store:
        commands.add(store, node.name, "acknowledge", alert, 0, Terms("ann"))
        commands.add(store, node.name, "retrain", "", 0)
        fields = msgspec.structs.asdict(node.status)
        del fields["maintenance"]
        store.devices.set_reported(node.name, type(node.status)(**fields), 0, 0)
        assert [command.verb for command in commands.waiting(store, node.name)] == ["retrain"]
        with pytest.raises(AskanceError, match="upgrade askance"):
            commands.add(store, node.name, "snooze", alert, 0, Terms("ann"))


def test_a_database_of_format_1_keeps_its_waiting_commands(calm_world):
    node, alert = alerting(world := calm_world)
    with world.operator() as store:
        commands.add(store, node.name, "fault", alert, 0)
    world.kill_service()
    with closing(sqlite3.connect(world.folder / "fleet" / "fleet.sqlite")) as database:
        database.executescript("DROP TABLE command_terms; PRAGMA user_version=1")
    with open_store(world.folder / "fleet") as store:
        assert [command.verb for command in commands.waiting(store, node.name)] == ["fault"]


def test_the_command_line_acknowledges_snoozes_and_sets_maintenance(calm_world, monkeypatch):
    node, alert = alerting(world := calm_world)
    config = world.folder / "trainer.yaml"
    config.write_text("{broker: {url: 'mqtt://127.0.0.1:1'}, state_dir: fleet}")
    monkeypatch.setattr("time.time", lambda: world.now.wall)

    def fleet(line):
        done = CliRunner().invoke(fleet_command, ["-c", str(config), *line.split()])
        world.run(35)
        return done

    for line in (f"ack plant {alert}", f"snooze plant {alert} --for 2h"):
        assert fleet(f"{line} --by ann").exit_code == 0
    assert "open, acknowledged by ann, snoozed until" in fleet("alerts").output
    fleet("maintenance plant supply --for 14d --reason holiday --by bo")
    assert "(holiday), set by bo" in fleet("status").output
    fleet("maintenance plant --end")
    fleet(f"snooze plant {alert} --end")
    assert node.status.maintenance == () and at_service(world, node)[0].snoozed_until is None
    assert fleet("maintenance plant").exit_code == 2
