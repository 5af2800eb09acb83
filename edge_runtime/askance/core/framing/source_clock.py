"""One source's timestamps, compared with the real time that passed between them."""

import math
from typing import Literal, NamedTuple

from askance.core.arrays import Array

# How a stamp follows the one before it. racing: much faster than real time, as in a recording or
# a backlog. repeat: the same stamp, or one that was just overtaken.
Pace = Literal["real time", "racing", "repeat", "other"]


class SourceReadings(NamedTuple):
    """Readings that came together from one source. With no stamp, `stamp` is NaN."""

    source: int
    stamp: float
    arrival: float
    sensors: Array
    values: Array

    @property
    def offset_s(self) -> float:
        return self.stamp - self.arrival


class SourceClock:
    """A source is a group of sensors that share their messages, and so their stamps."""

    def __init__(self, sensors: int, has_stamps: bool, slack_s: float) -> None:
        self.sensors, self.has_stamps = sensors, has_stamps
        self.offset_s: float | None = None  # from the monotonic clock, once it has been borne out
        self.reached = -math.inf  # its latest stamp that was believed
        self.believed_at = -math.inf  # when that one arrived
        self.has_kept_time = False  # whether that one was on time at a live site
        self.heard_at = -math.inf
        self.first: SourceReadings | None = None
        self.doubted: list[SourceReadings] = []
        # The unbroken run of racing stamps that ends with the latest.
        self.run_stamps = self.run_messages = 0
        self.run_began_at = -math.inf
        self.shortest_step_s = math.inf
        self._slack_s = slack_s
        self._run_offset_s = 0.0
        self._latest: SourceReadings | None = None

    def hear(self, message: SourceReadings) -> Pace:
        previous, self.heard_at = self._latest, message.arrival
        if previous is None:
            self.first = self._latest = message
            self.begin_run()
            return "other"
        step_s, elapsed_s = message.stamp - previous.stamp, message.arrival - previous.arrival
        if -self._slack_s <= step_s <= 0:
            return "repeat"
        self._latest = message
        if step_s > 1.5 * elapsed_s:
            self.run_stamps += 1
            self.run_messages += elapsed_s > 0
            self.shortest_step_s = min(self.shortest_step_s, step_s)
            return "racing"
        self.begin_run()
        return "real time" if step_s > elapsed_s / 2 else "other"

    def begin_run(self) -> None:
        """Only the latest stamp, and those after it, count toward a run."""
        self.run_stamps = self.run_messages = 1
        self.run_began_at = self.heard_at
        self.shortest_step_s = math.inf
        self._run_offset_s = self._latest.offset_s if self._latest else 0.0

    def is_racing(self, least_stamps: int) -> bool:
        """Whether the run is this long, and has gained more than uneven delivery could explain."""
        gained_s = self._latest.offset_s - self._run_offset_s if self._latest else 0.0
        return self.run_stamps >= least_stamps and gained_s > self._slack_s

    def is_on_its_own_clock(self, message: SourceReadings) -> bool:
        return self.offset_s is not None and abs(message.offset_s - self.offset_s) <= self._slack_s
