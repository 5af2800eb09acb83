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
    """The short rows with a number that is far from its column's, and suits a later column."""
    is_whole, short = np.isnan(field_counts), np.flatnonzero(~np.isnan(field_counts))
    numeric = [column.to_numpy() for column in table if column.dtype == np.float64]
    ranges = [_wide_range(values[is_whole]) for values in numeric]
    shifted = np.zeros(len(field_counts), bool)
    for at, values in enumerate(numeric):
        low, high = ranges[at]
        strays = short[(values[short] < low) | (values[short] > high)]
        for later_low, later_high in ranges[at + 1 :] if len(strays) else ():
            shifted[strays] |= (later_low <= values[strays]) & (values[strays] <= later_high)
    return shifted


def _wide_range(values: Array) -> tuple[float, float]:
    """The range of the readings, and as much again on either side."""
    known = values[np.isfinite(values)]
    if not len(known):
        return np.nan, np.nan
    return known.min() - np.ptp(known), known.max() + np.ptp(known)
