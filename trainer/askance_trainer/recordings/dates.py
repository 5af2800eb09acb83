"""Dates and times written as text, in whatever order the file or the user settles."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance_trainer.recordings.zones import zone_named

ORDERS = ("dmy", "mdy", "ymd")
DAY_S = 86400.0

# In "+0200 CEST" or "+02:00[Europe/Berlin]", the offset is what counts.
ZONE_PATTERN = (
    r"(?:(?P<offset>(?:UTC|GMT)? ?[-+][\d:]+)(?: [a-z]{2,5}| ?[(\[].*[)\]])?"
    r"|[(\[]?(?P<zone>[a-z]{1,5}|[a-z]+/[\w/+-]+)[)\]]?)"
)
HALF_PATTERN = r"(?P<half>[ap])(?:\.?[\s\xa0]?m)?\b\.?"  # PM, p.m. or just p
_STAMP = (
    r"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<day>\d{8}|\w+[-/., ]+\w+[-/., ]+\d+)\.?(?:[T_, ]+(?:at |@ )?"
    r"(?P<h>\d\d?)[:.]?(?P<m>\d\d)(?:[:.]?(?P<s>\d\d(?:[.,]\d+)?))?[\s\xa0\x{202f}]*"
    rf"(?:{HALF_PATTERN})?)?\s*{ZONE_PATTERN}?\s*$"
)
# Dates are tidied into three fields with spaces between them before these formats are tried.
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%Y %b %d", "%b %d %Y", "%b %d %y", "%d %b %Y", "%d %b %y")
_FORMATS_BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}


@dataclass(frozen=True)
class Stamps:
    """Epoch seconds, NaN where unreadable. With no `zone`, wall-clock times taken for UTC."""

    seconds: Array
    zone: tzinfo | None = None
    # The zone of wall-clock times, where the file names one whose offset changes with the season.
    wall_zone: tzinfo | None = None


def from_datetimes(column: "pd.Series[Any]") -> Stamps:
    zone = column.dt.tz
    moments = (column.dt.tz_convert(None) if zone else column).to_numpy("datetime64[us]")
    return Stamps(np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 1e6), zone)


def from_text(column: "pd.Series[str]", order: str | None, site: tzinfo | None = None) -> Stamps:
    """`order` is used only for dates that do not start with a four-digit year.

    The `site`'s zone settles what an abbreviation such as CST stands for.
    """
    text = pa.chunked_array(pa.array(column, pa.large_string()))
    is_utc = pc.all(pc.ends_with(text, "Z")).as_py()
    try:  # plain ISO 8601 needs none of the work below
        return from_datetimes(
            pc.cast(text, pa.timestamp("us", "UTC" if is_utc else None)).to_pandas()
        )
    except pa.ArrowInvalid:
        parts = pc.extract_regex(text, _STAMP)
    field = {name: pc.struct_field(parts, name).fill_null("") for name in parts.type.names}
    hours = _number(field["h"])
    half = pc.utf8_lower(field["half"])
    hours = np.where(pc.equal(half, ""), hours, hours % 12 + 12 * np.array(pc.equal(half, "p")))
    minutes, seconds = _number(field["m"]), _number(pc.replace_substring(field["s"], ",", "."))
    clock = hours * 3600 + minutes * 60 + seconds
    clock[(clock > DAY_S) | (minutes > 59) | (seconds >= 61)] = np.nan
    wall = _settle(*_distinct(field["day"]), clock, order) + clock
    zones = pc.binary_join_element_wise(field["offset"], field["zone"], pa.scalar("", text.type))
    return _with_zones(wall, *_distinct(zones), site)


def year_of(seconds: Array) -> int:
    """That of the middle time, for looking up what zones were called."""
    known = seconds[np.isfinite(seconds)]
    middle = float(np.clip(known[len(known) // 2], 0, 1e10)) if len(known) else 0.0
    return datetime.fromtimestamp(middle, timezone.utc).year


def _number(digits: pa.ChunkedArray) -> Array:
    return np.array(pc.cast(pc.utf8_lpad(digits, 1, "0"), pa.float64()))


def _distinct(texts: pa.ChunkedArray) -> tuple[Array, list[str]]:
    encoded = texts.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def _with_zones(wall: Array, codes: Array, texts: list[str], site: tzinfo | None) -> Stamps:
    year = year_of(wall)
    zones = [zone_named(text.strip(), year, site) if text else None for text in texts]
    is_unknown = np.array([bool(text) and not z for text, z in zip(texts, zones, strict=True)])
    wall = np.where(is_unknown[codes], np.nan, wall)
    named = {zones[code] for code in np.unique(codes[np.isfinite(wall)])}
    if any(zone and zone.utcoffset(None) is None for zone in named):
        if len(named) > 1:
            raise AskanceError("its times are in several zones. Write them with offsets.")
        return Stamps(wall, wall_zone=named.pop())
    shifts = [(z.utcoffset(None) or timedelta()).total_seconds() if z else np.nan for z in zones]
    shift = np.array(shifts)[codes]
    readable = np.isfinite(wall)
    if np.isnan(shift[readable]).all():
        return Stamps(wall)
    if np.isnan(shift[readable]).any():
        raise AskanceError("some of its times have a time zone and some have none")
    # Standard time, where the offset changes in summer: the same for any stretch of a year.
    return Stamps(wall - shift, zones[codes[readable][shift[readable].argmin()]])


def _midnights(texts: list[str]) -> dict[str, Array]:
    """For each order, the start of each date in epoch seconds, or NaN where it is no date."""
    tidied = pd.Series([_tidy(text) for text in texts], dtype=object)

    def parse(formats: tuple[str, ...]) -> list[Array]:
        dates = (pd.to_datetime(tidied, format=each, errors="coerce") for each in formats)
        return [from_datetimes(column).seconds for column in dates]

    unambiguous = parse(_UNAMBIGUOUS_FORMATS)
    # At most one of an order's formats fits a date, and `fmax` passes over the NaN of the others.
    return {
        order: np.fmax.reduce([*unambiguous, *parse(formats)])
        for order, formats in _FORMATS_BY_ORDER.items()
    }


def _tidy(text: str) -> str:
    """Separates the fields by spaces, and cuts a month's name to three letters.

    >>> _tidy("20260314"), _tidy("Sept. 4, 2026")
    ('2026 03 14', 'Sep 4 2026')
    """
    fields = re.findall(r"[^\W_]+", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text))
    return " ".join(field[:3] if field.isalpha() else field for field in fields)


def _settle(codes: Array, texts: list[str], clock: Array, order: str | None) -> Array:
    """Each row's midnight, under the only order that the file allows."""
    readings = _midnights(texts)
    failures = {each: int(np.isnan(days).sum()) for each, days in readings.items()}
    possible = [each for each in ORDERS if failures[each] == min(failures.values())]
    if order:
        if order not in possible:
            fits = np.isfinite(readings[possible[0]])
            wrong = texts[(np.isnan(readings[order]) & fits).argmax()]
            raise AskanceError(f"{wrong} is no date in the order {order}; try {possible[0]}")
        return readings[order][codes]
    first = readings[possible[0]]
    if all(np.array_equal(first, readings[each], equal_nan=True) for each in possible):
        return first[codes]
    unbroken = [each for each in possible if _runs_on(readings[each][codes], clock)]
    if len(unbroken) == 1:
        return readings[unbroken[0]][codes]
    raise _ambiguous(texts, {each: readings[each] for each in possible})


def _runs_on(days: Array, clock: Array) -> bool:
    """Whether the readings carry on from one day into the next at their usual pace."""
    moments = np.unique((days + clock)[np.isfinite(days + clock)])
    steps, crossing = np.diff(moments), np.diff(moments // DAY_S) > 0
    if crossing.all():  # a row a day: 13 in a row cannot be months
        return bool(len(steps) >= 12 and (np.convolve(steps < 1.5 * DAY_S, [1] * 12) == 12).any())
    return bool((steps[crossing] <= min(1.5 * steps[~crossing].max(), DAY_S)).any())


def _ambiguous(texts: list[str], readings: dict[str, Array]) -> AskanceError:
    table = np.array(list(readings.values()))
    at = int((np.ptp(table, axis=0) > 0).argmax())
    choices = (
        f"{pd.Timestamp(days[at], unit='s'):%d %B %Y} (--date-order {order})".lstrip("0")
        for order, days in readings.items()
        if np.isfinite(days[at])
    )
    return AskanceError(f"the date {texts[at]} could be {' or '.join(choices)}. Say which.")
