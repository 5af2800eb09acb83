"""The service's state folder: one database, and a folder of models and uploads for each device.

`askance fleet` works by writing to the same database. The service notices, and does the signing.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from askance.adapters.database import connect
from askance.adapters.folder import Folder
from askance.core.errors import AskanceError
from askance.protocol.messages import BlobRef

FLEET_VERSION = 1
FLEET_FILE = "fleet.sqlite"
DISK_RETRY_S = 15.0  # between tries at a write that the disk has refused

_SCHEMA = """
CREATE TABLE IF NOT EXISTS devices (
    name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, approved INTEGER NOT NULL, "group" TEXT,
    seen REAL, status TEXT, accepted INTEGER NOT NULL DEFAULT 0,
    entries INTEGER NOT NULL DEFAULT 0, log_sequence INTEGER, log_id TEXT);
CREATE TABLE IF NOT EXISTS strangers (
    name TEXT NOT NULL, fingerprint TEXT NOT NULL, seen REAL NOT NULL, UNIQUE (name, fingerprint));
CREATE TABLE IF NOT EXISTS entries (
    device TEXT NOT NULL, id TEXT NOT NULL, ordinal INTEGER NOT NULL, alert TEXT,
    open INTEGER NOT NULL, latest INTEGER NOT NULL, body BLOB NOT NULL,
    UNIQUE (device, id), UNIQUE (device, ordinal));
CREATE INDEX IF NOT EXISTS entries_by_alert ON entries (device, alert) WHERE latest;
CREATE TABLE IF NOT EXISTS releases (
    id INTEGER PRIMARY KEY, device TEXT NOT NULL, number INTEGER NOT NULL, parcel TEXT NOT NULL,
    size INTEGER NOT NULL, model TEXT, origin TEXT NOT NULL, rollout INTEGER, state TEXT NOT NULL,
    reason TEXT, created REAL NOT NULL, tenure INTEGER, UNIQUE (device, number, parcel));
CREATE TABLE IF NOT EXISTS rollouts (
    id INTEGER PRIMARY KEY, "group" TEXT NOT NULL, parcel TEXT NOT NULL, model TEXT NOT NULL,
    state TEXT NOT NULL, reason TEXT, created REAL NOT NULL);
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, device TEXT NOT NULL, request TEXT NOT NULL,
    body TEXT NOT NULL, state TEXT NOT NULL, turn INTEGER, attempts INTEGER NOT NULL DEFAULT 0,
    reason TEXT, created REAL NOT NULL, UNIQUE (device, request));
CREATE UNIQUE INDEX IF NOT EXISTS one_job_a_device ON jobs (device)
    WHERE state IN ('uploading', 'queued', 'running');
CREATE INDEX IF NOT EXISTS jobs_in_line ON jobs (turn) WHERE turn IS NOT NULL;
CREATE TABLE IF NOT EXISTS commands (
    id TEXT PRIMARY KEY, device TEXT NOT NULL, verb TEXT NOT NULL, alert TEXT NOT NULL,
    state TEXT NOT NULL, reason TEXT, created REAL NOT NULL);
CREATE INDEX IF NOT EXISTS commands_by_device ON commands (device)
"""


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = connect(folder / FLEET_FILE, _SCHEMA, FLEET_VERSION)
        self.database.row_factory = sqlite3.Row

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.database.execute(sql, values)

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        return self.run(sql, *values).fetchall()

    def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return self.run(sql, *values).fetchone()

    def value(self, sql: str, *values: object) -> Any:
        row = self.row(sql, *values)
        return row and row[0]

    def files(self, device: str) -> Folder:
        """Nothing is shared between devices, so none can get another's model by naming it."""
        return Folder(self.folder / "devices" / device)

    def holds(self, device: str, blob: BlobRef) -> bool:
        return self.files(device).size(blob.name) == blob.size

    def trim(self, table: str, device: str, keep: int) -> None:
        """Forget all but the device's last rows."""
        self.run(
            f"DELETE FROM {table} WHERE rowid IN"
            f" (SELECT rowid FROM {table} WHERE device = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            device,
            keep,
        )

    def close(self) -> None:
        self.database.close()


@contextmanager
def open_records(folder: Path) -> Iterator[Records]:
    Folder(folder).make()
    try:
        with closing(Records(folder)) as records:
            yield records
    except sqlite3.Error as error:
        raise AskanceError(f"cannot use {folder / FLEET_FILE}: {error}") from error
