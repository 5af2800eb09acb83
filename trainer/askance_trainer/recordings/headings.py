"""What the rows above a table's data call its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import msgspec

from askance_trainer.recordings import cells, names

Row = list[str]

_UNIT_CELL = re.compile(r"[(\[].*[)\]]|[mµuk]?[sVgWA]|%|°.|-|sec(onds)?|(hh:)?mm:ss.*")
_TIME_UNITS = ("UTC", "TS")  # what a row of units has under the clock's heading


@dataclass(frozen=True)
class Headings:
    """Each list has one entry a column, but may stop short of the last ones."""

    names: Row  # "" where a column has none
    header: Row  # the cells of the header row alone
    captions: Row  # what else the file says of each column: its unit, its zone or its sensor


def find_header(titles: Sequence[Row], width: int, dates: Sequence[int]) -> int | None:
    """Which of the rows above the data names the columns. `dates` are the columns of dates."""

    def rank(index: int) -> tuple[bool, bool, bool, bool, int, int]:
        row = [cell.strip("'") for cell in titles[index]]
        filled = {cell for cell in row if cell}
        is_units = all(_UNIT_CELL.fullmatch(cell) for cell in filled)
        is_stamp = any(map(cells.is_date, filled))  # "Export date, 2025-10-25"
        has_time = any(map(names.mentions_time, filled)) and len(filled) >= min(width, 2)
        over_dates = [row[at] for at in dates if at < len(row) and row[at] not in _TIME_UNITS]
        names_clock = has_time and any(map(names.mentions_time, over_dates))
        return not is_stamp, not is_units, has_time, names_clock, len(filled), index

    best = max(range(len(titles)), key=rank, default=None)
    if best is None or (2 * len(titles[best]) < width and not rank(best)[2]):
        return None
    return best


def read_headings(titles: Sequence[Row], header_at: int, width: int) -> Headings:
    """The header row, joined to the rows next to it where those complete its names.

    `width` counts the fields that the rows of data fill. A wider row is a title.
    """
    header = _tidy(titles[header_at])
    width = max([width, *(at + 1 for at, cell in enumerate(header) if cell)])
    below = [_tidy(row) for row in titles[header_at + 1 : header_at + 4] if not any(row[width:])]
    found = header
    for row in below:
        found = _best(found, _joined(found, row), _joined(_spread(found), row, found))
    above = _tidy(titles[header_at - 1]) if header_at else []
    if not any(above[width:]) and not any(map(cells.is_date, above)):
        if _tops_the_names(above, header):
            found = _best(_joined(above, found), _joined(_spread(above), found, above))
        elif above[:1] == [""] or sum(map(bool, above[1:])) > 1:  # more than a key and its value
            found = _best(found, _joined(above, found), _joined(_spread(above), found, above))
    captions = [" ".join(column).strip() for column in zip_longest(*below, fillvalue="")]
    # A clock is known by its own heading.
    clocks = {name for name in header if names.is_time(name) and header.count(name) == 1}
    pairs = zip_longest(header, found, fillvalue="")
    return Headings([own if own in clocks else whole for own, whole in pairs], header, captions)


def _tidy(row: Row) -> Row:
    return [names.tidy(re.sub(r"^'(.*)'$", r"\1", cell)) for cell in row]


def _tops_the_names(above: Row, header: Row) -> bool:
    """Whether the row is empty over the clock and has a word over most other headings."""
    pairs = [(bool(upper), lower) for upper, lower in zip_longest(above, header) if lower]
    over_others = [has_word for has_word, lower in pairs if not names.is_time(lower)]
    is_clock_bare = any(names.is_time(lower) and not has_word for has_word, lower in pairs)
    return is_clock_bare and 2 * sum(over_others) > len(over_others)


def _spread(row: Row) -> Row:
    """A merged cell is saved in the first of the columns that it spans."""
    spread: Row = []
    for cell in row:
        spread.append(cell or (spread[-1] if spread else ""))
    return spread


def _joined(upper: Row, lower: Row, typed: Row | None = None) -> Row:
    """`typed` is the upper row before it was spread: a column with no word at all gets none."""
    rows = zip_longest(upper, lower, typed or upper, fillvalue="")
    return [f"{a} {b}".strip() if b or own else "" for a, b, own in rows]


def _best(*candidates: Row) -> Row:
    """The first of those that name the most columns, each by a name of its own."""
    most = max(len({*row} - {""}) for row in candidates)
    return next(row for row in candidates if len({*row} - {""}) == most)


class _OpenSignalsDevice(msgspec.Struct):
    column: list[str]
    sensor: list[str] = []
    position: int = 0


def opensignals_headings(lines: Sequence[str]) -> Headings | None:
    """OpenSignals has no header row, but describes each device's columns in a line of JSON."""
    if len(lines) < 2 or "opensignals" not in lines[0].lower():
        return None
    try:
        devices = msgspec.json.decode(lines[1].lstrip("# "), type=dict[str, _OpenSignalsDevice])
    except (msgspec.DecodeError, RecursionError):
        return None
    columns, sensors = [], []
    for device in sorted(devices.values(), key=lambda device: device.position):
        # The sensors' channels come last, after a counter and the digital inputs and outputs.
        padded = [""] * len(device.column) + device.sensor
        columns += device.column
        sensors += padded[len(padded) - len(device.column) :]
    return Headings(_tidy(columns), [], sensors)
