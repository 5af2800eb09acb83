"""Hard limits. They use no model, and nothing that an operator or the learning does moves them."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from askance.core.alerts import AlertBook
from askance.core.arrays import Array, State
from askance.core.events import LIMIT, Alert, Finding
from askance.core.model import Limit, Stream
from askance.core.sentences import told_apart

# The off-delay: an alert ends after this many readings within the limit. It doubles, up to the
# most, for an alert that soon follows another, so that a reading that hovers does not chatter.
OFF_DELAY, _LONGEST_OFF_DELAY = 3, 48
_SOON_FRAMES = 60
_ROUNDING_S = 1e-3


class Breach(msgspec.Struct):
    """A run of readings outside a limit."""

    limit: Limit
    since: float
    worst: float
    worst_time: float
    alert: str | None = None  # its id, once the run has lasted long enough
    off_delay: int = OFF_DELAY
    readings_within: int = 0


class Limits:
    """A missing or invalid reading neither begins a breach nor ends one."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.book = AlertBook()
        self._names = [name for name in stream.sensors if name in stream.limits]
        self.columns = np.flatnonzero([name in stream.limits for name in stream.sensors])
        limits = [stream.limits[name] for name in self._names]
        self._low = _rounded([-math.inf if each.low is None else each.low for each in limits])
        self._high = _rounded([math.inf if each.high is None else each.high for each in limits])
        self._breaches: dict[int, Breach] = {}  # by place in `columns`
        self._last_ended: dict[int, tuple[float, int]] = {}  # when, and after what off-delay

    def check(self, values: Array, times: Array) -> Array:
        """Raises and ends alerts in `book`. Returns the mask of rows in which one is open."""
        readings = _rounded(values[:, self.columns])
        valid = np.isfinite(readings)
        outside = valid & ((readings < self._low) | (readings > self._high))
        any_outside, alarms = np.any(outside, axis=1).tolist(), np.zeros(len(times), bool)
        if not (self._breaches or any(any_outside)):
            return alarms
        for row, time in enumerate(times.tolist()):
            if not (self._breaches or any_outside[row]):
                continue
            for place in [*self._breaches]:
                if valid[row, place] and not outside[row, place]:
                    self._take_within(place, time)
            for place in np.flatnonzero(outside[row]).tolist():
                # Through text, so that a float32 9.2 is reported as 9.2 and not as 9.1999998.
                self._take_outside(place, float(str(readings[row, place])), time)
            alarms[row] = bool(self.book.active)
        return alarms

    def _take_outside(self, place: int, reading: float, time: float) -> None:
        name = self._names[place]
        limit = self._stream.limits[name]
        breach = self._breaches.setdefault(place, Breach(limit, time, reading, time))
        breach.since, breach.readings_within = min(breach.since, time), 0  # clocks can go back
        if _excess(reading, limit) > _excess(breach.worst, limit):
            breach.worst, breach.worst_time = reading, time
        if breach.alert is not None:
            self.book.update(breach.alert, **self._describe(name, breach))
        elif time - breach.since >= limit.delay_s - _ROUNDING_S:
            ended, off_delay = self._last_ended.get(place, (math.inf, 0))
            if abs(breach.since - ended) <= _SOON_FRAMES * self._stream.period_s:
                breach.off_delay = min(2 * off_delay, _LONGEST_OFF_DELAY)
            breach.alert = self.book.new_id(LIMIT, name, time)
            fields = self._describe(name, breach)
            self.book.begin(Alert(id=breach.alert, kind=LIMIT, start=time, peak=1.0, **fields))

    def _take_within(self, place: int, time: float) -> None:
        breach = self._breaches[place]
        breach.readings_within += 1
        if breach.alert is None:
            del self._breaches[place]
        elif breach.readings_within >= breach.off_delay:
            self.book.apply(breach.alert, "recovered", time)
            self._last_ended[place] = time, breach.off_delay
            del self._breaches[place]

    def _describe(self, name: str, breach: Breach) -> dict[str, Any]:
        limit, unit = breach.limit, self._stream.units.get(name)
        side, bound = "below", limit.low
        if limit.high is not None and (limit.low is None or breach.worst > limit.low):
            side, bound = "above", limit.high
        reading, passed = told_apart(breach.worst, bound or 0.0, unit)
        finding = Finding(name, breach.worst, None, limit.low, limit.high, unit, breach.worst_time)
        return {
            "since": breach.since,
            "severity": limit.severity,
            "sensors": (finding,),
            "message": f"{name} reached {reading}, {side} its limit of {passed}",
        }

    def state(self) -> State:
        breaches = {self._names[place]: breach for place, breach in self._breaches.items()}
        return {"breaches": msgspec.to_builtins(breaches), "book": self.book.state()}

    def restore(self, state: State, renamed: Mapping[str, str]) -> None:
        """The breach of a limit that has since been changed or removed is dropped."""
        self.book.restore(state["book"])
        for old_name, breach in msgspec.convert(state["breaches"], dict[str, Breach]).items():
            name = renamed.get(old_name, old_name)
            if name in self._names and self._stream.limits[name] == breach.limit:
                self._breaches[self._names.index(name)] = breach
                if breach.alert is not None:
                    self.book.update(breach.alert, **self._describe(name, breach))
            elif breach.alert is not None:
                del self.book.active[breach.alert]


def _excess(reading: float, limit: Limit) -> float:
    below = -math.inf if limit.low is None else limit.low - reading
    above = -math.inf if limit.high is None else reading - limit.high
    return max(below, above)


def _rounded(numbers: Array | list[float]) -> Array:
    """Files are read as float32. A reading of 0.1 must not pass a limit of 0.1 for that."""
    with np.errstate(over="ignore"):
        return np.asarray(numbers, np.float32)
