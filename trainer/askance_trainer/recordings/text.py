"""A text file's lines, unpacked and decoded, and none of them endless."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from askance.core.errors import AskanceError

HEAD_BYTES = 1 << 19
MAX_LINE_LENGTH = 4_000_000
OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_BLOCK_LENGTH = 1 << 16


def open_file(path: Path, encoding: str | None = None) -> IO[Any]:
    """A file's text or, with no encoding, its bytes. Compressed files are unpacked on the way."""
    opener = OPENERS.get(path.suffix.lower(), open)
    return (
        opener(path, "rt", encoding=encoding, errors="replace") if encoding else opener(path, "rb")
    )


def read_head(path: Path) -> tuple[str, list[str]]:
    """The encoding, and the first lines."""
    with open_file(path) as file:
        head = file.read(HEAD_BYTES)
    whole_characters = head.rstrip(bytes(range(128, 256)))
    matches = charset_normalizer.from_bytes(
        whole_characters, threshold=100, cp_isolation=["utf_8", "utf_16", "cp1252"]
    )
    match = min(matches, key=lambda each: each.encoding == "cp1252", default=None)
    if match is None or str(match).count("\0") > len(head) / 100:
        raise AskanceError("it is not a text file in UTF-8. Save it as 'CSV UTF-8' or as Parquet.")
    encoding = "utf-8-sig" if match.encoding in ("utf_8", "ascii") else match.encoding
    with open_file(path, encoding) as file:
        lines = [f"{line}\n" for line in next(blocks_of_lines(file, HEAD_BYTES), [])]
    if not any(line.strip() for line in lines):
        raise AskanceError("the file is empty")
    return encoding, lines


def blocks_of_lines(file: IO[str], length: int = _BLOCK_LENGTH) -> Iterator[list[str]]:
    """Whole lines without their ends, about `length` characters at a time."""
    while block := file.read(length):
        rest = file.readline(MAX_LINE_LENGTH)
        if len(rest) == MAX_LINE_LENGTH:
            raise AskanceError(
                f"it has a line of over {MAX_LINE_LENGTH:,} characters. Write a row a line."
            )
        yield (block + rest).removesuffix("\n").split("\n")
