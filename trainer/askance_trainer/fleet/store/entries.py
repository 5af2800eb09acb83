"""The service's copy of each device's log of alerts and notices."""

from dataclasses import dataclass

from askance.core.events import Alert, Event
from askance.protocol.entries import read_event
from askance.protocol.messages import Entry
from askance_trainer.fleet.store.table import Table


@dataclass(frozen=True)
class EntryRow:
    device: str
    id: str
    ordinal: int  # counts this device's entries in the order of their arrival
    alert: str | None  # the alert's id; None for a notice
    open: int  # 1 if it tells of an alert that has not ended
    latest: int  # 0 once a later entry tells of the same alert
    body: bytes  # the JSON that the device published

    @property
    def event(self) -> Event:
        return read_event(self.body)


class EntryTable(Table[EntryRow]):
    name, row_type = "entries", EntryRow

    def get(self, device: str, entry_id: str) -> EntryRow | None:
        return self._first("WHERE device = ? AND id = ?", device, entry_id)

    def latest_of(self, device: str, alert_id: str) -> EntryRow | None:
        return self._first("WHERE device = ? AND alert = ? AND latest", device, alert_id)

    def last_open_of(self, device: str, alert_id: str) -> EntryRow | None:
        """The alert as it last stood before it ended."""
        clauses = "WHERE device = ? AND alert = ? AND open ORDER BY ordinal DESC"
        return self._first(clauses, device, alert_id)

    def open_alerts(self, device: str) -> list[EntryRow]:
        return self._select("WHERE device = ? AND latest AND open", device)

    def alerts_between(self, device: str, after: int, through: int) -> list[EntryRow]:
        """By their ordinals."""
        clauses = "WHERE device = ? AND ordinal > ? AND ordinal <= ? AND alert IS NOT NULL"
        return self._select(f"{clauses} ORDER BY ordinal", device, after, through)

    def recent(
        self, device: str | None, *, only_open: bool, notices: bool, last: int
    ) -> list[EntryRow]:
        """Each alert as it last stood, in the order of arrival. With no `device`, of them all."""
        rows = self._select(
            "WHERE latest AND device = coalesce(?, device) AND (open OR NOT ?)"
            " AND (alert IS NOT NULL OR ?) ORDER BY rowid DESC LIMIT ?",
            device,
            only_open,
            notices,
            last,
        )
        return rows[::-1]

    def add(self, device: str, ordinal: int, entry: Entry, alert: Alert | None) -> None:
        """`alert` is what the entry holds, unless that is a notice."""
        if alert:
            sql = "UPDATE entries SET latest = 0 WHERE device = ? AND alert = ? AND latest"
            self._run(sql, device, alert.id)
        self._run(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, 1, ?)",
            device,
            entry.position.id,
            ordinal,
            alert and alert.id,
            alert is not None and alert.end is None,
            entry.body,
        )

    def delete_through(self, device: str, ordinal: int) -> None:
        self._run("DELETE FROM entries WHERE device = ? AND ordinal <= ?", device, ordinal)
