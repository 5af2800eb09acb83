"""Telling columns by their names, however those were typed or saved."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_TIME_WORDS = re.compile(
    r"(?:date)?time(?:stamp)?|date|ts|t|epoch|unix|utc|elapsed|sec(?:ond)?s|millis|ms|when"
    r"|last(?:changed|updated|reported)|(?:created|recorded|measured)at"
    r"|datum|(?:uhr)?zeit(?:stempel)?|fecha|hora|heure|horodatage|tijd"
)
_KEY_WORDS = re.compile(
    r"(entity|statistic|sensor|device|point|node|tag|series|item|channel|metric)(id|name)?"
    r"|name|tags|topic|variable|parameter|measurement|field|key|location|room|host"
)
_VALUE_WORDS = {"state", "value", "val", "reading", "payload"}
_UNIT = re.compile(r"\s*[(\[].*")


def tidy(name: str) -> str:
    """A name without the control characters and stray spaces that exports leave in it."""
    spaced = "".join(" " if unicodedata.category(c) == "Cc" else c for c in name)
    return " ".join(unicodedata.normalize("NFC", spaced).split())


def distinct(headings: Iterable[str]) -> list[str]:
    """A name for every column, though some have none and some share one."""
    seen: Counter[str] = Counter()
    found = []
    for index, heading in enumerate(headings):
        name = heading or f"column {index + 1}"
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return found


def loose(name: str) -> str:
    """What is left of a name once case, spacing and punctuation are set aside.

    >>> loose("RH_1") == loose("Rh 1")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def find(wanted: str, names: Sequence[str]) -> str | None:
    """The one name that `wanted` stands for, if there is just one."""
    if wanted in names:
        return wanted
    key = loose(wanted)
    matches = [name for name in names if loose(name) == key]
    return matches[0] if len(matches) == 1 else None


def without_unit(name: str) -> str:
    return _UNIT.sub("", name)


def is_time(name: str) -> bool:
    """Whether the whole name, its unit aside, says that the column is a clock."""
    return bool(_TIME_WORDS.fullmatch(loose(without_unit(name))))


def mentions_time(name: str) -> bool:
    """Whether a word of the name says so, as in "sensor timestamp [ns]" or "run time"."""
    words = re.findall(r"[^\W_]+", without_unit(name).casefold())
    return is_time(name) or any(len(w) > 2 and _TIME_WORDS.fullmatch(w) for w in words)


def is_key(name: str) -> bool:
    """Whether a long table would name its sensors in a column of this name."""
    return bool(_KEY_WORDS.fullmatch(loose(name)))


def is_value(name: str) -> bool:
    return loose(name) in _VALUE_WORDS


def suggest(wanted: str, names: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    by_key = {loose(name): name for name in names}
    close = difflib.get_close_matches(loose(wanted), by_key, n=1)
    return f"Did you mean {by_key[close[0]]!r}?" if close else f"There are: {listing(names)}."


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest
