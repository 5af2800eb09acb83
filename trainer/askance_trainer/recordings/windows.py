"""Kind `windows`: one ready-cut sequence a row, its class first, as in the UCR archive."""

from pathlib import Path

import numpy as np

from askance.core.descriptors import Kind
from askance.core.errors import AskanceError
from askance.core.model import Stream
from askance_trainer.recordings.cells import check_one_scale
from askance_trainer.recordings.columns import ColumnNotes
from askance_trainer.recordings.recording import ReadOptions, Recording
from askance_trainer.recordings.sheet import read_sheet, unreadable_note


def read_windows(
    path: Path, kind: Kind, options: ReadOptions, column_notes: ColumnNotes
) -> Recording:
    sheet = read_sheet(path, options, ragged=True)
    column_notes.remark(*sheet.notes)
    classes = sheet.columns.pop(next(iter(sheet.columns)))
    column_notes.drop_ignored(sheet)
    steps = {}
    for name in sheet.columns:
        numbers = sheet.numbers(name)
        if numbers.unreadable > np.isfinite(numbers.values).sum():
            column_notes.leave_out(name, "text, not numbers")
            continue
        check_one_scale(name, numbers.units)
        if numbers.unreadable:
            column_notes.remark(unreadable_note(name, numbers.unreadable, numbers.example))
        steps[name] = numbers.samples()
    while steps and np.isnan(next(reversed(steps.values()))).all():
        steps.popitem()  # a separator at the end of each line
    if len(steps) < 2:
        raise AskanceError("each row needs a class and then a sequence of at least two numbers")
    values = np.column_stack(list(steps.values()))
    rows = np.asarray(np.isfinite(values).any(axis=1))
    # A class with no numbers after it keeps its row number, unless it is a line of text below.
    last = np.flatnonzero(rows).max(initial=0)
    rows[:last] |= classes.notna().to_numpy()[:last]
    if 2 * classes.nunique() > max(len(classes), 20):
        column_notes.remark(
            "The first column is taken for the class, though most of its cells differ."
        )
    labels = classes.to_numpy()[rows]
    return Recording(
        path.name,
        Stream(kind, _channel_names(options), 1.0),
        np.arange(len(labels), dtype=np.float64),
        values[rows],
        labels=labels if labels.dtype == np.float64 else labels.astype(str),
    )


def _channel_names(options: ReadOptions) -> tuple[str, ...]:
    if options.model:
        return options.model.sensors
    numbered = tuple(f"channel {number + 1}" for number in range(options.channels))
    return numbered if numbered[1:] else ("value",)
