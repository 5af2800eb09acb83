"""What travels inside a session.

`Report` and `Orders` each state the whole of one side's position, so any of them may be lost,
and a device that was away needs only the latest.
"""

import hashlib
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from askance.core.arrays import Arrays
from askance.core.model import Stream
from askance.protocol import limits
from askance.protocol.status import Status

# Format 2 is for a site whose sensors are not its model's, which askance 0.1.0 cannot retrain.
UPLOAD_VERSION, SAME_SENSORS_UPLOAD_VERSION = 2, 1

Count = Annotated[int, Meta(ge=0, lt=2**62)]
Token = Annotated[str, Meta(max_length=64)]
Text = Annotated[str, Meta(max_length=limits.MAX_TEXT)]
Verb = Literal[
    "normal", "fault", "retrain", "acknowledge", "snooze", "maintenance", "end-maintenance"
]
# askance 0.1.0 refuses the whole of any `Orders` that holds another verb.
FIRST_VERBS = ("normal", "fault", "retrain")
BlobKind = Literal["model", "memory"]
# The name of a blob is also the name of its file.
BlobName = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\.(model|memory)\Z")]


def truncate(text: object) -> str:
    """Text that fits a message."""
    whole = str(text).encode(errors="replace").decode()  # a file name may hold a surrogate
    return whole if len(whole) <= limits.MAX_TEXT else whole[: limits.MAX_TEXT - 3] + "..."


class BlobRef(Struct, frozen=True):
    """A file that its receiver can pull, named by its contents."""

    name: BlobName
    size: Annotated[int, Meta(gt=0, lt=2**62)]

    @classmethod
    def of(cls, data: bytes, kind: BlobKind) -> "BlobRef":
        return cls(f"{hashlib.sha256(data).hexdigest()[:32]}.{kind}", len(data))


class Upload(Struct, frozen=True, kw_only=True):
    """The contents of a memory blob."""

    stream: Stream
    examples: Arrays
    settings: dict[str, Any]
    training: dict[str, Any]


class Request(Struct, frozen=True):
    """A device asks for a model trained on `memory`, starting from `base`."""

    id: Token
    reason: Text
    memory: BlobRef
    base: BlobRef | None

    @property
    def blobs(self) -> list[BlobRef]:
        return [self.memory, self.base] if self.base else [self.memory]


class Answer(Struct, frozen=True):
    request: Token
    refusal: Text | None  # None: a release follows


class Release(Struct, frozen=True):
    number: Count
    model: BlobRef


class Rejection(Struct, frozen=True):
    number: Count
    reason: Text


class Terms(Struct, frozen=True):
    """Who gave a command and, for a snooze or maintenance, what it covers.

    Times are epoch seconds on the wall clock, so that a command that waits is not prolonged.
    """

    by: Token = ""
    start: float | None = None  # None: at once
    end: float | None = None  # None ends a snooze
    sensors: tuple[str, ...] = ()  # none: the whole site
    reason: Text = ""


class Command(Struct, frozen=True):
    id: Token
    verb: Verb
    alert: Token = ""
    terms: Terms = Terms()


class Outcome(Struct, frozen=True):
    command: Token
    error: Text | None


class Position(Struct, frozen=True):
    """A place in a device's log. The id tells a wiped or restored log from the one before it."""

    sequence: Count
    id: Token


class Entry(Struct, frozen=True):
    position: Position
    body: bytes  # as published on the `alerts` or the `notices` topic


class OpenAlerts(Struct, frozen=True):
    """Every alert that is open on a device whose whole log the service has, ending at `stored`."""

    stored: Position | None
    ids: Annotated[tuple[str, ...], Meta(max_length=limits.MAX_OPEN_ALERTS)]


class _Message(Struct, frozen=True, tag=True):
    pass


class Report(_Message, frozen=True, kw_only=True):
    serial: Count = 0
    status: Status
    model: BlobRef | None
    accepted: Count  # the highest release number ever taken
    rejections: tuple[Rejection, ...]
    request: Request | None
    outcomes: tuple[Outcome, ...]
    # None while entries are undelivered, with too many to list, or from askance 0.1.0.
    open_alerts: OpenAlerts | None = None


class Orders(_Message, frozen=True, kw_only=True):
    seen: Count  # the serial of the latest report
    release: Release | None = None
    answer: Answer | None = None
    commands: Annotated[tuple[Command, ...], Meta(max_length=limits.MAX_COMMANDS)] = ()


class Entries(_Message, frozen=True):
    """The next part of the log. With no entries it asks where to go on from."""

    entries: tuple[Entry, ...]


class Stored(_Message, frozen=True):
    """The last entry that is on the service's disk."""

    position: Position | None


class Pull(_Message, frozen=True):
    name: BlobName
    offsets: Annotated[tuple[Count, ...], Meta(max_length=limits.CHUNKS_A_PULL)]
    size: Annotated[int, Meta(gt=0, le=limits.CHUNK_BYTES)]


class Chunk(_Message, frozen=True):
    name: BlobName
    offset: Count
    data: bytes


Message = Report | Orders | Entries | Stored | Pull | Chunk
