"""A text file, a Parquet file or a workbook's sheet as named columns."""

import csv
import lzma
import tempfile
import zipfile
import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from askance.core.errors import AskanceError
from askance_trainer.recordings import cells, names
from askance_trainer.recordings.chunks import FIELD_COUNT, parquet_chunks, text_chunks
from askance_trainer.recordings.layout import find_layout
from askance_trainer.recordings.recording import ReadOptions, check_size
from askance_trainer.recordings.short_rows import blank_short_rows
from askance_trainer.recordings.workbooks import WORKBOOKS, save_sheets

_UNREADABLE = (
    *(OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile),
    *(csv.Error, pd.errors.ParserError, pyarrow.ArrowException),
)


@dataclass
class Sheet:
    """Each column holds float64 numbers, datetimes or text. Readers take columns out of it."""

    columns: "dict[str, pd.Series[Any]]"
    decimal: str = "."
    titles: Sequence[Sequence[str]] = ()  # the rows above the data
    unnamed: frozenset[str] = frozenset()  # the columns that the file gave no name
    notes: list[str] = field(default_factory=list)
    name: str = ""  # of its file
    captions: Mapping[str, str] = field(default_factory=dict)  # a column's unit, zone or sensor
    # Where a name is joined from two rows: what the header row alone calls the column.
    short_names: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def is_numeric(self, name: str) -> bool:
        return self.columns[name].dtype == np.float64

    def numbers(self, name: str) -> cells.Numbers:
        return column_numbers(self.columns[name], self.decimal, {})


def column_numbers(
    column: "pd.Series[Any]", decimal: str, words: Mapping[str, float]
) -> cells.Numbers:
    """`words` are the sensor's own, such as heat and cool."""
    if column.dtype == np.float64:
        return cells.Numbers.plain(column.to_numpy())
    return cells.to_numbers(_as_text(column), decimal, words)


@contextmanager
def errors_naming(source: Path | str) -> Iterator[None]:
    """Whatever goes wrong with a file becomes a message that starts with its name."""
    try:
        yield
    except AskanceError as error:
        raise AskanceError(f"{source}: {error}") from None
    except _UNREADABLE as error:
        raise AskanceError(f"{source} cannot be read: {str(error).strip()}") from None


def read_sheets(path: Path, options: ReadOptions, *, ragged: bool = False) -> list[Sheet]:
    """A file's table or, longest first, those of a workbook.

    In a `ragged` table, rows are meant to differ in length.
    """
    if path.suffix.lower() not in WORKBOOKS:
        return [_read_sheet(path, path.name, options, ragged)]
    sheets: list[Sheet] = []
    with tempfile.TemporaryDirectory() as folder:
        for title, file in save_sheets(path, Path(folder)):
            name = f"sheet {title!r} of {path.name}"
            try:
                sheets.append(_read_sheet(file, name, options, ragged))
            except AskanceError as error:
                if not sheets:
                    raise AskanceError(f"in the sheet {title!r}, {error}") from None
                sheets[0].notes.append(f"Left out {name}: {error}")
    return sheets


def read_sheet(path: Path, options: ReadOptions, *, ragged: bool = False) -> Sheet:
    """A file's table, or a workbook's longest."""
    sheet, *others = read_sheets(path, options, ragged=ragged)
    sheet.notes += [f"Left out {other.name}: only the longest is read." for other in others]
    return sheet


def _read_sheet(path: Path, name: str, options: ReadOptions, ragged: bool) -> Sheet:
    if path.suffix.lower() in (".parquet", ".pq"):
        sheet = _gather(parquet_chunks(path), ".", _stays_text(options))
    else:
        sheet = _read_text(path, options, ragged)
    sheet.name = name
    return sheet


def _read_text(path: Path, options: ReadOptions, ragged: bool) -> Sheet:
    layout = find_layout(path, options.decimal)
    too_long: list[int] = []
    sheet = _gather(text_chunks(path, layout, too_long), layout.decimal, _stays_text(options))
    found = names.distinct(layout.columns)
    sheet.titles = layout.titles
    sheet.unnamed = frozenset(found) - set(layout.columns)
    sheet.captions = dict(zip(found, layout.headings.captions, strict=True))
    sheet.short_names = dict(zip(found, names.distinct(layout.headings.header), strict=True))
    if sum(too_long) > max(2, len(sheet) / 100):
        raise AskanceError(
            f"{sum(too_long):,} rows have more than the table's {len(layout.columns)} columns. "
            "Put quotes around cells that hold the separator, and keep one table to a file."
        )
    if sum(too_long):
        sheet.notes.append(f"Skipped rows with too many fields: {sum(too_long):,}.")
    field_counts = sheet.columns.pop(FIELD_COUNT, None)
    if field_counts is not None and not ragged:
        sheet.notes += blank_short_rows(sheet.columns, field_counts.to_numpy())
    if layout.doubtful:
        sheet.notes.append(
            f"Took the point in {layout.doubtful} for a decimal point. "
            "If it separates thousands, pass --decimal ,"
        )
    return sheet


def _stays_text(options: ReadOptions) -> Callable[[str], bool]:
    """Whether a column must wait to become numbers: it has words of its own, or is ignored."""
    sensors = options.config.sensors if options.config else {}
    worded = [sensor.column or name for name, sensor in sensors.items() if sensor.words]
    # In a long table, a column's name is the last part of its sensors' names.
    last_parts = [name.rpartition(".")[2] for name in worded]
    keys = set(map(names.loose, [*worded, *last_parts, *options.ignore]))
    return lambda name: names.loose(name) in keys


def unreadable_note(name: str, count: int, example: str) -> str:
    cell = "1 cell is" if count == 1 else f"{count:,} cells are"
    return f"In {name}, {cell} no number, such as {example[:40]!r}: taken as missing."


def _gather(
    chunks: Iterable[pd.DataFrame], decimal: str, stays_text: Callable[[str], bool]
) -> Sheet:
    columns: dict[str, _Column] = {}
    rows = 0
    for chunk in chunks:
        headings = names.distinct(map(str, chunk.columns))
        for name, (_, piece) in zip(headings, chunk.items(), strict=True):
            if name not in columns:
                # In a long table, some sensors may have words where the first ones have numbers.
                is_shared = names.is_value(name) and any(map(names.is_key, headings))
                is_text = is_shared or stays_text(name) or not _holds_numbers(piece, decimal)
                columns[name] = _Column(name, is_text, decimal)
            columns[name].add(rows, piece)
        rows += len(chunk)
        check_size(rows * len(columns))
    if not rows:
        raise AskanceError("it has no rows of data")
    notes = [
        unreadable_note(c.name, c.unreadable, c.example) for c in columns.values() if c.example
    ]
    return Sheet(
        {name: columns.pop(name).joined(rows) for name in list(columns)}, decimal, notes=notes
    )


class _Column:
    """A column that grows piece by piece. Some of the chunks may lack it."""

    def __init__(self, name: str, is_text: bool, decimal: str) -> None:
        self.name, self.unreadable, self.example = name, 0, ""
        self._is_text, self._decimal = is_text, decimal
        self._units: Counter[str] = Counter()
        self._texts: list[pd.Series[Any]] = []
        self._numbers = array("d")  # grows in place, where joining pieces would double the memory

    def add(self, first_row: int, piece: "pd.Series[Any]") -> None:
        is_parsed = piece.dtype.kind in "biuf"
        if self._is_text:
            piece = piece if piece.dtype.kind == "M" else _as_text(piece)
            if is_parsed and self._decimal == ",":
                piece = piece.str.replace(".", ",", regex=False)
            self._texts.append(piece.set_axis(pd.RangeIndex(first_row, first_row + len(piece))))
            return
        piece = piece.astype(np.float64) if is_parsed else piece
        numbers = column_numbers(piece, self._decimal, {})
        self._pad(first_row)
        self._numbers.frombytes(numbers.values.tobytes())
        self._units += numbers.units
        cells.check_one_scale(self.name, self._units)
        self.unreadable += numbers.unreadable
        self.example = self.example or numbers.example

    def joined(self, rows: int) -> "pd.Series[Any]":
        if self._is_text:
            return pd.concat(self._texts).reindex(pd.RangeIndex(rows))
        self._pad(rows)
        return pd.Series(np.frombuffer(self._numbers), copy=False)

    def _pad(self, rows: int) -> None:
        self._numbers.extend(array("d", [np.nan]) * (rows - len(self._numbers)))


def _as_text(column: "pd.Series[Any]") -> "pd.Series[str]":
    return column.astype("string[pyarrow]")


def _holds_numbers(column: "pd.Series[Any]", decimal: str) -> bool:
    if column.dtype.kind in "biufM":
        return column.dtype.kind != "M"
    sample = _as_text(column.dropna()[:1000])
    return bool(2 * np.isfinite(cells.plain_numbers(sample, decimal)).sum() >= len(sample))
