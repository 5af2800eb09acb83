"""Rows with too few fields, which do not say which of their fields are absent.

A logger that drops the field of a silent sensor shifts the rest to the left, and a power cut ends
a line in the middle of a number. Other writers just leave out the empty fields that end a row.
"""

from typing import Any

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance.core.errors import AskanceError

_MOST_SKIPPED = 0.1  # of the rows; more short rows than this are the writer's habit
_USUALLY_FILLED = 0.9


def blank_short_rows(columns: "dict[str, pd.Series[Any]]", field_counts: Array) -> list[str]:
    """Empties the rows whose cells may be in the wrong columns, and returns notes on it.

    `field_counts` is NaN for a whole row.
    """
    table = list(columns.values())
    is_whole = np.isnan(field_counts)
    if not is_whole.any():
        return []
    filled = [column.notna().to_numpy()[is_whole].mean() for column in table]
    usual = max((at + 1 for at, share in enumerate(filled) if share > _USUALLY_FILLED), default=0)
    # A date alone, or a line of text, has nothing to shift.
    lacking = (field_counts < usual) & ((field_counts > 1) | (table[0].dtype == np.float64))
    most = max(2, _MOST_SKIPPED * len(field_counts))
    skipped = _look_shifted(table, field_counts) | (lacking if lacking.sum() <= most else False)
    if skipped.sum() > most:
        raise AskanceError(
            f"{skipped.sum():,} rows have fewer than the table's {len(table)} fields, and their "
            "readings seem to have moved to other columns. Write an empty field for each "
            "missing reading."
        )
    notes = []
    if skipped.any():
        for name in columns:
            columns[name] = columns[name].mask(skipped)
        notes.append(f"Skipped rows with too few fields: {skipped.sum():,}.")
    if kept := (lacking & ~skipped).sum():
        notes.append(f"Took rows with too few fields to lack their last columns: {kept:,}.")
    return notes


def _look_shifted(table: "list[pd.Series[Any]]", field_counts: Array) -> Array:
    """The short rows whose last number suits an absent column better than its own."""
    is_whole = np.isnan(field_counts)
    numeric = {at: c.to_numpy() for at, c in enumerate(table) if c.dtype == np.float64}
    ranges = {at: _wide_range(values[is_whole]) for at, values in numeric.items()}
    after_whole = np.append(False, is_whole[:-1])
    shifted = np.zeros(len(field_counts), bool)
    for last in set((field_counts[~is_whole] - 1).astype(int).tolist()) & numeric.keys():
        values, (low, high) = numeric[last], ranges[last]
        strays = np.flatnonzero((field_counts == last + 1) & ((values < low) | (values > high)))
        for absent in (at for at in numeric if at > last):
            low, high = ranges[absent]
            shifted[strays] |= (low <= values[strays]) & (values[strays] <= high)
            if _carries_on(numeric[absent], values, after_whole & (field_counts == last + 1)):
                shifted |= field_counts == last + 1
    return shifted


def _carries_on(absent: Array, own: Array, rows: Array) -> bool:
    """Whether, in `rows`, a column's numbers follow on better from another column's row above."""
    at = np.flatnonzero(rows)
    jumps = np.abs(own[at] - [absent[at - 1], own[at - 1]])
    from_absent, from_own = jumps[:, np.isfinite(jumps).all(axis=0)]
    return len(from_own) >= 10 and bool(from_absent.sum() < 0.8 * from_own.sum())


def _wide_range(values: Array) -> tuple[float, float]:
    """The range of the readings, and as much again on either side."""
    known = values[np.isfinite(values)]
    if not len(known):
        return np.nan, np.nan
    return known.min() - np.ptp(known), known.max() + np.ptp(known)
