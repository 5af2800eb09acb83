"""The alerts of one lead, at most one of each kind. They hold numbers, never a waveform."""

from askance.core.alerts import AlertBook, Cause
from askance.core.arrays import State
from askance.core.events import Alert, Finding, Severity


class EcgAlerts:
    def __init__(self, lead: str) -> None:
        self.lead = lead
        self.book = AlertBook()

    @property
    def open(self) -> dict[str, Alert]:
        return {alert.kind: alert for alert in self.book.open_alerts()}

    def report(
        self,
        kind: str,
        time: float,
        message: str,
        peak: float = 1.0,
        observed: float | None = None,
        expected: float | None = None,
        *,
        since: float | None = None,
        severity: Severity = "warning",
        unit: str | None = None,
        identity: str | None = None,
    ) -> None:
        """Raise an alert, or bring the one in progress up to date."""
        findings = (Finding(self.lead, observed, expected, unit=unit),)
        if alert := self._active(kind):
            peak = max(peak, alert.peak)
            self.book.update(alert.id, peak=peak, sensors=findings, message=message)
            return
        self.book.begin(
            Alert(
                id=identity or self.book.new_id(kind, self.lead, time),
                kind=kind,
                start=time,
                since=since,
                severity=severity,
                peak=peak,
                sensors=findings,
                message=message,
            )
        )

    def end(self, kind: str, time: float, cause: Cause = "recovered") -> None:
        """After "normal", no alert of this kind is raised until its cause has ended too."""
        if alert := self._active(kind):
            self.book.apply(alert.id, cause, time)

    def is_active(self, kind: str) -> bool:
        return self._active(kind) is not None

    def open_kind(self, identity: str) -> str | None:
        """The kind of an open alert, or None for a recent one."""
        self.book.check_known(identity)
        return self.book.active[identity].alert.kind if self.book.is_open(identity) else None

    def state(self) -> State:
        return self.book.state()

    def restore(self, state: State) -> None:
        self.book.restore(_from_format_1(state) if "muted" in state else state)

    def _active(self, kind: str) -> Alert | None:
        for record in self.book.active.values():
            if record.alert.kind == kind:
                return record.alert
        return None


def _from_format_1(state: State) -> State:
    """That format kept only the kind of an alert that was called normal."""
    blank = {"start": 0.0, "peak": 1.0, "sensors": [], "message": ""}
    active = [{"alert": alert, "phase": "open"} for alert in state["open"]]
    active += [{"alert": blank | {"id": k, "kind": k}, "phase": "accepted"} for k in state["muted"]]
    return {"active": active, "recent": state["known"]}
