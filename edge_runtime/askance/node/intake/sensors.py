"""The intake of kind `sensors`: messages in, frames out."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from askance.core.arrays import Array
from askance.core.framing.grid import Grid
from askance.core.framing.rules import Lifetime
from askance.core.framing.site_clock import LEAST_WAIT_S, SiteClock, TimedReadings
from askance.core.framing.staleness import LONGEST_HOLD_S
from askance.core.model import Stream
from askance.core.units import describe_duration
from askance.node.actions import Now, Publish
from askance.node.intake.extractor import Extractor
from askance.node.intake.settings import SensorSettings
from askance.node.intake.sources import source_key

_MOST_BUFFERED = 8192
_LONGEST_BUFFERED_S = 10.0
_WARM_UP_FRAMES = 60
_READINGS_FOR_A_PACE = 3


class SensorIntake:
    """Call `receive` with each message, and `advance` after them and at `due` at the latest."""

    def __init__(
        self,
        stream: Stream,
        sensors: Mapping[str, SensorSettings],
        lateness_s: float | None,
        now: Now,
    ) -> None:
        wall_offset_s = now.wall - now.monotonic
        extractor = Extractor(sensors, ZoneInfo(stream.zone or "UTC"), wall_offset_s)
        self.receive = extractor.receive
        self.subscriptions = extractor.subscriptions
        self.stats = extractor.stats
        self.due = now.monotonic
        self._batch = extractor.batch
        self._stream = stream
        self._stamped = any(sensor.time_field for sensor in sensors.values())
        if lateness_s is None:
            lateness_s = max(stream.period_s, LEAST_WAIT_S) if self._stamped else 0.0
        self._source_of, sources = _number_sources(sensors)
        self._clock = SiteClock(sources, stream.period_s, lateness_s, wall_offset_s)
        self._grid = Grid([_rules(s, stream.period_s) for s in sensors.values()], stream.period_s)
        self._polled = {i: s for i, s in enumerate(sensors.values()) if s.poll}
        self._heard = np.zeros(len(sensors), np.int64)
        self._sends_changes = np.array(
            [each.kind == "state" or each.stale_after_s == math.inf for each in sensors.values()]
        )
        self._warm_up_frames = min(_WARM_UP_FRAMES, math.ceil(LONGEST_HOLD_S / stream.period_s))
        # A site that never speaks must still be found silent, but a recording may yet begin.
        self._start_by = now.monotonic + self._clock.tolerance_s

    def advance(
        self, now: Now, wanted: Array | None = None, flush: bool = False
    ) -> Iterator[tuple[Array, Array]]:
        """The frames that have closed by `now`, and their times, in blocks."""
        if not (flush or now.monotonic >= self.due or self._worth_framing()):
            return
        *before_jumps, placed = self._place(now)
        for before in before_jumps:
            yield from self._grid.advance(before.readings(), before.until - self._clock.lateness_s)
            self._follow_jump(before)
        site_time = now.monotonic + self._clock.offset_s
        if self._polled or now.monotonic >= self._start_by:
            self._grid.start(site_time)
        if now.monotonic >= self._start_by:
            self._note_unheard(wanted)
        awaited = self._source_of[wanted if wanted is not None and wanted.any() else slice(None)]
        complete = self._clock.complete_until(set(awaited.tolist()))
        until = max(site_time - self._clock.lateness_s, complete)
        yield from self._grid.advance(placed.readings(), until)
        closing = (self._grid.next_time or math.inf) + self._clock.lateness_s
        longest_s = LEAST_WAIT_S if self._clock.is_waiting else _LONGEST_BUFFERED_S
        self.due = now.monotonic + min(closing - site_time, longest_s)

    def polls(self, wanted: Array | None) -> list[Publish]:
        """The messages that make the wanted sensors report."""
        return poll_messages(s for i, s in self._polled.items() if wanted is None or wanted[i])

    def unread(self, values: Array) -> Array | None:
        """Call it once for each block: the cells that are empty through no fault of their sensor.

        After a start, a sensor's pace is not known yet, and one that sends only changes may have
        had none. And of frames that closed together, only the first was polled for.
        """
        excused = np.zeros(values.shape, bool)
        excused[: self._warm_up_frames] = self._heard < _READINGS_FOR_A_PACE
        self._warm_up_frames = max(0, self._warm_up_frames - len(values))
        excused[:, self._sends_changes & (self._heard == 0)] = True
        excused[1:, list(self._polled)] = True
        excused &= np.isnan(values)
        return excused if excused.any() else None

    def _worth_framing(self) -> bool:
        """Framing has a fixed cost, so readings that cannot close a frame are left to gather."""
        values, next_time = self._batch.values, self._grid.next_time
        if next_time is None or len(values) > _MOST_BUFFERED:
            return bool(values)
        if not (self._stamped and values):
            return False
        stamps = np.array(self._batch.marks[1::3])
        return bool(((stamps >= next_time) | (stamps < next_time - self._clock.tolerance_s)).any())

    def _place(self, now: Now) -> list[TimedReadings]:
        heard = np.bincount(self._batch.columns, minlength=len(self._heard))
        self._heard += heard
        self.stats.readings += int(heard.sum())
        messages = self._batch.take_messages(self._source_of)
        placed = self._clock.place(messages, now.monotonic, now.wall - now.monotonic)
        self.stats.flaws["old"] += self._clock.left_out
        self._note_wrong_clocks(now)
        return placed

    def _note_unheard(self, wanted: Array | None) -> None:
        for column in np.flatnonzero((self._heard == 0) & (True if wanted is None else wanted)):
            self.stats.remark(self._stream.sensors[column], "no reading since the device started")

    def _note_wrong_clocks(self, now: Now) -> None:
        clock = self._clock
        for source, error_s in clock.errors_s.items():
            if abs(error_s) > clock.tolerance_s:
                for column in np.flatnonzero(self._source_of == source):
                    self.stats.note("clock", self._stream.sensors[column], describe_clock(error_s))
        error_s = now.monotonic + clock.offset_s - now.wall
        if abs(error_s) > clock.tolerance_s and not clock.is_playing:
            self.stats.remark(
                "clock",
                f"alerts are dated by the sensors' timestamps, which are {_describe(error_s)}; "
                "check their clocks, this machine's clock and the config's timezone",
            )

    def _follow_jump(self, jump: TimedReadings) -> None:
        next_time = self._grid.next_time
        if jump.resumes_at is None or next_time is None:
            self._grid.shift(jump.jump_s)
        else:
            self._grid.shift(jump.resumes_at - next_time)


def poll_messages(sensors: Iterable[SensorSettings]) -> list[Publish]:
    """Sensors that share a poll get it once."""
    polls = dict.fromkeys(sensor.poll for sensor in sensors)
    return [Publish(poll.topic, poll.payload.encode()) for poll in polls if poll]


def describe_clock(error_s: float) -> str:
    return f"its timestamps are {_describe(error_s)}; check its clock and the config's timezone"


def _describe(error_s: float) -> str:
    return f"{describe_duration(abs(error_s))} {'ahead' if error_s > 0 else 'behind'}"


def _number_sources(sensors: Mapping[str, SensorSettings]) -> tuple[Array, list[tuple[int, bool]]]:
    """Each sensor's source; and each source's size, and whether it has stamps."""
    keys = [(source_key(name, sensor), bool(sensor.time_field)) for name, sensor in sensors.items()]
    sizes = Counter(keys)
    numbers = {key: number for number, key in enumerate(sizes)}
    return np.array([numbers[key] for key in keys]), [(n, key[1]) for key, n in sizes.items()]


def _rules(sensor: SensorSettings, interval_s: float) -> SensorSettings:
    """A polled sensor that gave no answer is silent: its last answer may be many frames old."""
    if sensor.poll and sensor.stale_after_s is None:
        return msgspec.structs.replace(sensor, stale_after_s=Lifetime(interval_s))
    return sensor
