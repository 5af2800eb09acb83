"""The timestamps that devices put in their payloads."""

import math
from datetime import datetime, timezone, tzinfo

import msgspec

from askance.core.payloads.words import to_number

# Outside these years, 1990 to 2100, a clock has not been set since its device started.
_EARLIEST_S, _LATEST_S = 631_152_000.0, 4_102_444_800.0
_RECENT_S = 1_500_000_000.0  # 2017


def read_stamp(value: object, zone: tzinfo, near: float) -> float | None:
    """Epoch seconds; NaN from a clock that is not set; None if it is no timestamp.

    A number may count seconds, milliseconds, microseconds or nanoseconds. A time with no offset is
    in `zone`; in the hour that daylight saving repeats, it is the one closer to `near`.

    >>> from datetime import timezone
    >>> [read_stamp(value, timezone.utc, 0) for value in (1773480413250, "1970-01-01T00:00:19")]
    [1773480413.25, nan]
    """
    if isinstance(value, int | float) and _EARLIEST_S <= value <= _LATEST_S:
        return value
    if isinstance(value, str) and value[4:5] == "-":
        seconds = _read_date(value, zone, near)
    else:
        seconds = to_number(value)
        for _ in range(3):
            if seconds is not None and seconds > _LATEST_S:
                seconds /= 1000
    if seconds is None:
        return None
    return seconds if _EARLIEST_S <= seconds <= _LATEST_S else math.nan


def is_stamp(value: object) -> bool:
    """Whether a value, met with no word on what it is, looks like a recent timestamp."""
    seconds = read_stamp(value, timezone.utc, 0)
    return seconds is not None and seconds >= _RECENT_S


def _read_date(text: str, zone: tzinfo, near: float) -> float | None:
    try:
        # Unlike `datetime.fromisoformat` in Python 3.10, this takes "Z" and nanoseconds.
        time = msgspec.convert(text.replace(" ", "T", 1), datetime)
    except (msgspec.ValidationError, ValueError):
        return None
    if time.tzinfo:
        return time.timestamp()
    readings = (time.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return min(readings, key=lambda seconds: abs(seconds - near))
