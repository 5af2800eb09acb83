"""What a site's watcher keeps for the trainer, and when it asks for a new model."""

import math

import numpy as np

from askance.core.adaptation import Adaptation, Pace
from askance.core.alerts import RECENT
from askance.core.arrays import Array, Arrays, State
from askance.core.model import Stream
from askance.core.sensors.calendar import DAY_S
from askance.core.sensors.incidents import Incident
from askance.core.sensors.profile import LARGEST
from askance.core.settings import WatchSettings

FEWEST = 40  # frames that a model can be trained on
HORIZON_S = 42 * DAY_S  # how far back the memory should reach
RUN = 480  # frames kept together when the memory cannot hold them all: evidence needs runs

_CELLS = 2**20
_GOLDEN = (math.sqrt(5) - 1) / 2


def memory_rows(stream: Stream) -> int:
    most = min(40_000, max(2016, _CELLS // len(stream.sensors)))
    return max(2016, min(round(HORIZON_S / stream.period_s), most))


def in_sample(positions: Array, share: float) -> Array:
    """Pick about `share` of the runs, spread evenly but in step with no daily rhythm."""
    return positions // RUN * _GOLDEN % 1 < share


def site_pace(stream: Stream, settings: WatchSettings) -> Pace:
    period_s, size = stream.period_s, memory_rows(stream)
    learn_for_s = settings.detection.learn_for_s
    enough = min(max(400, round(7 * DAY_S / period_s)), 2016)
    if learn_for_s is not None:
        enough = min(max(FEWEST, round(learn_for_s / period_s)), size)
    return Pace(size, enough, span=256, cooldown_s=min(DAY_S, 1000 * period_s), creep=1.4)


class TrainingBuffer:
    def __init__(self, stream: Stream, settings: WatchSettings) -> None:
        self.adaptation = Adaptation(
            len(stream.sensors),
            site_pace(stream, settings),
            settings.memory,
            settings.retraining,
            settings.alerts.alertness,
        )
        self._size = self.adaptation.memory.capacity
        self._share = max(1 / 8, self._size * stream.period_s / HORIZON_S)
        self._by_paper = settings.memory.policy == "paper"
        self._width, self._seen = len(stream.sensors), 0
        self._faults: list[str] = []  # the alerts that an operator called a fault
        self._changes: dict[str, float] = {}  # the onsets of adopted site-wide changes, by alert
        self._known = 0  # frames of the site as it is now, in the model or in the memory
        self._enough_again = math.inf

    def collect(self, values: Array, times: Array) -> None:
        usable = np.abs(values) < np.float32(LARGEST)
        rows = usable.any(1)
        self._seen += int(rows.sum())
        self.adaptation.collect(np.where(usable, values, np.nan)[rows], times[rows])

    def take(
        self, rows: Array, times: Array, errors: Array, incidents: list[Incident], binary: Array
    ) -> None:
        """`errors` are in units of their usual size, and `incidents` were open in all these rows.

        The sensors in no alert are remembered as ever, so that a lasting fault does not keep the
        seasons out.
        """
        errors = np.where(np.isnan(rows), np.nan, errors)
        if self._by_paper:
            self.adaptation.ordinary(rows, times, misfit(errors))
            return
        sound, memory = rows.copy(), self.adaptation.memory
        for incident in incidents:
            sensors = incident.sensors + incident.neighbours
            sound[:, sensors] = errors[:, sensors] = np.nan
        for incident in incidents:
            if incident.id not in self._faults:
                suspect, sensors = (
                    sound.copy(),
                    [s for s in incident.sensors + incident.neighbours if not binary[s]],
                )
                suspect[:, sensors] = rows[:, sensors]
                memory.quarantine(suspect, times, incident.id)
            if incident.accepted:
                memory.adopt(incident.id)
        positions = self._seen + np.arange(len(rows))
        self._seen += len(rows)
        kept = ~np.isnan(sound).all(1) & (
            (positions < self._size) | in_sample(positions, self._share)
        )
        self.adaptation.ordinary(sound[kept], times[kept], misfit(errors)[kept])
        self._known += int(kept.sum())
        if self._known >= self._enough_again:
            self._enough_again = math.inf
            self.adaptation.trigger.ask("there is twice the data that the model learned from")

    def withhold(
        self, incident: Incident, sensors: list[int], since: float, learnable: bool
    ) -> None:
        """A fault is noticed after it began: take its beginning back out of the memory."""
        learnable &= incident.id not in self._faults
        self.adaptation.memory.withhold(sensors, since, incident.id if learnable else None)

    def adopt(self, incident: Incident, reason: str, moved: bool = False) -> None:
        """`moved` is for a change that goes on, unlike an event that has passed."""
        self._faults = [fault for fault in self._faults if fault != incident.id]
        self.adaptation.adopt(incident.id, reason)
        if moved:
            self.adaptation.trigger.insist(reason)
            onset = incident.summary()["since"]
            recent = {k: t for k, t in self._changes.items() if onset - t < 2 * HORIZON_S}
            if incident.is_site_wide(self._width):
                self._changes, self._known = {**recent, incident.id: onset}, incident.age

    def reject(self, incident: Incident, for_good: bool = False) -> None:
        self.adaptation.reject(incident.id)
        self._changes.pop(incident.id, None)
        if for_good:
            self._faults = [*self._faults[1 - RECENT :], incident.id]

    def model_changed(self, examples: int) -> None:
        """A model made from little data is outgrown when there is twice as much."""
        self.adaptation.trigger.model_changed()
        self._known = min(self._known, examples) if self._changes else examples
        self._enough_again = 2 * self._known if 2 * self._known <= self._size else math.inf

    def examples(self) -> Arrays:
        values, times = self.adaptation.memory.contents()
        return {"values": values, "times": times, "changes": np.array([*self._changes.values()])}

    def state(self) -> State:
        return {
            "trigger": self.adaptation.trigger.state(),
            "changes": dict(self._changes),
            "faults": [*self._faults],
            "counts": [self._seen, self._known, self._enough_again],
        }

    def restore(self, state: State) -> None:
        self.adaptation.trigger.restore(state["trigger"])
        self._changes, self._faults = dict(state["changes"]), [*state["faults"]]
        self._seen, self._known, self._enough_again = state["counts"]


def misfit(errors: Array) -> Array:
    """Each row's root mean square error, over the readings that it holds."""
    absent, sizes = np.isnan(errors), errors.clip(-10, 10)
    sizes[absent] = 0
    count = np.maximum(errors.shape[1] - absent @ np.ones(errors.shape[1], np.float32), 1)
    return np.sqrt(np.einsum("ij,ij->i", sizes, sizes) / count)
