"""Opening SQLite so that a commit survives a power cut."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from askance.adapters.files import PRIVATE_FILE
from askance.protocol.formats import check_version

_BUSY_S = 10.0


def connect(path: Path, schema: str, version: int) -> sqlite3.Connection:
    """Creates the tables that a new or an older file lacks, and refuses one of a later version."""
    if not path.exists():
        path.touch(PRIVATE_FILE)
    database = sqlite3.connect(path, timeout=_BUSY_S, isolation_level=None)
    try:
        found = database.execute("PRAGMA user_version").fetchone()[0]
        check_version(found, version, str(path))
        # With anything less than FULL, a power cut can undo commits that were acknowledged.
        database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=8388608"
        )
        if found < version:
            database.executescript(
                f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version={version}; COMMIT"
            )
    except BaseException:
        database.close()
        raise
    return database


def connect_to_read(path: Path, version: int) -> sqlite3.Connection:
    """Needs no right to write the file or its folder, and changes no row."""
    writable = all(os.access(each, os.W_OK, effective_ids=True) for each in (path, path.parent))
    database = sqlite3.connect(path, _BUSY_S) if writable else _copy_in_memory(path)
    try:
        check_version(database.execute("PRAGMA user_version").fetchone()[0], version, str(path))
    except BaseException:
        database.close()
        raise
    return database


def _copy_in_memory(path: Path) -> sqlite3.Connection:
    """To read a write-ahead log, which holds the latest commits, SQLite writes beside it."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, Path(folder) / path.name)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}-wal", f"{copy}-wal")
        database = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(copy)) as source:
            source.backup(database)
        return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def is_corrupt(error: Exception) -> bool:
    """Python 3.10 gives no error code. The messages are those of a damaged table or row."""
    damaged = re.match("no such|table .* has|unsupported file|Could not decode", str(error))
    kinds = (sqlite3.DatabaseError, sqlite3.IntegrityError, UnicodeDecodeError)
    return type(error) in kinds or bool(damaged)
