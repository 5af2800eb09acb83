"""A WFDB header in the strict form that the `wfdb` package reads, checked against its files.

Published headers have record names with extensions, a length of 0 for "not given", and dates
in other layouts. The package also sets memory aside for whatever length a header claims.
"""

import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from askance.core.errors import AskanceError
from askance_trainer.recordings.recording import check_size

MAX_HEADER_BYTES = 1 << 20
_STORAGE = re.compile(
    r"(?P<format>\d+)(?:x(?P<per_frame>\d+))?(?::(?P<skew>\d+))?(?:\+(?P<offset>\d+))?"
)
_BYTES_A_SAMPLE = {"8": 1.0, "80": 1.0, "16": 2.0, "61": 2.0, "160": 2.0, "24": 3.0, "32": 4.0}
_BYTES_A_SAMPLE |= {"212": 3 / 2, "310": 4 / 3, "311": 4 / 3}
_FLAC_FORMATS = ("508", "516", "524")


def stage_record(path: Path, folder: Path) -> str:
    """Puts a clean header and links to its files into `folder`, and returns the record's name."""
    _stage(path, folder / "record.hea", is_segment=False)
    return str(folder / "record")


def _stage(path: Path, staged: Path, *, is_segment: bool) -> tuple[int, int]:
    """Returns the record's frames, and the samples in each."""
    fields, lines = _read(path)
    segments = fields[0].partition("/")[2]
    stated = int(fields[3]) if len(fields) > 3 else 0
    if segments and not is_segment:
        frames, per_frame = _stage_segments(path, staged, lines)
        name = f"{staged.stem}/{segments}"
    else:
        if len(lines) < int(fields[1]):
            raise AskanceError(f"its header lists {len(lines)} of its {fields[1]} signals")
        del lines[int(fields[1]) :]
        frames, per_frame = _stage_signals(path, staged, lines, stated)
        name = staged.stem
    check_size(frames * per_frame)
    rate = fields[2] if len(fields) > 2 else "250"
    record_line = [name, fields[1], rate, str(frames), *_start(fields[4:])]
    staged.write_text("\n".join(map(" ".join, [record_line, *lines])) + "\n", "utf-8")
    return frames, per_frame


def _read(path: Path) -> tuple[list[str], list[list[str]]]:
    """The fields of the record line, and those of each line after it."""
    if path.stat().st_size > MAX_HEADER_BYTES:
        raise AskanceError("it is over 1 MiB, which is too large for a WFDB header")
    lines = [line.split() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    first, *rest = [fields for fields in lines if fields and not fields[0].startswith("#")] or [[]]
    if len(first) < 2 or not all(field.isdecimal() for field in first[1:4:2]):
        raise AskanceError("it is no WFDB header: its first line is not NAME SIGNALS RATE LENGTH")
    return first, rest


def _stage_segments(path: Path, staged: Path, lines: list[list[str]]) -> tuple[int, int]:
    sizes: dict[str, tuple[str, int, int]] = {}
    for fields in lines:
        if fields[0] != "~":  # a gap
            if fields[0] not in sizes:
                copy = staged.with_stem(f"segment{len(sizes)}")
                source = _beside(path, f"{fields[0]}.hea")
                sizes[fields[0]] = copy.stem, *_stage(source, copy, is_segment=True)
            fields[0] = sizes[fields[0]][0]
    per_frame = max((samples for *_, samples in sizes.values()), default=1)
    return sum(int(fields[1]) for fields in lines), per_frame


def _stage_signals(
    path: Path, staged: Path, lines: list[list[str]], stated: int
) -> tuple[int, int]:
    storage = [_STORAGE.fullmatch(fields[1]) if len(fields) > 1 else None for fields in lines]
    per_frame: Counter[str] = Counter()
    formats: dict[str, re.Match[str]] = {}
    for fields, found in zip(lines, storage, strict=True):
        if not found:
            raise AskanceError(f"its header gives no format for a signal in {fields[0][:60]}")
        check_size(int(found["skew"] or 0) * len(lines))
        per_frame[fields[0]] += int(found["per_frame"] or 1) or 1
        formats.setdefault(fields[0], found)
    held, links = {}, {"~": "~"}  # "~" stands for no file
    for name in per_frame.keys() - {"~"}:
        file, links[name] = _beside(path, name), f"{staged.stem}_{len(links)}.dat"
        held[name] = _samples_in(file, formats[name]) // per_frame[name]
        if held[name] < stated:
            raise AskanceError(
                f"{name} is cut short: it holds {held[name]:,} of the {stated:,} samples a signal "
                "that the header states"
            )
        staged.with_name(links[name]).symlink_to(file.absolute())
    for fields in lines:
        fields[0] = links[fields[0]]
    return stated or min(held.values(), default=0), per_frame.total()


def _samples_in(file: Path, storage: re.Match[str]) -> int:
    if storage["format"] in _FLAC_FORMATS:
        import soundfile

        about = soundfile.info(file)
        return about.frames * about.channels
    size = _BYTES_A_SAMPLE.get(storage["format"])
    if size is None:
        raise AskanceError(f"its signals are in format {storage['format']}, which is not known")
    return max(int((file.stat().st_size - int(storage["offset"] or 0)) / size + 1e-6), 0)


def _beside(header: Path, name: str) -> Path:
    """A file that a header names. Copying through Windows or a CD may have changed its case."""
    wanted = Path(name.replace("\\", "/")).name
    if not header.with_name(wanted).exists():
        for file in header.parent.iterdir():
            if file.name.casefold() == wanted.casefold():
                return file
    return header.with_name(wanted)


def _start(fields: list[str]) -> list[str]:
    """The time and then the date. Some headers have "05-May-2020 09:49:17" instead."""
    with suppress(ValueError):
        start = datetime.strptime(" ".join(fields), "%d-%b-%Y %H:%M:%S")
        return [f"{start:%H:%M:%S}", f"{start:%d/%m/%Y}"]
    return fields[:2]
