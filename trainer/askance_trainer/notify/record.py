"""What one receiver has been told and has yet to be told, as it is kept across restarts."""

import logging

import msgspec

from askance.adapters.folder import Folder
from askance.core.errors import AskanceError
from askance.core.events import Alert, Severity
from askance.protocol.formats import NewerFormat, read_json, write_json

RECORD_VERSION = 1

log = logging.getLogger(__name__)


class Incident(msgspec.Struct):
    device: str
    alert: Alert  # as it last stood
    severity: Severity  # the highest that it has had
    told: Severity | None = None  # the severity that the receiver knows of
    told_at: float = 0.0


class RateLimit(msgspec.Struct):
    """A token bucket."""

    used: float = 0.0  # messages, as of `time`
    time: float = 0.0

    def used_at(self, wall: float, refill_s: float) -> float:
        # A clock that was set back must not hold messages until it has caught up.
        return max(0.0, self.used - abs(wall - self.time) / refill_s)

    def take(self, wall: float, refill_s: float) -> None:
        self.used, self.time = self.used_at(wall, refill_s) + 1, wall


class Record(msgspec.Struct):
    ordinals: dict[str, int] = {}  # of the last entry read from each device's log
    unfollowed: set[str] = set()  # devices whose past is of no concern to this receiver
    incidents: dict[str, Incident] = {}  # by `incident_key`
    closed: list[str] = []  # the keys of the latest incidents that are over and done with
    overflow: int = 0  # ended incidents for which there was no room, and which are only counted
    urgent_limit: RateLimit = msgspec.field(default_factory=RateLimit)
    routine_limit: RateLimit = msgspec.field(default_factory=RateLimit)


def incident_key(device: str, alert_id: str) -> str:
    return f"{device}/{alert_id}"


class RecordFile:
    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self._saved = b""

    def load(self) -> Record | None:
        """None if there is none that can be used."""
        if not self._folder.size(self._name):
            return None
        data, path = self._folder.read(self._name), str(self._folder.path / self._name)
        try:
            return read_json(data, Record, RECORD_VERSION, path)
        except NewerFormat:
            raise
        except AskanceError as error:
            log.warning("%s; its receiver will be told of the open alerts again", error)
            return None

    def save(self, record: Record) -> None:
        """Writes only what has changed. After a failure, the next call tries again."""
        data = write_json(record, RECORD_VERSION)
        if data != self._saved:
            try:
                self._folder.write(self._name, data)
                self._saved = data
            except OSError as error:
                log.error("cannot save what has been notified: %s", error)
