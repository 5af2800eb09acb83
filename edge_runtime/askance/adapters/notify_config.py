"""The `notify:` list of a config. Only the service acts on it.

A URL holds a token, and a slip of the hand can put one under any key. No message here quotes what
was typed: an entry is named by its place in the list.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec

from askance.core.errors import AskanceError
from askance.core.events import Severity
from askance.core.units import Duration, Section

MAX_RECEIVERS = 32
_SHORTEST_REMINDER_S = 60
_SHORTEST_SILENCE_S = 90
_TIME_OF_DAY = r"([01]?\d|2[0-3]):([0-5]\d)"


class QuietHours:
    """Minutes after midnight. The period may run past midnight.

    >>> 6 * 60 in QuietHours.parse("22:00-07:00")
    True
    """

    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = start, end

    @classmethod
    def parse(cls, value: object) -> "QuietHours":
        found = re.fullmatch(rf"{_TIME_OF_DAY} *- *{_TIME_OF_DAY}", str(value))
        if not found:
            raise AskanceError("not a period of the day")
        start, end = (60 * int(found[hour]) + int(found[hour + 1]) for hour in (1, 3))
        if start == end:
            raise AskanceError("an empty period")
        return cls(start, end)

    def __contains__(self, minute: int) -> bool:
        return (minute - self.start) % 1440 < (self.end - self.start) % 1440


class ReceiverSettings(Section, frozen=True):
    """Where notifications go, and which of them."""

    url: str | None = None
    url_file: Path | None = None
    severity: Severity = "warning"  # the lowest that is sent
    devices: tuple[str, ...] = ()  # with neither `devices` nor `groups`, every device
    groups: tuple[str, ...] = ()
    quiet_hours: QuietHours | None = None
    timezone: ZoneInfo | None = None
    remind_s: Duration = msgspec.field(default=Duration(3600), name="remind")  # 0: never
    offline_after_s: Duration = msgspec.field(default=Duration(300), name="offline_after")
    offline_severity: Severity = "warning"

    def __repr__(self) -> str:
        return "ReceiverSettings(...)"


_EXPECTED = {
    "url": "an Apprise URL",
    "url_file": "a path",
    "severity": "info, warning or critical",
    "devices": "a list of names, such as [plantroom]",
    "groups": "a list of names, such as [shops]",
    "quiet_hours": "a period such as 22:00-07:00",
    "timezone": "a time zone such as Europe/Berlin",
    "remind": "a duration such as 30m, or 0 for never",
    "offline_after": "a duration such as 5m",
    "offline_severity": "info, warning or critical",
}


def read_receivers(entries: object, folder: Path = Path()) -> list[ReceiverSettings]:
    """A `url_file` is relative to `folder`. It is not opened here."""
    if entries is None:
        return []
    if not isinstance(entries, Sequence) or isinstance(entries, str):
        raise AskanceError("expected a list, with each entry written as - {url: URL}")
    if len(entries) > MAX_RECEIVERS:
        raise AskanceError(f"has too many entries; the limit is {MAX_RECEIVERS}")
    receivers = []
    for number, entry in enumerate(entries, 1):
        try:
            receivers.append(_read_receiver(entry, folder))
        except AskanceError as error:
            raise AskanceError(f"entry {number}: {error}") from None
    return receivers


# A config carries the list as it was typed, once it has been checked.
NotifyEntries = Annotated[Any, read_receivers]


def _read_receiver(entry: object, folder: Path) -> ReceiverSettings:
    def build(kind: Any, value: Any) -> Any:
        if kind is Path:
            return folder / Path(value).expanduser()
        return ZoneInfo(value) if kind is ZoneInfo else kind.parse(value)

    def convert(values: dict[str, object]) -> ReceiverSettings:
        return msgspec.convert(values, ReceiverSettings, dec_hook=build)

    if not isinstance(entry, dict):
        raise AskanceError("expected keys such as url:")
    for key, value in entry.items():
        if key not in _EXPECTED:
            raise AskanceError(f"has an unknown key; choose from {', '.join(_EXPECTED)}")
        try:
            convert({key: value})
        except (msgspec.ValidationError, KeyError, OSError, RuntimeError):
            raise AskanceError(f"{key} must be {_EXPECTED[key]}") from None
    receiver = convert(entry)
    if (receiver.url is None) == (receiver.url_file is None):
        raise AskanceError("needs either url or url_file")
    if 0 < receiver.remind_s < _SHORTEST_REMINDER_S:
        raise AskanceError("remind must be at least 1m, or 0 for never")
    if receiver.offline_after_s < _SHORTEST_SILENCE_S:
        raise AskanceError("offline_after must be at least 90s, which is three missed reports")
    return receiver
