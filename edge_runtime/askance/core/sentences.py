"""Names and numbers as they stand in a message."""

from collections.abc import Sequence

_MOST_DIGITS = 9  # which tell any two float32 numbers apart


def some_names(names: Sequence[str], most: int = 3) -> str:
    """A list of names that stays short.

    >>> some_names(["a", "b", "c", "d", "e"])
    'a, b, c and 2 more'
    """
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def told_apart(reading: float, bound: float, unit: str | None) -> tuple[str, str]:
    """Both numbers, with as many digits as it takes to show that they differ.

    >>> told_apart(-14.99996, -15.0, "°C")
    ('-14.99996 °C', '-15 °C')
    """
    for digits in range(5, _MOST_DIGITS + 1):
        if f"{reading:.{digits}g}" != f"{bound:.{digits}g}":
            break
    suffix = f" {unit}" if unit else ""
    return f"{reading:.{digits}g}{suffix}", f"{bound:.{digits}g}{suffix}"
