"""Alerts on sensors that no model has learned yet: silence, and readings far from all before."""

from typing import Any

import msgspec
import numpy as np

from askance.core.alerts import AlertBook, Cause
from askance.core.arrays import Array, State
from askance.core.events import Alert, Finding, Notice, Verdict
from askance.core.model import Stream
from askance.core.sensors.incidents import MOST_NAMED
from askance.core.sensors.profile import LARGEST
from askance.core.sensors.silence import Silence
from askance.core.sentences import told_apart
from askance.core.settings import WatchSettings

_KIND = "range"
_SILENT_FRAMES = 12  # doubled each time that a sensor comes back, as it may just be a slow one
_FEWEST_READINGS = 30
# A reading is far out when it lies this many times the width of the sensor's range outside it.
_WIDTHS = 4.0
_LEAST_WIDTH = 0.05  # of the readings' size
_FRAMES_IN_A_ROW = 3  # to raise an alert, and to end one
_REPEATS = 2  # a sensor that has gone far out and come back this often is meant to, like a pump
# Light, power, current and flow leap a hundredfold when something is switched on.
_SWITCHED_UNITS = frozenset(["lx", "lux", "w", "kw", "va", "var", "a", "ma", "l/min", "m³/h"])

# The rows of the table that is kept for each sensor.
LOW, HIGH, READINGS, RUN, RUN_START, RETURNS, SILENCES = range(7)
BLANK = np.array([np.inf, -np.inf, 0, 0, 0, 0, 0])


class Excursion(msgspec.Struct):
    """A sensor that is far outside the range it had."""

    alert: str
    finding: Finding  # of its furthest reading
    since: float
    frames: int = 0


class EarlyAlerts:
    """`unlearned` says which sensors may raise one. Open alerts are followed to their end."""

    def __init__(self, stream: Stream, settings: WatchSettings) -> None:
        self._stream, self._detection = stream, settings.detection
        count = len(stream.sensors)
        self.book = AlertBook()
        self.unlearned = np.zeros(count, bool)
        self.awaited = np.zeros(count, bool)  # silent even if they have never been heard
        self._silence = Silence(stream, self.book)
        self._table = np.tile(BLANK[:, None], count)
        self._excursions: dict[int, Excursion] = {}
        self._is_out = np.zeros(count, bool)
        self._has_range = np.array([_keeps_a_level(stream, name) for name in stream.sensors])
        self._has_range &= settings.detection.watches(_KIND)
        silent_s = settings.detection.silent_after_s
        self._silent_frames = None if silent_s is None else max(1.0, silent_s / stream.period_s)

    @property
    def is_needed(self) -> bool:
        return bool(self.book.active) or bool(self.unlearned.any())

    def take(self, values: Array, times: Array, unread: Array) -> tuple[Array, Array]:
        """Returns the cells that are in an alert, and the rows in which a reading is far out."""
        readings = np.where(~unread & (np.abs(values) < LARGEST), values, np.nan).astype(float)
        in_alert, alarms = np.zeros(values.shape, bool), np.zeros(len(times), bool)
        for row, time in enumerate(times.tolist()):
            heard = ~np.isnan(readings[row])
            if not (self._silence.is_idle and heard.all()):
                self._follow_silence(values[row], heard, unread[row], time)
            self._follow_ranges(readings[row], heard, time)
            in_alert[row], alarms[row] = self._is_out | self._silence.silent, bool(self._excursions)
        return in_alert, alarms

    def judge(self, identity: str, verdict: Verdict, time: float) -> None:
        if not self._members(identity):
            self._silence.judge(identity, verdict, time)
        elif verdict == "normal":
            self._accept(identity, "normal", time)
        else:
            self.book.apply(identity, "fault", time)

    def _follow_silence(self, values: Array, heard: Array, unread: Array, time: float) -> None:
        silence, table = self._silence, self._table
        table[SILENCES] += silence.silent & heard
        backed_off = _SILENT_FRAMES * 2 ** np.minimum(table[SILENCES], 8)
        is_watched = self.unlearned & (self.awaited | (table[READINGS] > 0))
        silence.limits = np.where(is_watched, self._silent_frames or backed_off, np.inf)
        has_changed = silence.first_change(heard[None], unread[None]) == 0
        silence.commit(1)
        if has_changed:
            silence.update(np.where(unread, np.nan, values), time)

    def _follow_ranges(self, readings: Array, heard: Array, time: float) -> None:
        table = self._table
        low, high, run = table[LOW], table[HIGH], table[RUN]
        is_far = np.zeros(len(readings), bool)
        if ((readings < low) | (readings > high)).any():
            is_far = self._far_out(readings)
        if self._excursions or is_far.any() or run.any():
            # The run counts frames in a row that disagree with the sensor's state, in or out.
            disagrees = is_far != self._is_out
            table[RUN_START, heard & disagrees & (run == 0)] = time
            run[heard] = np.where(disagrees, run + 1, 0)[heard]
            self._follow_excursions(readings, is_far, time)
            readings = np.where(is_far | self._is_out | (run > 0), np.nan, readings)
        np.fmin(low, readings, out=low)
        np.fmax(high, readings, out=high)
        table[READINGS] += heard

    def _far_out(self, readings: Array) -> Array:
        low, high = self._table[LOW], self._table[HIGH]
        judged = (self.unlearned | self._is_out) & self._has_range
        judged &= self._table[READINGS] >= _FEWEST_READINGS
        low, high = np.where(judged, low, np.nan), np.where(judged, high, np.nan)
        width = np.maximum(high - low, _LEAST_WIDTH * np.maximum(np.abs(low), np.abs(high)))
        # A sensor that has only ever read zero says nothing of its scale.
        return (width > 0) & (np.maximum(low - readings, readings - high) > _WIDTHS * width)

    def _follow_excursions(self, readings: Array, is_far: Array, time: float) -> None:
        table = self._table
        changing = table[RUN] >= _FRAMES_IN_A_ROW
        table[RUN, changing] = 0
        leaving = np.flatnonzero(changing & ~self._is_out).tolist()
        for sensor, excursion in [*self._excursions.items()]:
            excursion.frames += int(is_far[sensor])
            if changing[sensor]:
                self._come_back(sensor, time)
            elif is_far[sensor] and self._is_further(sensor, readings[sensor]):
                excursion.finding = self._finding(sensor, readings[sensor], time)
                self.book.update(excursion.alert, **self._describe(excursion.alert))
        for identity in {excursion.alert for excursion in self._excursions.values()}:
            frames = max(self._excursions[sensor].frames for sensor in self._members(identity))
            is_old = frames * self._stream.period_s >= self._detection.adopt_after_s
            if is_old and self.book.active[identity].phase == "open":
                what = self.book.active[identity].alert.message
                self._accept(identity, "adopted", time)
                self.book.events.append(Notice("adopted", time, f"adopted as normal: {what}"))
        if leaving:
            self._raise(leaving, readings, time)

    def _raise(self, sensors: list[int], readings: Array, time: float) -> None:
        identity = self.book.new_id(_KIND, self._stream.sensors[sensors[0]], time)
        for sensor in sensors:
            finding = self._finding(sensor, readings[sensor], time)
            since = self._table.item(RUN_START, sensor)
            self._excursions[sensor] = Excursion(identity, finding, since)
        self._is_out[sensors] = True
        fields = self._describe(identity)
        self.book.begin(Alert(id=identity, kind=_KIND, start=time, peak=1.0, **fields))

    def _come_back(self, sensor: int, time: float) -> None:
        identity = self._excursions[sensor].alert
        is_fault = self.book.active[identity].phase == "confirmed"
        self._table[RETURNS, sensor] += not is_fault
        self._release(sensor, widen=not is_fault and self._table[RETURNS, sensor] >= _REPEATS)
        if self._members(identity):
            self.book.update(identity, announce=True, **self._describe(identity))
        else:
            self.book.apply(identity, "recovered", time)

    def _accept(self, identity: str, cause: Cause, time: float) -> None:
        for sensor in self._members(identity):
            self._release(sensor, widen=True)
        self.book.apply(identity, cause, time)
        self.book.apply(identity, "recovered", time)  # the wider range keeps it from returning

    def _release(self, sensor: int, widen: bool) -> None:
        furthest, column = self._excursions.pop(sensor).finding.observed, self._table[:, sensor]
        self._is_out[sensor], column[RUN] = False, 0
        if widen and furthest is not None:
            column[LOW], column[HIGH] = min(column[LOW], furthest), max(column[HIGH], furthest)

    def _members(self, identity: str) -> list[int]:
        return [sensor for sensor, each in self._excursions.items() if each.alert == identity]

    def _is_further(self, sensor: int, reading: float) -> bool:
        middle = (self._table[LOW, sensor] + self._table[HIGH, sensor]) / 2
        furthest = self._excursions[sensor].finding.observed or 0.0
        return bool(abs(reading - middle) > abs(furthest - middle))

    def _finding(self, sensor: int, reading: float, time: float) -> Finding:
        name, (low, high) = self._stream.sensors[sensor], self._table[[LOW, HIGH], sensor].tolist()
        unit = self._stream.units.get(name)
        return Finding(name, float(reading), (low + high) / 2, low, high, unit, time)

    def _describe(self, identity: str) -> dict[str, Any]:
        members = [self._excursions[sensor] for sensor in self._members(identity)]
        members.sort(key=lambda excursion: -_distance(excursion.finding))
        first, others = members[0].finding, len(members) - 1
        observed, low, high = first.observed or 0.0, first.low or 0.0, first.high or 0.0
        reading, _ = told_apart(observed, low if observed < low else high, first.unit)
        more = f"; {others} more sensor{'s are' if others > 1 else ' is'} affected" * bool(others)
        return {
            "since": min(excursion.since for excursion in members),
            "sensors": tuple(excursion.finding for excursion in members[:MOST_NAMED]),
            "message": f"{first.name} reached {reading}, far outside its usual range so far of "
            f"{low:.4g} to {high:.4g}{more}",
        }

    def state(self) -> State:
        excursions = [{"sensor": k, "excursion": each} for k, each in self._excursions.items()]
        return {
            "book": self.book.state(),
            "silence": self._silence.state(),
            "table": self._table.copy(),
            "excursions": msgspec.to_builtins(excursions),
        }

    def restore(self, state: State) -> None:
        self.book.restore(state["book"])
        self._silence.restore(state["silence"])
        self._table = state["table"].copy()
        self._excursions, self._is_out[:] = {}, False
        for saved in state["excursions"]:
            sensor, excursion = saved["sensor"], msgspec.convert(saved["excursion"], Excursion)
            name = self._stream.sensors[sensor]
            excursion.finding = msgspec.structs.replace(excursion.finding, name=name)
            self._excursions[sensor], self._is_out[sensor] = excursion, True
        for identity in {excursion.alert for excursion in self._excursions.values()}:
            self.book.update(identity, **self._describe(identity))


def _keeps_a_level(stream: Stream, name: str) -> bool:
    is_gauge = name not in stream.kinds
    return is_gauge and stream.units.get(name, "").lower() not in _SWITCHED_UNITS


def _distance(finding: Finding) -> float:
    """From the middle of the range, as a share of the size of its ends."""
    low, high = finding.low or 0.0, finding.high or 0.0
    return abs((finding.observed or 0.0) - (low + high) / 2) / (abs(low) + abs(high))
