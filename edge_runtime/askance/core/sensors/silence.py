"""Alerts about sensors that send nothing, or nothing usable."""

import msgspec
import numpy as np

from askance.core.alerts import AlertBook
from askance.core.arrays import Array, State
from askance.core.events import Alert, Finding, Verdict
from askance.core.model import Stream
from askance.core.sensors.incidents import MOST_NAMED

_IN_A_MESSAGE = 3


class Outage(msgspec.Struct):
    id: str
    kind: str
    last_join: float
    silent: list[int]
    returned: list[int] = []  # latest first


class Silence:
    """Sensors that fall silent together are one alert, which names those that still are."""

    def __init__(self, stream: Stream, book: AlertBook) -> None:
        self._stream, self._book = stream, book
        self.outages: list[Outage] = []
        self.silent = np.zeros(len(stream.sensors), bool)
        self.limits = np.full(len(stream.sensors), np.inf)  # in frames
        self._unanswered = np.zeros(len(stream.sensors))  # frames in a row that were asked for
        self._counts = self._unanswered[None]
        self.is_idle = True  # nothing is missing, or silent

    def first_change(self, present: Array, unread: Array | None) -> int:
        """The first frame in which a sensor falls silent or speaks again, or else their number."""
        heard = present > 0
        asked = np.cumsum(~heard if unread is None else ~(heard | unread), 0)
        self._counts = asked - np.maximum.accumulate(np.where(heard, asked, -self._unanswered))
        changes = np.any(np.where(self.silent, heard, self._counts >= self.limits), axis=1)
        return int(changes.argmax()) if changes.any() else len(changes)

    def commit(self, count: int) -> None:
        self._unanswered = self._counts[count - 1]
        self.is_idle = not (self.outages or self._unanswered.any())

    def update(self, values: Array, time: float) -> None:
        """Deal with the frame that `first_change` found."""
        for outage in [*self.outages]:
            if returned := [sensor for sensor in outage.silent if not self._unanswered[sensor]]:
                outage.silent = [sensor for sensor in outage.silent if sensor not in returned]
                outage.returned = returned + outage.returned
                self._report(outage, time)
        fallen = ~self.silent & (self._unanswered >= self.limits)
        for kind, sensors in ("silent", np.isnan(values)), ("invalid", ~np.isnan(values)):
            if (fallen & sensors).any():
                self._join(kind, np.flatnonzero(fallen & sensors).tolist(), time)
        self._refresh()

    def judge(self, identity: str, verdict: Verdict, time: float) -> None:
        """A silence that is called normal stays out of sight until its sensors have spoken."""
        if verdict == "normal":
            self._book.apply(identity, verdict, time)

    def _join(self, kind: str, sensors: list[int], time: float) -> None:
        period_s = self._stream.period_s
        since = time - (self._unanswered[sensors].max() - 1) * period_s
        for outage in self.outages:
            # They stopped before that alert's latest sensors were known to have.
            if outage.kind == kind and since <= outage.last_join and self._book.is_open(outage.id):
                outage.returned = [sensor for sensor in outage.returned if sensor not in sensors]
                outage.silent, outage.last_join = outage.silent + sensors, time
                self._report(outage, time)
                return
        identity = self._book.new_id(kind, self._stream.sensors[sensors[0]], time)
        outage = Outage(identity, kind, time, sensors)
        self.outages.append(outage)
        findings, message = describe_outage(outage, self._stream)
        self._book.begin(
            Alert(
                id=identity,
                kind=kind,
                start=time,
                since=float(since),
                peak=1.0,
                sensors=findings,
                message=message,
            )
        )

    def _report(self, outage: Outage, time: float) -> None:
        findings, message = describe_outage(outage, self._stream)
        self._book.update(outage.id, bool(outage.silent), sensors=findings, message=message)
        if not outage.silent:
            self._book.apply(outage.id, "recovered", time)
            self.outages.remove(outage)

    def _refresh(self) -> None:
        self.silent[:] = False
        self.silent[[sensor for outage in self.outages for sensor in outage.silent]] = True
        self.is_idle = not (self.outages or self._unanswered.any())

    def state(self) -> State:
        return {"outages": msgspec.to_builtins(self.outages), "unanswered": self._unanswered.copy()}

    def restore(self, state: State) -> None:
        self.outages = msgspec.convert(state["outages"], list[Outage])
        self._unanswered = state["unanswered"].copy()
        self._refresh()


def describe_outage(outage: Outage, stream: Stream) -> tuple[tuple[Finding, ...], str]:
    names = [stream.sensors[sensor] for sensor in outage.silent or outage.returned]
    more = f" and {len(names) - _IN_A_MESSAGE} more" * (len(names) > _IN_A_MESSAGE)
    verb = (("was", "were"), ("is", "are"))[bool(outage.silent)][len(names) > 1]
    state = "silent" if outage.kind == "silent" else "sending invalid values"
    units = stream.units
    findings = (Finding(name, None, None, unit=units.get(name)) for name in names[:MOST_NAMED])
    return tuple(findings), f"{', '.join(names[:_IN_A_MESSAGE])}{more} {verb} {state}"
