"""From the series that files hold to the sensors that a config or a model asks for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from askance.core.errors import AskanceError
from askance.core.model import Stream
from askance.core.payloads.words import plain
from askance.core.units import read_section
from askance.node.intake.settings import SensorSettings, sensor_stream
from askance_trainer.recordings import names
from askance_trainer.recordings.cells import Numbers
from askance_trainer.recordings.columns import ColumnNotes
from askance_trainer.recordings.frames import SensorReadings
from askance_trainer.recordings.order import Order
from askance_trainer.recordings.overlaps import Run, check_same_sensor, overlapping_runs
from askance_trainer.recordings.recording import ReadOptions
from askance_trainer.recordings.series import Series, short_names
from askance_trainer.recordings.sheet import column_numbers

_MOST_DISAGREEMENT = 0.5
Columns = dict[str, list[Series]]  # each column's pieces, one for every file that has it


def choose_sensors(
    series: list[Series], options: ReadOptions, column_notes: ColumnNotes
) -> dict[str, SensorReadings]:
    """Sensors in the order of the files, under the config's or the model's names.

    Empties `series` as it goes, so that a large table is not held twice.
    """
    columns = _by_name(series)
    series.clear()
    for name in column_notes.ignored(list(columns)):
        del columns[name]
    column_notes.check_ignored()
    wanted = _wanted(columns, options, column_notes)
    sensors: dict[str, SensorReadings] = {}
    orders: dict[tuple[int, ...], Order] = {}
    overlaps: dict[tuple[int, ...], list[tuple[Run, Run]]] = {}
    clocks = [piece.times for pieces in columns.values() for piece in pieces]  # keeps ids unique
    for column in list(columns):
        pieces = columns.pop(column)
        key = tuple(id(piece.times) for piece in pieces)
        for name in wanted.get(column, ()):
            if key not in orders:
                orders[key] = Order.of([piece.times for piece in pieces])
                overlaps[key] = overlapping_runs(pieces)
            settings = settings_of(name, options)
            numbers = _numbers(pieces, settings)
            is_required = bool(options.model) or settings.topic is not None
            unnamed = name == "column 1"
            if (
                column_notes.admits(name, numbers, unnamed=unnamed, required=is_required)
                or is_required
            ):
                check_same_sensor(name, overlaps[key], numbers.values)
                sensors[name] = _sensor(pieces, numbers, settings, orders[key], options)
    del clocks
    _report(sensors, max((order.repeats for order in orders.values()), default=0), column_notes)
    return sensors


def settings_of(name: str, options: ReadOptions) -> SensorSettings:
    """The config's settings for a sensor, or else the defaults with what the model remembers."""
    if options.config and name in options.config.sensors:
        return options.config.sensors[name]
    kinds = options.model.kinds if options.model else {}
    keys: dict[str, object] = {"kind": kinds.get(name, "gauge")}
    if options.model:
        keys["unit"] = options.model.units.get(name)
        if limit := options.model.limits.get(name):
            bounds = {"min": limit.low, "max": limit.high}
            keys["limit"] = bounds | {"for": limit.delay_s, "severity": limit.severity}
    return read_section(keys, SensorSettings)


def model_sensors(model: Stream, configured: Mapping[str, SensorSettings]) -> tuple[str, ...]:
    """The model's sensors, under the names that the config has for them."""
    return sensor_stream(configured, model.period_s, None).names_now(model.sensors)


def _by_name(series: Sequence[Series]) -> Columns:
    """One file's "Temp" and another's "temp " are one column; in one file they are two."""
    columns: Columns = {}
    spellings: dict[str, str] = {}
    for name, each in zip(short_names(series), series, strict=True):
        known = spellings.setdefault(names.loose(name), name)
        if name not in columns and known != name and columns[known][-1].source is not each.source:
            name = known
        columns.setdefault(name, []).append(each)
    return columns


def _wanted(
    columns: Columns, options: ReadOptions, column_notes: ColumnNotes
) -> dict[str, list[str]]:
    """The sensors that each column is to become. The other columns are noted as left out."""
    configured = options.config.sensors if options.config else {}
    is_device = any(settings.topic for settings in configured.values())
    asked = tuple(configured)
    if options.model:
        asked = tuple(dict.fromkeys([*model_sensors(options.model, configured), *configured]))
    spellings = _spellings(columns)
    wanted: dict[str, list[str]] = defaultdict(list)
    without_history: list[str] = []
    for name in asked:
        sensor = configured.get(name, SensorSettings())
        source = sensor.column or name
        found = (
            _find(each, columns, spellings) for each in (source, name, sensor.renamed_from or name)
        )
        if column := next(filter(None, found), None):
            wanted[column].append(name)
        elif options.model:
            continue
        elif sensor.topic and not sensor.column:
            without_history.append(name)
        else:
            raise AskanceError(_no_column(name, source, columns))
    if 2 * len(without_history) > len(asked):
        raise AskanceError(_no_column(without_history[0], without_history[0], columns))
    for name in without_history:
        column_notes.remark(f"Taken as new, since {_no_column(name, name, columns)}")
    # With few of a model's sensors, all columns stay, so that the refusal can list them.
    only_these = 2 * len(wanted) >= len(options.model.sensors) if options.model else is_device
    for column in columns:
        if column in wanted:
            continue
        if only_these or column in asked:
            column_notes.leave_out(column, f"not in the {'model' if options.model else 'config'}")
        else:
            wanted[column].append(column)
    return wanted


def _no_column(name: str, source: str, columns: Columns) -> str:
    return (
        f"the config's sensor {name} has no column {source!r} here. "
        f"{names.suggest(source, list(columns))} A sensor's `column:` names its column."
    )


def _spellings(columns: Columns) -> Mapping[str, list[str]]:
    """A column headed by two rows also answers to the header row's word, if no other has it."""
    spellings = defaultdict(list)
    for name in columns:
        spellings[names.loose(name)].append(name)
    for name, (first, *_) in columns.items():
        spellings.setdefault(names.loose(first.source.short_names.get(name, name)), [name])
    return spellings


def _find(name: str, columns: Columns, spellings: Mapping[str, list[str]]) -> str | None:
    """A sensor of a long table is also found by enough of its tags: "boiler" in "sensor.boiler"."""
    alike = spellings.get(names.loose(name), [])
    if len(alike) == 1 or name in alike:
        return alike[0] if len(alike) == 1 else name
    tags = set(name.casefold().split("."))
    tagged = [
        column
        for column, (first, *_) in columns.items()
        if first.is_long and tags <= set(".".join(first.parts).casefold().split("."))
    ]
    return tagged[0] if len(tagged) == 1 else None


def _numbers(pieces: Sequence[Series], settings: SensorSettings) -> Numbers:
    words = {plain(word): value for word, value in settings.words.items()}
    if settings.column_converted:
        words |= {"on": 1.0, "off": 0.0}
    parts = [column_numbers(piece.cells, piece.source.decimal, words) for piece in pieces]
    return Numbers.joined(parts)


def _sensor(
    pieces: Sequence[Series],
    numbers: Numbers,
    settings: SensorSettings,
    order: Order,
    options: ReadOptions,
) -> SensorReadings:
    first = pieces[0]
    values, disagreement = order.apply(numbers.values)
    if disagreement > _MOST_DISAGREEMENT and not (options.config and options.config.interval_s):
        raise AskanceError(
            f"{'.'.join(first.parts)} has several different readings at most of its times. "
            "If a spreadsheet dropped the seconds, export again with them; if the files are of "
            "different sensors, name their columns apart. To average the readings, set "
            "`interval` in a config."
        )
    if settings.scale != 1 and not settings.column_converted:
        with np.errstate(over="ignore"):  # an infinity is an invalid reading, as it should be
            values = values.astype(float) * settings.scale
    return SensorReadings(order.times, values, settings, first.is_long, first.changes_only)


def _report(sensors: Mapping[str, SensorReadings], repeats: int, column_notes: ColumnNotes) -> None:
    if not sensors:
        raise AskanceError(" ".join(["no column holds readings.", *column_notes.notes()]))
    column_notes.warn_of_labels(sensors)
    if repeats:
        column_notes.remark(f"Merged rows that repeat an earlier row's time: {repeats:,}.")
