"""What `askance check --live` learns of each sensor, through the device's own intake."""

import math
from collections.abc import Mapping
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from askance.core.arrays import Array
from askance.core.framing.site_clock import TOLERANCE_S
from askance.core.model import Stream
from askance.node.actions import Now
from askance.node.intake.extractor import Extractor
from askance.node.intake.ranges import describe_misfit, learned_range
from askance.node.intake.sensors import describe_clock
from askance.node.intake.settings import SensorSettings, WaveformSettings
from askance.node.intake.waveform import WaveformIntake

_WRONG_RATE = 0.15
_TIMED_AFTER_S = 2.0


class ProbeResult(msgspec.Struct):
    value: float | None = (
        None  # the latest reading, after its scale: a counter's total, not its rate
    )
    age_s: float | None = None  # None for a retained value, whose age cannot be known
    readings: int = 0
    retained: bool = False
    stamp: float | None = None  # the latest device timestamp, in epoch seconds
    note: str | None = None
    learned: tuple[float, float] | None = None  # the model's range; for a counter, of its rate
    misfit: str | None = None  # how the reading is unlike what the model learned


class SensorProbe:
    """`learned` holds each sensor's column of the frames that the model learned from."""

    def __init__(
        self,
        stream: Stream,
        sensors: Mapping[str, SensorSettings],
        now: Now,
        learned: Mapping[str, Array] | None = None,
    ) -> None:
        self._sensors, self._learned = sensors, learned or {}
        self._wall_lead_s = now.wall - now.monotonic
        shown = {name: msgspec.structs.replace(s, retained=True) for name, s in sensors.items()}
        self._extractor = Extractor(shown, ZoneInfo(stream.zone or "UTC"), self._wall_lead_s)
        self.subscriptions = self._extractor.subscriptions
        self._heard = [ProbeResult() for _ in sensors]
        self._arrivals = [0.0] * len(sensors)
        self._addressed: set[str] = set()
        self._first: dict[int, tuple[float, float]] = {}  # each column's time and value

    def receive(self, topic: str, payload: bytes, retained: bool, arrived: float) -> None:
        self._addressed.update(self._extractor.readers_of(topic))
        self._extractor.receive(topic, payload, retained, arrived)
        readings, _ = self._extractor.batch.take()
        for column, stamp, value in zip(*(part.tolist() for part in readings), strict=True):
            count = self._heard[column].readings + 1
            self._heard[column] = ProbeResult(value, None, count, retained, _finite(stamp))
            self._arrivals[column] = arrived
            if not retained and math.isfinite(value):
                self._first.setdefault(column, (_finite(stamp) or arrived, value))

    def findings(self, now: Now) -> dict[str, ProbeResult]:
        notes = self._extractor.stats.take_notes()
        found = dict(zip(self._sensors, self._heard, strict=True))
        for (name, heard), arrived in zip(found.items(), self._arrivals, strict=True):
            sensor = self._sensors[name]
            heard.note = notes.get(name) or self._note(name, heard, arrived)
            heard.value = _finite(heard.value) if _in_range(sensor, heard.value) else None
            if heard.readings and not heard.retained:
                heard.age_s = round(now.monotonic - arrived, 3)
        for column, name in enumerate(found):
            if name in self._learned:
                self._compare(column, self._sensors[name], self._learned[name])
        return found

    def _compare(self, column: int, sensor: SensorSettings, frames: Array) -> None:
        heard = self._heard[column]
        heard.learned, value = learned_range(frames), heard.value
        if value is not None and sensor.kind == "counter":
            value = self._rate(column, value)
            if value is None and heard.note is None:
                heard.note = "it did not rise, so its unit is not checked; listen for longer"
        if value is not None:
            heard.misfit = describe_misfit(value, sensor.kind, frames)

    def _rate(self, column: int, total: float) -> float | None:
        """A counter's rise an hour, if it rose."""
        time = self._heard[column].stamp or self._arrivals[column]
        first_time, first_total = self._first.get(column, (time, total))
        rose = total > first_total and time > first_time
        return 3600 * (total - first_total) / (time - first_time) if rose else None

    def _note(self, name: str, heard: ProbeResult, arrived: float) -> str | None:
        sensor = self._sensors[name]
        if heard.value is None:
            if name not in self._addressed:
                return f"nothing came on {sensor.topic}"
            return f"messages came, but none with this field{' and match' if sensor.match else ''}"
        if math.isnan(heard.value):
            return "it says that it has no value, or is offline"
        if math.isinf(heard.value) or not _in_range(sensor, heard.value):
            return f"{heard.value:g} is not a valid reading"
        if heard.retained and not sensor.takes_retained:
            return "a retained value of unknown age; the device waits for a fresh one"
        error_s = heard.stamp - arrived - self._wall_lead_s if heard.stamp else 0.0
        return describe_clock(error_s) if abs(error_s) > TOLERANCE_S else None


class WaveformProbe:
    def __init__(self, stream: Stream, settings: WaveformSettings, now: Now) -> None:
        self._names, self._settings = stream.sensors, settings
        self._intake = WaveformIntake(settings, now)
        self.subscriptions = self._intake.subscriptions
        self._latest = np.full(len(self._names), np.nan)
        self._first: tuple[float, int] | None = None  # its arrival, and the samples until then
        self._samples = 0
        self._arrived = 0.0

    def receive(self, topic: str, payload: bytes, retained: bool, arrived: float) -> None:
        self._intake.receive(topic, payload, retained, arrived)
        if self._intake.stats.readings == self._samples * len(self._names):
            return
        for values, _ in self._intake.advance(Now(arrived, arrived), flush=True):
            self._latest, self._arrived = values[-1], arrived
            self._samples += len(values)
            self._first = self._first or (arrived, self._samples)

    def findings(self, now: Now) -> dict[str, ProbeResult]:
        note = next(iter(self._intake.stats.take_notes().values()), None) or self._rate_note()
        age_s = round(now.monotonic - self._arrived, 3) if self._samples else None
        return {
            name: ProbeResult(_finite(value), age_s, self._samples, note=note)
            for name, value in zip(self._names, self._latest.tolist(), strict=True)
        }

    def _rate_note(self) -> str | None:
        if self._first is None:
            return f"no samples came on {self._settings.topic}"
        elapsed_s, stated_hz = self._arrived - self._first[0], self._settings.rate_hz
        if elapsed_s < _TIMED_AFTER_S:
            return None
        rate_hz = (self._samples - self._first[1]) / elapsed_s
        wrong = abs(rate_hz / stated_hz - 1) > _WRONG_RATE
        return f"samples come at {rate_hz:.0f} Hz, not {stated_hz:g}" if wrong else None


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _in_range(sensor: SensorSettings, value: float | None) -> bool:
    return value is not None and (not sensor.valid or sensor.valid[0] <= value <= sensor.valid[1])
