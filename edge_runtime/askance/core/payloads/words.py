"""Numbers from whatever a firmware or a spreadsheet writes for one value."""

import math
import re

_ON = "on true yes open opened high active running detected occupied motion wet home unlocked"
_OFF = "off false no closed close low inactive stopped clear unoccupied dry away not_home locked"
_MISSING = (
    "nan -nan none null nil n/a na #n/a unavailable unknown undefined offline missing - -- --- !"
)
WORDS = {
    **dict.fromkeys(_ON.split(), 1.0),
    **dict.fromkeys(_OFF.split(), 0.0),
    **dict.fromkeys([*_MISSING.split(), ""], math.nan),
}
_PADDING = " \t\r\n\0\ufeff\xa0"
# A unit is set apart by a space or a sign, so that an id such as "12AB" is not taken for 12.
_NUMBER = re.compile(
    r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|[-+]?inf(?:inity)?)"
    r"(?: ?[°%][a-z]{0,2}| [a-zµμ][a-z0-9µμ/²³]{0,7})?"
)
_LONGEST = 64


def plain(text: str) -> str:
    """The form in which words are compared."""
    return text.strip(_PADDING).lower()


def as_word(value: object) -> str | None:
    """The word to look up in a sensor's own `words`, if the value is text or a boolean.

    >>> [as_word(value) for value in (" Heat", True, 1)]
    ['heat', 'true', None]
    """
    return plain(str(value)) if isinstance(value, str | bool) else None


def text_to_number(text: str) -> float | None:
    """NaN for a word that means "missing", and None for text that means nothing to us.

    >>> [text_to_number(text) for text in ("21.5 °C", "OFF", "unavailable", "overpower")]
    [21.5, 0.0, nan, None]
    """
    text = plain(text)
    if text in WORDS:
        return WORDS[text]
    number = _NUMBER.fullmatch(text) if len(text) <= _LONGEST else None
    return float(number[1]) if number else None


def means_missing(text: str) -> bool:
    return math.isnan(WORDS.get(plain(text), 0))


def to_number(value: object) -> float | None:
    """The same for any value of a document. A number too large for a float is an infinity."""
    if isinstance(value, str):
        return text_to_number(value)
    if isinstance(value, int | float):
        return math.inf if abs(value) > 1e300 else float(value)
    return math.nan if value is None else None
