"""Takes the readings of a group of sensors out of the documents that they share."""

import math
from array import array
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from askance.core.arrays import Array
from askance.core.framing.readings import Readings
from askance.core.framing.source_clock import SourceReadings
from askance.core.payloads.documents import MAX_ITEMS, availability
from askance.core.payloads.filters import Filter
from askance.core.payloads.paths import ABSENT, FieldPath, Picks
from askance.core.payloads.stamps import read_stamp
from askance.core.payloads.words import as_word, means_missing, plain, to_number
from askance.node.intake.settings import SensorSettings
from askance.node.intake.stats import IntakeStats, shown


class Batch:
    """Readings in flat buffers. Those of one message share a mark: their end, stamp and arrival."""

    def __init__(self, scales: Sequence[float]) -> None:
        self.columns, self.values, self.marks = array("h"), array("d"), array("d")
        self._scales = np.array(scales) if any(scale != 1 for scale in scales) else None

    def take(self) -> tuple[Readings, Array]:
        """The readings, with stamps or NaN for times, and when each arrived."""
        ends, stamps, arrivals = np.array(self.marks).reshape(-1, 3).T
        counts = np.diff(ends, prepend=0).astype(int)
        readings = Readings(np.array(self.columns), stamps.repeat(counts), self._scaled())
        del self.columns[:], self.values[:], self.marks[:]
        return readings, arrivals.repeat(counts)

    def take_messages(self, source_of: Array) -> list[SourceReadings]:
        """The same, message by message. `source_of` gives the source of each column."""
        ends, stamps, arrivals = list(map(int, self.marks[::3])), self.marks[1::3], self.marks[2::3]
        columns, values = np.array(self.columns), self._scaled()
        del self.columns[:], self.values[:], self.marks[:]
        starts = [0, *ends][:-1]
        sources = source_of[columns[starts]].tolist()
        parts = list(map(slice, starts, ends))
        readings = (map(whole.__getitem__, parts) for whole in (columns, values))
        return list(map(SourceReadings, sources, stamps, arrivals, *readings))

    def _scaled(self) -> Array:
        values = np.array(self.values)
        if self._scales is None:
            return values
        with np.errstate(over="ignore"):  # an infinity is an invalid reading, as it should be
            return values * self._scales[np.array(self.columns)]


class Field:
    """One sensor's place in a document."""

    def __init__(self, column: int, name: str, sensor: SensorSettings, stats: IntakeStats) -> None:
        self.column, self.name, self.sensor = column, name, sensor
        self.path = FieldPath(sensor.field)
        self._words = {plain(word): number for word, number in sensor.words.items()}
        self._stats = stats

    def number(self, value: object) -> float | None:
        """None is no reading at all, which leaves the sensor's last one standing."""
        if self._words and (word := as_word(value)) is not None and word in self._words:
            return self._words[word]
        number = to_number(value)
        if number is not None or value is ABSENT or availability(value) is not None:
            return number
        self._stats.note("unknown", self.name, f"got {shown(value)}; {self._advice(value)}")
        return math.inf if isinstance(value, str) else None

    def _advice(self, value: object) -> str:
        if isinstance(value, str):
            return "if that is a state, give it a number under words:"
        above = f"{self.sensor.field}." if self.sensor.field else ""
        if isinstance(value, dict):
            return f"choose a key, as in field: {shown(above + next(iter(value), 'KEY'))}"
        return f"choose an item with field: '{above}0', or take them all with '{above}*'"


class Source:
    """Sensors with the same topic, filter and clock. A field with a `*` is alone in its source."""

    def __init__(
        self, fields: list[Field], batch: Batch, stats: IntakeStats, clock: "StampReader"
    ) -> None:
        self.fields = fields
        first = fields[0].sensor
        self.takes_retained = first.takes_retained
        self._batch, self._stats = batch, stats
        self._filter = Filter(first.match) if first.match else None
        self._clock = clock if first.time_field else None
        self._columns = array("h", [field.column for field in fields])
        self._wild = fields[0].path.wild
        keys = [field.sensor.field for field in fields]
        has_words = any(field.sensor.words for field in fields)  # a boolean passes for a number
        self._flat = itemgetter(*keys) if len(keys) > 1 and not has_words else None

    def read(self, document: Any, retained: bool, arrived: float) -> None:
        before = len(self._batch.values)
        if self._wild:
            self._read_each(document, retained, arrived)
        elif self._filter is None or self._filter.accepts(document):
            self._read_fields(document)
            if len(self._batch.values) > before:
                self._mark(document, (), retained, arrived)
        if len(self._batch.values) == before:
            self._read_other(document, arrived)

    def go_offline(self, arrived: float) -> None:
        self._batch.columns.extend(self._columns)
        self._batch.values.extend([math.nan] * len(self._columns))
        self._batch.marks.extend((len(self._batch.values), math.nan, arrived))

    def _read_other(self, document: Any, arrived: float) -> None:
        """A document with no reading is usually a change of other fields, and no news."""
        online = availability(document)
        if online is False or (isinstance(document, str) and means_missing(document)):
            self.go_offline(arrived)
        elif online is None and isinstance(document, str):
            self._stats.note("unreadable", self.fields[0].name, f"got {shown(document)}, not JSON")

    def _read_fields(self, document: Any) -> None:
        batch = self._batch
        if self._flat:
            try:  # all at once, if all are plain numbers at the top level
                batch.values.fromlist(list(self._flat(document)))
            except (LookupError, TypeError, OverflowError):
                pass
            else:
                batch.columns.extend(self._columns)
                return
        for field in self.fields:
            value = field.path.find(document)
            if type(value) is float or (value := field.number(value)) is not None:
                batch.values.append(value)
                batch.columns.append(field.column)

    def _read_each(self, document: Any, retained: bool, arrived: float) -> None:
        field = self.fields[0]
        found = list(islice(field.path.find_all(document), MAX_ITEMS + 1))
        if len(found) > MAX_ITEMS:
            self._stats.note("unreadable", field.name, f"a message has over {MAX_ITEMS:,} readings")
            return
        for picks, value in found:
            accepted = self._filter is None or self._filter.accepts(document, picks)
            if accepted and (number := field.number(value)) is not None:
                self._batch.values.append(number)
                self._batch.columns.append(field.column)
                self._mark(document, picks, retained, arrived)

    def _mark(self, document: Any, picks: Picks, retained: bool, arrived: float) -> None:
        # A retained stamp may be weeks old, and must not set the site's clock.
        stamp = (
            self._clock.read(document, picks, arrived) if self._clock and not retained else math.nan
        )
        self._batch.marks.extend((len(self._batch.values), stamp, arrived))


class StampReader:
    """Reads one device's timestamps."""

    def __init__(self, field: Field, zone: tzinfo, wall_lead_s: float, stats: IntakeStats) -> None:
        self._name, self._text = field.name, field.sensor.time_field
        self._path = FieldPath(self._text)
        self._zone, self._lead_s, self._stats = zone, wall_lead_s, stats

    def read(self, document: object, picks: Picks, arrived: float) -> float:
        """NaN asks for the time of arrival."""
        value = self._path.find(document, picks)
        stamp = read_stamp(value, self._zone, arrived + self._lead_s)
        if stamp is not None and not math.isnan(stamp):
            self._lead_s = stamp - arrived
            return stamp
        found = "is absent" if value is ABSENT else f"is {shown(value)}"
        self._stats.note("clock", self._name, f"{self._text} {found}; using the time of arrival")
        return math.nan


def source_key(name: str, sensor: SensorSettings) -> object:
    """Equal for the sensors of one source."""
    shared = (sensor.topic, sensor.availability, sensor.time_field, sensor.takes_retained)
    return name if FieldPath(sensor.field).wild else (shared, *sensor.match.items())


def make_sources(
    sensors: Mapping[str, SensorSettings],
    zone: tzinfo,
    wall_lead_s: float,
    batch: Batch,
    stats: IntakeStats,
) -> list[Source]:
    groups: dict[object, list[Field]] = {}
    for column, (name, sensor) in enumerate(sensors.items()):
        groups.setdefault(source_key(name, sensor), []).append(Field(column, name, sensor, stats))
    return [
        Source(fields, batch, stats, StampReader(fields[0], zone, wall_lead_s, stats))
        for fields in groups.values()
    ]
