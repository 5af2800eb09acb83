"""Which channel of a file is the ECG."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance_trainer.recordings import names

_LEAD = re.compile(
    r"(e[ck]g)?(lead|ml|mod)?(i{1,3}|av[rlf]|(v|mcl|ml|mv|cm|cc|cs)\d{1,2}|v[xyz]?|mcl|cm)"
    r"|(lead|ml|d)?[123]|e[ck]g\d*"
)
_MENTIONS_ECG = re.compile(r"e[ck]g|electrocardio")
_OTHER_SIGNAL = re.compile(
    r"(acc(el\w*)?|gyro?|mag)[xyz]?|xyz|ppg|pleth|bvp|spo2|eda|gsr|e[emo]g|resp\w*|pzt|abp|bp|"
    r"temp\w*|hr|rr|bpm|heartrate|batt\w*|format|status|type|label|marker"
)
_NUMBERED = re.compile(r"(column|ch|chan|channel|signal|record.*signal)\d+")
_SAMPLES_COMPARED = 1_000_000
_MOST_CODES = 8


def choose_lead(
    usable: Sequence[str],
    of_model: str | None,
    captions: Mapping[str, str],
    samples: Mapping[str, Array] | None,
) -> str:
    """The lead that the file's header points to, or else the only channel that could be one.

    `samples` are given for a table, whose columns may be anything. A format that is made for
    waveforms holds no counters and no codes.
    """
    labels = {name: (name, captions.get(name, "")) for name in usable}
    possible = [name for name in usable if samples is None or not is_counter(samples[name])]
    waves = [name for name in possible if samples is None or not _is_code(samples[name])]
    if of_model in waves and not _NUMBERED.fullmatch(names.loose(of_model)):
        return of_model
    for name in waves:
        if any(map(_is_lead, labels[name])) or (
            _MENTIONS_ECG.search(" ".join(labels[name]).lower()) and not _is_other(labels[name])
        ):
            return name
    # A lead that is off gives a flat line, which is read and then reported as not assessed.
    for name in possible:
        if any(_is_lead(label) and len(names.loose(label)) > 1 for label in labels[name]):
            return name
    unknown = [name for name in waves if not _is_other(labels[name])]
    if of_model in unknown:
        return of_model
    are_alike = samples is None and all(_NUMBERED.fullmatch(names.loose(n)) for n in unknown)
    if unknown and (len(unknown) == 1 or are_alike):
        return unknown[0]
    if len(usable) == 1 and possible and not _is_other(labels[possible[0]]):
        return possible[0]
    if unknown:
        raise AskanceError(
            f"it does not say which of {names.listing(unknown)} is the ECG. Choose with --lead."
        )
    raise AskanceError(
        f"none of its channels ({names.listing(usable)}) is an ECG: they are counters, codes or "
        "other signals. Write one sample a row, or choose a channel with --lead."
    )


def is_counter(samples: Array) -> bool:
    """Whether it steps one way, wraps aside. A waveform falls about as often as it rises."""
    steps = np.diff(samples[:_SAMPLES_COMPARED])
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return max(rises, falls) >= 10 and max(rises, falls) > 6 * min(rises, falls)


def _is_code(samples: Array) -> bool:
    """Whether it has a few values only, as a format, a status or a digital input has."""
    spread = samples[:: max(len(samples) // _SAMPLES_COMPARED, 1)]
    return len(np.unique(spread[np.isfinite(spread)])) <= _MOST_CODES


def _is_lead(label: str) -> bool:
    return bool(_LEAD.fullmatch(names.loose(names.without_unit(label))))


def _is_other(labels: Sequence[str]) -> bool:
    words = re.findall(r"[^\W\d_]+2?", " ".join(labels).lower())
    return any(_OTHER_SIGNAL.fullmatch(word) for word in [*words, *map(names.loose, labels)])
