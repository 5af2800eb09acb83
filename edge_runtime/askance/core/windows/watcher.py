"""The watcher of kind `windows`: one ready-cut sequence a row."""

import math

import numpy as np

from askance.core.adaptation import Adaptation, Pace
from askance.core.arrays import Array, Arrays, State
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Finding, Notice, Verdict
from askance.core.model import Model, Stream
from askance.core.results import Result, Results
from askance.core.settings import WatchSettings
from askance.core.watcher import Watcher
from askance.core.windows.alerts import WindowAlerts
from askance.core.windows.scorer import WindowScorer, assessable, graph_rows
from askance.core.windows.spec import MAX_CELLS

# In windows: what a first model needs, the span over which misfit is averaged, and the cooldown.
ENOUGH, SPAN, COOLDOWN = 200, 200, 500
CREEP = 1.15
MEMORY_ROWS = 2000
MEMORY_CELLS = 2**20
# One window in a hundred, where no budget is set.
FALSE_SHARE = 0.01
NAMED_CHANNELS = 5
# Remembering one window costs nearly as much as scoring it, so pushed ones go in together.
_WAITING_ROWS = 64


class WindowWatcher(Watcher):
    """Surprising windows are adopted only on an operator's word."""

    def __init__(self, stream: Stream, settings: WatchSettings, model: Model | None) -> None:
        self.stream, self.model, self._settings = stream, None, settings
        self._scorer: WindowScorer | None = None
        self._alerts = WindowAlerts()
        self._width = 0  # until a model or the first row tells
        self._settled = self._new_adaptation()
        self._waiting: list[tuple[Array, float, float]] = []
        if model is not None:
            self.swap(model)

    def feed(self, values: Array, times: Array, unread: Array | None = None) -> Results:
        if not len(values):
            return Results.unassessed(times.copy())
        rows = self._rows(values)
        if self._scorer is None:
            usable = assessable(rows)
            self._adaptation.collect(rows[usable], times[usable])
            return Results.unassessed(times.copy())
        scores, misfits = self._scorer.many(rows)
        results = Results(times.copy(), scores, scores > 1)
        # 0 for ordinary, 1 for an alarm and 2 for a window that is not assessed.
        states = results.alarms + 2 * np.isnan(scores)
        edges = [0, *(np.flatnonzero(np.diff(states)) + 1).tolist(), len(rows)]
        for run in map(slice, edges, edges[1:]):
            results.events += self._take(rows[run], times[run], scores[run].tolist(), misfits[run])
        return results

    def push(self, values: Array, time: float) -> Result:
        if self._scorer is None:
            return super().push(values, time)
        rows = self._rows(values[None])
        score, misfit = self._scorer.one(rows[0])
        if not score <= 1:
            events = self._take(rows, np.array([time]), [score], np.array([misfit]))
            return Result(time, score, score > 1, events)
        self._waiting.append((rows[0], time, misfit))
        if len(self._waiting) == _WAITING_ROWS:
            self._remember_waiting()
        return Result(time, score, False, self._alerts.calm(time, True))

    def open_alerts(self) -> list[Alert]:
        return self._alerts.book.open_alerts()

    def verdict(self, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        self._alerts.book.check_known(alert_id)
        if verdict == "fault":
            self._adaptation.reject(alert_id)
            return self._alerts.apply(alert_id, verdict, time)
        self._adopt(alert_id)
        notice = Notice("adopted", time, f"alert {alert_id} was called normal, and will be learned")
        return [*self._alerts.apply(alert_id, verdict, time), notice]

    def progress(self) -> float:
        return self._adaptation.progress()

    def retraining(self, time: float) -> str | None:
        return self._adaptation.trigger.due(time)

    def examples(self) -> Arrays:
        return {"windows": self._adaptation.memory.contents()[0]}

    def swap(self, model: Model) -> None:
        self._scorer = WindowScorer(model, self._settings, self._false_share())
        self.model = model
        self._set_width(self._scorer.width)
        self._alerts.model_changed()
        self._adaptation.trigger.model_changed()

    def state(self) -> State:
        return {"episodes": self._alerts.state(), "trigger": self._adaptation.trigger.state()}

    def memory(self) -> State:
        return {"width": self._width, "rows": self._adaptation.memory.state()}

    def restore(self, state: State, memory: State | None) -> None:
        if memory is not None and self._width in (0, memory["width"]):
            self._set_width(memory["width"])
            self._adaptation.memory.restore(memory["rows"])
        self._alerts.restore(state["episodes"])
        self._adaptation.trigger.restore(state["trigger"])

    @property
    def _adaptation(self) -> Adaptation:
        self._remember_waiting()
        return self._settled

    def _remember_waiting(self) -> None:
        if self._waiting:
            self._settled.ordinary(*map(np.array, zip(*self._waiting, strict=True)))
            self._waiting = []

    def _row_period_s(self) -> float:
        return self.stream.period_s

    def _false_share(self) -> float:
        budget = self._settings.alerts.false_alarms
        return FALSE_SHARE if budget is None else budget * self._row_period_s()

    def _describe(self, step: int, numbers: Array) -> tuple[str, list[float]]:
        """A step's name, and cells of it in the channel's own units."""
        return f"step {step}", numbers.tolist()

    def _new_adaptation(self) -> Adaptation:
        size = min(MEMORY_ROWS, max(ENOUGH, MEMORY_CELLS // max(1, self._width)))
        pace = Pace(
            size, ENOUGH, span=SPAN, cooldown_s=COOLDOWN * self._row_period_s(), creep=CREEP
        )
        settings = self._settings
        return Adaptation(
            self._width, pace, settings.memory, settings.retraining, settings.alerts.alertness
        )

    def _set_width(self, width: int) -> None:
        if width > MAX_CELLS:
            raise AskanceError(f"a window may hold {MAX_CELLS} values, not {width}")
        if width != self._width:
            self._width = width
            self._settled, self._waiting = self._new_adaptation(), []

    def _rows(self, values: Array) -> Array:
        if not self._width:
            self._set_width(values.shape[1])
        if values.shape[1] != self._width:
            raise AskanceError(f"expected windows of {self._width} values, not {values.shape[1]}")
        return graph_rows(values)

    def _take(self, rows: Array, times: Array, scores: list[float], misfits: Array) -> list[Event]:
        """A run of windows that are all ordinary, all alarms or all unassessed."""
        events: list[Event] = []
        if scores[0] > 1:
            for index, score in enumerate(scores):
                one = slice(index, index + 1)
                events += self._alarm(rows[one], times[one], score, misfits[one])
            return events
        assessed = not math.isnan(scores[0])
        if assessed:
            self._adaptation.ordinary(rows, times, misfits)
        for time in times:
            if self._alerts.current is None:
                break
            events += self._alerts.calm(float(time), assessed)
        return events

    def _alarm(self, rows: Array, times: Array, score: float, misfits: Array) -> list[Event]:
        alerts = self._alerts
        events: list[Event] = []
        if not alerts.extend(score, float(times[0])):
            events = alerts.begin(self._alert(rows[0], float(times[0]), score))
        assert alerts.current is not None
        self._adaptation.surprising(rows, times, misfits, alerts.current.id)
        if alerts.accepted:
            self._adopt(alerts.current.id)
        return events

    def _adopt(self, alert_id: str) -> None:
        self._adaptation.adopt(alert_id, "an operator called a change normal")

    def _alert(self, row: Array, time: float, score: float) -> Alert:
        """Names the channels, each at the step where it is furthest from its ordinary range."""
        assert self.model is not None
        names = self.stream.sensors
        # Each cell's value, then its median and its range over the ordinary training windows.
        cells = np.vstack([row, self.model.arrays["ordinary"]]).reshape(4, len(names), -1)
        values, medians, lows, highs = cells.astype(float)
        departure = np.fmax(np.abs(values - medians) / (highs - lows), -1)
        steps, furthest = departure.argmax(axis=1), departure.max(axis=1)
        findings, places = [], []
        for channel in np.argsort(-furthest, kind="stable")[:NAMED_CHANNELS]:
            if furthest[channel] >= 0:
                place, numbers = self._describe(steps[channel], cells[:, channel, steps[channel]])
                observed, usual, low, high = numbers
                findings.append(Finding(names[channel], observed, usual, low, high))
                places.append(place)
        worst = findings[0]
        return Alert(
            id=self._alerts.book.new_id(self.stream.kind, worst.name, time),
            kind="unusual",
            start=time,
            peak=score,
            sensors=tuple(findings),
            message=f"{worst.name} is unusual, most of all at {places[0]}: "
            f"{worst.observed:.3g}, expected {worst.low:.3g} to {worst.high:.3g}",
        )
