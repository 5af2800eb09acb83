"""Numbers as spreadsheets and loggers write them into cells."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.payloads.words import WORDS, plain

LARGEST = 1e30  # beyond it lie the "no data" markers of loggers
_LARGEST_GROUPED = 1e13  # beyond it, 120,118,121,120,119 is a list
# What dashboards and spreadsheets put after a shortened number: 1.01 K, 2.5 Mil.
_MULTIPLIERS = {"k", "K", "M", "Mil", "Mio", "G", "B", "Bil", "Mrd", "T", "Tri", "Quadr", "Quint"}

_NUMBER = re.compile(
    r"(?P<digits>[-+]?(?:\d+(?:[.,' ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r" ?(?P<unit>[^\d\s.,:;|/()+-][^\d\s,;|]{0,6}[23]?)?"
)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_LIST_OR_NUMBER = re.compile(r"\d{1,3}(?:[.,]\d{3}){2,}")
_DATE = re.compile(
    r"(?:[^\W\d]{2,9},? )?"
    r"(?:\d{1,4}(?P<mark>[-/.]) ?\d\d?(?P=mark) ?\d{2,4}(?!\d)|\d{4}[-/.]\d\d?[-/.]\d\d?"
    r"|\d\d?[-/ ][^\W\d]{3,9}\.?[-/ ,]+\d{2,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4}|\d{8}(?=[T ]\d))"
)


@dataclass(frozen=True)
class Numbers:
    values: Array  # float64; NaN where a cell is missing or unreadable
    unreadable: int = 0
    example: str = ""  # the first unreadable cell
    # How many cells have each unit. "" counts the bare numbers other than 0, which suits any unit.
    units: Counter[str] = field(default_factory=Counter)
    states: Counter[float] = field(default_factory=Counter)  # cells such as ON and OFF, by value

    @classmethod
    def plain(cls, values: Array) -> "Numbers":
        return cls(values, units=Counter({"": int((np.abs(values) > 0).sum())}))

    @classmethod
    def joined(cls, parts: Sequence["Numbers"]) -> "Numbers":
        return cls(
            parts[0].values if len(parts) == 1 else np.concatenate([p.values for p in parts]),
            sum(part.unreadable for part in parts),
            next((part.example for part in parts if part.example), ""),
            sum((part.units for part in parts), Counter()),
            sum((part.states for part in parts), Counter()),
        )

    @property
    def is_text(self) -> bool:
        """Among words that mean nothing to us, "Clear" and "Low" are not states either."""
        known, states = int(np.isfinite(self.values).sum()), self.states.total()
        if 2 * states <= known:
            return self.unreadable > known
        return self.unreadable > (1 + 0.05 * states if len(self.states) > 1 else 0.01 * states)

    @property
    def mixed_units(self) -> list[str]:
        """The units, where most cells have one and they differ: 20 °C and 68 °F, or 1A and 2B."""
        units = sorted(filter(None, self.units))
        return units if len(units) > 1 and 2 * self.units[""] < self.units.total() else []

    def samples(self) -> Array:
        """As a waveform holds them."""
        return np.where(np.abs(self.values) < LARGEST, self.values, np.nan).astype(np.float32)


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell)) and not _GROUPED["."].fullmatch(cell.partition(",")[0])


def is_reading(cell: str) -> bool:
    """Whether a cell holds a number, a state such as ON, or a word for no reading."""
    return _read(cell, "") is not None


def decimal_mark(cells: Iterable[str]) -> str:
    """The decimal mark that the first telling cell shows, or "" if none tells.

    >>> decimal_mark(["1,234", "7", "12,5"])
    ','
    """
    implied = ""  # by 1.234.567, which may also be an address or a list
    for cell in cells:
        found = ("." in cell or "," in cell) and _NUMBER.fullmatch(_ascii(cell))
        if found and (mark := _own_mark(found["digits"])):
            if mark in found["digits"]:
                return mark
            implied = implied or mark
    return implied


def could_be_grouped(cell: str, mark: str) -> bool:
    """Whether `mark` could as well separate thousands here as decimals: 1,234."""
    return bool(_GROUPED[mark].fullmatch(cell))


def to_numbers(cells: "pd.Series[str]", decimal: str, words: Mapping[str, float]) -> Numbers:
    """A column of text as numbers. `decimal` settles cells such as 1,234."""
    values = plain_numbers(cells, decimal)
    odd = np.isnan(values) & cells.notna().to_numpy()
    units = Numbers.plain(values).units
    codes, texts = pd.factorize(cells[odd])
    read = [(words[plain(t)], "") if plain(t) in words else _read(t, decimal) for t in texts]
    if len(texts) == 1 and np.isnan(values).all() and _LIST_OR_NUMBER.fullmatch(texts[0]):
        read = [None]  # no sensor stays at 120,120,120
    unreadable, example, states = 0, "", Counter[float]()
    for text, cell, count in zip(texts, read, np.bincount(codes).tolist(), strict=True):
        if cell is None:
            unreadable, example = unreadable + count, example or str(text)
        elif plain(text) in words or math.isnan(cell[0]):
            continue
        elif plain(text) in WORDS:
            states[cell[0]] += count
        elif cell[0] or cell[1]:
            units[cell[1]] += count
    values[odd] = np.array([cell[0] if cell else math.nan for cell in read])[codes]
    return Numbers(values, unreadable, example, units, states)


def check_one_scale(name: str, units: Counter[str]) -> None:
    """Refuses W beside kW, and 987 beside 1.01 K, but not stray letters after numbers."""
    found = {unit for unit, count in units.items() if count}
    named = found - {""}
    share_a_base = len({unit[-1] for unit in named}) < len(named)
    if share_a_base or len(found & {"", *_MULTIPLIERS}) > 1:
        raise mixed_units_error(name, sorted(found))


def mixed_units_error(name: str, units: Sequence[str]) -> AskanceError:
    listed = " and ".join(unit or "none" for unit in units[:6])
    return AskanceError(
        f"column {name!r} mixes the units {listed}. Export plain numbers (in Grafana, turn off "
        "'Formatted data'), or leave it out with --ignore."
    )


def plain_numbers(cells: "pd.Series[str]", decimal: str) -> Array:
    """The cells that are nothing but a number, converted at the library's speed."""
    if decimal == ",":
        cells = cells.str.replace(".", "?", regex=False).str.replace(",", ".", regex=False)
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, copy=True, na_value=np.nan)


def _ascii(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()


def _own_mark(digits: str) -> str:
    """The decimal mark of a number that can be read in only one way."""
    last = max(".,", key=digits.rfind)
    if last not in digits:
        return ""
    if digits.count(last) > 1:
        return "," if last == "." else "."
    return "" if _GROUPED[last].fullmatch(digits) else last


def _read(cell: str, decimal: str) -> tuple[float, str] | None:
    """A cell's value and unit, or None if it is no reading."""
    text = _ascii(cell)
    if plain(text) in WORDS:
        return WORDS[plain(text)], ""
    if text.startswith("(") and text.endswith(")"):  # a spreadsheet's accounting format
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    digits = found["digits"]
    mark = _own_mark(digits) or decimal or max(".,", key=digits.rfind)
    bare = re.sub("[' ,]" if mark == "." else "[' .]", "", digits)
    try:
        value = float(bare.replace(",", "."))
    except ValueError:
        return None
    # 192.168.100.200 is no number in a file whose decimal mark is the point.
    is_list = abs(value) >= _LARGEST_GROUPED or (decimal == "." and digits.count(".") > 1)
    return None if is_list and _LIST_OR_NUMBER.fullmatch(digits) else (value, found["unit"] or "")
