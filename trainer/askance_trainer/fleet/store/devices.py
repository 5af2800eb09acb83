"""The devices that an operator has approved, and the keys that were turned away."""

from dataclasses import dataclass

import msgspec

from askance.protocol.messages import Position
from askance.protocol.status import Status
from askance_trainer.fleet.store.table import Table

MAX_UNAPPROVED = 1000


@dataclass(frozen=True)
class DeviceRow:
    name: str
    fingerprint: str
    approved: int  # 1, or 0 once it is revoked
    group: str | None
    seen: float | None  # when its last report came, in epoch seconds
    status: str | None  # of that report, as JSON
    accepted: int  # the highest release number that it has ever taken
    entries: int  # how many log entries have ever been stored for it
    log_sequence: int | None
    log_id: str | None

    @property
    def last_status(self) -> Status | None:
        return msgspec.json.decode(self.status, type=Status) if self.status else None

    @property
    def log_position(self) -> Position | None:
        """Where the service's copy of the device's log ends."""
        return Position(self.log_sequence or 0, self.log_id) if self.log_id else None


class DeviceTable(Table[DeviceRow]):
    name, row_type = "devices", DeviceRow

    def get(self, name: str) -> DeviceRow | None:
        return self._first("WHERE name = ?", name)

    def all(self) -> list[DeviceRow]:
        return self._select("ORDER BY name")

    def approved_in(self, group: str) -> list[DeviceRow]:
        """Those seen most recently come first."""
        return self._select('WHERE "group" = ? AND approved ORDER BY seen DESC, name', group)

    def approve(self, name: str, fingerprint: str, group: str | None) -> None:
        """With no `group`, a known device stays in the one that it has."""
        self._run(
            'INSERT INTO devices (name, fingerprint, approved, "group") VALUES (?, ?, 1, ?)'
            " ON CONFLICT (name) DO UPDATE SET fingerprint = excluded.fingerprint, approved = 1,"
            ' "group" = coalesce(excluded."group", "group")',
            name,
            fingerprint,
            group,
        )

    def revoke(self, name: str) -> None:
        self._run("UPDATE devices SET approved = 0 WHERE name = ?", name)

    def set_group(self, name: str, group: str) -> None:
        self._run('UPDATE devices SET "group" = ? WHERE name = ?', group, name)

    def set_fingerprint(self, name: str, fingerprint: str) -> None:
        sql = "UPDATE devices SET fingerprint = ? WHERE name = ? AND fingerprint != ?"
        self._run(sql, fingerprint, name, fingerprint)

    def set_reported(self, name: str, status: Status, accepted: int, wall: float) -> None:
        sql = "UPDATE devices SET seen = ?, status = ?, accepted = max(accepted, ?) WHERE name = ?"
        self._run(sql, wall, msgspec.json.encode(status).decode(), accepted, name)

    def set_entry_count(self, name: str, count: int) -> None:
        self._run("UPDATE devices SET entries = ? WHERE name = ?", count, name)

    def set_log_position(self, name: str, position: Position) -> None:
        sql = "UPDATE devices SET log_sequence = ?, log_id = ? WHERE name = ?"
        self._run(sql, position.sequence, position.id, name)


@dataclass(frozen=True)
class UnapprovedRow:
    name: str  # as claimed, which proves nothing
    fingerprint: str
    seen: float


class UnapprovedTable(Table[UnapprovedRow]):
    name, row_type = "strangers", UnapprovedRow

    def all(self) -> list[UnapprovedRow]:
        return self._select("ORDER BY name")

    def add(self, name: str, fingerprint: str, wall: float) -> None:
        added = self._run(
            "INSERT OR REPLACE INTO strangers VALUES (?, ?, ?)", name, fingerprint, wall
        )
        self._run("DELETE FROM strangers WHERE rowid <= ? - ?", added.lastrowid, MAX_UNAPPROVED)

    def remove(self, name: str) -> None:
        self._run("DELETE FROM strangers WHERE name = ?", name)
