"""A recording's times as users write and read them."""

import dataclasses
from datetime import timezone

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.units import Duration, describe_duration
from askance_trainer.recordings.recording import Recording

# Half a microsecond: a row exactly at a boundary falls on one side, whatever the rounding.
_ROUNDING_S = 5e-7


def moment(recording: Recording, text: str) -> float:
    """The time that `text` names: an offset from the start, or an ISO 8601 date."""
    try:
        return float(recording.times[0]) + Duration.parse(text) - _ROUNDING_S
    except AskanceError:
        return _date(recording, text) - _ROUNDING_S


def between(recording: Recording, start: str | None, until: str | None) -> Recording:
    """The rows from `start` up to, and without, `until`."""
    times = recording.times
    first = 0 if start is None else np.searchsorted(times, moment(recording, start))
    last = len(times) if until is None else np.searchsorted(times, moment(recording, until))
    if first >= last:
        begins, ends = written(recording, times[[0, -1]])
        raise AskanceError(
            f"{recording.name} has no rows in that period: it runs from {begins} to {ends} "
            f"({describe_duration(times[-1] - times[0])})"
        )
    rows = slice(first, last)
    labels = None if recording.labels is None else recording.labels[rows]
    return dataclasses.replace(
        recording, times=times[rows], values=recording.values[rows], labels=labels
    )


def written(recording: Recording, times: Array) -> Array:
    """ISO 8601 text for kind `sensors`, row numbers for `windows`, and seconds otherwise."""
    if recording.stream.descriptor.is_precut:
        return np.rint(times).astype(np.int64)
    if recording.stream.is_waveform:
        return np.round(times, 4)
    utc = pd.DatetimeIndex(np.rint(times * 1e6).astype("datetime64[us]"))
    local = utc.tz_localize("UTC").tz_convert(recording.zone or timezone.utc).tz_localize(None)
    whole = not local.microsecond.to_numpy().any()
    text = np.datetime_as_string(local.to_numpy(), "s" if whole else "us")
    if recording.naive:
        return text
    minutes, which = np.unique((local - utc) // pd.Timedelta(minutes=1), return_inverse=True)
    offsets = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
    return np.char.add(text, np.array(offsets, str)[which])


def _date(recording: Recording, text: str) -> float:
    date = pd.to_datetime(text, format="ISO8601", errors="coerce")
    if pd.isna(date):
        raise AskanceError(
            f"{text!r} is neither an offset such as 5m nor a date such as 2026-03-14T09:30"
        )
    if date.tzinfo is None:
        date = date.tz_localize(recording.zone or timezone.utc, True, "shift_forward")
    if recording.stream.descriptor.is_table:
        return date.timestamp()
    if recording.start is None:
        raise AskanceError(f"{recording.name} holds no dates: give an offset such as 5m")
    return date.timestamp() - recording.start
