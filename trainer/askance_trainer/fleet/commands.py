"""Operators' commands, which wait until their device has carried them out."""

import secrets

from askance.core.errors import AskanceError
from askance.protocol.limits import MAX_COMMANDS
from askance.protocol.messages import Command, Verb
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.fleet_store import FleetStore

MAX_WAITING = 500


def add(store: FleetStore, device: str, verb: Verb, alert: str, wall: float) -> None:
    devices.find_approved(store, device)
    if verb != "retrain" and not store.entries.latest_of(device, alert):
        raise AskanceError(f"{device} has no alert {alert!r}; `askance fleet alerts` lists them")
    if store.commands.count_waiting(device) >= MAX_WAITING:
        raise AskanceError(f"{device} already has {MAX_WAITING} commands waiting")
    store.commands.add(device, Command(secrets.token_hex(8), verb, alert), wall)


def waiting(store: FleetStore, device: str) -> tuple[Command, ...]:
    """The oldest ones, as many as fit in a message."""
    rows = store.commands.waiting(device, MAX_COMMANDS)
    return tuple(Command(row.id, row.verb, row.alert) for row in rows)
