"""Waveforms in the formats made for them: WFDB, EDF and WAV."""

import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

import numpy as np

from askance.core.arrays import Array
from askance.core.descriptors import Kind
from askance.core.errors import AskanceError
from askance.core.model import Stream
from askance_trainer.recordings import names
from askance_trainer.recordings.channels import choose_channels
from askance_trainer.recordings.columns import ColumnNotes
from askance_trainer.recordings.edf_header import EdfFile
from askance_trainer.recordings.recording import ReadOptions, Recording, check_size
from askance_trainer.recordings.wfdb_header import stage_record


def read_wfdb(path: Path, kind: Kind, options: ReadOptions, column_notes: ColumnNotes) -> Recording:
    import wfdb  # slow to import, and most readings need none of it

    with _library_errors("WFDB record", column_notes), tempfile.TemporaryDirectory() as folder:
        staged = stage_record(path, Path(folder))
        header = wfdb.rdheader(staged, rd_segments=True)
        found = names.distinct(name or "" for name in header.sig_name or ())
        chosen = choose_channels(found, kind, options, column_notes)
        read = partial(wfdb.rdrecord, staged, channels=list(chosen.values()), return_res=32)
        record = read(smooth_frames=False)
        # The header's rate counts frames, and a signal may have several samples in each.
        rates = {n: record.fs * c for n, c in zip(chosen, record.samps_per_frame, strict=True)}
        if len(set(rates.values())) > 1 and (options.lead or options.model):
            kept, values, rate_hz = list(chosen), read().p_signal, record.fs
            column_notes.remark(
                f"The channels differ in rate, so they were averaged to {rate_hz:g} Hz."
            )
        else:
            rate_hz = _shared_rate(rates, False, column_notes)
            signals = dict(zip(chosen, record.e_p_signal, strict=True))
            kept = [name for name in chosen if rates[name] == rate_hz]
            values = np.column_stack([signals[name] for name in kept])
    start = record.base_datetime if record.base_date and record.base_time else None
    return _recording(path, kind, kept, values, rate_hz, start, options)


def read_edf(path: Path, kind: Kind, options: ReadOptions, column_notes: ColumnNotes) -> Recording:
    import edfio

    with _library_errors("EDF file", column_notes):
        file = EdfFile(path)
        read = edfio.read_bdf if file.is_bdf else edfio.read_edf
        edf = read(file.content.data, header_encoding="latin-1")
        found = names.distinct(names.tidy(signal.label) for signal in edf.signals)
        chosen = choose_channels(found, kind, options, column_notes)
        rates = {name: edf.signals[at].sampling_frequency for name, at in chosen.items()}
        rate_hz = _shared_rate(rates, bool(options.lead or options.model), column_notes)
        kept = [name for name in chosen if rates[name] == rate_hz]
        values = np.column_stack([edf.signals[chosen[n]].data.astype(np.float32) for n in kept])
        start = None
        with suppress(ValueError):  # an anonymised file has no date
            start = edf.startdatetime
        recording = _recording(path, kind, kept, values, rate_hz, start, options)
        if edf.reserved[3:5] == "+D":
            _open_gaps(recording, file.record_onsets())
    return recording


def read_wav(path: Path, kind: Kind, options: ReadOptions, column_notes: ColumnNotes) -> Recording:
    import soundfile

    with _library_errors("WAV file", column_notes), soundfile.SoundFile(path) as file:
        check_size(file.frames * file.channels)
        values = file.read(dtype="float32", always_2d=True)
    found = [f"channel {number + 1}" for number in range(values.shape[1])]
    chosen = choose_channels(found, kind, options, column_notes)
    values = values[:, list(chosen.values())]
    return _recording(path, kind, list(chosen), values, file.samplerate, None, options)


def _open_gaps(recording: Recording, onsets: Array) -> None:
    """Moves each data record of a discontinuous EDF+ file to its own time."""
    times = recording.times.reshape(len(onsets), -1)
    late_s = np.diff(onsets - times[:, 0], prepend=0)
    half_a_sample_s = recording.stream.period_s / 2  # less than this is the rounding of an onset
    if not (late_s > -half_a_sample_s).all():
        raise AskanceError("its data records overlap in time, or some have no time")
    times += np.cumsum(np.where(late_s > half_a_sample_s, late_s, 0))[:, None]


def _shared_rate(rates: dict[str, float], all_needed: bool, column_notes: ColumnNotes) -> float:
    counts = Counter(rates.values())
    if all_needed and len(counts) > 1:
        each = names.listing(f"{name} at {rate:g} Hz" for name, rate in rates.items())
        raise AskanceError(f"the channels of one signal need one rate, but it has {each}")
    rate_hz = max(counts, key=lambda rate: counts[rate] * rate)
    for name, rate in rates.items():
        if rate != rate_hz:
            column_notes.leave_out(name, f"not sampled at {rate_hz:g} Hz like the rest")
    return rate_hz


@contextmanager
def _library_errors(what: str, column_notes: ColumnNotes) -> Iterator[None]:
    """On a damaged file these libraries fail with whichever exception comes first."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
    except (AskanceError, OSError, MemoryError):
        raise
    except Exception as error:
        raise AskanceError(f"it is damaged, cut short or no {what} ({error})") from error
    column_notes.remark(*(str(each.message) for each in caught if each.category is UserWarning))


def _recording(
    path: Path,
    kind: Kind,
    channels: Sequence[str],
    values: Array,
    rate_hz: float,
    start: datetime | None,
    options: ReadOptions,
) -> Recording:
    if not rate_hz > 0 or not len(values):
        raise AskanceError("it holds no samples")
    if options.rate_hz and abs(options.rate_hz / rate_hz - 1) > 1e-3:
        raise AskanceError(f"it states {rate_hz:g} Hz, not {options.rate_hz:g}. Leave out --rate.")
    times = np.arange(len(values), dtype=np.float64)
    times /= rate_hz
    epoch = start.replace(tzinfo=timezone.utc).timestamp() if start else None
    return Recording(
        path.name, Stream(kind, tuple(channels), 1 / rate_hz), times, values, start=epoch
    )
