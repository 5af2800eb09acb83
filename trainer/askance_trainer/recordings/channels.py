"""Which channels of a waveform file to read."""

from collections.abc import Mapping, Sequence

from askance.core.arrays import Array
from askance.core.descriptors import KINDS, Kind
from askance.core.errors import AskanceError
from askance_trainer.recordings import names
from askance_trainer.recordings.columns import ColumnNotes
from askance_trainer.recordings.leads import choose_lead, is_counter
from askance_trainer.recordings.recording import ReadOptions


def choose_channels(
    found: Sequence[str],
    kind: Kind,
    options: ReadOptions,
    column_notes: ColumnNotes,
    captions: Mapping[str, str] | None = None,
    samples: Mapping[str, Array] | None = None,
) -> dict[str, int]:
    """Each chosen channel's name in the recording, and its place among `found`.

    A table also gives its columns' `captions` and `samples`.
    """
    is_ecg = KINDS[kind].scores_beats
    ignored = column_notes.ignored(found)
    usable = [name for name in found if name not in ignored]
    if not usable:
        raise AskanceError(" ".join(["no channel holds samples.", *column_notes.notes()]))
    if options.lead:
        chosen = _asked_for(found, options.lead)
    elif is_ecg:
        of_model = next((names.find(name, usable) for name in _known(options)), None)
        chosen = [choose_lead(usable, of_model, captions or {}, samples)]
    else:
        chosen = _default(usable, options)
    if is_ecg and len(chosen) > 1:
        raise AskanceError(f"kind {kind} watches one lead: give --lead one name or number")
    if is_ecg and samples and is_counter(samples[chosen[0]]):
        raise AskanceError(f"{chosen[0]} is a counter, not an ECG. Choose another with --lead.")
    for name in usable:
        if name not in chosen:
            column_notes.leave_out(name, f"reading {names.listing(chosen)}; --lead chooses")
    return dict(zip(_renamed(chosen, kind, options), map(found.index, chosen), strict=True))


def _asked_for(found: Sequence[str], lead: str) -> list[str]:
    chosen = []
    for wanted in [lead] if names.find(lead, found) else map(str.strip, lead.split(",")):
        counted = wanted.isdecimal() and 1 <= int(wanted) <= len(found)
        name = names.find(wanted, found) or (found[int(wanted) - 1] if counted else None)
        if name is None:
            every = names.listing((f"{n} ({each})" for n, each in enumerate(found, 1)), 40)
            raise AskanceError(f"--lead {wanted}: there is no such channel. There are: {every}.")
        chosen.append(name)
    return list(dict.fromkeys(chosen))


def _known(options: ReadOptions) -> tuple[str, ...]:
    """The channels of the model or, in training, of the device that the model is for."""
    if options.model:
        return options.model.sensors
    return options.config.stream.sensors if options.config and options.config.waveform else ()


def _default(usable: Sequence[str], options: ReadOptions) -> list[str]:
    known = _known(options)
    matched = [match for name in known if (match := names.find(name, usable))]
    if known and len(matched) == len(known):
        return matched
    if known and len(usable) != len(known):
        raise AskanceError(
            f"it has the channels {names.listing(usable)}, but {names.listing(known)} "
            f"{'is' if len(known) == 1 else 'are'} wanted. Choose with --lead."
        )
    return list(usable)


def _renamed(chosen: Sequence[str], kind: Kind, options: ReadOptions) -> Sequence[str]:
    """A signal's channels stand in for the model's, in order. An ECG lead keeps its name."""
    known = _known(options)
    return known if KINDS[kind].scores_windows and len(known) == len(chosen) else chosen
