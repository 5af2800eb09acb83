"""What a device must never forget: its releases, its trainer and the commands it has run."""

import msgspec

from askance.core.errors import AskanceError
from askance.node.event_queue import EventQueue
from askance.node.updates.lifecycle import UpdateState
from askance.protocol.formats import NewerFormat, checked, read_json, with_checksum, write_json
from askance.protocol.messages import Outcome, Rejection, Release, Request
from askance.protocol.transfer import Files

RECORD_VERSION = 1

_RECORD = "record"
# So that one bad sector does not cost the device its model. It need not survive a power cut.
_SPARE = "record.spare"


class _Record(msgspec.Struct, frozen=True, kw_only=True):
    """The file's format. All but the last two fields are those of `UpdateState`."""

    accepted: int = 0
    configured: str | None = None
    active: Release | None = None
    previous: Release | None = None
    staged: Release | None = None
    probation: bool = False
    starts: int = 0
    rejections: tuple[Rejection, ...] = ()
    wish: str | None = None
    request: Request | None = None
    outcomes: tuple[Outcome, ...] = ()
    trainer: tuple[str, str] | None = None


_UPDATE_FIELDS = [name for name in _Record.__struct_fields__ if name in UpdateState.__annotations__]


class StateStore:
    """Each change is one atomic write, so a crash leaves the state before it or after it.

    If the disk refuses a write, the change holds in memory and `saved` is false.
    """

    def __init__(self, files: Files, events: EventQueue) -> None:
        self._files, self._events = files, events
        self.saved = True
        self._record = record = self._load()
        self.updates = UpdateState(**{name: getattr(record, name) for name in _UPDATE_FIELDS})
        self.outcomes = record.outcomes  # of the latest commands
        # The fingerprint in the config, and that of the key which has since replaced it.
        self.trainer = record.trainer

    def set_updates(self, updates: UpdateState) -> None:
        self.updates = updates
        self._save_if_changed()

    def set_outcomes(self, outcomes: tuple[Outcome, ...]) -> None:
        self.outcomes = outcomes
        self._save_if_changed()

    def set_trainer(self, configured: str, current: str) -> None:
        self.trainer = (configured, current)
        self._save_if_changed()

    def save(self) -> None:
        try:
            data = with_checksum(write_json(self._record, RECORD_VERSION))
            self._files.write(_RECORD, data)
            self._files.remove(_SPARE)
            self._files.append(_SPARE, data)
        except OSError as error:
            self.saved = False
            self._events.problem("record", f"cannot write to the state folder: {error}")
        else:
            self.saved = True
            self._events.solved("record")

    def _save_if_changed(self) -> None:
        updates = {name: getattr(self.updates, name) for name in _UPDATE_FIELDS}
        record = _Record(**updates, outcomes=self.outcomes, trainer=self.trainer)
        if record != self._record:
            self._record = record
            self.save()

    def _load(self) -> _Record:
        for name in (_RECORD, _SPARE):
            try:
                data = checked(self._files.read(name), name)
                return read_json(data, _Record, RECORD_VERSION, name)
            except FileNotFoundError:
                continue
            except NewerFormat:
                raise
            except (AskanceError, OSError) as error:
                self._events.notice("problem", f"ignoring part of the state folder: {error}")
                self.saved = False
        return _Record()
