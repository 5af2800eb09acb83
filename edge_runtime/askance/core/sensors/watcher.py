"""The watcher of kind `sensors`."""

import msgspec
import numpy as np

from askance.core.arrays import Array, Arrays, State
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Verdict
from askance.core.model import Model, Stream
from askance.core.results import Result, Results
from askance.core.sensors.adoption import call_fault, call_normal
from askance.core.sensors.alerting import attend, raise_again
from askance.core.sensors.angles import angle_mask, around
from askance.core.sensors.calibration import GROSS
from askance.core.sensors.history import MEDIAN, PRESENT
from askance.core.sensors.migration import migrate_state, site_model
from askance.core.sensors.profile import RELATION
from askance.core.sensors.scorer import Scorer
from askance.core.sensors.site import Site
from askance.core.settings import WatchSettings
from askance.core.watcher import Watcher

_STATE_VERSION = 2
_CAUTIOUS = 48  # frames scored together after an event, since events come in clusters
# How many frames were taken; whether the last is in alarm; and their scores, surprise, expected
# values and tolerances.
_Taken = tuple[int, bool, Array, Array, Array, Array]
_highest = np.maximum.reduce


class SensorWatcher(Watcher):
    """Frames are scored in blocks, and one frame is a block of one.

    A frame that needs attention cuts its block short, since hiding a sensor changes what follows.
    """

    def __init__(self, stream: Stream, settings: WatchSettings, model: Model | None = None) -> None:
        if model is not None:  # a recording or a program may know less of its sensors
            known = model.card.stream
            kinds, units = known.kinds | stream.kinds, known.units | stream.units
            stream = msgspec.structs.replace(stream, kinds=kinds, units=units)
        self.stream, self.model = stream, None
        self._settings = settings
        self._site = Site(stream, settings)
        self._angles = angle_mask(stream)
        self._time = np.zeros(1)
        if model is not None:
            self.swap(model)

    def feed(self, values: Array, times: Array, unread: Array | None = None) -> Results:
        results = Results.unassessed(np.array(times, float))
        if unread is not None:
            values = np.where(unread, np.nan, values)
        if self.model is None:
            self._site.buffer.collect(values, results.times)
            return results
        tables = np.empty((3, *values.shape), np.float32)
        results.surprise, results.expected, results.tolerance = tables
        site, start, size = self._site, 0, len(times)
        while start < len(times):
            rows, alarm = slice(start, start + min(size, site.scorer.room)), site.alarm
            asked = len(results.times[rows])
            count, last_alarm, scores, *cells = self._take(
                values[rows], results.times[rows], None if unread is None else unread[rows]
            )
            rows = slice(start, start + count)
            results.scores[rows], results.alarms[rows] = scores, alarm
            tables[0, rows], tables[1, rows], tables[2, rows] = cells
            start, results.alarms[rows.stop - 1] = rows.stop, last_alarm
            size = _CAUTIOUS if count < asked else min(2 * size, len(times))
            results.events += site.book.take_events()
        return results

    def push(self, values: Array, time: float) -> Result:
        if self.model is None:
            return super().push(values, time)
        self._time[0] = time
        _, alarm, scores, surprise, expected, tolerance = self._take(values[None], self._time, None)
        events = self._site.book.take_events()
        return Result(time, scores.item(), alarm, events, surprise[0], expected[0], tolerance[0])

    def _take(self, values: Array, times: Array, unread: Array | None) -> _Taken:
        """Score a block, and take its frames up to the first that needs attention."""
        site = self._site
        scorer, incidents, history = site.scorer, site.incidents, site.scorer.history
        if self._angles is not None:
            values = around(values, scorer.profile.centre, self._angles)
        rows, surprise, joint = scorer.score(values, times)
        count, due = len(times), False
        pressure = _highest(surprise / incidents.triggers if incidents.open else surprise, 1)
        if pressure.item(pressure.argmax()) >= 1:
            count, due = int((pressure >= 1).argmax()) + 1, True
        has_gaps = not (history.complete and site.silence.is_idle)
        if has_gaps or incidents.open:
            present = history.channels[PRESENT, rows]
            silence_at = site.silence.first_change(present, unread) if has_gaps else len(times)
            if silence_at + 1 < count:
                count, due = silence_at + 1, False
            if incidents.open:
                done, is_due = incidents.follow(surprise[:count], present, history.count)
                count, due = done, is_due or (due and done == count)
            surprise, joint = surprise[:count], joint[:count]
        elif due:
            surprise, joint = surprise[:count], joint[:count]
        rows = slice(rows.start, rows.start + count)
        if incidents.open:
            scores = self._scores(surprise, joint, incidents.troubled)
        else:  # only the last frame can have a sensor beyond its limit, and that is scored again
            scores = _highest(joint, 1)
        expected, tolerance = (
            history.channels[MEDIAN + RELATION, rows].copy(),
            scorer.tolerance(rows),
        )
        alarm = site.alarm
        scorer.commit(count)
        if has_gaps:
            site.silence.commit(count)
            if silence_at < count:
                site.silence.update(values[silence_at], times.item(silence_at))
                site.hide_troubled()
        if due:
            troubled = incidents.troubled.copy()
            surprise[-1] = attend(site, times.item(count - 1))
            scores[-1:] = self._scores(surprise[-1:], scorer.joint_score(), troubled)
            expected[-1] = history.channels[MEDIAN + RELATION, history.end - 1]
        if has_gaps:
            missing = present[:count] == 0
            surprise[missing], scores[missing.all(1)] = np.nan, np.nan
        if not scorer.room:
            self._end_segment(times.item(count - 1))
        return count, alarm or site.alarm, scores, surprise, expected, tolerance

    def _scores(self, surprise: Array, joint: Array, troubled: Array) -> Array:
        """The site's joint surprise, or a sensor's own where that raises an alert or is gross."""
        single = _highest(surprise / np.where(troubled, np.float32(GROSS), 1), 1)
        return np.maximum(_highest(joint, 1), single * (single >= 1))

    def _end_segment(self, time: float) -> None:
        site = self._site
        site.remember()
        site.scorer.end_segment()
        if site.allowances.expire(time):
            site.apply_allowances()
        if site.excused.any():
            site.excused[:] = False
            site.hide_troubled()

    def open_alerts(self) -> list[Alert]:
        for incident in self._site.incidents.open:
            self._site.book.update(incident.id, peak=incident.peak)
        return self._site.book.open_alerts()

    def verdict(self, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        site, time = self._site, float(time)
        site.book.check_known(alert_id)
        if self.model is None:
            raise AskanceError(f"alert {alert_id!r} cannot be judged until there is a model")
        incident = site.incidents.find(alert_id)
        if incident is None:
            site.silence.judge(alert_id, verdict, time)
        elif verdict == "normal":
            call_normal(site, incident, time)
        elif call_fault(site, incident, time):
            raise_again(site, incident, time)
        return site.book.take_events()

    def progress(self) -> float:
        return 1.0 if self.model is not None else self._site.buffer.adaptation.progress()

    def retraining(self, time: float) -> str | None:
        return self._site.buffer.adaptation.trigger.due(time)

    def examples(self) -> Arrays:
        if self.model is not None:
            self._site.remember()
        return self._site.buffer.examples()

    def swap(self, model: Model) -> None:
        site = self._site
        scorer = Scorer(site_model(model), self.stream, self._settings)
        if self.model is not None:
            site.remember()
            scorer.take_over(site.scorer)
        self.model, site.scorer = model, scorer
        site.incidents.use(scorer.profile, scorer.spans)
        site.silence.limits = scorer.profile.silence
        if (silent_s := self._settings.detection.silent_after_s) is not None:
            frames = max(1.0, silent_s / self.stream.period_s)
            site.silence.limits = np.where(np.isinf(scorer.profile.silence), np.inf, frames)
        site.apply_allowances()
        site.hide_troubled()
        site.buffer.model_changed(model.card.examples)

    def state(self) -> State:
        site = self._site
        return {
            "version": _STATE_VERSION,
            "sensors": list(self.stream.sensors),
            "model": None if self.model is None else self.model.id,
            "baseline": None if self.model is None else site.scorer.expectation.baseline.copy(),
            "book": site.book.state(),
            "incidents": site.incidents.state(),
            "silence": site.silence.state(),
            "allowances": site.allowances.state(),
            "excused": site.excused.copy(),
            "buffer": site.buffer.state(),
        }

    def memory(self) -> State:
        site = self._site
        if self.model is not None:
            site.remember()
        return {
            "model": None if self.model is None else self.model.id,
            "rows": site.buffer.adaptation.memory.state(),
            "scorer": None if self.model is None else site.scorer.state(),
        }

    def restore(self, state: State, memory: State | None) -> None:
        if state["version"] > _STATE_VERSION:
            raise AskanceError(f"the saved state has version {state['version']}: upgrade askance")
        if tuple(state["sensors"]) != self.stream.sensors:
            raise AskanceError("the saved state is for other sensors")
        site = self._site
        if state["version"] == 1:
            profile = None if self.model is None else site.scorer.profile
            state = migrate_state(state, self.stream, profile, site.adopt_after)
        site.book.restore(state["book"])
        site.incidents.restore(state["incidents"])
        site.silence.restore(state["silence"])
        site.allowances.restore(state["allowances"])
        site.buffer.restore(state["buffer"])
        site.excused[...] = state["excused"]
        if memory is not None:
            site.buffer.adaptation.memory.restore(memory["rows"])
        if self.model is None:
            return
        if state["model"] == self.model.id:
            site.scorer.expectation.baseline[...] = state["baseline"]
        else:
            site.buffer.model_changed(self.model.card.examples)
        site.apply_allowances()
        site.hide_troubled()
        if memory is not None and memory["model"] == self.model.id and memory.get("scorer"):
            site.scorer.restore(memory["scorer"])
            site.remembered = site.scorer.history.count
        site.incidents.refilling = (
            site.scorer.spans.long if not site.remembered and site.incidents.open else 0
        )
