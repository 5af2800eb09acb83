"""What time it is at the site, when sensors stamp their own readings."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from askance.core.framing.clock_vote import choose_offset_s
from askance.core.framing.readings import Readings
from askance.core.framing.source_clock import SourceClock, SourceReadings
from askance.core.framing.staleness import LONGEST_HOLD_S

TOLERANCE_S = 600.0
LEAST_WAIT_S = 2.0
_LONGEST_BACKLOG_S = 86400.0
_MOST_DOUBTED = 10_000
# How long a run of racing stamps must be to count as a recording.
_STAMPS_OF_A_RECORDING, _MESSAGES_TO_END_LIVE = 3, 10
_STRAY_STEPS = 10  # a stamp this many steps before a recording's others is no part of it


@dataclass
class TimedReadings:
    """Readings with their times, up to a jump of the site's clock or up to now."""

    messages: list[SourceReadings] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    until: float = -math.inf  # the site's time at the jump
    jump_s: float = 0.0  # no time passes in a jump
    resumes_at: float | None = None  # the first stamp, if a recording begins with the jump

    def readings(self) -> Readings:
        if not self.messages:
            return Readings.none()
        *_, sensors, values = zip(*self.messages, strict=True)
        times = np.repeat(self.times, list(map(len, values)))
        return Readings(np.concatenate(sensors), times, np.concatenate(values))


class SiteClock:
    """No stamp moves this clock until others have borne it out.

    A live site's clock runs in real time, and its sources vote on what it reads. While a recording
    is being played, it is at the newest stamp. Between stamps it runs at the pace of the monotonic
    clock, so that silence is still noticed, and it is held as its offset from that clock.

    A stamp that does not fit is doubted: its readings wait, no longer than their frame does, for
    the source's next stamps. Those show a clock that is off, a recording, or a stray stamp.
    """

    def __init__(
        self,
        sources: Sequence[tuple[int, bool]],
        interval_s: float,
        lateness_s: float,
        wall_offset_s: float,
    ) -> None:
        """Each of `sources` is a number of sensors, and whether they have stamps."""
        self.lateness_s = lateness_s
        self.tolerance_s = max(TOLERANCE_S, 2 * interval_s, 2 * lateness_s)
        self.offset_s = self._wall_offset_s = wall_offset_s
        self.is_playing = False
        self.errors_s: dict[int, float] = {}  # by source: how far ahead a stamp was, if not used
        self.left_out = 0  # readings that were too old
        self._slack_s = max(lateness_s, LEAST_WAIT_S)
        self._sources = [SourceClock(*source, self._slack_s) for source in sources]
        self._doubting: dict[SourceClock, None] = {}  # the longest waiting first
        self._held_back = 0
        self._placed = [TimedReadings()]
        self._earliest = math.inf  # of the times given since the last jump
        self._on_time_since = math.inf
        self._newest, self._raced_at, self._longest_step_s = -math.inf, -math.inf, 0.0

    @property
    def is_waiting(self) -> bool:
        """Whether it holds readings, which time alone may release."""
        return bool(self._doubting)

    def complete_until(self, sources: Iterable[int]) -> float:
        """Every one of these sources has reported this time or a later one."""
        return min(self._sources[source].reached for source in sources)

    def place(
        self, messages: Iterable[SourceReadings], now_s: float, wall_offset_s: float
    ) -> list[TimedReadings]:
        """Gives readings their times, and sets `errors_s` and `left_out` for this call."""
        self.errors_s, self.left_out, self._wall_offset_s = {}, 0, wall_offset_s
        voted = False
        for message in messages:
            if not voted:
                self._vote(message.arrival)
                voted = True
            if self._doubting:
                self._end_waiting(message.arrival)
            if math.isnan(message.stamp):
                self._put(message, message.arrival + self.offset_s)
            else:
                self._hear(self._sources[message.source], message)
        self._end_waiting(now_s)
        self._vote(now_s)
        placed, self._placed = self._placed, [TimedReadings()]
        return placed

    def _hear(self, source: SourceClock, message: SourceReadings) -> None:
        heard_before = source.heard_at
        pace = source.hear(message)
        if pace == "real time":
            self._note_real_time(source, message, heard_before)
        if self._fits(source, message):
            if pace == "racing" and self.is_playing:
                self._raced_at = message.arrival
            elif source.offset_s is None and pace != "racing":
                source.offset_s = message.offset_s
            self._accept_stamp(source, message)
            self._settle(source)
        elif not self.is_playing and pace != "racing" and source.is_on_its_own_clock(message):
            self._put_by_arrival(message)
            self._settle(source)
        else:
            self._hold_back(source, message)

    def _note_real_time(
        self, source: SourceClock, message: SourceReadings, heard_before: float
    ) -> None:
        is_news = self.is_playing or not source.is_on_its_own_clock(message)
        source.offset_s = message.offset_s
        if self.is_playing and self._raced_at <= heard_before:
            self.is_playing = False
        if is_news:
            self._vote(message.arrival)

    def _fits(self, source: SourceClock, message: SourceReadings) -> bool:
        error_s = message.offset_s - self.offset_s
        if not self.is_playing:
            return abs(error_s) <= self._slack_s
        oldest = max(source.reached - self._slack_s, self._newest - self.tolerance_s)
        return error_s <= self._longest_step_s and message.stamp >= oldest

    def _accept_stamp(self, source: SourceClock, message: SourceReadings) -> None:
        if self.is_playing:
            if message.stamp > self._newest:
                if message.offset_s < self.offset_s - self.tolerance_s:  # after a long pause
                    self._jump(message.offset_s, message.arrival, message.stamp)
                self._newest, self.offset_s = message.stamp, message.offset_s
            source.offset_s = message.offset_s
        elif self._on_time_since == math.inf:
            self._on_time_since = message.arrival
        source.has_kept_time = not self.is_playing
        source.reached, source.believed_at = message.stamp, message.arrival
        self._put(message, message.stamp)

    def _hold_back(self, source: SourceClock, message: SourceReadings) -> None:
        if source not in self._doubting and source.believed_at >= source.run_began_at:
            source.begin_run()
        source.doubted.append(message)
        self._doubting[source] = None
        self._held_back += 1
        if source.is_racing(_STAMPS_OF_A_RECORDING) and self._may_lead(source):
            self._play(source)

    def _end_waiting(self, now_s: float) -> None:
        while self._doubting:
            source = next(iter(self._doubting))
            waited_s = now_s - source.doubted[0].arrival
            if waited_s >= LEAST_WAIT_S and self._is_short_recording(source):
                self._play(source)
            elif waited_s < self._slack_s and self._held_back < _MOST_DOUBTED:
                return
            self._settle(source)

    def _settle(self, source: SourceClock) -> None:
        """Its doubted stamps move nothing. Each is from a clock that is off, late, or a stray."""
        if not source.doubted:
            return
        for message in self._take_held_back(source):
            error_s = message.offset_s - self.offset_s
            has_no_successor = message is source.first and source.offset_s is None
            clock_is_off = not self.is_playing and source.is_on_its_own_clock(message)
            oldest = max(self._earliest, source.reached - self._slack_s)
            if not self.is_playing and self._fits(source, message):
                self._put(message, message.stamp)
            elif clock_is_off or has_no_successor or error_s > 0:
                self._put_by_arrival(message)
            elif error_s > -self.tolerance_s and message.stamp >= oldest:
                self._put(message, message.stamp)
            else:
                self.left_out += len(message.values)

    def _is_live(self, now_s: float) -> bool:
        return not self.is_playing and now_s - self._on_time_since > self._slack_s

    def _is_short_recording(self, source: SourceClock) -> bool:
        """Too few stamps have come to be sure, and none that contradicts them."""
        is_history = self.offset_s - source.doubted[0].offset_s > _LONGEST_BACKLOG_S
        opens = source.offset_s is None and not self.is_playing and self._on_time_since == math.inf
        return (source.is_racing(2) or (opens and is_history)) and self._may_lead(source)

    def _may_lead(self, source: SourceClock) -> bool:
        """Whether the site should follow this source's doubted stamps as a recording."""
        last = source.doubted[-1]
        behind_s = self.offset_s - last.offset_s
        if self._is_live(last.arrival):
            if source.run_messages < _MESSAGES_TO_END_LIVE or 0 < behind_s < _LONGEST_BACKLOG_S:
                return False
            fits_since = last.arrival - LONGEST_HOLD_S
        elif self.is_playing and behind_s > 0 and last.stamp > source.reached:
            return False  # it lags the other sources, and has not begun again
        else:
            fits_since = source.doubted[-_STAMPS_OF_A_RECORDING:][0].arrival
        racing = sum(
            each.sensors for each in self._doubting if each is source or each.run_stamps > 1
        )
        return racing > sum(
            each.sensors
            for each in self._sources
            if not (each.has_stamps or self.is_playing)
            or (each.believed_at > fits_since and not each.doubted)
        )

    def _play(self, leader: SourceClock) -> None:
        step_s = max(self._slack_s, leader.shortest_step_s if leader.run_stamps > 1 else 0)
        self._longest_step_s = 1.5 * step_s
        *earlier, last = leader.doubted
        if earlier and last.stamp - earlier[-1].stamp > self._longest_step_s:
            last = earlier[-1]  # nothing has borne out the last leap yet
        first, goes_on = last.stamp, self.is_playing and last.stamp > self._newest
        for stamp in sorted((message.stamp for message in earlier), reverse=True):
            if stamp > (self._newest if goes_on else first - _STRAY_STEPS * step_s):
                first = min(first, stamp)
        lowest, highest = first - self._longest_step_s, last.stamp + self._longest_step_s
        borne_out = [
            message
            for source in list(self._doubting)
            for message in self._take_held_back(source, lowest, highest)
        ]
        borne_out.sort(key=lambda message: message.stamp)
        begin = borne_out[0]
        # A leap onto the wall clock is no gap in a recording, but live readings taking over.
        is_now = abs(begin.offset_s - self._wall_offset_s) <= self._slack_s
        if not ((goes_on and not is_now) or 0 < first - leader.reached <= self._longest_step_s):
            self._jump(begin.offset_s, begin.arrival, begin.stamp)
        self.is_playing, self._raced_at, self._on_time_since = True, last.arrival, math.inf
        self._newest = -math.inf
        for message in borne_out:
            self._accept_stamp(self._sources[message.source], message)

    def _vote(self, now_s: float) -> None:
        if self.is_playing:
            return
        agreement_s, votes_s = self._slack_s / 2, []
        for source in self._sources:
            vote_s = source.offset_s
            if vote_s is not None and now_s - source.heard_at > LONGEST_HOLD_S:
                continue
            if vote_s is not None and source.has_kept_time:
                # A clock that was right and has been changed does not take the site along.
                errors_s = abs(vote_s - self.offset_s), abs(vote_s - self._wall_offset_s)
                vote_s = self.offset_s if min(errors_s) > agreement_s else vote_s
            votes_s.append(vote_s)
        offset_s = choose_offset_s(votes_s, self._wall_offset_s, self.offset_s, now_s, agreement_s)
        if abs(offset_s - self.offset_s) > self._slack_s:
            self._jump(offset_s, now_s)
        self.offset_s = offset_s

    def _jump(self, offset_s: float, now_s: float, resumes_at: float | None = None) -> None:
        before = self._placed[-1]
        before.until, before.resumes_at = now_s + self.offset_s, resumes_at
        before.jump_s, self.offset_s = offset_s - self.offset_s, offset_s
        self._placed.append(TimedReadings())
        self._earliest = math.inf
        for source in self._sources:
            source.reached = -math.inf

    def _take_held_back(
        self, source: SourceClock, lowest: float = -math.inf, highest: float = math.inf
    ) -> list[SourceReadings]:
        taken = [message for message in source.doubted if lowest <= message.stamp <= highest]
        source.doubted = [each for each in source.doubted if not lowest <= each.stamp <= highest]
        self._held_back -= len(taken)
        if not source.doubted:
            del self._doubting[source]
        return taken

    def _put_by_arrival(self, message: SourceReadings) -> None:
        self.errors_s[message.source] = message.offset_s - self.offset_s
        self._put(message, message.arrival + self.offset_s)

    def _put(self, message: SourceReadings, time: float) -> None:
        placed = self._placed[-1]
        placed.messages.append(message)
        placed.times.append(time)
        if time < self._earliest:
            self._earliest = time
