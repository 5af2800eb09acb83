"""What an intake could not use, counted and put into words."""

from collections import Counter
from typing import Literal, get_args

# foreign: on a topic that nothing reads. unreadable: a payload. unknown: a value that is no number.
# clock: a timestamp that could not be used. old, repeat, gap: of waveform chunks and stamps.
Flaw = Literal["foreign", "unreadable", "unknown", "clock", "old", "repeat", "gap"]
FLAWS: tuple[Flaw, ...] = get_args(Flaw)


class IntakeStats:
    def __init__(self) -> None:
        self.readings = 0
        self.flaws: Counter[Flaw] = Counter()
        self._notes: dict[str, str] = {}

    def note(self, flaw: Flaw, subject: str, text: str) -> None:
        """`subject` comes from the config, never from a message, which bounds the notes."""
        self.flaws[flaw] += 1
        self._notes[subject] = text

    def remark(self, subject: str, text: str) -> None:
        """A note that gives way to any other, which is likely to explain it."""
        self._notes.setdefault(subject, text)

    def take_notes(self) -> dict[str, str]:
        """The latest note on each sensor since the last call."""
        notes, self._notes = self._notes, {}
        return notes


def shown(value: object) -> str:
    """A piece of a message, short and on one line."""
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "an object"
    text = repr(value[:60] if isinstance(value, str) else value)
    return text if len(text) < 60 else f"{text[:57]}..."
