"""`askance keys`, `askance alerts` and `askance fleet`, as an operator types them."""

import json
import shutil
import sqlite3

import pytest
import yaml

from askance.cli.main import main
from askance.core.events import Notice
from support import toy
from support.permissions import read_only

FINGERPRINT = "abcde-fghij-klmno-pqrst-uvw27"


@pytest.fixture
def run(calm_world, scratch, capsys, monkeypatch):
    monkeypatch.chdir(scratch)
    (scratch / "trainer.yaml").write_text("broker: {url: 'mqtt://127.0.0.1:1'}")
    (scratch / "device.yaml").write_text("{device: plant, state_dir: plant}")

    def run(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return err if status else out

    return run


def test_pairing_is_one_command_on_the_trainer_and_one_line_on_the_device(run, calm_world, scratch):
    approve = run("keys device.yaml").splitlines()[-1].split(None, 1)[1]
    trusted = yaml.safe_load(run(approve))["trainer"]["fingerprint"]
    assert trusted in run("keys trainer.yaml")
    node = calm_world.add(trainer=trusted, approved=False)
    calm_world.until(lambda: node.status.trainer == "connected")
    for folder in (scratch / "plant", scratch / "fleet"):
        assert folder.stat().st_mode & 0o777 == 0o700
        assert (folder / "key.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command", ["fleet alerts", "fleet status", "fleet history plant"])
def test_a_backup_that_cannot_be_written_is_listed(run, calm_world, scratch, command):
    node = calm_world.add()
    calm_world.check(node)
    assert "No " not in run(command)
    expected = run(f"{command} --json")
    (scratch / "backup").mkdir()
    for name in ("fleet.sqlite", "fleet.sqlite-wal"):
        shutil.copy(scratch / "fleet" / name, scratch / "backup")
    (scratch / "trainer.yaml").write_text(
        "{broker: {url: 'mqtt://127.0.0.1:1'}, state_dir: backup}"
    )
    scratch.chmod(0o755)
    with read_only(scratch / "backup"):
        assert run(f"{command} --json") == expected


def test_a_key_stays_until_it_is_rotated(run):
    first = run("keys device.yaml").split()[1]
    assert (
        run("keys device.yaml").split()[1] == first != run("keys device.yaml --rotate").split()[1]
    )


@pytest.mark.parametrize("command", ["alerts device.yaml", "fleet alerts"])
def test_alerts_are_listed_once_each_as_they_last_stood(run, calm_world, command):
    node = calm_world.add()
    node.device._events.add([Notice("problem", 1e300, "\x1b[2Jcleared")])
    node.feed([toy.HOT, toy.CALM, toy.HOT])
    calm_world.run(5)
    listed = [json.loads(line) for line in run(f"{command} --json").splitlines()]
    assert [(alert["device"], alert["outcome"]) for alert in listed] == [
        ("plant", "recovered"),
        ("plant", None),
    ]
    assert len(run(f"{command} --open").splitlines()) == 2
    assert listed[0]["id"] not in run(f"{command} --last 1")
    assert "\\x1b[2Jcleared" in run(f"{command} --notices")


def test_status_shows_why_an_update_was_refused(run, calm_world, scratch):
    node = calm_world.add()
    (scratch / "flood.model").write_bytes(toy.model(3.0))
    run("fleet release flood.model --device plant")
    calm_world.run(5)
    node.serve_probation()
    calm_world.run(5)
    device = json.loads(run("fleet status --json"))["devices"][0]
    assert (device["provider"], device["release"], device["update"]["state"]) == (
        "cpu",
        0,
        "rejected",
    )
    assert "release 1 rejected: it alarmed" in run("fleet status")
    assert device["health"] == "offline"  # the world's clock is years behind


def test_canary_promote_rollback_ack_and_history(run, calm_world, scratch):
    world, nodes = calm_world, [calm_world.add(name) for name in ("a", "b")]
    (scratch / "new.model").write_bytes(toy.model(1.1))
    run("fleet group ward a b")
    world.run(5)
    first = nodes[0].status.model
    assert "promote 1" in run("fleet release new.model --group ward --canary 1")
    assert "a (pending)" in run("fleet promote 1", 2)
    world.run(5)
    nodes[0].serve_probation()
    world.run(5)
    run("fleet promote 1")
    run("fleet rollback a")
    nodes[0].feed([toy.HOT])
    world.run(5)
    run(f"fleet ack a {nodes[0].raised[0].id} fault")
    world.run(5)
    assert [(n.status.release, n.status.model == first) for n in nodes] == [(2, True), (1, False)]
    assert nodes[0].raised[-1].outcome == "fault"
    history = run("fleet history a")
    assert all(text in history for text in ("from rollout 1", "from a rollback", "command: fault"))
    run("fleet revoke b")
    assert "revoked" in run("fleet status")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fleet approve plant 1234", "not a fingerprint"),
        (f"fleet approve ../up {FINGERPRINT}", "not a usable name"),
        ("fleet history plnt", "did you mean 'plant'"),
        ("fleet ack plant 0000 normal", "has no alert"),
        ("fleet rollback plant", "no earlier model"),
        ("fleet rollback plant --to 7", "no release 7"),
        ("fleet promote 3", "unknown"),
        ("fleet release trainer.yaml --device plant", "not an askance model"),
        ("fleet release ok.model --group nobody", "no approved device"),
        ("fleet release ok.model", "give either"),
        ("fleet -c absent.yaml status", "name the trainer's config"),
        ("keys ok.model", "ok.model"),
        ("alerts trainer.yaml", "no alert log"),
    ],
)
def test_a_mistake_is_named(run, calm_world, scratch, line, cause):
    calm_world.add()
    (scratch / "ok.model").write_bytes(toy.model())
    assert cause in run(line, 2)


@pytest.mark.parametrize(
    ("path", "line"),
    [("fleet/fleet.sqlite", "fleet status"), ("plant/log.sqlite", "alerts device.yaml")],
)
def test_a_newer_or_a_corrupt_database_is_refused_and_left_alone(
    run, calm_world, scratch, path, line
):
    calm_world.add().raise_alerts(1)
    calm_world.close()
    database = sqlite3.connect(scratch / path)
    database.execute("PRAGMA user_version=99")
    database.close()
    assert "format version 99" in run(line, 2)
    (scratch / path).write_bytes(b"noise" * 1000)
    assert "not a database" in run(line, 2)
    assert (scratch / path).read_bytes() == b"noise" * 1000
