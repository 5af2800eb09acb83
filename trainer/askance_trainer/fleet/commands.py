"""Operators' commands, which wait until their device has carried them out."""

import secrets

import msgspec

from askance.core.errors import AskanceError
from askance.core.events import LIMIT, Alert
from askance.core.supervision.handling import (
    LONGEST_PERIOD_S,
    LONGEST_SNOOZE_S,
    check_length,
    check_operator,
)
from askance.core.supervision.supervisor import LIMITS_TAKE_NO_VERDICT
from askance.protocol.limits import MAX_COMMAND_NAMES_BYTES, MAX_COMMANDS
from askance.protocol.messages import FIRST_VERBS, Command, Terms, Verb
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.devices import DeviceRow
from askance_trainer.fleet.store.fleet_store import FleetStore

MAX_WAITING = 500


def add(
    store: FleetStore, device: str, verb: Verb, alert: str, wall: float, terms: Terms | None = None
) -> None:
    """Any verb but a verdict and "retrain" needs `terms`, with at least who gave it."""
    row = devices.find_approved(store, device)
    if verb in ("normal", "fault", "acknowledge", "snooze"):
        _check_alert(store, device, verb, alert)
    if verb in FIRST_VERBS or terms is None:
        terms = Terms()
    if verb not in FIRST_VERBS:
        _check_terms(verb, terms, wall)
        if _knows_only_first_verbs(row):
            raise AskanceError(f"{device} does not know this command: upgrade askance on it")
    if store.commands.count_waiting(device) >= MAX_WAITING:
        raise AskanceError(f"{device} already has {MAX_WAITING} commands waiting")
    store.commands.add(device, Command(secrets.token_hex(8), verb, alert, terms), wall)


def waiting(store: FleetStore, device: str) -> tuple[Command, ...]:
    """The oldest ones, as many as fit in a message. Some may wait for the device's upgrade."""
    rows = store.commands.waiting(device, MAX_WAITING)
    if rows and _knows_only_first_verbs(devices.find(store, device)):
        rows = [row for row in rows if row.verb in FIRST_VERBS]
    return tuple(
        Command(row.id, row.verb, row.alert, store.commands.terms(row.id))
        for row in rows[:MAX_COMMANDS]
    )


def _knows_only_first_verbs(device: DeviceRow) -> bool:
    return device.last_status is not None and device.last_status.maintenance is None


def _check_alert(store: FleetStore, device: str, verb: Verb, alert_id: str) -> None:
    entry = store.entries.latest_of(device, alert_id)
    if entry is None:
        raise AskanceError(f"{device} has no alert {alert_id!r}; `askance fleet alerts` lists them")
    if verb == "normal" and isinstance(alert := entry.event, Alert) and alert.kind == LIMIT:
        raise AskanceError(LIMITS_TAKE_NO_VERDICT)
    if verb not in FIRST_VERBS and not entry.open:
        raise AskanceError(f"alert {alert_id} of {device} has ended")


def _check_terms(verb: Verb, terms: Terms, wall: float) -> None:
    check_operator(terms.by, terms.reason)
    if not all(name.isprintable() for name in terms.sensors):
        raise AskanceError("a sensor's name must be printable")
    if len(msgspec.json.encode(terms.sensors)) > MAX_COMMAND_NAMES_BYTES:
        raise AskanceError(
            f"one command names up to {MAX_COMMAND_NAMES_BYTES:,} bytes of sensors; use several"
        )
    if verb == "snooze" and terms.end is not None:
        check_length("a snooze", terms.end - wall, LONGEST_SNOOZE_S)
    if verb == "maintenance":
        start, end = wall if terms.start is None else terms.start, terms.end or 0.0
        check_length("maintenance", end - start, LONGEST_PERIOD_S)
        if end <= wall:
            raise AskanceError("that period is over already")
