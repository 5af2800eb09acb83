"""The service's state folder: one database, and a folder of models and uploads for each device.

`askance fleet` works by writing to the same database. The service notices, and does the signing.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from askance.adapters.database import connect, connect_to_read, transaction
from askance.adapters.folder import Folder
from askance.core.errors import AskanceError
from askance.protocol.messages import BlobRef
from askance_trainer.fleet.store.commands import CommandTable
from askance_trainer.fleet.store.devices import DeviceTable, UnapprovedTable
from askance_trainer.fleet.store.entries import EntryTable
from askance_trainer.fleet.store.jobs import JobTable
from askance_trainer.fleet.store.releases import ReleaseTable
from askance_trainer.fleet.store.rollouts import RolloutTable
from askance_trainer.fleet.store.schema import FLEET_VERSION, SCHEMA

FLEET_FILE = "fleet.sqlite"
DISK_RETRY_S = 15.0  # between tries at a write that the disk has refused

DatabaseError = sqlite3.Error


class FleetStore:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self.database = folder, database
        database.row_factory = sqlite3.Row
        self.devices = DeviceTable(database)
        self.unapproved = UnapprovedTable(database)
        self.entries = EntryTable(database)
        self.jobs = JobTable(database)
        self.releases = ReleaseTable(database)
        self.rollouts = RolloutTable(database)
        self.commands = CommandTable(database)

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self.database)

    def data_version(self) -> int:
        """Changes whenever another connection, such as that of `askance fleet`, has committed."""
        return self.database.execute("PRAGMA data_version").fetchone()[0]

    def files(self, device: str) -> Folder:
        """Nothing is shared between devices, so none can get another's model by naming it."""
        return Folder(self.folder / "devices" / device)

    def rollout_files(self) -> Folder:
        return Folder(self.folder / "rollouts")

    def holds(self, device: str, blob: BlobRef) -> bool:
        return self.files(device).size(blob.name) == blob.size


@contextmanager
def open_store(folder: Path, *, read_only: bool = False) -> Iterator[FleetStore]:
    """Creates the database if there is none. To read one needs no right to write."""
    path = folder / FLEET_FILE
    try:
        if read_only and path.exists():
            database = connect_to_read(path, FLEET_VERSION)
        else:
            Folder(folder).make()
            database = connect(path, SCHEMA, FLEET_VERSION)
        with closing(database):
            yield FleetStore(folder, database)
    except DatabaseError as error:
        raise AskanceError(f"cannot use {path}: {error}") from error
