"""The latest frames, with what was expected of them."""

import numpy as np

from askance.core.arrays import Array, State, buffer
from askance.core.sensors.profile import EXPECTATIONS, LARGEST

# The channels. Each is (rows, sensors) and finite.
READING = 0  # the latest reading, held through gaps
AGE = 1  # of that reading, in frames
PRESENT = 2  # 1 where there was a reading in this very frame
CHANGE = 3  # from the reading before; 0 where there is none
RESIDUAL = 4  # for each expectation: the reading's distance from it, in widths; 0 where missing
MEDIAN = RESIDUAL + EXPECTATIONS  # each expectation itself
BELOW = MEDIAN + EXPECTATIONS  # the relation's width: how far ordinary readings lie below it
ABOVE = BELOW + 1

_NEVER = 1e6  # the age of a sensor that has not been read
_LATE = 1.5  # periods from one frame to the next that make a gap


class FrameHistory:
    """Rows before `end` are the past. A block is written after them, and joins them on `commit`.

    At least `keep` past rows are always there, so a window over them is a plain slice. `room` more
    fit before `compact` must be called.
    """

    def __init__(self, centre: Array, keep: int, room: int, period_s: float) -> None:
        self.keep = self.end = keep
        self.channels = buffer(ABOVE + 1, keep + room, len(centre))
        self.channels[READING], self.channels[AGE] = centre, _NEVER
        self.times = np.zeros(keep + room)
        self.count = 0  # frames committed since the stream began
        self.complete = False  # nothing is missing from the last block, or from the frame before
        self.period_s = period_s
        self._readings, self._changes = self.channels[READING], self.channels[CHANGE]
        self._all_heard = False  # in the last frame
        self._marked_until = keep  # from here on, AGE and PRESENT say that nothing is missing
        self._unmark(keep)

    def write(self, values: Array, times: Array) -> slice:
        start, count = self.end, len(times)
        rows, before = slice(start, start + count), slice(start - 1, start + count - 1)
        self.times[rows] = times
        periods = (times.item(-1) - self.times.item(start - 1)) / self.period_s
        self.complete = (
            self._all_heard
            and abs(periods - count) < _LATE - 1
            and float(np.vdot(values, values)) < LARGEST**2
        )
        if self.complete:
            if self._marked_until > start:
                self._unmark(start)
            self._readings[rows] = values
            np.subtract(self._readings[rows], self._readings[before], self._changes[rows])
        else:
            self._write_with_gaps(values, rows, before)
        return rows

    def commit(self, count: int) -> None:
        self.end += count
        self.count += count
        if not self.complete:
            self._all_heard = bool(self.channels[PRESENT, self.end - 1].all())

    def compact(self) -> None:
        past = slice(self.end - self.keep, self.end)
        self.channels[:, : self.keep] = self.channels[:, past]
        self.times[: self.keep] = self.times[past]
        self.end = self.keep

    def latest(self, count: int) -> slice:
        """The last `count` rows of the past, or as many as the stream has had."""
        return slice(self.end - min(count, self.count, self.end), self.end)

    def readings(self, rows: slice) -> Array:
        """NaN where there was none."""
        return np.where(self.channels[PRESENT, rows], self._readings[rows], np.nan)

    def forget(self, sensors: list[int]) -> None:
        """Take what these sensors read before the last frame out of every window."""
        past = self.channels[:, self.end - self.keep : self.end - 1]
        past[READING][:, sensors] = past[MEDIAN][:, sensors]
        past[PRESENT:MEDIAN][..., sensors] = 0
        self._marked_until = max(self._marked_until, self.end)

    def frames_since(self, row: int) -> float:
        """From the row before: 1, unless frames are missing between them."""
        return float(self._frames_between(self.times[row - 1], self.times[row]))

    def _frames_between(self, earlier: Array, later: Array) -> Array:
        periods = np.abs(later - earlier) / self.period_s
        return np.where(periods < _LATE, 1, np.minimum(periods, _NEVER))

    def _unmark(self, start: int) -> None:
        self.channels[AGE, start:] = 0
        self.channels[PRESENT, start:], self._marked_until = 1, start

    def _write_with_gaps(self, values: Array, rows: slice, before: slice) -> None:
        self._marked_until = max(self._marked_until, rows.stop)
        readings, ages = self._readings, self.channels[AGE]
        present = self.channels[PRESENT, rows] = np.abs(values) < np.float32(LARGEST)
        elapsed = np.append(0, self._frames_between(self.times[before], self.times[rows]).cumsum())
        # For each cell, the row with its latest reading. Row 0 is the one before the block.
        latest = np.maximum.accumulate(present * np.arange(1, len(elapsed))[:, None])
        candidates = np.concatenate([readings[before.start, None], np.where(present, values, 0)])
        readings[rows] = candidates[latest, np.arange(values.shape[1])]
        ages[rows] = elapsed[1:, None] - np.where(latest, elapsed[latest], -ages[before.start])
        # A random walk moves with the root of the time, so a change over a gap counts for less.
        gaps = ages[before] + (elapsed[1:] - elapsed[:-1])[:, None]
        changes = (readings[rows] - readings[before]) / np.sqrt(gaps)
        self._changes[rows] = np.where(gaps < _NEVER, changes, 0)

    def state(self) -> State:
        past = self.latest(self.keep)
        return {
            "channels": self.channels[:MEDIAN, past].copy(),
            "times": self.times[past].copy(),
            "count": self.count,
        }

    def restore(self, state: State) -> None:
        """The medians and widths are not kept: the model gives them again."""
        kept = min(self.keep, len(state["times"]))
        past, saved = slice(self.keep - kept, self.keep), slice(len(state["times"]) - kept, None)
        self.channels[:MEDIAN, past] = state["channels"][:, saved]
        self.times[past] = state["times"][saved]
        self.end, self.count, self._all_heard = self.keep, state["count"], False
