"""The service's copy of each device's log."""

import logging
import secrets
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from askance.core.errors import AskanceError
from askance.core.events import Alert, Event
from askance.protocol.entries import read_event, write_event
from askance.protocol.messages import Entry, Position
from askance_trainer.fleet.records import Records

MAX_ENTRIES_A_DEVICE = 1_000_000

log = logging.getLogger(__name__)


def store(records: Records, device: str, entries: Sequence[Entry]) -> Position | None:
    """Stores those that are new, and gives the place to go on from."""
    if not entries:
        return position(records, device)
    ordinal = _count(records, device)
    for entry in entries:
        if not records.row(
            "SELECT 1 FROM entries WHERE device = ? AND id = ?", device, entry.position.id
        ):
            ordinal += _insert(records, device, entry, ordinal + 1)
    last = entries[-1].position
    records.run(
        "UPDATE devices SET entries = ?, log_sequence = ?, log_id = ? WHERE name = ?",
        ordinal,
        last.sequence,
        last.id,
        device,
    )
    forgotten = ordinal - MAX_ENTRIES_A_DEVICE
    records.run("DELETE FROM entries WHERE device = ? AND ordinal <= ?", device, forgotten)
    return last


def position(records: Records, device: str) -> Position | None:
    """Where the service's copy of the device's log ends."""
    sequence, entry_id = records.rows(
        "SELECT log_sequence, log_id FROM devices WHERE name = ?", device
    )[0]
    return entry_id and Position(sequence, entry_id)


def set_open(records: Records, device: str, alert_ids: Collection[str], wall: float) -> None:
    """Has just these alerts open. The others end, by an entry of the service's own."""
    rows = records.rows(
        "SELECT alert, body FROM entries WHERE device = ? AND latest AND open", device
    )
    still_open = {row["alert"]: read_event(row["body"]) for row in rows}
    for alert_id in set(alert_ids) - still_open.keys():
        began = records.value(
            "SELECT body FROM entries WHERE device = ? AND alert = ? AND open"
            " ORDER BY ordinal DESC",
            device,
            alert_id,
        )
        if began:
            log.warning("%s: alert %s is open again on the device", device, alert_id)
            _add_own(records, device, read_event(began))
    for alert_id, alert in still_open.items():
        if alert_id not in alert_ids and isinstance(alert, Alert):
            log.warning("%s: ended alert %s, which the device no longer has", device, alert_id)
            _add_own(
                records, device, replace(alert, end=max(wall, alert.start), outcome="restarted")
            )


def listing(
    records: Records, device: str | None, *, only_open: bool, notices: bool, last: int
) -> list[tuple[str, bytes]]:
    """Each alert as it last stood, in the order of arrival."""
    rows = records.rows(
        "SELECT device, body FROM entries WHERE latest AND device = coalesce(?, device)"
        " AND (open OR NOT ?) AND (alert IS NOT NULL OR ?) ORDER BY rowid DESC LIMIT ?",
        device,
        only_open,
        notices,
        last,
    )
    return [(row["device"], row["body"]) for row in reversed(rows)]


def _count(records: Records, device: str) -> int:
    return records.value("SELECT entries FROM devices WHERE name = ?", device)


def _add_own(records: Records, device: str, event: Event) -> None:
    ordinal = _count(records, device) + 1
    entry_id = f"service-{secrets.token_hex(8)}"
    entry = Entry(Position(0, entry_id), write_event(event, device, entry_id))
    _insert(records, device, entry, ordinal)
    records.run("UPDATE devices SET entries = ? WHERE name = ?", ordinal, device)


def _insert(records: Records, device: str, entry: Entry, ordinal: int) -> bool:
    try:
        event = read_event(entry.body)
    except AskanceError as error:  # refusing it would hold up every entry behind it
        log.warning("%s: skipped a %s", device, error)
        return False
    alert = event if isinstance(event, Alert) else None
    if alert:
        records.run(
            "UPDATE entries SET latest = 0 WHERE device = ? AND alert = ? AND latest",
            device,
            alert.id,
        )
    records.run(
        "INSERT INTO entries VALUES (?, ?, ?, ?, ?, 1, ?)",
        device,
        entry.position.id,
        ordinal,
        alert and alert.id,
        alert is not None and alert.end is None,
        entry.body,
    )
    return True
