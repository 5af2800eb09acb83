"""A `sensors` watcher that reads only part of each frame."""

import numpy as np

from askance.core.arrays import Array, Arrays, State
from askance.core.events import Alert, Event, Verdict
from askance.core.model import Model
from askance.core.results import Results
from askance.core.selection.scheduler import ReadScheduler
from askance.core.settings import WatchSettings
from askance.core.watcher import Watcher


class SelectingWatcher(Watcher):
    """Drops every value that it did not ask for before anything else sees the frame."""

    def __init__(self, inner: Watcher, settings: WatchSettings) -> None:
        self._inner = inner
        self.stream, self.model = inner.stream, inner.model
        self._scheduler = ReadScheduler(
            self.stream.sensors,
            self.stream.period_s,
            settings.selection,
            settings.alerts.alertness,
            None if self.model is None else self.model.arrays,
        )

    def feed(self, values: Array, times: Array, unread: Array | None = None) -> Results:
        estimates, reads = np.empty(values.shape), np.empty(values.shape, bool)
        parts = []
        # One frame at a time, since each frame's surprise decides what the next one reads.
        for row, time in enumerate(times.tolist()):
            reads[row] = self._scheduler.wanted
            if unread is not None:
                reads[row] &= ~unread[row]
            frame = np.where(reads[row], values[row], np.nan)
            part = self._inner.feed(frame[None], times[row : row + 1], ~reads[row : row + 1])
            surprise = None if part.surprise is None else part.surprise[0]
            estimates[row] = self._scheduler.take(frame, time, surprise)
            parts.append(part)
        results = parts[0] if len(parts) == 1 else Results.join(parts)
        results.estimates, results.reads = estimates, reads
        return results

    def wanted(self) -> Array:
        return self._scheduler.wanted.copy()

    def swap(self, model: Model) -> None:
        self._inner.swap(model)
        self._scheduler.use(model.arrays)
        self.model = model

    def state(self) -> State:
        # One more key in the inner state, so that a budget can be set or lifted over a restart.
        selection = {"sensors": list(self.stream.sensors), **self._scheduler.state()}
        return {**self._inner.state(), "selection": selection}

    def restore(self, state: State, memory: State | None) -> None:
        self._inner.restore(state, memory)
        if state.get("selection", {}).get("sensors") == list(self.stream.sensors):
            self._scheduler.restore(state["selection"])

    def open_alerts(self) -> list[Alert]:
        return self._inner.open_alerts()

    def verdict(self, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        return self._inner.verdict(alert_id, verdict, time)

    def progress(self) -> float:
        return self._inner.progress()

    def retraining(self, time: float) -> str | None:
        return self._inner.retraining(time)

    def examples(self) -> Arrays:
        return self._inner.examples()

    def memory(self) -> State:
        return self._inner.memory()
