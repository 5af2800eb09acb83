"""From beats, and the lack of them, to alerts.

Times here are those of the signal. An alert is stamped `DELAY_S` later, when it could be known.
"""

import math
from bisect import bisect
from dataclasses import asdict, dataclass, field

from askance.core.arrays import State
from askance.core.ecg.alerts import EcgAlerts
from askance.core.ecg.frontend import DELAY_S
from askance.core.ecg.settings import EcgSettings
from askance.core.events import alert_id

CANNOT_ASSESS, PAUSE, SLOW, FAST = "cannot_assess", "pause", "slow_rate", "fast_rate"
RUN, ABNORMAL = "abnormal_run", "abnormal_beats"

_RATE_INTERVALS, _FEWEST_INTERVALS = 8, 4
_HYSTERESIS_BPM = 5.0
_MINUTE_S = 60.0
_SETTLING_S = 2.5  # allowed for the first beat, on top of a pause's length
_PAUSE_FIRST_S = 0.25  # the front end's word on a pause comes within this
_LONGEST_PAUSE_S = 10.0  # a longer one may as well be a lead that fell off
_BEATS_TO_RECOVER = 8


@dataclass(slots=True)
class _RhythmState:
    """Saved under the names of its fields."""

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


class RhythmRules:
    def __init__(self, settings: EcgSettings, alerts: EcgAlerts) -> None:
        self._settings, self._alerts = settings, alerts
        self._state = _RhythmState()

    def jump(self, step_s: float, time: float) -> None:
        """The clock stepped. Timers go on from where they were, and the rate is unknown."""
        state = self._state
        if math.isnan(step_s):  # a start, or a restart
            step_s = 0.0 if math.isnan(state.last_beat) else time - state.last_beat
            state.lost_at = time - step_s + self._settings.pause_s + _SETTLING_S
        state.lost_at += step_s
        state.last_beat += step_s
        state.abnormal = [moment + step_s for moment in state.abnormal]
        state.intervals, state.crossed = [], {}

    def advance(self, time: float) -> None:
        """Nothing more is to come from before `time`."""
        state = self._state
        calm_at = state.abnormal[-1] + _MINUTE_S if state.abnormal else math.inf
        if state.lost_at < min(time, calm_at):
            self._lose_signal()
        if calm_at < time:
            state.abnormal = []
            self._alerts.end(ABNORMAL, calm_at + DELAY_S)
        if state.lost_at < time:
            self._lose_signal()

    def pause(self) -> None:
        """The signal stayed quiet after the last beat."""
        state, limit = self._state, float(self._settings.pause_s)
        self.advance(state.last_beat + limit)
        state.lost_at = state.last_beat + _LONGEST_PAUSE_S
        self._report_pause(state.last_beat + limit, f"no beat for over {limit:g} s")

    def beat(self, time: float, interval_s: float) -> float:
        """Take a beat, and return the heart rate in beats a minute, or NaN."""
        self.advance(time)
        state, alerts = self._state, self._alerts
        if alerts.is_active(PAUSE) and not math.isnan(interval_s):
            self._report_pause(time, f"no beat for {time - state.last_beat:.1f} s")
        alerts.end(PAUSE, time + DELAY_S)
        state.last_beat, state.lost_at = time, time + self._settings.pause_s + _PAUSE_FIRST_S
        if math.isnan(interval_s):
            state.streak = 0
            return math.nan
        state.streak += 1
        if state.streak >= _BEATS_TO_RECOVER:
            alerts.end(CANNOT_ASSESS, time + DELAY_S)
        state.intervals = [*state.intervals[1 - _RATE_INTERVALS :], interval_s]
        if len(state.intervals) < _FEWEST_INTERVALS:
            return math.nan
        rate = _MINUTE_S * len(state.intervals) / sum(state.intervals)
        self._watch_rate(SLOW, time, rate, self._settings.slow_bpm, -1)
        self._watch_rate(FAST, time, rate, self._settings.fast_bpm, 1)
        return rate

    def normal(self, time: float) -> None:
        if self._state.run:
            self._state.run = 0
            self._alerts.end(RUN, time + DELAY_S)

    def abnormal(self, time: float, score: float) -> str:
        """Count an abnormal beat, and return the id of the alert that it belongs to."""
        state, alerts, now = self._state, self._alerts, time + DELAY_S
        state.run += 1
        if state.run == 1:
            state.run_began = time
        if state.run >= self._settings.run_beats:
            message, since = f"{state.run} abnormal beats in a row", state.run_began
            alerts.report(
                RUN,
                now,
                message,
                score,
                state.run,
                0,
                since=since,
                severity="critical",
                unit="beats",
            )
            return alerts.open[RUN].id
        if not state.abnormal:
            state.bout, state.bout_beats = alert_id(ABNORMAL, alerts.lead, now), 0
        state.abnormal = [*state.abnormal[bisect(state.abnormal, time - _MINUTE_S) :], time]
        state.bout_beats += 1
        count = len(state.abnormal)
        if ABNORMAL in alerts.open or count >= self._settings.abnormal_per_minute:
            message = f"{state.bout_beats} abnormal beats, {count} of them within a minute"
            alerts.report(
                ABNORMAL,
                now,
                message,
                score,
                count,
                0,
                since=state.abnormal[0],
                unit="beats",
                identity=state.bout,
            )
        return state.bout

    def dismiss(self, kind: str, time: float) -> None:
        """An operator has called an open alert normal."""
        self._alerts.end(kind, time, "normal")
        if kind == RUN:
            self._state.run = 0
        elif kind == ABNORMAL:
            self._state.abnormal = []
        else:
            return
        self._alerts.end(kind, time)  # beats are counted afresh, where a rate stays accepted

    def _report_pause(self, time: float, message: str) -> None:
        length, intervals = time - self._state.last_beat, self._state.intervals
        usual = round(sum(intervals) / len(intervals), 2) if intervals else None
        peak = max(length / self._settings.pause_s, 1.0)
        self._alerts.report(
            PAUSE,
            time + DELAY_S,
            message,
            peak,
            round(length, 2),
            usual,
            since=self._state.last_beat,
            severity="critical",
            unit="s",
        )

    def _lose_signal(self) -> None:
        state = self._state
        now = state.lost_at + DELAY_S
        for kind in (SLOW, FAST, RUN):
            self._alerts.end(kind, now, "cannot assess")
        message = "cannot assess: the signal is missing, flat, railed or only noise"
        self._alerts.report(CANNOT_ASSESS, now, message, since=state.last_beat, severity="info")
        state.lost_at, state.streak, state.run = math.inf, 0, 0
        state.intervals, state.crossed = [], {}

    def _watch_rate(self, kind: str, time: float, rate: float, limit: float, side: int) -> None:
        active, crossed = self._alerts.is_active(kind), self._state.crossed
        beyond = side * (rate - limit) > (-_HYSTERESIS_BPM if active else 0)
        if beyond == active:
            crossed.pop(kind, None)
        elif time - crossed.setdefault(kind, time) >= self._settings.sustained_s:
            del crossed[kind]
            active = beyond
            if not active:
                self._alerts.end(kind, time + DELAY_S)
        if not active:
            return
        peak, alert = (rate / limit) ** side, self._alerts.open.get(kind)
        if alert is None or peak > alert.peak:
            message = f"the heart rate is {rate:.0f} a minute, past the limit of {limit:g}"
            self._alerts.report(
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
        return asdict(self._state)

    def restore(self, state: State) -> None:
        self._state = _RhythmState(**state)
        self._state.crossed = dict(self._state.crossed)
