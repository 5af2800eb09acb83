"""The watcher of kind ecg: raw samples in, a verdict on each beat and rhythm alerts out."""

import math
from collections.abc import Iterable

import numpy as np

from askance.core.adaptation import Adaptation, Pace
from askance.core.arrays import Array, Arrays, State
from askance.core.ecg.alerts import EcgAlerts
from askance.core.ecg.beat_scorer import BeatScorer, BeatScores
from askance.core.ecg.beats import ROW, Beats
from askance.core.ecg.frontend import ClockJump, FrontEnd
from askance.core.ecg.rhythm import RhythmRules
from askance.core.ecg.verdicts import BeatVerdicts
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Notice, Verdict
from askance.core.model import Model, Stream
from askance.core.results import Results
from askance.core.settings import WatchSettings
from askance.core.watcher import Watcher

# 300 beats are five minutes at a resting pulse.
_PACE = Pace(size=600, enough=300, span=300, cooldown_s=300.0, creep=2.0)
_COLUMNS = ("interval_s", "rate_bpm", "shape", "timing")


class EcgWatcher(Watcher):
    """Each row is a beat. A stretch that cannot be assessed has no rows, and an alert says so."""

    def __init__(self, stream: Stream, settings: WatchSettings, model: Model | None = None) -> None:
        if len(stream.sensors) != 1:
            raise AskanceError(f"kind ecg watches one lead, not {len(stream.sensors)}")
        self.stream, self.model = stream, None
        self._alertness = settings.alerts.alertness
        self._front = FrontEnd(stream.period_s, settings.ecg.pause_s)
        self._alerts = EcgAlerts(stream.sensors[0])
        self._rhythm = RhythmRules(settings.ecg, self._alerts)
        self._adaptation = Adaptation(
            ROW, _PACE, settings.memory, settings.retraining, self._alertness
        )
        self._verdicts = BeatVerdicts()
        self._scorer: BeatScorer | None = None
        if model is not None:
            self.swap(model)

    def feed(self, values: Array, times: Array, unread: Array | None = None) -> Results:
        return self._results(self._front.feed(values[:, 0], times))

    def finish(self) -> Results:
        return self._results(self._front.finish())

    def _results(self, found: Iterable[Beats | ClockJump]) -> Results:
        parts = []
        for item in found:
            if isinstance(item, ClockJump):
                self._rhythm.jump(item.step_s, item.time)
                continue
            pauses = item.pauses[::-1]
            if len(item):
                parts.append(self._take(item, pauses))
            if pauses:
                self._rhythm.pause()
            self._rhythm.advance(item.until)
        if parts:
            results = Results.join(parts) if len(parts) > 1 else parts[0]
        else:
            none = np.empty(0)
            results = Results(none, none, np.empty(0, bool), [], dict.fromkeys(_COLUMNS, none))
        results.events = self._alerts.book.take_events()
        return results

    def _take(self, beats: Beats, pauses: list[float]) -> Results:
        """Score beats, and take out of `pauses`, latest first, those that come before the last."""
        scored = self._scorer.score(beats) if self._scorer else None
        scores, shape, timing = scored[:3] if scored else np.full((3, len(beats)), np.nan)
        approved = self._verdicts.overrule(scored, beats.intervals) if scored else {}
        rates, alerted = [], dict[str, list[int]]()
        each = zip(beats.times.tolist(), beats.intervals.tolist(), scores.tolist(), strict=True)
        for index, (time, interval_s, score) in enumerate(each):
            if pauses and pauses[-1] < time:
                pauses.pop()
                self._rhythm.pause()
            rates.append(self._rhythm.beat(time, interval_s))
            if score >= 1:
                alerted.setdefault(self._rhythm.abnormal(time, score), []).append(index)
            elif not math.isnan(score):
                self._rhythm.normal(time)
        if scored:
            self._remember(beats, scored, alerted, approved)
        else:
            self._adaptation.collect(beats.rows(), beats.times)
        columns = (beats.intervals, np.array(rates), shape, timing)
        return Results(
            beats.times, scores, scores >= 1, [], dict(zip(_COLUMNS, columns, strict=True))
        )

    def _remember(
        self,
        beats: Beats,
        scored: BeatScores,
        alerted: dict[str, list[int]],
        approved: dict[str, list[int]],
    ) -> None:
        odd = np.maximum(scored.shape, scored.timing) >= 1
        rows, times, misfit = beats.rows(odd), beats.times, scored.misfit
        plain = ~(odd | scored.ventricular_rhythm)
        self._adaptation.ordinary(rows[plain], times[plain], misfit[plain])
        for alert_id, which in (*alerted.items(), *approved.items()):
            self._adaptation.surprising(rows[which], times[which], misfit[which], alert_id)
        # Under their alert's name, so that a later "fault" takes them out of the memory again.
        for alert_id in approved:
            self._adaptation.memory.adopt(alert_id)

    def open_alerts(self) -> list[Alert]:
        return self._alerts.book.open_alerts()

    def verdict(self, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        kind, notices = self._alerts.open_kind(alert_id), []
        if verdict == "fault":
            self._alerts.book.apply(alert_id, verdict, time)
            self._verdicts.withdraw(alert_id)
            self._adaptation.reject(alert_id)
        else:
            if kind is not None:
                self._rhythm.dismiss(kind, time)
            count = self._adaptation.memory.adopt(alert_id)
            self._verdicts.approve(alert_id, self.examples()["beats"][::-1][:count])
            if count:
                self._adaptation.trigger.insist("an operator called some beats normal")
                message = f"the beats of alert {alert_id} were called normal, and will be learned"
                notices.append(Notice("adopted", time, message))
        self._verdicts.prepare(self._scorer)
        return [*self._alerts.book.take_events(), *notices]

    def progress(self) -> float:
        return self._adaptation.progress()

    def retraining(self, time: float) -> str | None:
        return self._adaptation.trigger.due(time)

    def examples(self) -> Arrays:
        rows, times = self._adaptation.memory.contents()
        return {"beats": rows, "times": times}

    def swap(self, model: Model) -> None:
        if self._scorer is None:
            self._scorer = BeatScorer(model, self._alertness)
        else:
            self._scorer.use(model)
        self.model = model
        self._verdicts.prepare(self._scorer)
        self._adaptation.trigger.model_changed()

    def state(self) -> State:
        return {
            "episodes": self._alerts.state(),
            "rhythm": self._rhythm.state(),
            "approvals": self._verdicts.state(),
            "trigger": self._adaptation.trigger.state(),
            "judge": self._scorer.state() if self._scorer else None,
        }

    def memory(self) -> State:
        return self._adaptation.memory.state()

    def restore(self, state: State, memory: State | None) -> None:
        self._alerts.restore(state["episodes"])
        self._rhythm.restore(state["rhythm"])
        self._verdicts.restore(state["approvals"])
        self._verdicts.prepare(self._scorer)
        self._adaptation.trigger.restore(state["trigger"])
        if self._scorer and state["judge"]:
            self._scorer.restore(state["judge"])
        if memory is not None:
            self._adaptation.memory.restore(memory)
