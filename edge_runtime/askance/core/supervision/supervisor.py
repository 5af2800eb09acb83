"""Applies hard limits and operators' decisions around a watcher, which knows of neither."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import msgspec
import numpy as np
from msgspec.structs import replace

from askance.core.arrays import Array, State
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Notice, Verdict
from askance.core.model import Stream
from askance.core.results import Results
from askance.core.supervision.handling import (
    LONGEST_PERIOD_S,
    LONGEST_SNOOZE_S,
    MAX_PERIODS,
    MAX_SNOOZES,
    Acknowledgement,
    Handling,
    Period,
    Snooze,
    check_length,
    check_operator,
)
from askance.core.supervision.limits import Limits
from askance.core.units import describe_duration

LIMITS_TAKE_NO_VERDICT = "a hard limit cannot be called normal: snooze it, or change the limit"

Score = Callable[[Array, Array, Array | None], Results]  # as `Watcher.feed`
Judge = Callable[[str, Verdict, float], list[Event]]  # as `Watcher.verdict`


class Supervisor:
    """Outlives the watcher, so no new model, rollback or failure of scoring touches its state.

    `learned_alerts` gives the watcher's open alerts. All times are on the stream's clock.
    """

    def __init__(self, stream: Stream, learned_alerts: Callable[[], list[Alert]]) -> None:
        self._stream, self._learned_alerts = stream, learned_alerts
        self._limits = Limits(stream)
        self._handling = Handling()

    @property
    def is_idle(self) -> bool:
        """Whether rows may go straight to the watcher."""
        held = self._handling
        return not (self._stream.limits or held.acknowledgements or held.snoozes or held.periods)

    @property
    def periods(self) -> list[Period]:
        return [*self._handling.periods]

    def feed(
        self, score: Score, values: Array, times: Array, unread: Array | None = None
    ) -> Results:
        if self.is_idle or not len(times):
            return score(values, times, unread)
        parts, start = [], 0
        while start < len(times):
            events = self._advance(float(times[start]))
            rows = slice(start, start + self._rows_until_change(times[start:]))
            part = self._take(
                score, values[rows], times[rows], None if unread is None else unread[rows]
            )
            part.events = events + part.events
            parts.append(part)
            start = rows.stop
        return parts[0] if len(parts) == 1 else Results.join(parts)

    def wanted(self, mask: Array | None) -> Array | None:
        """A read budget never leaves out a sensor that has a limit."""
        if mask is not None and self._stream.limits:
            mask = mask.copy()
            mask[self._limits.columns] = True
        return mask

    def open_alerts(self) -> list[Alert]:
        alerts = [*self._learned_alerts(), *self._limits.book.open_alerts()]
        return alerts if self.is_idle else [*map(self._handling.mark, alerts)]

    def verdict(self, judge: Judge, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        if not self._limits.book.knows(alert_id):
            return self._marked(judge(alert_id, verdict, time))
        return [Notice("refused", time, LIMITS_TAKE_NO_VERDICT)] if verdict == "normal" else []

    def acknowledge(self, alert_id: str, by: str, time: float) -> list[Event]:
        check_operator(by)
        alert = self._find(alert_id)
        events: list[Event] = [Notice("acknowledged", time, f"{by} acknowledged alert {alert_id}")]
        with self._announcing(events) as open_alerts:
            earlier = self._handling.acknowledgements.items()
            kept = {identity: seen for identity, seen in earlier if identity in open_alerts}
            self._handling.acknowledgements = kept | {alert_id: Acknowledgement(by, alert.severity)}
        return events

    def snooze(self, alert_id: str, length_s: float, by: str, time: float) -> list[Event]:
        """Replaces any snooze that covers the alert. A length of 0 only ends those."""
        check_operator(by)
        alert = self._find(alert_id)
        snoozes = [snooze for snooze in self._handling.snoozes if not snooze.covers(alert)]
        what = f"ended the snooze of alert {alert_id}"
        if length_s != 0:
            check_length("a snooze", length_s, LONGEST_SNOOZE_S)
            if len(snoozes) >= MAX_SNOOZES:
                raise AskanceError(f"{MAX_SNOOZES} alerts are snoozed already")
            snoozes.append(Snooze(alert, time, time + length_s))
            what = f"snoozed alert {alert_id} for {describe_duration(length_s)}"
        events: list[Event] = [Notice("snoozed", time, f"{by} {what}")]
        with self._announcing(events):
            self._handling.snoozes = snoozes
        return events

    def set_maintenance(self, period: Period, time: float) -> list[Event]:
        """Replaces the periods of the same sensors that it overlaps."""
        check_operator(period.by, period.reason)
        check_length("maintenance", period.end - period.start, LONGEST_PERIOD_S)
        if not period.start - time <= LONGEST_PERIOD_S:
            raise AskanceError("maintenance begins within a year; check the date and the clock")
        period = replace(period, sensors=self._known(period.sensors))
        periods = [
            other
            for other in self._handling.periods
            if other.sensors != period.sensors
            or not (other.start < period.end and period.start < other.end)
        ]
        if len(periods) >= MAX_PERIODS:
            raise AskanceError(f"{MAX_PERIODS} maintenance periods are set already")
        message = f"{period.by} set maintenance of {period.describe()}"
        events: list[Event] = [Notice("maintenance", time, message)]
        with self._announcing(events):
            has_begun = period.start <= time < period.end
            self._handling.periods = [*periods, replace(period, has_begun=has_begun)]
        return events

    def end_maintenance(self, sensors: Sequence[str], by: str, time: float) -> list[Event]:
        """Takes these sensors out of their periods, begun or planned. With none, ends them all."""
        check_operator(by)
        ending, kept = set(self._known(sensors)), []
        events: list[Event] = []
        for period in self._handling.periods:
            left = tuple(name for name in period.sensors if name not in ending)
            if ending and left == period.sensors:
                kept.append(period)
                continue
            if ending and left:
                kept.append(replace(period, sensors=left))
                period = replace(period, sensors=tuple(sorted(ending & set(period.sensors))))
            message = f"{by} ended the maintenance of {period.subject}"
            events.append(Notice("maintenance", time, message))
        if not events:
            raise AskanceError(f"no maintenance is set{' for these sensors' if ending else ''}")
        with self._announcing(events):
            self._handling.periods = kept
        return events

    def state(self) -> State:
        return {"limits": self._limits.state(), "handling": msgspec.to_builtins(self._handling)}

    def restore(self, state: State, renamed: Mapping[str, str]) -> None:
        self._limits.restore(state["limits"], renamed)
        self._handling = msgspec.convert(state["handling"], Handling)
        periods, self._handling.periods = self._handling.periods, []
        for period in periods:
            names = {renamed.get(name, name) for name in period.sensors} & {*self._stream.sensors}
            if names or not period.sensors:
                self._handling.periods.append(replace(period, sensors=tuple(sorted(names))))

    def _take(self, score: Score, values: Array, times: Array, unread: Array | None) -> Results:
        """Rows in which no snooze or period begins or ends."""
        for period in self._handling.periods:
            if period.has_begun:
                paused = np.isin(self._stream.sensors, period.sensors) | (not period.sensors)
                unread = np.tile(paused, (len(times), 1)) if unread is None else unread | paused
        results = score(values, times, unread)
        if self._stream.limits:
            self._add_limits(results, values, times)
        results.events = self._marked(results.events)
        return results

    def _add_limits(self, results: Results, values: Array, times: Array) -> None:
        alarms, columns = self._limits.check(values, times), self._limits.columns
        if alarms.any():
            results.alarms = results.alarms | alarms
            results.scores = np.where(alarms, np.fmax(results.scores, 1), results.scores)
        results.events += self._limits.book.take_events()
        if results.reads is not None and results.estimates is not None:
            readings, estimates = values[:, columns], results.estimates[:, columns]
            results.reads[:, columns] = True
            results.estimates[:, columns] = np.where(np.isfinite(readings), readings, estimates)

    def _marked(self, events: list[Event]) -> list[Event]:
        marked: list[Event] = []
        for event in events:
            marked.append(self._handling.mark(event) if isinstance(event, Alert) else event)
            if isinstance(event, Alert):
                self._handling.follow(event)
        return marked

    def _rows_until_change(self, times: Array) -> int:
        changes = self._changes(times)
        return int(changes.argmax()) if changes.any() else len(times)

    def _changes(self, times: Array) -> Array:
        """The mask of times at which some snooze or period is not as it is now."""
        changes = np.zeros(len(times), bool)
        for snooze in self._handling.snoozes:
            changes |= _has_expired(snooze, times)
        for period in self._handling.periods:
            changes |= self._is_over(period, times) | ((times >= period.start) != period.has_begun)
        return changes

    def _advance(self, time: float) -> list[Event]:
        held = self._handling
        events: list[Event] = []
        if not ((held.snoozes or held.periods) and self._changes(np.array([time])).any()):
            return events
        with self._announcing(events):
            held.snoozes = [snooze for snooze in held.snoozes if not _has_expired(snooze, time)]
            periods, held.periods = held.periods, []
            for period in periods:
                if self._is_over(period, time):
                    message = f"the maintenance of {period.subject} is over"
                    events.append(Notice("maintenance", time, message))
                else:
                    held.periods.append(replace(period, has_begun=time >= period.start))
        return events

    def _is_over(self, period: Period, times: Array | float) -> Array | bool:
        """A frame holds the readings of the interval before it, so one more is left out."""
        return times >= period.end + self._stream.period_s

    @contextmanager
    def _announcing(self, events: list[Event]) -> Iterator[dict[str, Alert]]:
        """Adds to `events` each open alert that the block changes. Yields them as they were."""
        before = {alert.id: alert for alert in self.open_alerts()}
        yield before
        events += [alert for alert in self.open_alerts() if alert != before[alert.id]]

    def _find(self, alert_id: str) -> Alert:
        for alert in self.open_alerts():
            if alert.id == alert_id:
                return alert
        raise AskanceError(f"there is no open alert {alert_id!r}")

    def _known(self, sensors: Sequence[str]) -> tuple[str, ...]:
        if not self._stream.descriptor.is_table:
            raise AskanceError(f"maintenance is for kind sensors, not {self._stream.kind}")
        for name in sensors:
            if name not in self._stream.sensors:
                near = difflib.get_close_matches(str(name), self._stream.sensors, n=1)
                hint = f"; is it {near[0]!r}?" if near else ""
                raise AskanceError(f"there is no sensor {name!r}{hint}")
        return tuple(sorted(set(sensors)))


def _has_expired(snooze: Snooze, times: Array | float) -> Array | bool:
    """A clock that is set far back must not make a snooze last."""
    return (times >= snooze.end) | (times < snooze.start - LONGEST_SNOOZE_S)
