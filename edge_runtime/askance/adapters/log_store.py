"""The device's log in SQLite: `node.storage.event_log.LogStorage` on a real disk."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from askance.adapters.database import connect, connect_to_read, is_corrupt, transaction
from askance.protocol.messages import Entry, Position

LOG_VERSION = 1
LOG_FILE = "log.sqlite"

Row = tuple[Any, ...]

# SQLite does not notice changed bytes within a row, and worn flash makes them: hence `crc`.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (sequence INTEGER PRIMARY KEY, id BLOB, body BLOB, crc INTEGER);
CREATE TABLE IF NOT EXISTS notes (name BLOB PRIMARY KEY, value BLOB, crc INTEGER)
"""


class LogStore:
    """Opens the database when first needed, and again after a failure.

    With `on_damage`, a corrupt database is set aside, and what can be read of it copied.
    """

    def __init__(
        self,
        folder: Path,
        on_damage: Callable[[str], None] | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        self._path, self._on_damage = folder / LOG_FILE, on_damage
        self._connect = partial(connect_to_read, version=LOG_VERSION) if read_only else _connect
        self._database: sqlite3.Connection | None = None

    def newest(self) -> int:
        """Both ends are checked: with too low a number, new entries would never be sent."""
        query = "SELECT * FROM entries ORDER BY sequence {} LIMIT 1"
        with self._open() as database:
            first, last = (
                database.execute(query.format(end)).fetchone() for end in ("ASC", "DESC")
            )
            if first is None and last is None:
                return 0
            if first is None or last is None or _checked(first)[0] > _checked(last)[0]:
                raise sqlite3.DatabaseError("its rows are out of order")
            return last[0]

    def read(self, after: int, most: int) -> list[Entry]:
        query = "SELECT * FROM entries WHERE sequence > ? ORDER BY sequence LIMIT ?"
        with self._open() as database:
            rows = [_checked(row) for row in database.execute(query, (after, most))]
            if any(row[0] <= after for row in rows):
                raise sqlite3.DatabaseError("its rows are out of order")
            return [Entry(Position(number, id.decode()), body) for number, id, body, _ in rows]

    def note(self, name: str) -> bytes | None:
        with self._open() as database:
            row = database.execute(
                "SELECT * FROM notes WHERE name = ?", (name.encode(),)
            ).fetchone()
            return row and _checked(row)[1]

    def commit(self, entries: Sequence[Entry], notes: Mapping[str, bytes], keep: int) -> int:
        rows = [_row(e.position.sequence, e.position.id.encode(), e.body) for e in entries]
        with self._open() as database, transaction(database):
            # A commit that reported failure may have reached the disk all the same.
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
            database.executemany(
                "INSERT OR REPLACE INTO notes VALUES (?, ?, ?)",
                [_row(name.encode(), value) for name, value in notes.items()],
            )
            database.execute(
                "DELETE FROM entries WHERE sequence <= (SELECT max(sequence) FROM entries) - ?",
                (keep,),
            )
            return database.execute("SELECT min(sequence) FROM entries").fetchone()[0] or 0

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self._database = self._database or self._connect(self._path)
            yield self._database
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self.close()
            if self._on_damage and is_corrupt(error):
                self._on_damage(f"the alert log was damaged ({error}); {self._rebuild()}")
            raise OSError(f"{self._path.name}: {error}") from error

    def _rebuild(self) -> str:
        aside, saved = self._path.with_name(f"damaged-{LOG_FILE}"), 0
        for suffix in ("-wal", "-shm", ""):
            Path(f"{aside}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").replace(f"{aside}{suffix}")
        with suppress(sqlite3.Error), closing(_connect(self._path)) as new, transaction(new):
            new.executemany(
                "INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", _salvage(aside, "notes")
            )
            rows = _salvage(aside, "entries")
            saved = new.executemany(
                "INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows
            ).rowcount
        return f"{saved:,} entries were recovered, and the old file is kept as {aside.name}"


def _connect(path: Path) -> sqlite3.Connection:
    database = connect(path, _SCHEMA, LOG_VERSION)
    database.execute("PRAGMA cache_size=-128")  # KiB, so that memory stays flat as the log grows
    return database


def _salvage(path: Path, table: str) -> Iterator[Row]:
    """The whole rows before the damage and, reading from the end, those after it."""
    for order in ("ASC", "DESC"):
        with suppress(sqlite3.Error, UnicodeDecodeError), closing(sqlite3.connect(path)) as old:
            old.text_factory = bytes  # damage can turn a column into text that is not UTF-8
            rows = old.execute(f"SELECT * FROM {table} ORDER BY rowid {order}")
            yield from (row for row in rows if _row(*row[:-1]) == row)
            return


def _checked(row: Row) -> Row:
    if _row(*row[:-1]) != row:
        raise sqlite3.DatabaseError("a row's checksum does not match")
    return row


def _row(*columns: object) -> Row:
    crc = 0
    for column in columns:
        crc = zlib.crc32(column if isinstance(column, bytes) else str(column).encode(), crc)
    return (*columns, crc)
