"""`askance fleet`. Each command reads or writes the service's store, and no more."""

import getpass
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from askance.cli.alerts import listing_options, local_time, print_entries, print_rows, printable

if TYPE_CHECKING:
    from askance.protocol.messages import Verb
    from askance_trainer.fleet.store.fleet_store import FleetStore

_json_option = click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container whose user has no entry
        return "an operator"


_by_option = click.option(
    "--by", default=_login_name, metavar="NAME", help="For the log.  [default: your login name]"
)


@click.group("fleet")
@click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    default="trainer.yaml",
    envvar="ASKANCE_TRAINER",
    show_default=True,
    show_envvar=True,
    help="The trainer service's config.",
)
@click.pass_context
def command(context: click.Context, config: Path) -> None:
    """See and steer the devices of a trainer service."""
    context.obj = config


@contextmanager
def _store(*, writing: bool = True) -> Iterator["FleetStore"]:
    from contextlib import nullcontext

    from askance.adapters.trainer_config import load_trainer_config
    from askance.core.errors import AskanceError
    from askance_trainer.fleet.store.fleet_store import open_store

    path = click.get_current_context().obj
    if not path.exists():
        raise AskanceError(f"there is no {path}; name the trainer's config: askance fleet -c FILE")
    with (
        open_store(load_trainer_config(path).state_dir, read_only=not writing) as store,
        store.transaction() if writing else nullcontext(),
    ):
        yield store


@command.command()
@_json_option
def status(as_json: bool) -> None:
    """Each device's health, model and open alerts."""
    from askance.core.units import describe_duration
    from askance_trainer.fleet import overview

    now = time.time()
    with _store(writing=False) as store:
        fleet = overview.status(store, now)
    if as_json:
        click.echo(json.dumps(fleet, indent=2))
        return
    columns = ("device", "group", "health", "model", "release", "provider", "open_alerts")
    rows = [
        [
            *(device[column] for column in columns),
            device["last_seen"] and f"{describe_duration(round(now - device['last_seen']))} ago",
            "; ".join(_notes(device)),
        ]
        for device in fleet["devices"]
    ]
    print_rows((*columns[:-1], "open", "last seen", "notes"), rows, "No device is approved.")
    for each in fleet["rollouts"]:
        click.echo(f"rollout {each['id']} to {each['group']}: {_state(each)}")
    for each in fleet["unapproved"]:
        click.echo(f"not approved: {each['name']} {each['fingerprint']}")
    if fleet["unapproved"]:
        click.echo("Anyone can claim a name: approve the fingerprint that the device itself shows.")


@command.command()
@click.argument("device", required=False)
@listing_options
def alerts(device: str | None, only_open: bool, notices: bool, last: int, as_json: bool) -> None:
    """The alerts of one device, or of all."""
    from askance_trainer.fleet import entries

    with _store(writing=False) as store:
        found = entries.listing(store, device, only_open=only_open, notices=notices, last=last)
    print_entries(found, as_json)


@command.command()
@click.argument("device")
@_json_option
def history(device: str, as_json: bool) -> None:
    """A device's releases, retraining jobs and commands."""
    from askance_trainer.fleet import overview

    with _store(writing=False) as store:
        items = overview.history(store, device)
    if as_json:
        click.echo(json.dumps(items, indent=2))
        return
    forms = {
        "release": "release {number}: model {model}, from {origin}",
        "job": "retraining: {why}",
        "command": "command: {verb} {alert}",
    }
    rows = [(local_time(i["created"]), forms[i["type"]].format(**i), _state(i)) for i in items]
    print_rows(("time", "what", "state"), rows, "Nothing yet.")


@command.command()
@click.argument("device")
@click.argument("fingerprint")
@click.option("--group", help="Put it in this group.")
def approve(device: str, fingerprint: str, group: str | None) -> None:
    """Trust a device's key. `askance keys` on the device prints the fingerprint."""
    from askance.adapters.key_file import load_identity, trust_line
    from askance_trainer.fleet import devices

    with _store() as store:
        devices.approve(store, device, fingerprint, group)
        line = trust_line(load_identity(store.folder))
    click.echo(f"# {device} is approved. Its config needs this line:\n{line}")


@command.command()
@click.argument("device")
def revoke(device: str) -> None:
    """Stop trusting a device. Its alerts and history are kept."""
    from askance_trainer.fleet import devices

    with _store() as store:
        devices.revoke(store, device)
    click.echo(f"{device} is revoked.")


@command.command()
@click.argument("name")
@click.argument("members", metavar="DEVICE...", nargs=-1, required=True)
def group(name: str, members: tuple[str, ...]) -> None:
    """Move devices into a group."""
    from askance_trainer.fleet import devices

    with _store() as store:
        for device in members:
            devices.set_group(store, device, name)
    click.echo(f"In {name}: {', '.join(members)}.")


@command.command()
@click.argument("device")
@click.argument("alert")
@click.argument("verdict", type=click.Choice(["normal", "fault"]), required=False)
@_by_option
def ack(device: str, alert: str, verdict: Literal["normal", "fault"] | None, by: str) -> None:
    """Acknowledge an alert, or say that it is normal (learn it) or a fault (never learn it)."""
    _order(device, verdict or "acknowledge", alert, by=by)


@command.command()
@click.argument("device")
@click.argument("alert")
@click.option("--for", "duration", metavar="DURATION", help="Such as 2h; up to 30d.")
@click.option("--end", is_flag=True, help="End the snooze now.")
@_by_option
def snooze(device: str, alert: str, duration: str | None, end: bool, by: str) -> None:
    """Have nobody told of an open alert for a time. Nothing is learned from that."""
    _order(device, "snooze", alert, by=by, end=_end_time(time.time(), duration, end))


@command.command()
@click.argument("device")
@click.argument("sensors", metavar="[SENSOR]...", nargs=-1)
@click.option("--for", "duration", metavar="DURATION", help="Such as 2h or 14d; up to 366d.")
@click.option(
    "--from",
    "start",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M%z"]),
    help="When it begins, by default in this machine's zone.  [default: now]",
)
@click.option("--reason", default="", help="For the log, such as 'holiday'.")
@click.option("--end", is_flag=True, help="End it now. With no sensor, end every period.")
@_by_option
def maintenance(
    device: str,
    sensors: tuple[str, ...],
    duration: str | None,
    start: datetime | None,
    reason: str,
    end: bool,
    by: str,
) -> None:
    """Neither judge nor learn some sensors, or the site, for a time. Hard limits still alert."""
    begins = start.timestamp() if start else None
    ends = _end_time(time.time() if begins is None else begins, duration, end)
    verb: Verb = "end-maintenance" if end else "maintenance"
    _order(device, verb, "", by=by, start=begins, end=ends, sensors=sensors, reason=reason)


@command.command()
@click.argument("device")
def retrain(device: str) -> None:
    """Have a device ask for a new model now."""
    _order(device, "retrain", "")


@command.command()
@click.argument("model", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--device", help="Release to this device.")
@click.option("--group", help="Release to this group.")
@click.option("--canary", type=click.IntRange(1), help="Only to this many of the group, for now.")
def release(model: Path, device: str | None, group: str | None, canary: int | None) -> None:
    """Send a model file to a device or a group."""
    from askance.adapters.models import read_model_file
    from askance_trainer.fleet import rollouts

    if (device is None) == (group is None) or (canary and device):
        raise click.UsageError("give either --device, or --group with or without --canary")
    data = read_model_file(model)
    with _store() as store:
        if device is not None:
            number = rollouts.release_to(store, device, data, "an operator", time.time())
            done = f"Release {number} waits for {device}."
        else:
            rollout, first = rollouts.begin(store, group or "", data, canary, time.time())
            done = f"Rollout {rollout} goes to {', '.join(first)}."
            done += f" When they have passed: askance fleet promote {rollout}" if canary else ""
    click.echo(done)


@command.command()
@click.argument("rollout", type=click.IntRange(1, 10**9))
def promote(rollout: int) -> None:
    """Send a rollout on from its canaries to the rest of the group."""
    from askance_trainer.fleet import rollouts

    with _store() as store:
        rest = rollouts.promote(store, rollout, time.time())
    click.echo(f"Rollout {rollout} goes to {', '.join(rest) or 'no other device'}.")


@command.command()
@click.argument("device")
@click.option("--to", type=click.IntRange(0, 10**9), help="A release; 0 is the config's model.")
def rollback(device: str, to: int | None) -> None:
    """Send a device its previous model again, as a new release."""
    from askance_trainer.fleet import rollouts

    with _store() as store:
        number = rollouts.roll_back(store, device, to, time.time())
    click.echo(f"Release {number} waits for {device}.")


def _end_time(start: float, duration: str | None, end_now: bool) -> float | None:
    from askance.core.units import Duration

    if end_now == (duration is not None):
        raise click.UsageError("give either --for or --end")
    return None if end_now else start + Duration.parse(duration)


def _order(device: str, verb: "Verb", alert: str, **terms: Any) -> None:
    from askance.protocol.messages import Terms
    from askance_trainer.fleet import commands

    with _store() as store:
        commands.add(store, device, verb, alert, time.time(), Terms(**terms))
    click.echo(f"The command waits for {device}; see `askance fleet history {device}`.")


def _notes(device: dict[str, Any]) -> Iterator[str]:
    update, job = device["update"], device["job"]
    if device.get("phase") == "collecting":
        yield f"{device['progress']:.0%} collected"
    if update and update["state"] not in ("live", "replaced"):
        yield f"release {update['number']} {_state(update)}"
    outdated = job and update and job["reason"] and update["created"] > job["created"]
    if job and job["state"] != "released" and not outdated:
        yield f"retraining {_state(job)}"
    yield from (f"maintenance of {period}" for period in device.get("maintenance") or ())
    yield from device.get("problems", ())


def _state(item: dict[str, Any]) -> str:
    return printable(": ".join(filter(None, [item["state"], item["reason"]])))
