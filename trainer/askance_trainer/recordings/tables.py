"""Kind `sensors`: the tables of one or more files as one recording."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.model import MAX_SENSORS
from askance.node.intake.settings import sensor_stream
from askance_trainer.recordings import names, times
from askance_trainer.recordings.clock import TimeColumns, calendar_clock
from askance_trainer.recordings.columns import ColumnNotes
from askance_trainer.recordings.dates import DAY_S, Stamps
from askance_trainer.recordings.frames import to_frames
from askance_trainer.recordings.order import localised
from askance_trainer.recordings.recording import ReadOptions, Recording
from askance_trainer.recordings.sensors import choose_sensors, settings_of
from askance_trainer.recordings.series import (
    Series,
    drop_bookkeeping,
    key_columns,
    long_series,
    wide_series,
)
from askance_trainer.recordings.sheet import Sheet, errors_naming, read_sheets
from askance_trainer.recordings.zones import iana_name


@dataclass(frozen=True)
class _Table:
    series: list[Series]
    time_column: str
    zone: tzinfo | None  # that of the file's own times
    is_local: bool  # its cells show neither a zone nor UTC
    site_zone: tzinfo | None  # in which a model reads the time of day, unless a config says


def read_tables(paths: Sequence[Path], options: ReadOptions) -> Recording:
    config, model = options.config, options.model
    zone_name = (config and config.timezone) or (model and model.zone) or None
    zone = ZoneInfo(zone_name) if zone_name else None
    column_notes = ColumnNotes(options.ignore)
    tables = []
    for path in paths:
        with errors_naming(path):
            tables += _read_file(path, options, zone, column_notes)
    name = paths[0].name + (f" and {len(paths) - 1} more" if paths[1:] else "")
    zoned = [table.zone for table in tables if table.zone]
    with errors_naming(name):
        if zoned and len(zoned) < len(tables) and not zone:
            raise AskanceError(
                "some of the files give a time zone and some do not. Set `timezone` in a config."
            )
        series = [table.series.pop(0) for table in tables for _ in range(len(table.series))]
        sensors = choose_sensors(series, options, column_notes)
        if len(sensors) > MAX_SENSORS:
            raise AskanceError(
                f"it has {len(sensors):,} sensors, and a model takes up to {MAX_SENSORS:,}. "
                "List the ones to watch in a config, or leave some out with --ignore."
            )
        used = tuple(sensors)
        interval_s = model.period_s if model else config and config.interval_s
        frames = to_frames([sensors.pop(each) for each in used], interval_s or None)
    column_notes.remark(*filter(None, [frames.note]))
    values = frames.values
    if config and not model:  # a device's sensor with no history gets an empty column
        new = [name for name, each in config.sensors.items() if each.topic and name not in used]
        if new:
            used, values = (
                (*used, *new),
                np.pad(values, ((0, 0), (0, len(new))), constant_values=np.nan),
            )
    own_zone = next(iter(zoned), None)
    if zoned and not zone_name:
        zone_name = iana_name(tables[0].site_zone)
    return Recording(
        name,
        sensor_stream(
            {each: settings_of(each, options) for each in used}, frames.period_s, zone_name
        ),
        frames.times,
        values,
        zone=zone if (config and config.timezone) or not zoned else own_zone,
        naive=all(table.is_local for table in tables),
        time_column=tables[0].time_column,
        notes=column_notes.notes(),
    )


def _read_file(
    path: Path, options: ReadOptions, zone: tzinfo | None, column_notes: ColumnNotes
) -> list[_Table]:
    """A workbook's further sheets are like further files, unless they are a summary or no table."""
    longest, *others = read_sheets(path, options)
    headings, rows = set(longest.columns), len(longest)
    tables = [_read_table(longest, options, zone, column_notes)]
    for sheet in others:
        if set(sheet.columns) == headings:
            tables.append(_read_table(sheet, options, zone, column_notes))
        elif 10 * len(sheet) < rows:
            column_notes.leave_out(sheet.name, f"far shorter than {longest.name}")
        elif not times.date_columns(sheet) and not times.counting_columns(sheet):
            column_notes.leave_out(sheet.name, "it has no clock")
        else:
            tables.append(_read_table(sheet, options, zone, column_notes))
    return tables


def _read_table(
    sheet: Sheet, options: ReadOptions, zone: tzinfo | None, column_notes: ColumnNotes
) -> _Table:
    column_notes.drop_ignored(sheet)
    column_notes.remark(*sheet.notes)
    drop_bookkeeping(sheet)
    # A model that learned wall-clock times knows no zone to turn other times into.
    wall_clock = options.model is not None and zone is None
    calendar = calendar_clock(sheet, options.date_order, zone, wall_clock=wall_clock)
    clock = calendar or _elapsed_clock(sheet, column_notes)
    seconds = clock.stamps.seconds
    _account_for_timeless_rows(sheet, clock, column_notes)
    for name in (*clock.columns, *_other_clocks(sheet, clock, column_notes)):
        del sheet.columns[name]
    if np.isnan(seconds).any():
        timed = ~np.isnan(seconds)
        for name, column in sheet.columns.items():
            sheet.columns[name] = column[timed].reset_index(drop=True)
        seconds = seconds[timed]
    _check_time_of_day_was_read(sheet, seconds)
    keys = key_columns(sheet, seconds)
    series = list(long_series(sheet, seconds, keys) if keys else wide_series(sheet, seconds))
    wall_zone = None if wall_clock else clock.stamps.wall_zone
    if not clock.stamps.zone and (local := wall_zone or zone):
        series = _in_zone(series, local)
    time_column = "time" if clock.columns[0] in sheet.unnamed else clock.columns[0]
    own_zone = clock.stamps.zone or wall_zone
    is_local = clock.is_local or not own_zone
    return _Table(series, time_column, own_zone, is_local, clock.site_zone or wall_zone)


def _check_time_of_day_was_read(sheet: Sheet, seconds: Array) -> None:
    """Otherwise each time of day would pass for a device that reports once a day."""
    if (seconds % DAY_S).any() or not (np.diff(seconds) == 0).any():
        return
    for name in filter(names.is_time, sheet.columns):
        if not sheet.is_numeric(name) or names.loose(name) == "time":
            example = str(next(iter(sheet.columns[name].dropna()), ""))[:40]
            raise AskanceError(
                f"the cells of {name}, such as {example!r}, are no time of day. "
                "Write them like 09:30 or 9:30 AM."
            )


def _elapsed_clock(sheet: Sheet, column_notes: ColumnNotes) -> TimeColumns:
    for name in filter(names.is_time, times.counting_columns(sheet)):
        seconds = times.elapsed(sheet, name)
        if 2 * np.isfinite(seconds).sum() > len(seconds):
            column_notes.remark(f"{name} holds no dates, so it is counted in seconds from 1970.")
            return TimeColumns((name,), Stamps(seconds))
    raise AskanceError(
        f"none of its columns ({names.listing(sheet.columns, 6)}) holds dates or times. "
        "For a waveform, train with --kind ecg or --kind signal; for a sequence a row, with "
        "--kind windows."
    )


def _account_for_timeless_rows(sheet: Sheet, clock: TimeColumns, column_notes: ColumnNotes) -> None:
    """A totals row or a repeated header is skipped; many such rows are a misreading."""
    name = clock.columns[0]
    cells = sheet.columns[name][np.isnan(clock.stamps.seconds)].dropna().astype(str).str.strip()
    cells = cells[(cells != "") & (cells != name)]
    timed = int(np.isfinite(clock.stamps.seconds).sum())
    if not timed or len(cells) > max(3, timed / 20):
        example = f", such as {cells.iloc[0][:40]!r}" if len(cells) else ""
        raise AskanceError(
            f"{len(sheet) - timed:,} cells of {name} are no time{example}. "
            "Write times like 2026-03-14 09:30:00 or 2026-03-14T09:30:00+01:00."
        )
    if len(cells):
        column_notes.remark(
            f"Skipped rows with no time, such as {cells.iloc[0][:40]!r}: {len(cells):,}."
        )


def _other_clocks(sheet: Sheet, clock: TimeColumns, column_notes: ColumnNotes) -> Iterator[str]:
    counting = filter(names.is_time, times.counting_columns(sheet))
    running = [name for name in counting if _keeps_time(sheet, name, clock.stamps.seconds)]
    for name in (*times.date_columns(sheet), *running):
        if name not in clock.columns:
            column_notes.leave_out(name, f"{clock.columns[0]} is the clock")
            yield name


def _keeps_time(sheet: Sheet, name: str, seconds: Array) -> bool:
    """True of a second time column, and not of a rising temperature that is called T."""
    steps, steps_s = np.diff(times.elapsed(sheet, name)[:1000]), np.diff(seconds[:1000])
    moved = np.count_nonzero(steps_s)
    return any(
        (np.abs(steps * unit_s - steps_s) < 0.02 * np.abs(steps_s)).sum() > moved / 2
        for unit_s in (1e-9, 1e-6, 1e-3, 1, 60, 3600, 86400)
    )


def _in_zone(series: list[Series], zone: tzinfo) -> list[Series]:
    shared: dict[int, Array] = {}
    for each in series:
        if id(each.times) not in shared:
            shared[id(each.times)] = localised(each.times, zone)
    return [dataclasses.replace(each, times=shared[id(each.times)]) for each in series]
