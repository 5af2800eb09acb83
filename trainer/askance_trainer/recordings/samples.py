"""Waveforms as columns of a text or Parquet file, with or without a clock among them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from askance.core.arrays import Array
from askance.core.descriptors import KINDS, Kind
from askance.core.errors import AskanceError
from askance.core.model import Stream
from askance_trainer.recordings import names, times
from askance_trainer.recordings.channels import choose_channels
from askance_trainer.recordings.clock import calendar_clock
from askance_trainer.recordings.columns import ColumnNotes
from askance_trainer.recordings.recording import ReadOptions, Recording
from askance_trainer.recordings.sheet import Sheet, read_sheet

SHORTEST_GAP_S = 0.05  # less than this is taken for the jitter of a clock
RESET_GAP_S = 1.0  # stands for the unknown time that passed when a clock was set back
BONN_RATE_HZ, BONN_SAMPLES = 173.61, 4097

_STATED_RATE = re.compile(
    r"(\d+(?:[.,]\d+)?)\s*(k?)(?:hz|hertz)\b|(?:sampl\w+ (?:rate|freq\w*)|\bfs)\D{1,9}(\d[\d.]*)",
    re.IGNORECASE,
)
_NOT_THE_RATE = re.compile(r"filter|notch|pass|mains|band|cut", re.IGNORECASE)


@dataclass(frozen=True)
class _Timing:
    rate_hz: float
    seconds: Array | None = None  # from the start; None where the samples simply follow on
    start: float | None = None


def read_samples(
    path: Path, kind: Kind, options: ReadOptions, column_notes: ColumnNotes
) -> Recording:
    sheet = read_sheet(path, options)
    column_notes.drop_ignored(sheet)
    column_notes.remark(*sheet.notes)
    stated_hz = _stated_rate(sheet)
    clocks = _clock_columns(sheet)
    columns = {}
    for name in sheet.columns:
        if name not in clocks:
            numbers = sheet.numbers(name)
            if column_notes.admits(name, numbers, unnamed=name in sheet.unnamed):
                columns[name] = numbers
    if len(columns) == 1 and not clocks and (stated_hz or columns.keys() <= sheet.unnamed):
        columns = {_stated_lead(sheet) or kind: columns.popitem()[1]}
    found = list(columns.values())
    samples = {name: numbers.values for name, numbers in columns.items()}
    chosen = choose_channels(list(columns), kind, options, column_notes, sheet.captions, samples)
    values = np.column_stack([found[at].samples() for at in chosen.values()])
    given_hz = options.rate_hz or stated_hz
    timing = None if options.rate_hz else _from_clock(sheet, clocks, kind, options)
    timing = timing or _Timing(given_hz or _assumed_rate(path, len(values), options, column_notes))
    seconds = np.arange(len(values)) / timing.rate_hz if timing.seconds is None else timing.seconds
    rows = _in_order(seconds, values)
    stream = Stream(kind, tuple(chosen), 1 / timing.rate_hz)
    return Recording(path.name, stream, seconds[rows], values[rows], start=timing.start)


def _in_order(seconds: Array, values: Array) -> Array | slice:
    """The rows that have a time, oldest first, less any empty ones that end the file."""
    last = len(values) - int(np.isfinite(values[::-1]).any(axis=1).argmax())
    timed = np.isfinite(seconds[:last])
    if timed.all() and seconds[0] <= seconds[last - 1]:
        return slice(last)  # which copies nothing
    rows = np.flatnonzero(timed)
    return rows[::-1] if seconds[rows[0]] > seconds[rows[-1]] else rows


def _stated_rate(sheet: Sheet) -> float | None:
    """A title row such as "Sample Rate,512 hertz", in any language."""
    for row in sheet.titles:
        line = re.sub(r"(?<=\d) (?=\d+\s*(hz|hertz))", ",", " ".join(row), flags=re.IGNORECASE)
        if (found := _STATED_RATE.search(line)) and not _NOT_THE_RATE.search(line):
            number = (found[1] or found[3]).replace(",", ".").rstrip(".")
            return float(number) * (1000 if found[2] else 1)
    return None


def _stated_lead(sheet: Sheet) -> str | None:
    """An Apple Watch's "Lead,Lead I". Its other title rows name a person, not a column."""
    return "I" if any(re.search(r" I\b", " ".join(row)) for row in sheet.titles[1:]) else None


def _clock_columns(sheet: Sheet) -> list[str]:
    """Those that count come first: a sensor's own clock is steadier than a phone's."""
    counting = [name for name in times.counting_columns(sheet) if _runs_one_way(sheet, name)]
    first, *others = list(sheet.columns) or [""]
    if others and first in sheet.unnamed and _runs_one_way(sheet, first):
        counting.append(first)
    return [*counting, *times.date_columns(sheet)]


def _runs_one_way(sheet: Sheet, name: str) -> bool:
    if sheet.columns[name].dtype.kind == "M":
        return False
    signs = np.sign(np.diff(times.elapsed(sheet, name)[:100_000]))
    return bool(abs(np.nansum(signs)) > 0.9 * np.nansum(np.abs(signs)))


def _from_clock(
    sheet: Sheet, clocks: list[str], kind: Kind, options: ReadOptions
) -> _Timing | None:
    # Only a calendar date says when it began, and for that an unsettled order is no obstacle.
    try:
        calendar = calendar_clock(sheet, options.date_order, wall_clock=True)
    except AskanceError:
        if clocks == times.date_columns(sheet):
            raise
        calendar = None
    start = calendar and float(np.nanmin(calendar.stamps.seconds, initial=np.inf))
    start = start if start and np.isfinite(start) else None
    for name in clocks:
        if calendar and name in calendar.columns and not times.unit_s(name):
            timing = _evened(calendar.stamps.seconds)
        elif name not in times.date_columns(sheet):
            timing = _evened(_in_seconds(sheet, name, kind))
        else:
            continue
        if timing:
            return _Timing(timing.rate_hz, timing.seconds, start)
    return None


def _in_seconds(sheet: Sheet, name: str, kind: Kind) -> Array:
    """Where the heading gives no unit, steps of 1 or more may be milliseconds, or a count."""
    seconds = times.elapsed(sheet, name)
    if times.unit_s(name) or times.is_time_of_day(sheet, name):
        return seconds
    step = abs(float(np.nanmedian(np.diff(seconds))))
    if step < 0.5:
        return seconds
    return seconds / 1000 if KINDS[kind].scores_beats and 1 < step <= 10 else np.empty(0)


def _evened(stamps: Array) -> _Timing | None:
    """Even steps at the clock's mean rate, with its gaps kept and its jitter left out."""
    timed = np.flatnonzero(np.isfinite(stamps))
    if len(timed) < 3:
        return None
    if np.sign(np.diff(stamps[timed])).sum() < 0:
        timed = timed[::-1]
    steps = np.diff(stamps[timed])
    if not steps.max() > 0:
        return None
    # Samples that arrive in packets share a stamp, so the longest ordinary step is a packet's.
    ordinary = max(np.quantile(steps, 0.995), np.median(steps[steps > 0]))
    broken = np.abs(steps) > max(1.5 * ordinary, SHORTEST_GAP_S)
    total_s = float(steps[~broken].sum())
    if (steps < 0).mean() > 0.1 or total_s <= 0:
        raise AskanceError("its samples are not in order of time. Sort it, or pass --rate.")
    rate_hz = int((~broken).sum()) / total_s
    if abs(rate_hz - round(rate_hz)) * total_s < min(ordinary * rate_hz, 0.01 * rate_hz * total_s):
        rate_hz = round(rate_hz)  # the stamps are too coarse to tell the two apart
    extra_s = np.where(broken, np.where(steps > 0, steps - 1 / rate_hz, RESET_GAP_S), 0)
    seconds = np.full(len(stamps), np.nan)
    seconds[timed] = np.arange(len(timed)) / rate_hz + np.append(0, np.cumsum(extra_s))
    return _Timing(rate_hz, seconds)


def _assumed_rate(
    path: Path, samples: int, options: ReadOptions, column_notes: ColumnNotes
) -> float:
    if options.config and options.config.waveform:
        return float(options.config.waveform.rate_hz)
    if options.model:
        rate_hz, source = 1 / options.model.period_s, "that of the model"
    elif samples == BONN_SAMPLES and re.fullmatch(r"[zonfs]\d{3}", names.loose(path.stem)):
        rate_hz, source = BONN_RATE_HZ, "that of the Bonn EEG files"
    else:
        raise AskanceError(
            "it does not say how fast it was sampled. Pass --rate HZ, or head its time column "
            "with a unit, such as 'time [ms]'."
        )
    column_notes.remark(f"Took the rate to be {rate_hz:g} Hz, {source}; --rate sets another.")
    return rate_hz
