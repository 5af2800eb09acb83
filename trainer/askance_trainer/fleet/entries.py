"""Takes a device's log entries into the service's copy of its log."""

import logging
import secrets
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from askance.core.errors import AskanceError
from askance.core.events import Alert, Event
from askance.protocol.entries import read_event, write_event
from askance.protocol.messages import Entry, Position
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.fleet_store import FleetStore

MAX_ENTRIES_A_DEVICE = 1_000_000

log = logging.getLogger(__name__)


def append(store: FleetStore, device: str, entries: Sequence[Entry]) -> Position | None:
    """Stores those that are new, and gives the place to go on from."""
    if not entries:
        return position(store, device)
    count = devices.find(store, device).entries
    for entry in entries:
        if not store.entries.get(device, entry.position.id):
            count += _insert(store, device, entry, count + 1)
    store.devices.set_entry_count(device, count)
    store.devices.set_log_position(device, entries[-1].position)
    store.entries.delete_through(device, count - MAX_ENTRIES_A_DEVICE)
    return entries[-1].position


def position(store: FleetStore, device: str) -> Position | None:
    return devices.find(store, device).log_position


def set_open(store: FleetStore, device: str, alert_ids: Collection[str], wall: float) -> None:
    """Has just these alerts open. The others end, by an entry of the service's own."""
    still_open = {row.alert: row.event for row in store.entries.open_alerts(device)}
    for alert_id in alert_ids:
        if alert_id not in still_open and (row := store.entries.last_open_of(device, alert_id)):
            log.warning("%s: alert %s is open again on the device", device, alert_id)
            _add_own(store, device, row.event)
            still_open[alert_id] = row.event
    for alert in still_open.values():
        if isinstance(alert, Alert) and alert.id not in alert_ids:
            log.warning("%s: ended alert %s, which the device no longer has", device, alert.id)
            _add_own(store, device, replace(alert, end=max(wall, alert.start), outcome="restarted"))


def listing(
    store: FleetStore, device: str | None, *, only_open: bool, notices: bool, last: int
) -> list[tuple[str, bytes]]:
    """The device and the body of each recent entry. An unknown `device` is an error."""
    if device is not None:
        devices.find(store, device)
    rows = store.entries.recent(device, only_open=only_open, notices=notices, last=last)
    return [(row.device, row.body) for row in rows]


def _add_own(store: FleetStore, device: str, event: Event) -> None:
    ordinal = devices.find(store, device).entries + 1
    entry_id = f"service-{secrets.token_hex(8)}"
    entry = Entry(Position(0, entry_id), write_event(event, device, entry_id))
    _insert(store, device, entry, ordinal)
    store.devices.set_entry_count(device, ordinal)


def _insert(store: FleetStore, device: str, entry: Entry, ordinal: int) -> bool:
    try:
        event = read_event(entry.body)
    except AskanceError as error:  # refusing it would hold up every entry behind it
        log.warning("%s: skipped a %s", device, error)
        return False
    store.entries.add(device, ordinal, entry, event if isinstance(event, Alert) else None)
    return True
