"""What a watcher has to tell people. Events are published as plain JSON and hold no waveform."""

import hashlib
from typing import Literal, get_args

import msgspec

Verdict = Literal["normal", "fault"]
Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # mildest first
LIMIT = "limit"  # the kind of alert that a hard limit raises


class Finding(msgspec.Struct, frozen=True):
    """One sensor's part in an alert, in that sensor's units. None stands for unknown.

    For kind `sensors`, `observed` is the reading at `time`. `low` and `high` are given only when it
    lies outside them.
    """

    name: str
    observed: float | None
    expected: float | None
    low: float | None = None
    high: float | None = None
    unit: str | None = None
    time: float | None = None


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    """An episode. It is emitted with one `id` when raised, when it changes and when it ends.

    Times are on the stream's clock. `start` is when it was raised, never backdated, and `since` is
    when the trouble began, as far as is known. Numbers are finite Python floats.
    """

    id: str
    kind: str
    start: float
    end: float | None = None
    peak: float
    sensors: tuple[Finding, ...]  # worst first
    message: str  # "boiler is 71.2, expected 56 to 60, for 12 min"
    outcome: str | None = None  # why it ended: "recovered", "adopted", "normal", ...
    since: float | None = None
    severity: Severity = "warning"
    acknowledged_by: str | None = None  # who has seen it, and wants no reminder
    snoozed_until: float | None = None  # until then, nobody is to be told of it


class Notice(msgspec.Struct, frozen=True):
    """An announcement that is no episode: a change adopted, retraining asked for, a new model."""

    kind: str
    time: float
    message: str


Event = Alert | Notice


def is_worse(severity: Severity, than: Severity) -> bool:
    return SEVERITIES.index(severity) > SEVERITIES.index(than)


def alert_id(kind: str, subject: str, start: float) -> str:
    """An id that is the same in every replay of one recording, so that verdicts can name it."""
    return hashlib.blake2b(f"{kind}/{subject}/{start:.3f}".encode(), digest_size=6).hexdigest()
