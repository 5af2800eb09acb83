"""Readings and times as Python programs hold them, turned into plain arrays."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError


def as_numbers(values: Any, what: str = "numbers") -> Array:
    """None, and what a masked array hides, become NaN."""
    try:
        if hasattr(values, "filled"):
            return values.astype(float).filled(np.nan)
        array = np.asarray(values)
        return array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise AskanceError(f"expected {what}: {error}") from error


def to_columns(values: Any, columns: Mapping[str, int]) -> Array:
    """Readings that have names, as a dict's or pandas' do, go to those sensors' columns."""
    if isinstance(values, Mapping):
        check_names(values, columns)
        return as_numbers([*map(values.get, columns)]).T
    names, numbers = list(values.keys()) if hasattr(values, "keys") else [], as_numbers(values)
    if not any(isinstance(name, str) for name in names):
        return numbers
    check_names(names, columns)
    ordered = np.full((*numbers.shape[:-1], len(columns)), np.nan)
    ordered[..., [columns[name] for name in names]] = numbers
    return ordered


def column_indices(given: Sequence[str], wanted: Sequence[str]) -> Array:
    """Where each of the `wanted` columns is among the `given` ones, or -1 if it is absent.

    >>> column_indices(["a", "b"], ["b", "c", "a"]).tolist()
    [1, -1, 0]
    """
    places = {name: index for index, name in enumerate(given)}
    return np.array([places.get(name, -1) for name in wanted], np.intp)


def as_seconds(times: Any, count: int) -> Array:
    given = np.asarray(times)
    if given.dtype.kind == "M":
        given = (given - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    elif given.dtype.kind == "O" and given.ndim == 1:
        given = np.array([t.timestamp() if isinstance(t, datetime) else t for t in given])
    seconds = as_numbers(given, "times as epoch seconds or datetimes").astype(float)
    if seconds.shape != (count,) or not np.isfinite(seconds).all():
        raise AskanceError(f"expected one finite time, in seconds, for each of the {count} rows")
    return seconds


def check_names(names: Any, columns: Collection[str]) -> None:
    if unknown := set(names).difference(columns):
        name = min(unknown, key=str)
        near = difflib.get_close_matches(str(name), columns, n=1)
        hint = f"; is it {near[0]!r}?" if near else ""
        raise AskanceError(f"the model does not know a sensor {name!r}{hint}")
