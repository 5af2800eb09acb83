"""The parts of a site's watcher, and the steps that keep them in line with each other."""

import numpy as np

from askance.core.alerts import AlertBook, Cause
from askance.core.model import Stream
from askance.core.sensors.allowances import Allowances
from askance.core.sensors.calibration import budget_of
from askance.core.sensors.history import RESIDUAL
from askance.core.sensors.incidents import Incident, Incidents, Member
from askance.core.sensors.profile import RELATION
from askance.core.sensors.scorer import Scorer
from askance.core.sensors.silence import Silence
from askance.core.sensors.training_buffer import TrainingBuffer
from askance.core.settings import WatchSettings


class Site:
    scorer: Scorer  # from the first model on

    def __init__(self, stream: Stream, settings: WatchSettings) -> None:
        self.stream = stream
        self.adopt_after = settings.detection.adopt_after_s / stream.period_s  # in frames
        self.budget = budget_of(settings)
        self.book = AlertBook()
        self.incidents = Incidents(
            len(stream.sensors), stream.period_s, settings.detection.clear_after_s
        )
        self.silence = Silence(stream, self.book)
        self.allowances = Allowances(self.budget)
        self.buffer = TrainingBuffer(stream, settings)
        self.excused = np.zeros(len(stream.sensors), bool)  # hidden, although in no alert
        self.remembered = 0  # frames of the scorer's history that the buffer has had
        self.alarm = False

    def remember(self) -> None:
        """Pass the new frames on to the training buffer. Call it before an incident changes."""
        history = self.scorer.history
        rows, self.remembered = history.latest(history.count - self.remembered), history.count
        if rows.start < rows.stop:
            errors = history.channels[RESIDUAL + RELATION, rows] / self.scorer.profile.misfit
            readings, binary = history.readings(rows), self.scorer.profile.binary > 0
            self.buffer.take(readings, history.times[rows], errors, self.incidents.open, binary)

    def hide_troubled(self) -> None:
        """Call it after an incident or a silence has changed."""
        self.incidents.refresh()
        self.scorer.expectation.take_back(self.incidents.suspect)
        hidden = self.incidents.troubled | self.silence.silent | self.excused
        shape_counts = ~hidden
        for incident in self.incidents.open:
            for member in incident.active:
                shape_counts[member.sensor] = member.description.kind == "pattern"
        self.scorer.hide(hidden, self.incidents.suspect, shape_counts)
        self.alarm = any(not incident.accepted for incident in self.incidents.open)

    def apply_allowances(self) -> None:
        self.scorer.widen(self.allowances.limits(self.scorer.limits.shape))

    def release(self, members: list[Member]) -> None:
        """Their trouble is over, and no window is to hold it against them."""
        peaks = self.scorer.forget([member.sensor for member in members])
        for place, member in enumerate(members):
            member.active, member.peaks = False, peaks[..., place].tolist()

    def report(self, incident: Incident, announce: bool) -> None:
        """Bring an incident's alert up to date. A change of severity is always announced."""
        alert, fields = self.book.active[incident.id].alert, incident.summary()
        if incident.is_site_wide(len(self.stream.sensors)):
            fields["kind"] = "site"
        self.book.update(incident.id, announce or fields["severity"] != alert.severity, **fields)

    def end(self, incident: Incident, cause: Cause, time: float) -> None:
        for member in incident.members:
            member.active = False
        self.report(incident, announce=False)
        self.book.apply(incident.id, cause, time)
        self.incidents.open.remove(incident)
        self.incidents.ended.append(incident)
