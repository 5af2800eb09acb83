"""From beats, and the lack of them, to alerts.

Times here are those of the signal. An alert is stamped `DELAY_S` later, when it could be known.
"""

import math
from bisect import bisect
from dataclasses import asdict, dataclass, field

from askance.core.arrays import State
from askance.core.ecg.episodes import Episodes
from askance.core.ecg.frontend import DELAY_S
from askance.core.ecg.settings import EcgSettings
from askance.core.events import alert_id

CANNOT_ASSESS, PAUSE, SLOW, FAST = "cannot_assess", "pause", "slow_rate", "fast_rate"
RUN, ABNORMAL = "abnormal_run", "abnormal_beats"

_RATE_INTERVALS, _FEWEST_INTERVALS = 8, 4
_MARGIN_BPM = 5.0
_MINUTE_S = 60.0
_SETTLING_S = 2.5  # allowed for the first beat, on top of a pause's length
_PAUSE_FIRST_S = 0.25  # the front end's word on a pause comes within this
_LONGEST_PAUSE_S = 10.0  # a longer one may as well be a lead that fell off
_BEATS_TO_RECOVER = 8


@dataclass(slots=True)
class _Facts:
    run_began: float | None = None
    lost_at: float = math.nan  # the signal cannot be assessed if no beat comes by then
    last_beat: float = math.nan
    streak: int = 0  # beats since the last one that had no interval
    intervals: list[float] = field(default_factory=list)
    # Since when the rate has been on the other side of a limit than its alert says.
    crossed: dict[str, float] = field(default_factory=dict)
    run: int = 0
    abnormal: list[float] = field(default_factory=list)  # times, over the last minute
    bout: str = ""  # the id that those beats' alert has, or will have
    bout_beats: int = 0


class Rhythm:
    def __init__(self, settings: EcgSettings, episodes: Episodes) -> None:
        self._settings, self._episodes = settings, episodes
        self._facts = _Facts()

    def jump(self, step_s: float, time: float) -> None:
        """The clock stepped. Timers go on from where they were, and the rate is unknown."""
        facts = self._facts
        if math.isnan(step_s):  # a start, or a restart
            step_s = 0.0 if math.isnan(facts.last_beat) else time - facts.last_beat
            facts.lost_at = time - step_s + self._settings.pause_s + _SETTLING_S
        facts.lost_at += step_s
        facts.last_beat += step_s
        facts.abnormal = [moment + step_s for moment in facts.abnormal]
        facts.intervals, facts.crossed = [], {}

    def advance(self, time: float) -> None:
        """Nothing more is to come from before `time`."""
        facts = self._facts
        calm_at = facts.abnormal[-1] + _MINUTE_S if facts.abnormal else math.inf
        if facts.lost_at < min(time, calm_at):
            self._lose_signal()
        if calm_at < time:
            facts.abnormal = []
            self._episodes.end(ABNORMAL, calm_at + DELAY_S)
        if facts.lost_at < time:
            self._lose_signal()

    def pause(self) -> None:
        """The signal stayed quiet after the last beat."""
        facts, limit = self._facts, float(self._settings.pause_s)
        self.advance(facts.last_beat + limit)
        facts.lost_at = facts.last_beat + _LONGEST_PAUSE_S
        self._report_pause(facts.last_beat + limit, f"no beat for over {limit:g} s")

    def beat(self, time: float, interval_s: float) -> float:
        """Take a beat, and return the heart rate in beats a minute, or NaN."""
        self.advance(time)
        facts, episodes = self._facts, self._episodes
        if episodes.is_active(PAUSE) and not math.isnan(interval_s):
            self._report_pause(time, f"no beat for {time - facts.last_beat:.1f} s")
        episodes.end(PAUSE, time + DELAY_S)
        facts.last_beat, facts.lost_at = time, time + self._settings.pause_s + _PAUSE_FIRST_S
        if math.isnan(interval_s):
            facts.streak = 0
            return math.nan
        facts.streak += 1
        if facts.streak >= _BEATS_TO_RECOVER:
            episodes.end(CANNOT_ASSESS, time + DELAY_S)
        facts.intervals = [*facts.intervals[1 - _RATE_INTERVALS :], interval_s]
        if len(facts.intervals) < _FEWEST_INTERVALS:
            return math.nan
        rate = _MINUTE_S * len(facts.intervals) / sum(facts.intervals)
        self._watch_rate(SLOW, time, rate, self._settings.slow_bpm, -1)
        self._watch_rate(FAST, time, rate, self._settings.fast_bpm, 1)
        return rate

    def normal(self, time: float) -> None:
        if self._facts.run:
            self._facts.run = 0
            self._episodes.end(RUN, time + DELAY_S)

    def abnormal(self, time: float, score: float) -> str:
        """Count an abnormal beat, and return the id of the alert that it belongs to."""
        facts, episodes, now = self._facts, self._episodes, time + DELAY_S
        facts.run += 1
        if facts.run == 1:
            facts.run_began = time
        if facts.run >= self._settings.run_beats:
            message, since = f"{facts.run} abnormal beats in a row", facts.run_began
            episodes.report(
                RUN,
                now,
                message,
                score,
                facts.run,
                0,
                since=since,
                severity="critical",
                unit="beats",
            )
            return episodes.open[RUN].id
        if not facts.abnormal:
            facts.bout, facts.bout_beats = alert_id(ABNORMAL, episodes.lead, now), 0
        facts.abnormal = [*facts.abnormal[bisect(facts.abnormal, time - _MINUTE_S) :], time]
        facts.bout_beats += 1
        count = len(facts.abnormal)
        if ABNORMAL in episodes.open or count >= self._settings.abnormal_per_minute:
            message = f"{facts.bout_beats} abnormal beats, {count} of them within a minute"
            episodes.report(
                ABNORMAL,
                now,
                message,
                score,
                count,
                0,
                since=facts.abnormal[0],
                unit="beats",
                identity=facts.bout,
            )
        return facts.bout

    def dismiss(self, kind: str, time: float) -> None:
        """An operator has called an open alert normal."""
        self._episodes.end(kind, time, "normal")
        if kind == RUN:
            self._facts.run = 0
        elif kind == ABNORMAL:
            self._facts.abnormal = []
        else:
            return
        self._episodes.end(kind, time)  # beats are counted afresh, where a rate stays accepted

    def _report_pause(self, time: float, message: str) -> None:
        length, intervals = time - self._facts.last_beat, self._facts.intervals
        usual = round(sum(intervals) / len(intervals), 2) if intervals else None
        peak = max(length / self._settings.pause_s, 1.0)
        self._episodes.report(
            PAUSE,
            time + DELAY_S,
            message,
            peak,
            round(length, 2),
            usual,
            since=self._facts.last_beat,
            severity="critical",
            unit="s",
        )

    def _lose_signal(self) -> None:
        facts = self._facts
        now = facts.lost_at + DELAY_S
        for kind in (SLOW, FAST, RUN):
            self._episodes.end(kind, now, "cannot assess")
        message = "cannot assess: the signal is missing, flat, railed or only noise"
        self._episodes.report(CANNOT_ASSESS, now, message, since=facts.last_beat, severity="info")
        facts.lost_at, facts.streak, facts.run = math.inf, 0, 0
        facts.intervals, facts.crossed = [], {}

    def _watch_rate(self, kind: str, time: float, rate: float, limit: float, side: int) -> None:
        active, crossed = self._episodes.is_active(kind), self._facts.crossed
        beyond = side * (rate - limit) > (-_MARGIN_BPM if active else 0)
        if beyond == active:
            crossed.pop(kind, None)
        elif time - crossed.setdefault(kind, time) >= self._settings.sustained_s:
            del crossed[kind]
            active = beyond
            if not active:
                self._episodes.end(kind, time + DELAY_S)
        if not active:
            return
        peak, alert = (rate / limit) ** side, self._episodes.open.get(kind)
        if alert is None or peak > alert.peak:
            message = f"the heart rate is {rate:.0f} a minute, past the limit of {limit:g}"
            self._episodes.report(
                kind,
                time + DELAY_S,
                message,
                peak,
                round(rate, 1),
                limit,
                since=time - self._settings.sustained_s,
                unit="/min",
            )

    def state(self) -> State:
        return asdict(self._facts)

    def restore(self, state: State) -> None:
        self._facts = _Facts(**state)
        self._facts.crossed = dict(self._facts.crossed)
