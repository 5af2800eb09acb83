"""The quarter of an hour of the local week that a time falls in."""

from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import numpy as np

from askance.core.arrays import Array

DAY_S = 86400
SLOT_S = 900
SLOTS_A_DAY = DAY_S // SLOT_S
SLOTS = 7 * SLOTS_A_DAY

_MONDAY_S = 3 * DAY_S  # the epoch fell on a Thursday
_LAST_S = 2.5e11  # `datetime` ends with the year 9999


def _features() -> Array:
    """For each slot: three harmonics of the time of day, and whether it is the weekend."""
    days = np.arange(SLOTS)[:, None] / SLOTS_A_DAY
    angles = 2 * np.pi * days * [1, 2, 3]
    return np.hstack([np.sin(angles), np.cos(angles), days >= 5]).astype(np.float32)


CALENDAR_FEATURES = _features()


class Calendar:
    def __init__(self, zone: str | None) -> None:
        self._zone = timezone.utc if zone in (None, "UTC") else ZoneInfo(str(zone))
        # From when until when the zone's offset is known to be the same, and that offset.
        self._steady = (0.0, 0.0, 0.0)

    def slots(self, times: Array) -> Array | slice:
        """An index into a table of slots, of which the first starts on Monday at midnight."""
        start, end, offset = self._steady
        if len(times) == 1 and start <= (time := times.item()) < end:
            slot = int((time + offset + _MONDAY_S) // SLOT_S % SLOTS)
            return slice(slot, slot + 1)
        return self.numbers(times)

    def numbers(self, times: Array) -> Array:
        first, last = float(times.min()), float(times.max())
        start, end, offset = self._steady
        if not start <= first <= last < end:
            start, end, offset = self._look_ahead(first)
        if last < end or first == last:
            return (np.floor((times + (offset + _MONDAY_S)) / SLOT_S) % SLOTS).astype(np.intp)
        return np.concatenate([*map(self.numbers, np.array_split(times, 2))])

    def _look_ahead(self, time: float) -> tuple[float, float, float]:
        offset = self._offset(time)
        # No zone changes its clocks twice in a fortnight.
        spans_s = (s for s in (14 * DAY_S, 2 * DAY_S, SLOT_S) if offset == self._offset(time + s))
        self._steady = time, time + next(spans_s, 0), offset
        return self._steady

    def _offset(self, time: float) -> float:
        offset = datetime.fromtimestamp(min(max(time, 0), _LAST_S), self._zone).utcoffset()
        return offset.total_seconds() if offset else 0.0
