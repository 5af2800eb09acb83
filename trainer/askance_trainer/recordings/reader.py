"""Reading recordings from the files that users have."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from askance.core.descriptors import KINDS, Kind
from askance.core.errors import AskanceError
from askance_trainer.recordings.columns import ColumnNotes
from askance_trainer.recordings.recording import ReadOptions, Recording
from askance_trainer.recordings.records import read_edf, read_wav, read_wfdb
from askance_trainer.recordings.samples import read_samples
from askance_trainer.recordings.sheet import errors_naming
from askance_trainer.recordings.tables import read_tables
from askance_trainer.recordings.text import OPENERS
from askance_trainer.recordings.windows import read_windows
from askance_trainer.recordings.workbooks import WORKBOOKS

Reader = Callable[[Path, Kind, ReadOptions, ColumnNotes], Recording]

_RECORDS: dict[str, Reader] = {".hea": read_wfdb, ".edf": read_edf, ".bdf": read_edf}
_WAVEFORMS = {**_RECORDS, ".wav": read_wav}
_TABLES = {".csv", ".tsv", ".txt", ".parquet", ".pq", *OPENERS}
_HIDDEN = (".", "~$")  # the second marks a workbook that is open


def read_recordings(
    paths: Iterable[Path], kind: Kind, options: ReadOptions | None = None
) -> list[Recording]:
    """Tables of sensors merge into one recording; otherwise each file is one.

    A folder stands for the recordings in it.
    """
    options = options or ReadOptions()
    files = list({file.resolve(): file for path in paths for file in _files(path)}.values())
    for file in files:
        _check_format(file, kind, options)
    if KINDS[kind].is_table:
        return [read_tables(files, options)]
    column_notes = ColumnNotes(options.ignore)
    recordings = []
    for file in files:
        read_waveform = _WAVEFORMS.get(_suffix(file), read_samples)
        read = read_windows if KINDS[kind].is_precut else read_waveform
        with errors_naming(file):
            recordings.append(read(file, kind, options, column_notes))
    column_notes.check_ignored()
    return [dataclasses.replace(recording, notes=column_notes.notes()) for recording in recordings]


def _suffix(path: Path) -> str:
    return path.suffix.lower()


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        inside = sorted(file for file in path.iterdir() if not file.name.startswith(_HIDDEN))
        # Text beside records describes them, and a workbook beside text is a copy of it.
        by_format = (
            [file for file in inside if _suffix(file) in suffixes]
            for suffixes in (_RECORDS, _TABLES, _WAVEFORMS, WORKBOOKS)
        )
        found = next(filter(None, by_format), None)
        if not found:
            raise AskanceError(f"the folder {path} holds no recordings")
        yield from found
    elif _suffix(path) in ("", ".dat", ".mat", ".atr") and path.with_suffix(".hea").is_file():
        yield path.with_suffix(".hea")
    elif path.is_file():
        yield path
    elif path.exists():
        raise AskanceError(f"{path} is a pipe or a device. Save its data to a file first.")
    else:
        raise AskanceError(f"there is no file {path}")


def _check_format(path: Path, kind: Kind, options: ReadOptions) -> None:
    if _suffix(path) == ".numbers":
        raise AskanceError(f"{path} is a Numbers workbook. Export it to Excel or CSV.")
    if _suffix(path) in _WAVEFORMS and not KINDS[kind].is_waveform:
        if options.model:
            raise AskanceError(f"{path} is a waveform, and the model is of kind {kind}")
        raise AskanceError(f"{path} is a waveform, which needs --kind ecg or --kind signal")
