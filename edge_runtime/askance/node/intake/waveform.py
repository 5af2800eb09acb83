"""The intake of kinds `ecg` and `signal`: chunks or lines in, evenly timed samples out."""

import math
import re
from collections.abc import Iterator
from datetime import timezone
from typing import Any

import numpy as np

from askance.core.arrays import Array
from askance.core.framing.chunk_clock import ChunkClock, Placement
from askance.core.payloads.documents import Unreadable, availability, read_documents
from askance.core.payloads.filters import Filter
from askance.core.payloads.paths import ABSENT, FieldPath
from askance.core.payloads.stamps import read_stamp
from askance.core.payloads.topics import matches
from askance.core.payloads.words import means_missing, text_to_number, to_number
from askance.node.actions import Now, Publish
from askance.node.intake.settings import WaveformSettings
from askance.node.intake.stats import IntakeStats, shown

_GATHER_S = 0.25  # a watcher's cost is mostly per call, so small chunks are fed together
_MOST_GATHERED = 16_384
_PATIENCE_S, _FIRST_PATIENCE_S = 5.0, 60.0
_SEPARATORS = re.compile(r"\s*[,;]\s*|\s+")
_SUBJECT = "stream"


class WaveformIntake:
    """Used like `SensorIntake`. A sample that is missing, as with a lead off, is NaN."""

    def __init__(self, settings: WaveformSettings, now: Now) -> None:
        self.subscriptions = [settings.topic] if settings.topic else []
        self.stats = IntakeStats()
        self.due = now.monotonic
        self._settings = settings
        self._paths = [FieldPath(path) for path in settings.channels.values() or [settings.field]]
        self._filter = Filter(settings.match)
        self._stamp_path = FieldPath(settings.time_field) if settings.time_field else None
        self._clock = ChunkClock(settings.rate_hz)
        self._first_topic: str | None = None
        self._gathered: list[tuple[Array, Array]] = []
        self._samples = 0
        self._fed_at = -math.inf
        self._last_time = now.monotonic
        self._silent_from = now.monotonic + _FIRST_PATIENCE_S
        self._wall_lead_s = now.wall - now.monotonic

    def receive(self, topic: str, payload: bytes, retained: bool, arrived: float) -> None:
        if retained:
            self.stats.flaws["old"] += 1
        elif topic == self._first_topic or any(matches(f, topic) for f in self.subscriptions):
            self._read(topic, payload, arrived)
        else:
            self.stats.flaws["foreign"] += 1

    def receive_lines(self, lines: list[bytes], arrived: float) -> None:
        """A line of standard input is one sample of each channel, or a chunk in JSON."""
        rows = []
        for line in filter(None, map(bytes.strip, lines)):
            if line.startswith((b"{", b"[")):
                self._read("", line, arrived)
            else:
                rows.append(self._row(line.decode("utf-8-sig", "replace")))
        if rows:
            self._add(np.array(rows), None, arrived)

    def advance(
        self, now: Now, wanted: Array | None = None, flush: bool = False
    ) -> Iterator[tuple[Array, Array]]:
        if not (flush or now.monotonic >= self.due or self._samples >= _MOST_GATHERED):
            return
        if abs(now.wall - now.monotonic - self._wall_lead_s) > 2:  # the wall clock was set
            self._wall_lead_s = now.wall - now.monotonic
        if flush or (now.monotonic > self._silent_from and not self._gathered):
            self._gather(self._clock.finish())
        rows = self._take_gathered(now.monotonic) or self._silence(now.monotonic)
        self.due = now.monotonic + 1
        if rows:
            for start in range(0, len(rows[1]), _MOST_GATHERED):
                values, times = (part[start : start + _MOST_GATHERED] for part in rows)
                yield values, times + self._wall_lead_s

    def polls(self, wanted: Array | None) -> list[Publish]:
        return []

    def unread(self, values: Array) -> None:
        return None

    def _take_gathered(self, now_s: float) -> tuple[Array, Array] | None:
        if not self._gathered:
            return None
        values, times = map(np.concatenate, zip(*self._gathered, strict=True))
        chunk_s = len(self._gathered[-1][1]) / self._settings.rate_hz
        self._gathered, self._samples, self._fed_at = [], 0, now_s
        self._last_time, self._silent_from = times[-1], now_s + _PATIENCE_S + 2 * chunk_s
        return values, times

    def _silence(self, now_s: float) -> tuple[Array, Array] | None:
        """Missing samples for a sender that has stopped, or the watcher would never know."""
        rate_hz = self._settings.rate_hz
        count = math.floor((now_s - self._silent_from) * rate_hz)
        if count <= 0:
            return None
        self.stats.remark(_SUBJECT, "no samples are coming")
        steps = np.arange(max(0, count - _MOST_GATHERED), count) + 1
        times = self._last_time + steps / rate_hz
        self._last_time, self._silent_from = times[-1], self._silent_from + count / rate_hz
        return np.full((len(times), len(self._paths)), np.nan), times

    def _read(self, topic: str, payload: bytes, arrived: float) -> None:
        try:
            for document in read_documents(topic, payload):
                if availability(document) is None and self._filter.accepts(document):
                    samples = self._chunk(document)
                    self._keep_to_one_sender(topic)
                    self._add(samples, self._stamp(document), arrived)
        except Unreadable as why:
            self.stats.note("unreadable", _SUBJECT, f"a chunk {why}")

    def _keep_to_one_sender(self, topic: str) -> None:
        """A wildcard must not splice two people's hearts into one stream."""
        self._first_topic = self._first_topic or topic
        if topic != self._first_topic:
            raise Unreadable(
                f"came on {shown(topic)}, but the stream is {shown(self._first_topic)}"
            )

    def _chunk(self, document: Any) -> Array:
        channels = [_samples(path, document) for path in self._paths]
        if len(set(map(len, channels))) > 1:
            raise Unreadable("has channels of different lengths")
        return np.array(channels).T

    def _stamp(self, document: Any) -> float | None:
        if self._stamp_path is None:
            return None
        value = self._stamp_path.find(document)
        stamp = to_number(value)
        stamp = read_stamp(value, timezone.utc, 0) if stamp is None else stamp
        if stamp is not None and math.isfinite(stamp):
            return stamp
        self.stats.note("clock", _SUBJECT, f"a chunk has no usable {self._settings.time_field}")
        return None

    def _row(self, line: str) -> list[float]:
        number = text_to_number(line)
        if number is not None and (len(self._paths) == 1 or math.isnan(number)):
            return [number] * len(self._paths)
        cells = _SEPARATORS.split(line)
        row = [to_number(path.find(cells)) for path in self._paths]
        if None in row:
            unchosen = len(cells) > 1 and not (self._settings.field or self._settings.channels)
            advice = "; choose a column with field: 0" if unchosen else ""
            self.stats.note("unknown", _SUBJECT, f"the line {shown(line)} is no sample{advice}")
        return [math.nan if number is None else number for number in row]

    def _add(self, samples: Array, stamp: float | None, arrived: float) -> None:
        if len(samples):
            self._gather(self._clock.place(samples, stamp, arrived))

    def _gather(self, placements: list[Placement]) -> None:
        for seam, samples, times in placements:
            if seam == "misfit":
                text = f"the timestamps do not fit {self._settings.rate_hz:g} Hz; check stream.rate"
                self.stats.note("clock", _SUBJECT, text)
            elif seam != "even":
                self.stats.flaws["clock" if seam == "stray" else seam] += 1
            if len(times):
                self._gathered.append((samples, times))
                self._samples += len(times)
                self.stats.readings += samples.size
                self.due = self._fed_at + _GATHER_S


def _samples(path: FieldPath, document: Any) -> Array:
    if isinstance(document, str) and means_missing(document):
        return np.array([math.nan])
    found = [value for _, value in path.find_all(document)] if path.wild else path.find(document)
    if found is ABSENT or isinstance(found, dict):
        raise Unreadable("has no samples where stream.field points")
    if isinstance(found, str):
        found = _SEPARATORS.split(found)
    values = found if isinstance(found, list) else [found]
    try:
        return np.fromiter(values, float, len(values))
    except (TypeError, ValueError, OverflowError):
        numbers = [to_number(value) for value in values]
    if None in numbers:
        raise Unreadable(f"holds {shown(values[numbers.index(None)])} among its samples")
    return np.array(numbers)
