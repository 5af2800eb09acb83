"""The CSV and JSON files that a replay writes."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv

from askance.adapters.files import mode_for, replacing
from askance.core.arrays import Array
from askance.core.inputs import column_indices
from askance_trainer.replay.run import Replay
from askance_trainer.replay.timeline import written

_CHUNK_ROWS = 2**16


def write_scores(path: Path, replay: Replay) -> None:
    results = replay.results
    columns = [results.scores.astype(np.float32), results.alarms, *results.columns.values()]
    _write_table(path, replay, ["time", "score", "alarm", *results.columns], columns)


def write_sensors(path: Path, replay: Replay, table: Array, order: Sequence[str]) -> None:
    """One column a sensor, in the input's `order`."""
    sensors = replay.recording.stream.sensors
    names = [name for name in dict.fromkeys([*order, *sensors]) if name in sensors]
    columns = [table[:, column] for column in column_indices(sensors, names)]
    _write_table(path, replay, [replay.recording.time_column, *names], columns)


def write_alerts(path: Path, replay: Replay) -> None:
    alerts = msgspec.to_builtins(replay.alerts)
    places = [
        (alert, key) for alert in alerts for key in ("start", "end", "since", "snoozed_until")
    ]
    places += [(finding, "time") for alert in alerts for finding in alert["sensors"]]
    places = [(fields, key) for fields, key in places if fields[key] is not None]
    times = np.array([fields[key] for fields, key in places])
    for (fields, key), text in zip(places, written(replay.recording, times).tolist(), strict=True):
        fields[key] = text
    with replacing(path, mode_for(replay.recording.stream)) as file:
        file.writelines(msgspec.json.encode(alert) + b"\n" for alert in alerts)


def _write_table(path: Path, replay: Replay, names: list[str], columns: list[Array]) -> None:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(_as_text, names))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with replacing(path, mode_for(replay.recording.stream)) as file:
        file.write(header.getvalue().encode())
        for first in range(0, len(replay.results), _CHUNK_ROWS):
            rows = slice(first, first + _CHUNK_ROWS)
            times = written(replay.recording, replay.results.times[rows])
            cells = [_cells(part) for part in (times, *(column[rows] for column in columns))]
            pyarrow.csv.write_csv(pa.table(cells, names), file, options)


def _cells(column: Array) -> pa.Array:
    """Flags become 0 and 1, and NaN an empty cell."""
    return pa.array(column.view(np.int8) if column.dtype == bool else column, from_pandas=True)


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
