"""The rows of a text or Parquet file, a piece at a time to keep memory low."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from askance.core.errors import AskanceError
from askance_trainer.recordings import names
from askance_trainer.recordings.layout import Layout
from askance_trainer.recordings.recording import check_size
from askance_trainer.recordings.text import blocks_of_lines, open_file

CHUNK_CELLS = 2_000_000
MAX_CHUNK_LENGTH = 200_000_000  # characters; a quote that is never closed makes one endless cell
FIELD_COUNT = "\0fields"  # an added column: how many fields a row had, where it had too few
_SHORT_MARK = "\x01"
_TOTALS = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt|average|mean|min|max", re.IGNORECASE)
_FLUX_HEADING = re.compile(r'^"?#|\b_time\b')
Blocks = Iterable[list[str]]


def text_chunks(path: Path, layout: Layout, too_long: list[int]) -> Iterator[pd.DataFrame]:
    """`too_long` gathers the counts of the rows that are skipped for having too many fields."""
    with open_file(path, layout.encoding) as file:
        for _ in range(layout.skip_lines):
            file.readline()
        parse = _parse_flux if {"table", "_time"} <= set(layout.columns) else _parse
        yield from parse(blocks_of_lines(file), layout, too_long)


def parquet_chunks(path: Path) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        rows = max(CHUNK_CELLS // max(file.metadata.num_columns, 1), 100)
        for batch in file.iter_batches(rows):
            yield batch.to_pandas(ignore_metadata=True).rename(columns=names.tidy)


def _parse(blocks: Blocks, layout: Layout, too_long: list[int]) -> Iterator[pd.DataFrame]:
    width, text = len(layout.columns), _MarkedText(blocks, layout)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pd.errors.ParserWarning)
        for chunk in pd.read_csv(
            text,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal or ".",
            names=[*map(str, range(width)), "spare"],  # for a separator that ends a line
            dtype={"spare": str},
            index_col=False,
            skipinitialspace=True,
            on_bad_lines="warn",
            low_memory=False,
            chunksize=max(CHUNK_CELLS // max(width, 10), 100),
        ):
            text.chunk_length = 0
            spare = chunk.pop("spare").dropna()
            chunk.columns = layout.columns
            is_short = spare.str.startswith(_SHORT_MARK).astype(bool)
            too_long.append(int((~is_short).sum()))
            if is_short.any():
                counts = spare[is_short].str[1:].astype(float).rename(FIELD_COUNT)
                chunk = pd.concat([chunk, counts.reindex(chunk.index)], axis=1)
            yield _without_totals(chunk.drop(spare.index[~is_short]) if too_long[-1] else chunk)
    too_long.extend(str(warning.message).count("Skipping line") for warning in caught)


class _MarkedText(io.TextIOBase):
    """Lines for pandas, which pads a short row and does not tell.

    So a short row is padded here, and its count of fields is put after its last column.
    """

    def __init__(self, blocks: Blocks, layout: Layout) -> None:
        self._blocks, self._layout = iter(blocks), layout
        self.chunk_length = 0  # characters read since pandas last gave a chunk

    def read(self, size: int | None = -1) -> str:
        lines = next(self._blocks, None)
        if lines is None:
            return ""
        lines = list(filter(None, lines))
        separator, needed = self._layout.separator, self._layout.needed_fields
        if needed > 1:
            for at, line in enumerate(lines):
                is_plain = separator != " " and '"' not in line
                fields = line.count(separator) + 1 if is_plain else self._count(line)
                if fields < needed and line.strip():
                    padding = f"{separator}NaN" * (len(self._layout.columns) - fields)
                    lines[at] = f"{line}{padding}{separator}{_SHORT_MARK}{fields}"
        block = "\n".join(lines) + "\n"
        self.chunk_length += len(block)
        if self.chunk_length > MAX_CHUNK_LENGTH:
            raise AskanceError("its cells are far too long for readings, or a quote is not closed")
        return block

    def _count(self, line: str) -> int:
        if line.count('"') % 2:  # part of a cell that runs over several lines
            return self._layout.needed_fields
        bare = "_".join(line.split('"')[::2])
        separator = self._layout.separator
        return len(bare.split()) if separator == " " else bare.count(separator) + 1


def _without_totals(chunk: pd.DataFrame) -> pd.DataFrame:
    """Rows of sums below the data would pass for a last, huge reading."""
    first = chunk.iloc[:, 0]
    for at in range(max(len(first) - 5, 1), len(first)):
        if _TOTALS.fullmatch(str(first.iloc[at])) and not (first[:at] == first.iloc[at]).any():
            return chunk[:at]
    return chunk


def _parse_flux(blocks: Blocks, layout: Layout, too_long: list[int]) -> Iterator[pd.DataFrame]:
    """InfluxDB writes a new header, below new annotations, whenever the tags change."""
    layout = replace(layout, needed_fields=0)
    every = chain.from_iterable(blocks)
    for is_data, group in groupby(every, lambda line: not _FLUX_HEADING.search(line)):
        for lines in _batches(group):
            if is_data and any(map(str.strip, lines)):
                yield from _parse([lines], layout, too_long)
            elif "_time" in lines[-1]:
                header = next(csv.reader(lines[-1:], delimiter=layout.separator))
                layout = replace(layout, columns=tuple(map(names.tidy, header)))


def _batches(lines: Iterator[str]) -> Iterator[list[str]]:
    return iter(lambda: list(islice(lines, CHUNK_CELLS // 20)), [])
