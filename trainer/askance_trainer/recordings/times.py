"""Which columns hold dates, times of day or elapsed time."""

import re
from typing import Any

import pandas as pd

from askance.core.arrays import Array
from askance_trainer.recordings import cells, dates, names
from askance_trainer.recordings.sheet import Sheet

_UNITS_S = {"ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "millis": 1e-3, "msec": 1e-3}
_UNITS_S |= {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "min": 60.0, "h": 3600.0}
_TIME_OF_DAY = re.compile(
    rf"'?\d+:\d\d(:\d\d)?([.,]\d+)?\s*({dates.HALF_PATTERN})?\s*{dates.ZONE_PATTERN}?'?",
    re.IGNORECASE,
)


def date_columns(sheet: Sheet) -> list[str]:
    """The columns of dates, the one most likely to be the clock first."""
    found = [
        name
        for name, column in sheet.columns.items()
        if column.dtype.kind == "M" or mostly(sheet, name, cells.is_date)
    ]
    return sorted(found, key=lambda name: (not names.is_time(name), not names.mentions_time(name)))


def counting_columns(sheet: Sheet) -> list[str]:
    """Columns that are named like a clock and hold no dates, those with a unit first."""
    dated = date_columns(sheet)
    found = [name for name in sheet.columns if names.mentions_time(name) and name not in dated]
    return sorted(found, key=lambda name: (not names.is_time(name), unit_s(name) is None))


def elapsed(sheet: Sheet, name: str) -> Array:
    """A column such as "time [ms]" or 0:02.125, in seconds where its unit is known."""
    if not is_time_of_day(sheet, name):
        return sheet.numbers(name).values * (unit_s(name) or 1.0)
    text = sheet.columns[name].str.strip("' ").str.replace(",", ".")
    text = text.where(text.str.count(":") > 1, "0:" + text)
    return pd.to_timedelta(text, errors="coerce").dt.total_seconds().to_numpy()


def unit_s(name: str) -> float | None:
    words = re.findall(r"[^\W_]+", name.casefold())
    return next((_UNITS_S[word] for word in reversed(words) if word in _UNITS_S), None)


def is_time_of_day(sheet: Sheet, name: str) -> bool:
    return mostly(sheet, name, _TIME_OF_DAY.fullmatch)


def mostly(sheet: Sheet, name: str, test: Any) -> bool:
    column = sheet.columns[name]
    if sheet.is_numeric(name) or column.dtype.kind == "M":
        return False
    sample = column[:10_000].dropna()[:50]
    return 2 * sum(bool(test(cell.strip())) for cell in sample) > len(sample)
