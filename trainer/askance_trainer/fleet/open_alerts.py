"""Keeps the service's open alerts the same as each device's.

The log alone cannot: a device that was wiped, or restored from a backup, has forgotten alerts that
it raised, and will never log their end.
"""

from askance.node.actions import Now
from askance.protocol.messages import OpenAlerts, Report
from askance_trainer.fleet import entries
from askance_trainer.fleet.store.fleet_store import FleetStore

_SETTLED_S = 20.0  # longer than a report can be held up behind the entries that followed it


class OpenAlertCheck:
    def __init__(self, store: FleetStore) -> None:
        self._store = store
        self._none_open_since: dict[str, float] = {}
        self._checked: dict[str, OpenAlerts] = {}

    def entries_came(self, device: str) -> None:
        self._none_open_since.pop(device, None)
        self._checked.pop(device, None)

    def apply_report(self, device: str, report: Report, now: Now) -> None:
        stored = entries.position(self._store, device)
        listed = report.open_alerts or self._infer(device, report, now)
        if listed and listed.stored == stored and listed != self._checked.get(device):
            entries.set_open(self._store, device, listed.ids, now.wall)
            self._checked[device] = listed

    def start_again(self) -> None:
        """For when a transaction has been rolled back."""
        self._checked.clear()

    def _infer(self, device: str, report: Report, now: Now) -> OpenAlerts | None:
        """A device with askance 0.1.0 only counts its open alerts, and a count of 0 is a list."""
        if report.status.open_alerts or report.status.undelivered:
            self._none_open_since.pop(device, None)
            return None
        if now.monotonic - self._none_open_since.setdefault(device, now.monotonic) < _SETTLED_S:
            return None
        return OpenAlerts(entries.position(self._store, device), ())
