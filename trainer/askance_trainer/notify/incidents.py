"""Keeps a receiver's incidents up to date with the devices' logs and their silences."""

from msgspec.structs import replace

from askance.adapters.notify_config import ReceiverSettings
from askance.core.events import SEVERITIES, Alert, is_worse
from askance.node.actions import Now
from askance_trainer.fleet.store.devices import DeviceRow
from askance_trainer.fleet.store.fleet_store import FleetStore
from askance_trainer.notify.record import Incident, Record, incident_key

MAX_ENDED = 1000  # incidents that wait to be told of; further ones are only counted
OFFLINE = "offline"  # the id and the kind of the alert for a silent device

_ENTRIES_A_READ = 1000


class IncidentTracker:
    def __init__(self, settings: ReceiverSettings, record: Record) -> None:
        self._settings, self._record = settings, record
        # Each device's latest report: its time as stored, and when this process first saw that.
        self._heard: dict[str, tuple[float, float]] = {}

    def update(self, store: FleetStore, now: Now) -> None:
        for device in store.devices.all():
            if self._concerns(device):
                self._read_log(store, device)
                self._check_silence(device, now)
            elif device.name not in self._record.unfollowed:
                self._unfollow(device.name)

    def _concerns(self, device: DeviceRow) -> bool:
        names, groups = self._settings.devices, self._settings.groups
        chosen = device.name in names or device.group in groups or not (names or groups)
        return chosen and bool(device.approved)

    def _unfollow(self, device: str) -> None:
        record = self._record
        record.unfollowed.add(device)
        record.incidents = {
            k: each for k, each in record.incidents.items() if each.device != device
        }

    def _read_log(self, store: FleetStore, device: DeviceRow) -> None:
        record, name = self._record, device.name
        if name in record.unfollowed:  # begin with what is open now
            for row in store.entries.open_alerts(name):
                self._take(name, row.event)
            record.unfollowed.remove(name)
            record.ordinals[name] = device.entries
        # A database that was restored from a backup has fewer entries than were read.
        record.ordinals[name] = min(record.ordinals.get(name, 0), device.entries)
        while (after := record.ordinals[name]) < device.entries:
            through = min(after + _ENTRIES_A_READ, device.entries)
            for row in store.entries.alerts_between(name, after, through):
                self._take(name, row.event)
            record.ordinals[name] = through
            self._count_overflow()

    def _check_silence(self, device: DeviceRow, now: Now) -> None:
        """Silence is timed from this process's start: the device is not to blame for its stop."""
        if device.seen is None:
            return
        if self._heard.get(device.name, (None,))[0] != device.seen:
            self._heard[device.name] = device.seen, now.monotonic
        silent_s = now.monotonic - self._heard[device.name][1]
        incident = self._record.incidents.get(incident_key(device.name, OFFLINE))
        if incident and incident.alert.end is None:
            if device.seen != incident.alert.since:
                incident.alert = replace(incident.alert, end=device.seen, outcome="recovered")
        elif silent_s > self._settings.offline_after_s:
            alert = Alert(
                id=OFFLINE,
                kind=OFFLINE,
                start=now.wall,
                since=device.seen,
                peak=1.0,
                sensors=(),
                message="the device stopped reporting, so its alerts could not get through",
                severity=self._settings.offline_severity,
            )
            self._take(device.name, alert)

    def _take(self, device: str, alert: object) -> None:
        assert isinstance(alert, Alert)
        record, key = self._record, incident_key(device, alert.id)
        if incident := record.incidents.get(key):
            incident.alert = alert
            incident.severity = max(incident.severity, alert.severity, key=SEVERITIES.index)
        elif alert.end is not None and key in record.closed:
            return  # the service ended it when the device forgot it, and now the device does too
        elif not is_worse(self._settings.severity, alert.severity):
            record.incidents[key] = Incident(device, alert, alert.severity)
        if key in record.incidents and _ended_while_snoozed(record.incidents[key]):
            del record.incidents[key]

    def _count_overflow(self) -> None:
        """The least severe go first, and of those the oldest."""
        incidents = self._record.incidents
        ended = [key for key, incident in incidents.items() if incident.alert.end is not None]
        ended.sort(key=lambda key: SEVERITIES.index(incidents[key].severity))
        for key in ended[:-MAX_ENDED]:
            del incidents[key]
            self._record.overflow += 1


def _ended_while_snoozed(incident: Incident) -> bool:
    """And before the receiver heard of it, so that there is nothing to take back."""
    end, snoozed_until = incident.alert.end, incident.alert.snoozed_until
    return incident.told is None and end is not None and end < (snoozed_until or end)
