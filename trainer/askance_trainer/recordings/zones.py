"""Time zones as files state them: by an offset, an abbreviation or an IANA name."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from askance.core.errors import AskanceError

_OFFSET = re.compile(
    r"(?:UTC|GMT)? ?(?P<sign>[-+]) ?(?P<hours>\d\d?):?(?P<minutes>\d\d)?", re.IGNORECASE
)
_OFFSET_IN_TEXT = re.compile(
    r"(?:UTC|GMT) ?[-+] ?\d\d?(?::?\d\d)?|(?<![\w:-])[-+]\d\d:?\d\d\b", re.IGNORECASE
)
_UTC_IN_TEXT = re.compile(
    r"(?<![a-z])(?:date|time|stamp|ts)*(?:utc|gmt|zulu)(?:date|time|stamp)*(?![a-z])|[(\[]z[)\]]",
    re.IGNORECASE,
)
# "(UTC+01:00) Amsterdam, Berlin" is Windows' label for a zone, and its offset holds in winter only.
_WINDOWS_LABEL = re.compile(r"\((?:UTC|GMT)[-+]\d\d:\d\d\) \w")
_ZONE_TITLE = re.compile(r"(?:time[ _]?zone\b|\btime(?:stamp)?s (?:are )?in\b)(.*)", re.IGNORECASE)


class AmbiguousZone(AskanceError):
    pass


def zone_named(text: str, year: int, site: tzinfo | None) -> tzinfo | None:
    """The zone that "+01:00", "Z", "GMT-5", "EDT" or "Europe/Berlin" stands for, if any.

    An abbreviation is a fixed offset: the one that it has at the `site`, or else everywhere.
    """
    if text.upper() in ("Z", "UTC", "GMT"):
        return timezone.utc
    if found := _OFFSET.fullmatch(text):
        size = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(-size if found["sign"] == "-" else size) if size.days == 0 else None
    if "/" in text:
        return ZoneInfo(text) if text in _zone_names() else None
    name = text.upper()
    offsets = _abbreviations([site] if site else [], year).get(name) or _worldwide(year).get(name)
    if offsets and len(offsets) > 1:
        raise AmbiguousZone(
            f"{name} is the name of several time zones. Set `timezone` in a config to the one "
            "that is meant, such as America/Chicago or Asia/Kolkata."
        )
    return timezone(min(offsets)) if offsets else None


def zone_in_heading(heading: str, year: int, site: tzinfo | None) -> tzinfo | None:
    """The zone in "Date/time UTC", "DateUTC", "Date Time, GMT+01:00" or "Time (EST)"."""
    heading = re.sub("(?<=[a-z])(?=[A-Z]{3})", " ", heading).replace("\N{MINUS SIGN}", "-")
    for name in re.findall(r"[A-Z]\w+/[\w/+-]+", heading):
        if name in _zone_names():
            return ZoneInfo(name)
    if _WINDOWS_LABEL.search(heading):
        return None
    if found := _OFFSET_IN_TEXT.search(heading):
        return zone_named(found[0], year, site)
    if "local" in heading.lower():
        return None
    words = re.findall(r"(?<![A-Za-z])[A-Z]{2,4}T(?![A-Za-z])", heading)
    abbreviations = [word for word in words if word in _worldwide(year)]
    if len(abbreviations) > 1:  # "CET/CEST" is a way to say local time
        return None
    if _UTC_IN_TEXT.search(heading):
        return timezone.utc
    try:
        return zone_named(abbreviations[0], year, site) if abbreviations else None
    except AmbiguousZone:
        if site:
            raise
        return None  # with no zone to turn them into, wall-clock times serve


def zone_in_titles(
    titles: Sequence[Sequence[str]], year: int, site: tzinfo | None
) -> tzinfo | None:
    """The zone in a title such as "Time zone: UTC", or in the cell after or below "timezone"."""
    for row, below in zip(titles, [*titles[1:], ()], strict=False):
        for at, cell in enumerate(row):
            if found := _ZONE_TITLE.search(cell):
                for text in (found[1], *row[at + 1 : at + 2], *below[at : at + 1]):
                    if zone := zone_in_heading(text, year, site):
                        return zone
    return None


def iana_name(zone: tzinfo | None) -> str:
    """The name that a model keeps. Only offsets of whole hours have one, with the sign reversed."""
    if isinstance(zone, ZoneInfo):
        return zone.key
    hours = ((zone and zone.utcoffset(None)) or timedelta()) / timedelta(hours=1)
    name = f"Etc/GMT{-hours:+g}"
    return name if hours and name in _zone_names() else "UTC"


@functools.cache
def _zone_names() -> frozenset[str]:
    return frozenset(available_timezones())


@functools.lru_cache(4)
def _worldwide(year: int) -> dict[str, set[timedelta]]:
    return _abbreviations(map(ZoneInfo, _zone_names()), year)


def _abbreviations(zones: Iterable[tzinfo], year: int) -> dict[str, set[timedelta]]:
    offsets = defaultdict(set)
    for zone in zones:
        for moment in (datetime(year, month, 15, tzinfo=zone) for month in (1, 7)):
            offsets[moment.tzname() or ""].add(moment.utcoffset() or timedelta())
    return offsets
