"""Decides what a receiver is to be told now.

As in Alertmanager, nothing is queued. What is due is the difference between the incidents as they
stand and what the receiver knows of them, so a long outage ends in one message.
"""

from datetime import datetime, tzinfo
from typing import Literal, NamedTuple

from askance.adapters.notify_config import ReceiverSettings
from askance.core.events import SEVERITIES
from askance_trainer.notify.record import Incident, RateLimit, Record, incident_key

BURST = 10  # messages in a row, after which each waits for one of these times:
URGENT_REFILL_S = 60.0
ROUTINE_REFILL_S = 300.0

_CLOSED_KEPT = 256

# missed: it began and ended before the receiver could be told.
Change = Literal["began", "worsened", "reminder", "ended", "missed"]


class Item(NamedTuple):
    change: Change
    incident: Incident

    @property
    def is_urgent(self) -> bool:
        return self.incident.severity == "critical" and self.change in ("began", "worsened")


class Schedule:
    def __init__(self, settings: ReceiverSettings, zone: tzinfo, record: Record) -> None:
        self._settings, self._zone, self._record = settings, zone, record

    def due(self, wall: float) -> list[Item]:
        """The items of the next message, if one may go now. Open and severe ones come first."""
        quiet = self._is_quiet(wall)
        items = [
            Item(change, incident)
            for incident in self._record.incidents.values()
            if (incident.severity == "critical" or not quiet)
            and (change := self._change(incident, wall))
        ]
        limit, refill_s = self._limit(items)
        if limit.used_at(wall, refill_s) > BURST - 1:
            return []
        return sorted(items, key=_priority)

    def mark_told(self, items: list[Item], wall: float) -> None:
        record = self._record
        limit, refill_s = self._limit(items)
        limit.take(wall, refill_s)
        for _, incident in items:
            incident.told, incident.told_at = incident.severity, wall
            if incident.alert.end is not None:
                key = incident_key(incident.device, incident.alert.id)
                del record.incidents[key]
                record.closed.append(key)
        del record.closed[:-_CLOSED_KEPT]
        record.overflow = 0

    def _change(self, incident: Incident, wall: float) -> Change | None:
        alert, remind_s = incident.alert, self._settings.remind_s
        if alert.end is not None:
            return "ended" if incident.told else "missed"
        if alert.snoozed_until is not None and wall < alert.snoozed_until:
            return None
        if incident.told != incident.severity:
            return "worsened" if incident.told else "began"
        unanswered = alert.severity == "critical" and alert.acknowledged_by is None
        if unanswered and 0 < remind_s <= abs(wall - incident.told_at):
            return "reminder"
        return None

    def _is_quiet(self, wall: float) -> bool:
        local, hours = datetime.fromtimestamp(wall, self._zone), self._settings.quiet_hours
        return hours is not None and local.hour * 60 + local.minute in hours

    def _limit(self, items: list[Item]) -> tuple[RateLimit, float]:
        """A new critical alert has a limit of its own, which other messages cannot use up."""
        if any(item.is_urgent for item in items):
            return self._record.urgent_limit, URGENT_REFILL_S
        return self._record.routine_limit, ROUTINE_REFILL_S


def _priority(item: Item) -> tuple[bool, int, bool]:
    incident = item.incident
    has_ended = incident.alert.end is not None
    return has_ended, -SEVERITIES.index(incident.severity), item.change == "reminder"
