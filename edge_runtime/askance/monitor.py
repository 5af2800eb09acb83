"""Scoring from Python."""

import math
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from askance.adapters.inference import Provider
from askance.adapters.models import load_model, read_model_file
from askance.adapters.zone import check_zone, system_zone
from askance.core.arrays import Array
from askance.core.descriptors import Kind
from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Verdict
from askance.core.inputs import as_numbers, as_seconds, check_names, to_columns
from askance.core.kinds import make_watcher
from askance.core.model import Limit, Model, Stream
from askance.core.results import Result, Results
from askance.core.settings import WatchSettings
from askance.core.supervision.handling import Period
from askance.core.supervision.supervisor import Supervisor
from askance.core.units import Duration, read_section

Time = float | datetime


class Monitor:
    """One model watching one stream. It keeps state between calls and is not thread-safe."""

    def __init__(
        self,
        model: Model,
        settings: Mapping[str, Any] | None = None,
        rate_hz: float | None = None,
        timezone: str | None = None,
        limits: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        stream = model.card.stream
        if limits is not None:
            stream = msgspec.structs.replace(stream, limits=_read_limits(limits, stream))
        if timezone is not None:
            check_zone(timezone)
        if stream.descriptor.is_table:
            stream = msgspec.structs.replace(stream, zone=timezone or system_zone())
        if rate_hz is not None:
            if not (stream.is_waveform and 0 < rate_hz < math.inf):
                raise AskanceError("rate_hz is a positive number, for kinds ecg and signal")
            stream = msgspec.structs.replace(stream, period_s=1 / rate_hz)
        plain = model.card.settings if settings is None else settings
        self._watcher = make_watcher(stream, WatchSettings.from_plain(plain), model)
        self._supervisor = Supervisor(stream, self._watcher.open_alerts)
        self._is_supervised = bool(stream.limits)  # else `push` takes the shortest path
        self._is_table = stream.descriptor.is_table
        self._columns = {name: index for index, name in enumerate(stream.sensors)}
        self._frame_shape = (len(stream.sensors),) if stream.descriptor.is_table else None
        self._origin_s, self._rows = 0.0, 0  # the times of rows that come without their own
        self.model = model
        self.kind: Kind = stream.kind
        self.sensors = list(stream.sensors)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        settings: Mapping[str, Any] | None = None,
        provider: Provider = "auto",
        rate_hz: float | None = None,
        timezone: str | None = None,
        limits: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> "Monitor":
        """Open a model file and run its self-test.

        `settings` holds sections of a config, such as `{"alerts": {"alertness": 2}}`, in place of
        those the model was trained with. `rate_hz` is a waveform's sampling rate, where it differs
        from the training data's. `timezone` is the site's, where it differs from this machine's.
        `limits` holds hard limits by sensor, such as `{"freezer": {"max": -15, "for": "30m"}}`, in
        place of those of the config that the model was trained with.
        """
        model = load_model(read_model_file(Path(path)), provider)
        return cls(model, settings, rate_hz, timezone, limits)

    @property
    def provider(self) -> str:
        """Where the graph really runs: "cpu", "cuda" or "tensorrt"."""
        return self.model.network.provider

    @property
    def alerts(self) -> list[Alert]:
        """The episodes that are open now."""
        return self._supervisor.open_alerts()

    @property
    def wanted(self) -> list[str]:
        """The sensors worth reading for the next frame: all of them, without a read budget."""
        mask = self._supervisor.wanted(self._watcher.wanted())
        return [*self.sensors] if mask is None else [self.sensors[i] for i in np.flatnonzero(mask)]

    def push(
        self, values: ArrayLike | Mapping[str, float | None], time: float | None = None
    ) -> Result:
        """Score one frame, or one window. A missing reading is NaN, None or an absent name."""
        if type(values) is np.ndarray and values.dtype.kind == "f":
            row = values
        else:
            row = self._in_order(values)
        if row.shape != self._frame_shape or type(time) is not float or not math.isfinite(time):
            rows, times = self._checked(row[None], None if time is None else [time])
            row, time = rows[0], float(times[0])
        if self._is_supervised:
            return self._feed(row[None], np.array([time])).row(0)
        return self._watcher.push(row, time)

    def push_batch(self, values: ArrayLike, times: ArrayLike | None = None) -> Results:
        """Score many frames or windows, one a row, just as `push` would one by one."""
        return self._feed(*self._checked(self._in_order(values), times))

    def push_samples(self, samples: ArrayLike, time: float | None = None) -> Results:
        """Take a chunk of a waveform, and return the beats or windows that it completes.

        Several channels come shaped (samples, channels). `time` is that of the chunk's first
        sample; without it the chunk follows on from the last, so give it after a gap.
        """
        if not self._watcher.stream.is_waveform:
            raise AskanceError(f"a model of kind {self.kind} takes push or push_batch")
        chunk = as_numbers(samples)
        if chunk.ndim < 2:
            chunk = chunk.reshape(-1, 1)
        self._check_width(chunk)
        if time is not None:
            self._origin_s, self._rows = float(as_seconds([time], 1)[0]), 0
        return self._feed(chunk, self._next_times(len(chunk)))

    def finish(self) -> Results:
        """The beats still held back when a recording ends."""
        return self._watcher.finish()

    def verdict(self, alert_id: str, verdict: Verdict, time: float) -> list[Event]:
        """Tell it that an alert was "normal" or a "fault"."""
        if verdict not in ("normal", "fault"):
            raise AskanceError(f'a verdict is "normal" or "fault", not {verdict!r}')
        return self._supervisor.verdict(self._watcher.verdict, alert_id, verdict, time)

    def acknowledge(self, alert_id: str, time: Time, *, by: str) -> list[Event]:
        """Record that someone has seen an open alert. It stays open, and nothing is learned."""
        self._is_supervised = True
        return self._supervisor.acknowledge(alert_id, by, _seconds(time))

    def snooze(self, alert_id: str, duration: float | str, time: Time, *, by: str) -> list[Event]:
        """Mark an open alert as snoozed for `duration`, in seconds or as "2h". 0 ends a snooze."""
        self._is_supervised = True
        return self._supervisor.snooze(alert_id, Duration.parse(duration), by, _seconds(time))

    def start_maintenance(
        self,
        duration: float | str,
        time: Time,
        *,
        by: str,
        sensors: Sequence[str] = (),
        start: Time | None = None,
        reason: str = "",
    ) -> list[Event]:
        """Neither judge nor learn these sensors, or with none the site. Hard limits still apply.

        `time` is the present, and the period begins then unless it has a `start`.
        """
        self._is_supervised = True
        begins = _seconds(time if start is None else start)
        period = Period(_names(sensors), begins, begins + Duration.parse(duration), by, reason)
        return self._supervisor.set_maintenance(period, _seconds(time))

    def end_maintenance(self, time: Time, *, by: str, sensors: Sequence[str] = ()) -> list[Event]:
        """End the maintenance of these sensors, or with none every period."""
        return self._supervisor.end_maintenance(_names(sensors), by, _seconds(time))

    def _feed(self, values: Array, times: Array) -> Results:
        results = self._supervisor.feed(self._watcher.feed, values, times)
        self._is_supervised = not self._supervisor.is_idle
        return results

    def _in_order(self, values: Any) -> Array:
        return to_columns(values, self._columns) if self._is_table else as_numbers(values)

    def _checked(self, rows: Array, times: ArrayLike | None) -> tuple[Array, Array]:
        if self._watcher.stream.is_waveform:
            raise AskanceError(f"a model of kind {self.kind} takes push_samples")
        if self._is_table:
            rows = rows.reshape(0, len(self.sensors)) if rows.shape == (0,) else rows
            self._check_width(rows)
            if times is None:
                raise AskanceError("a frame needs its time, in epoch seconds")
        elif rows.ndim != 2:
            raise AskanceError(f"expected one window a row, not an array shaped {rows.shape}")
        return rows, self._next_times(len(rows)) if times is None else as_seconds(times, len(rows))

    def _check_width(self, rows: Array) -> None:
        if rows.shape[1:] != (len(self.sensors),):
            raise AskanceError(
                f"expected {len(self.sensors)} values a row, in the order of monitor.sensors, "
                f"not rows shaped {rows.shape[1:]}"
            )

    def _next_times(self, count: int) -> Array:
        self._rows += count
        index = np.arange(self._rows - count, self._rows)
        return self._origin_s + index * self._watcher.stream.period_s


def _read_limits(limits: Mapping[str, Mapping[str, Any]], stream: Stream) -> dict[str, Limit]:
    from askance.node.intake.settings import LimitSettings  # most programs need none of the intake

    if limits and not stream.descriptor.is_table:
        raise AskanceError(f"limits are for kind sensors, not {stream.kind}")
    check_names(limits, stream.sensors)
    return {name: read_section(limit, LimitSettings).as_limit() for name, limit in limits.items()}


def _seconds(time: Time) -> float:
    return float(as_seconds([time], 1)[0])


def _names(sensors: Sequence[str]) -> tuple[str, ...]:
    return (sensors,) if isinstance(sensors, str) else tuple(sensors)
