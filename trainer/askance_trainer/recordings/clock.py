"""A table's calendar clock: the moment of each row, in the zone that the file states."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from functools import partial

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance_trainer.recordings import cells, dates, names, zones
from askance_trainer.recordings.dates import DAY_S, Stamps
from askance_trainer.recordings.sheet import Sheet
from askance_trainer.recordings.times import (
    counting_columns,
    date_columns,
    is_time_of_day,
    mostly,
    unit_s,
)

EPOCH_RANGE_S = (3e8, 4.2e9)  # 1979 to 2103
SERIAL_RANGE_DAYS = (29000, 74000)  # the same years as spreadsheets count them
SERIAL_OF_1970 = 25569
_ZONE_HEADING = re.compile(r"tz(cd|name)?|timezone|(utc|gmt|tz)offset")
_OFFSET_STEP_S, _LARGEST_OFFSET_S = 900, 14 * 3600


@dataclass(frozen=True)
class TimeColumns:
    """The columns that give each row's time: a date, and any time of day, zone or twin."""

    columns: tuple[str, ...]
    stamps: Stamps
    # The cells are local times, whose offset only the heading gives. They are written back so.
    is_local: bool = False
    site_zone: tzinfo | None = None  # what a heading or a second clock shows of the local time


def calendar_clock(
    sheet: Sheet, date_order: str | None, site: tzinfo | None = None, *, wall_clock: bool = False
) -> TimeColumns | None:
    """The clock of a sheet that has dates, be they text, epoch numbers or spreadsheet serials.

    A zone that the sheet states is applied, and a clock with a zone is preferred to a local one
    beside it, unless times are wanted as the `wall_clock` showed them.
    """

    def read(name: str, order: str | None) -> TimeColumns | None:
        clock = _read_clock(sheet, name, order, site)
        return clock if wall_clock or not clock else _in_stated_zone(sheet, clock, order, site)

    unnamed = [name for name in list(sheet.columns)[:1] if name in sheet.unnamed]
    candidates = [*date_columns(sheet), *counting_columns(sheet), *unnamed]
    for at, name in enumerate(candidates):
        others = [] if wall_clock else candidates[at + 1 :]
        try:
            clock = read(name, date_order)
        except AskanceError:
            # The order of a local date need not be known if another column has the same moments.
            for order in dates.ORDERS:
                with suppress(AskanceError):
                    if twin := _zoned_twin(read(name, order), others, partial(read, order=order)):
                        return twin
            raise
        if clock:
            return _zoned_twin(clock, others, partial(read, order=date_order)) or clock
    return None


def _read_clock(
    sheet: Sheet, name: str, order: str | None, site: tzinfo | None
) -> TimeColumns | None:
    column = sheet.columns[name]
    if column.dtype.kind == "M":
        return TimeColumns((name,), dates.from_datetimes(column))
    if not mostly(sheet, name, cells.is_date):
        stamps = _from_numbers(sheet.numbers(name).values, name)
        return TimeColumns((name,), stamps) if stamps else None
    columns = (name, *_time_of_day_beside(sheet, name))
    return TimeColumns(columns, dates.from_text(_side_by_side(sheet, columns), order, site))


def _time_of_day_beside(sheet: Sheet, date: str) -> list[str]:
    """The column that completes a column of dates, if any does."""
    if mostly(sheet, date, lambda cell: ":" in cell):
        return []
    place = {name: at for at, name in enumerate(sheet.columns)}
    hours = [name for name in sheet.columns if is_time_of_day(sheet, name)]
    # The nearest one, and the next rather than the last: a sheet may have two such pairs.
    hours.sort(
        key=lambda name: (not names.mentions_time(name), abs(place[name] - place[date] - 0.5))
    )
    return hours[:1]


def _side_by_side(sheet: Sheet, columns: tuple[str, ...]) -> "pd.Series[str]":
    text = sheet.columns[columns[0]]
    for name in columns[1:]:
        text = text + " " + sheet.columns[name]
    return text


def _in_stated_zone(
    sheet: Sheet, clock: TimeColumns, order: str | None, site: tzinfo | None
) -> TimeColumns:
    """Wall-clock times in the zone of their heading, of a column of zones, or of a title row."""
    wall = clock.stamps.seconds
    if clock.stamps.zone or clock.stamps.wall_zone:
        return clock
    year = dates.year_of(wall)
    headings = [f"{name} {sheet.captions.get(name, '')}" for name in reversed(clock.columns)]
    zone = next(filter(None, (zones.zone_in_heading(text, year, site) for text in headings)), None)
    if zone is None:
        if by_column := _with_zone_column(sheet, clock, order, site):
            return by_column
        zone = zones.zone_in_titles(sheet.titles, year, site)
    if zone is None:
        return clock
    offset = zone.utcoffset(None)
    if offset is None:
        return TimeColumns(clock.columns, Stamps(wall, wall_zone=zone))
    return TimeColumns(
        clock.columns, Stamps(wall - offset.total_seconds(), zone), bool(offset), zone
    )


def _with_zone_column(
    sheet: Sheet, clock: TimeColumns, order: str | None, site: tzinfo | None
) -> TimeColumns | None:
    if not mostly(sheet, clock.columns[0], cells.is_date):
        return None
    for name in sheet.columns:
        if _ZONE_HEADING.fullmatch(names.loose(name)) and not sheet.is_numeric(name):
            columns = (*clock.columns, name)
            stamps = dates.from_text(_side_by_side(sheet, columns), order, site)
            if np.array_equal(np.isnan(stamps.seconds), np.isnan(clock.stamps.seconds)):
                return TimeColumns(columns, stamps)
    return None


def _zoned_twin(
    local: TimeColumns | None, others: list[str], read: Callable[[str], TimeColumns | None]
) -> TimeColumns | None:
    """A clock with a zone that shows the same moments as one without."""
    if local is None or local.stamps.zone:
        return None
    for name in others:
        with suppress(AskanceError):
            other = read(name)
            if other and other.stamps.zone and (twin := _same_moments(local, other)):
                return twin
    return None


def _same_moments(local: TimeColumns, zoned: TimeColumns) -> TimeColumns | None:
    wall, instants = local.stamps.seconds, zoned.stamps.seconds
    offsets_s = np.rint((wall - instants) / _OFFSET_STEP_S) * _OFFSET_STEP_S
    agree = (np.abs(wall - offsets_s - instants) < 60) & (np.abs(offsets_s) <= _LARGEST_OFFSET_S)
    # A zone has two offsets at most; a column of due dates may have any number.
    if agree.sum() <= 0.95 * np.isfinite(wall).sum() or np.ptp(offsets_s[agree]) > 3600:
        return None
    # One of the two may have been cut to whole seconds or minutes.
    shifted = np.where(agree, wall - offsets_s, instants)
    finer = max(shifted, instants, key=lambda seconds: len(np.unique(seconds)))
    standard = timezone(timedelta(seconds=float(offsets_s[agree].min())))
    columns = tuple(dict.fromkeys([*local.columns, *zoned.columns]))
    return TimeColumns(columns, Stamps(finer, standard), site_zone=standard)


def _from_numbers(values: Array, name: str) -> Stamps | None:
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    low, usual = np.quantile(known, [0.02, 0.5], method="lower")
    layout = "%Y%m%d%H%M%S"[: len(str(int(usual))) - 2]
    if len(layout) in (6, 8, 10, 12) and str(int(usual))[:2] in ("19", "20"):  # 201601111700
        digits = pd.Series(values).round().astype("Int64").astype(str)
        stamps = dates.from_datetimes(pd.to_datetime(digits, format=layout, errors="coerce"))
        if np.isfinite(stamps.seconds).sum() > 0.99 * len(known):
            return stamps
    for scale in (1, 1e3, 1e6, 1e9):
        if EPOCH_RANGE_S[0] < usual / scale < EPOCH_RANGE_S[1] and low > usual / 2:
            # A totals row, or a logger before its clock was set, gives no time at all.
            inside = (values > EPOCH_RANGE_S[0] * scale) & (values < EPOCH_RANGE_S[1] * scale)
            return Stamps(np.where(inside, np.round(values / scale, 6), np.nan), timezone.utc)
    if SERIAL_RANGE_DAYS[0] < low <= usual < SERIAL_RANGE_DAYS[1] and unit_s(name) is None:
        inside = (values > SERIAL_RANGE_DAYS[0]) & (values < SERIAL_RANGE_DAYS[1])
        return Stamps(np.where(inside, np.round((values - SERIAL_OF_1970) * DAY_S, 3), np.nan))
    return None
