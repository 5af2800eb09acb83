"""An EDF or BDF file in the strict form that `edfio` reads, and the times of its data records."""

import re
from pathlib import Path

import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError

_BLOCK = 256  # bytes of the main header, and of each signal's
_HEADER_SIZE, _RECORD_DURATION, _SIGNAL_COUNT = slice(184, 192), slice(244, 252), slice(252, 256)
# Where a field starts, in bytes for each signal, since all signals' values of a field lie together.
_LIMITS_AT, _FILTERS_AT, _SAMPLES_AT = 104, 136, 216
_ONSET = re.compile(rb"[-+]\d+(?:\.\d*)?")


class EdfFile:
    """Recorders pad the header with NULs, write decimal commas and misstate its size.

    `content` has those put right. It is mapped copy-on-write, so the file stays as it is.
    """

    def __init__(self, path: Path) -> None:
        self.content = np.memmap(path, np.uint8, "c")
        self.is_bdf = bool(self.content[0] == 0xFF)
        count = bytes(self.content[_SIGNAL_COUNT]).strip(b" \0")
        if not count.isdigit() or not _BLOCK < _BLOCK * (1 + int(count)) < len(self.content):
            raise AskanceError("it is damaged, cut short or no EDF file")
        self._signals, self._size = int(count), _BLOCK * (1 + int(count))
        header = self.content[: self._size]
        header[header == 0] = ord(" ")
        header[_HEADER_SIZE] = list(f"{self._size:<8}".encode())
        limits = slice(*(_BLOCK + at * self._signals for at in (_LIMITS_AT, _FILTERS_AT)))
        for numbers in (header[_RECORD_DURATION], header[limits]):
            numbers[numbers == ord(",")] = ord(".")

    def record_onsets(self) -> Array:
        """Seconds from the first data record, as each one's first annotation gives them."""
        sample_size = 3 if self.is_bdf else 2
        ends = np.cumsum([0, *map(int, self._field(_SAMPLES_AT, 8))]) * sample_size
        at = [label.strip()[1:] for label in self._field(0, 16)].index(b"DF Annotations")
        data = np.asarray(self.content[self._size :])
        records = data[: len(data) // ends[-1] * ends[-1]].reshape(-1, ends[-1])
        found = [_ONSET.match(bytes(record)) for record in records[:, ends[at] : ends[at + 1]]]
        onsets = np.array([float(onset[0]) if onset else np.nan for onset in found])
        return onsets - onsets[0]

    def _field(self, start: int, width: int) -> list[bytes]:
        values = self.content[_BLOCK + start * self._signals :][: width * self._signals]
        return list(map(bytes, values.reshape(-1, width)))
