"""A wide or long table as one series of readings for each sensor."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance_trainer.recordings import names
from askance_trainer.recordings.sheet import Sheet

MAX_SERIES = 50_000

# What a query or an export says about itself, as opposed to what was measured.
_BOOKKEEPING = {"result", "table", "_start", "_stop"}
_LOGGER = re.compile(
    r"(logger|station|site|meter|probe|source|serial|mac)(id|name|no|nr|number|address)?"
    r"|(device|logger|sensor)?(sn|serial|serialno|serialnumber)|deveui"
)


@dataclass(frozen=True)
class Series:
    """One sensor's cells as the file has them. Sensors of a wide table share one `times`."""

    parts: tuple[str, ...]  # its column's name or, in a long table, the cells that identify it
    times: Array
    cells: "pd.Series[Any]"
    source: Sheet
    is_long: bool = False
    changes_only: bool = False  # a reading holds until the next, however long that takes


def key_columns(sheet: Sheet, times: Array) -> list[str]:
    """The columns that say which sensor a row is about. A wide table has none."""
    if "_value" in sheet.columns and "_field" in sheet.columns:  # InfluxDB: the rest are tags
        return ["_field", *(name for name in sheet.columns if name not in ("_field", "_value"))]
    named = [
        name
        for name in sheet.columns
        if names.is_key(name)
        and (not sheet.is_numeric(name) or _is_id(sheet, name))
        and 2 * sheet.columns[name].nunique() <= max(len(times), 2)
    ]
    named += [name for name in sheet.columns if _names_loggers(sheet, name, times)]
    return _with_separating(sheet, times, named[: len(sheet.columns) - 1])


def drop_bookkeeping(sheet: Sheet) -> None:
    if "_time" in sheet.columns:
        for name in _BOOKKEEPING & set(sheet.columns):
            del sheet.columns[name]


def wide_series(sheet: Sheet, times: Array) -> Iterator[Series]:
    for name in list(sheet.columns):
        yield Series((name,), times, sheet.columns.pop(name), sheet)


def long_series(sheet: Sheet, times: Array, keys: Sequence[str]) -> Iterator[Series]:
    # Home Assistant records a state only when it changes, and says so when it has none.
    changes_only = "entityid" in map(names.loose, keys)
    table = pd.DataFrame({key: _labels(sheet.columns.pop(key)) for key in keys})
    groups = table.groupby(list(keys), sort=False, observed=True)
    if groups.ngroups * len(sheet.columns) > MAX_SERIES:
        raise AskanceError(f"{', '.join(keys)} name more than {MAX_SERIES:,} sensors")
    main = next((name for name in sheet.columns if names.is_value(name)), None)
    for key, group in groups:
        rows = group.index.to_numpy()
        parts, own_times = tuple(filter(None, map(str, key))), times[rows]
        for name, column in sheet.columns.items():
            own = column.take(rows)
            if name == main or (own.notna().any() and (main is None or sheet.is_numeric(name))):
                whole = parts if name == main and parts else (*parts, name)
                yield Series(whole, own_times, own, sheet, True, changes_only)


def short_names(series: Sequence[Series]) -> list[str]:
    """Each one's name, without the tags that all sensors of long tables have in common."""
    tagged = [set(each.parts) for each in series if each.is_long]
    common = set.intersection(*tagged) if tagged else set()
    return [
        ".".join([each.parts[0], *(part for part in each.parts[1:] if part not in common)])
        for each in series
    ]


def _labels(column: "pd.Series[Any]") -> "pd.Categorical[str]":
    """A key's cells as text. "KITCHEN" and "kitchen." are the more common "kitchen"."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    texts = [f"{c:.15g}" if isinstance(c, float) else names.tidy(str(c)) for c in cells.dropna()]
    if cells.hasnans:
        texts.insert(int(cells.isna().argmax()), "")
    keys = [unicodedata.normalize("NFKC", text).casefold().rstrip(".") for text in texts]
    usual = {keys[at]: texts[at] for at in np.argsort(np.bincount(codes))}
    return pd.Categorical([usual[key] for key in keys]).take(codes)


def _names_loggers(sheet: Sheet, name: str, times: Array) -> bool:
    """A column such as "Serial" in which a few values take turns, whatever their times."""
    if not _LOGGER.fullmatch(names.loose(name)):
        return False
    codes, labels = pd.factorize(sheet.columns[name])
    if sheet.is_numeric(name) and not re.search("serial|sn|id|n[or]|number", names.loose(name)):
        return False
    turns = int(np.count_nonzero(np.diff(codes[np.argsort(times, kind="stable")])))
    return len(labels) > 1 and turns > 2 * len(labels) and 4 * len(labels) <= len(times)


def _is_id(sheet: Sheet, name: str) -> bool:
    """Whole numbers under a name such as sensor_id, or under none."""
    values = sheet.columns[name].to_numpy()
    named = name in sheet.unnamed or re.search(r"(id|sensor|channel|node)$", names.loose(name))
    return bool(named) and bool((values == np.round(values)).all())


def _with_separating(sheet: Sheet, times: Array, keys: list[str]) -> list[str]:
    """Adds the columns that tell apart rows with one time, where many rows share theirs."""
    table = pd.DataFrame({"": times, **{key: sheet.columns[key] for key in keys}})
    distinct = len(times) - int(table.duplicated().sum())
    for name, column in sheet.columns.items():
        if distinct > 0.8 * len(times) or len(table.columns) >= len(sheet.columns):
            break
        if name in table or names.is_value(name):
            continue
        if not sheet.is_numeric(name) or _is_id(sheet, name):
            more = len(times) - int(table.assign(**{name: column}).duplicated().sum())
            if more > 1.25 * distinct and 2 * column.nunique() < len(times):
                table[name], distinct = column, more
    return list(table.columns[1:])
