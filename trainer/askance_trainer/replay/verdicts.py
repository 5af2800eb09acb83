"""An operator's verdicts and maintenance periods, given in advance and applied during a replay."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Verdict
from askance.core.supervision.handling import Period
from askance.core.supervision.supervisor import Supervisor
from askance.core.units import Duration
from askance.core.watcher import Watcher
from askance_trainer.recordings.recording import Recording
from askance_trainer.replay.timeline import moment


@dataclass(frozen=True)
class PlannedVerdict:
    subject: str  # an alert's id, or the name of its first sensor
    verdict: Verdict
    time: float = -math.inf  # it is given then, or once there is such an alert

    @classmethod
    def parse(cls, text: str, recording: Recording) -> "PlannedVerdict":
        match = re.fullmatch(r"(.+)=(normal|fault)(?:@(.+))?", text)
        if not match:
            raise AskanceError(f"{text!r} is not a verdict such as boiler=normal or ID=fault@3d")
        subject, verdict, when = match.groups()
        return cls(subject, cast(Verdict, verdict), moment(recording, when) if when else -math.inf)


def parse_maintenance(text: str, recording: Recording) -> Period:
    """From `[SENSOR=]DURATION@WHEN`."""
    match = re.fullmatch(r"(?:(.+)=)?([^=@]+)@([^=@]+)", text)
    if not match:
        raise AskanceError(f"{text!r} is not a period such as 7d@2026-08-01 or boiler=2h@3d")
    sensor, duration, when = match.groups()
    start = moment(recording, when)
    return Period((sensor,) if sensor else (), start, start + Duration.parse(duration), "replay")


class Operator:
    def __init__(
        self, plan: Sequence[PlannedVerdict], watcher: Watcher, supervisor: Supervisor
    ) -> None:
        self._judge, self._supervisor = watcher.verdict, supervisor
        self._plan = sorted(plan, key=lambda planned: planned.time)
        self._ended: set[str] = set()

    def times(self) -> Array:
        return np.array([planned.time for planned in self._plan])

    def act(self, events: Sequence[Event], now: float, following: float) -> list[Event]:
        """Give the verdicts that fall due before the row at time `following`."""
        if not self._plan:
            return []
        self._ended.update(e.id for e in events if isinstance(e, Alert) and e.end is not None)
        outcome: list[Event] = []
        for planned in [planned for planned in self._plan if planned.time <= following]:
            if alert_id := self._find(planned.subject):
                self._plan.remove(planned)
                self._ended.add(alert_id)
                outcome += self._supervisor.verdict(self._judge, alert_id, planned.verdict, now)
        return outcome

    def check_done(self) -> None:
        if self._plan:
            raise AskanceError(
                f"no alert has the id or the first sensor {self._plan[0].subject!r} "
                "at or after the time of its verdict"
            )

    def _find(self, subject: str) -> str | None:
        for alert in self._supervisor.open_alerts():
            if subject == alert.id or [subject] == [found.name for found in alert.sensors[:1]]:
                return alert.id
        return subject if subject in self._ended else None
