"""Where the table is in a text file: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from askance.core.errors import AskanceError
from askance_trainer.recordings import cells, names
from askance_trainer.recordings.headings import (
    Headings,
    Row,
    find_header,
    opensignals_headings,
    read_headings,
)
from askance_trainer.recordings.text import read_head

MAX_COLUMNS = 100_000
MAX_TITLE_ROWS = 100
SAMPLE_ROWS = 2 * MAX_TITLE_ROWS + 20  # so that most of the sample is data
PROFILE_ROWS = 20


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str  # " " stands for any run of blanks
    decimal: str  # "" where no number tells
    columns: tuple[str, ...]  # "" where a column has no name
    headings: Headings  # with an entry for every column
    needed_fields: int  # those of a whole row, less any that a separator at its end makes
    skip_lines: int  # the lines above the first row of data
    titles: tuple[Row, ...]  # the rows above it, the header among them
    doubtful: str = ""  # a number whose mark could also separate thousands


def find_layout(path: Path, decimal: str | None = None) -> Layout:
    """Read from the top of the file. `decimal` is the user's word on the decimal mark."""
    encoding, lines = read_head(path)
    if max(map(lines[-1].count, "\t;|,")) > 2 * MAX_COLUMNS:
        raise AskanceError(f"it has more than {MAX_COLUMNS:,} columns")  # before the slow part
    separator = _separator(lines[:SAMPLE_ROWS], decimal)
    sample = dict(islice(_split(lines, separator), SAMPLE_ROWS))
    starts, rows = list(sample), list(sample.values())
    profile = _RowPattern.of(rows)
    first = next((index for index, row in enumerate(rows) if profile.fits(row)), None)
    if first is None:
        raise AskanceError(
            f"no rows of numbers were found. It starts with {lines[0].strip()[:60]!r}"
        )
    headings = opensignals_headings(lines)
    header = None if headings else find_header(rows[:first], profile.width, profile.dates)
    if header is not None:
        # Rows of few readings, or of damaged ones, are data all the same.
        first = next(i for i in range(header + 1, first + 1) if profile.anchors(rows[i]))
    filled = _usual_width([_without_trailing_blanks(row) for row in rows[first:]])
    if header is not None:
        headings = read_headings(rows[:first], header, filled)
    headings = _fitted(headings or Headings([], [], []), filled, profile)
    if len(headings.names) > MAX_COLUMNS:
        raise AskanceError(f"it has more than {MAX_COLUMNS:,} columns")
    mark, doubtful = (decimal, "") if decimal else _decimal(lines[starts[first] :], separator)
    return Layout(
        encoding,
        separator,
        mark,
        tuple(headings.names),
        headings,
        max(filled, len(_without_trailing_blanks(headings.names))),
        starts[first],
        (*rows[:first],),
        doubtful,
    )


def _split(lines: Sequence[str], separator: str) -> Iterator[tuple[int, Row]]:
    """The rows that hold anything, each with the line that it starts on."""
    text = (" ".join(line.split()) if separator == " " else line for line in lines)
    reader = csv.reader(
        (line.removeprefix("# ") for line in text), delimiter=separator, skipinitialspace=True
    )
    start = 0
    for row in reader:
        if any(map(str.strip, row)):
            yield start, [*map(str.strip, row)]
        start = reader.line_num


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    return (row for _, row in _split(lines, separator))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in reversed(rows[len(rows) // 2 :]))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _separator(lines: Sequence[str], decimal: str | None) -> str:
    """The first separator that leaves readings whole. A comma is the one least sure to be it."""
    found = {}
    for separator in "\t;|,":
        if any(separator in line for line in lines):
            rows = list(_rows(lines, separator))
            if _usual_width(rows) > 1:
                sample = rows[-PROFILE_ROWS:]
                found[separator] = 2 * sum(any(map(_holds_reading, r)) for r in sample) >= len(
                    sample
                )
    if not found and _usual_width(list(_rows(lines, " "))) > 1:
        return " "
    best = max(found, key=found.__getitem__, default=";")  # a single column needs none
    return ";" if best == "," and _one_column_of_decimals(lines, decimal) else best


def _one_column_of_decimals(lines: Sequence[str], decimal: str | None) -> bool:
    """Lines such as -57,092, which an Apple Watch writes in much of Europe."""
    data = [line.strip() for line in lines[len(lines) // 2 :] if line.strip()]
    if not all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in data):
        return False
    padded = any(re.search(r",0\d", line) for line in data)
    return decimal == "," or padded or not all("," in line for line in data)


@dataclass(frozen=True)
class _RowPattern:
    """What a row of data looks like, judged by the last rows of the sample."""

    width: int
    dates: tuple[int, ...]
    numbers: tuple[int, ...]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "_RowPattern":
        width = _usual_width(rows)
        sample = [row for row in rows[len(rows) // 2 :] if len(row) == width][-PROFILE_ROWS:]
        dates, numbers = [], []
        for index, column in enumerate(zip(*sample, strict=True)):
            filled = [cell for cell in column if cell]
            if filled and 2 * sum(map(cells.is_date, filled)) >= len(filled):
                dates.append(index)
            elif filled and 2 * sum(map(cells.is_reading, filled)) >= len(filled):
                numbers.append(index)
        return cls(width, tuple(dates), tuple(numbers))

    def anchors(self, row: Row) -> bool:
        """Whether the row has its date or, in a table without dates, its first number."""
        if not self.dates and not self.numbers:
            return False
        index = (self.dates or self.numbers)[0]
        cell = row[index] if index < len(row) else ""
        return cells.is_date(cell) if self.dates else cell != "-" and _holds_reading(cell)

    def fits(self, row: Row) -> bool:
        numbers_columns = len(row) > 3 and row == [*map(str, range(len(row)))]  # as pandas does
        if numbers_columns or not self.anchors(row):
            return False
        rest = [row[index] if index < len(row) else "" for index in self.numbers]
        if self.dates and all(rest):
            return True
        readings = sum(map(_holds_reading, rest))
        return readings >= min(len(rest), 1 if self.dates else 2, 2) and (
            2 * readings >= sum(map(bool, rest))
        )


def _holds_reading(cell: str) -> bool:
    return bool(cell) and cells.is_reading(cell)


def _fitted(headings: Headings, filled: int, profile: _RowPattern) -> Headings:
    """An entry for every field of a row. `filled` counts the fields that rows usually fill."""
    named = headings.names
    surplus = min(profile.width - len(named), filled - len(_without_trailing_blanks(named)))
    lead: Row = []
    if named and surplus > 0:
        if surplus > 1 or (profile.dates[:1] == (0,) and names.mentions_time(named[0])):
            raise AskanceError(
                f"the header names {len(named)} columns, but the rows have "
                f"{len(named) + surplus}. With decimal commas, separate columns by semicolons."
            )
        lead = [""]  # R gives its column of row names no heading
    width = max(len(lead + named), profile.width)
    rows = (named, headings.header, headings.captions)
    return Headings(*((lead + row + [""] * width)[:width] for row in rows))


def _without_trailing_blanks(row: Row) -> Row:
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)]


def _decimal(lines: Sequence[str], separator: str) -> tuple[str, str]:
    """The decimal mark, and a number that another mark would make 1,000 times larger."""
    if mark := cells.decimal_mark(chain.from_iterable(_rows(lines, separator))):
        return mark, ""
    rows = list(_rows(lines, separator))
    whole = (row for row in rows if len(row) == len(rows[0]))
    for column in zip(*whole, strict=True):
        for mark in ".,":
            if grouped := [cell for cell in column if cells.could_be_grouped(cell, mark)]:
                return _settle_mark(column, grouped, mark, separator)
    return "", ""


def _settle_mark(
    column: Sequence[str], grouped: list[str], mark: str, separator: str
) -> tuple[str, str]:
    """For a column whose every mark has three digits after it, as in 18.771."""
    if (mark, separator) == (".", ","):
        return mark, ""
    # Decimals that are written as short as can be would not all have three places.
    if len(set(grouped)) > 10 and any(cell.isdecimal() and int(cell) for cell in column):
        return ("," if mark == "." else "."), ""
    is_foreign = (mark == ",") != (separator == ";")  # to those who use this separator
    # Loggers do write three decimals between semicolons, but a rising column may be a meter.
    is_meter = len(set(grouped)) > 10 and grouped in (sorted(grouped), sorted(grouped)[::-1])
    if is_foreign and (mark == "," or is_meter):
        raise AskanceError(
            f"the mark in {grouped[0]} could separate decimals or thousands. "
            "Say which mark is the decimal one: --decimal , or --decimal ."
        )
    return mark, grouped[0] if is_foreign else ""
