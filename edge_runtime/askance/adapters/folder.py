"""A private folder of files: `protocol.transfer.Files` on a real disk."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from askance.adapters.files import PRIVATE_FILE, replacing
from askance.core.errors import AskanceError

__all__ = ["PRIVATE_FILE", "Folder"]

PRIVATE_FOLDER = 0o700


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        return [path.name for path in self.path.glob("*")]

    def size(self, name: str) -> int:
        path = self.path / name
        return path.stat().st_size if path.exists() else 0

    def read(self, name: str, offset: int = 0, size: int = -1) -> bytes:
        with (self.path / name).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def write(self, name: str, data: bytes) -> None:
        self.make()
        with replacing(self.path / name, PRIVATE_FILE) as file:
            file.write(data)

    def append(self, name: str, data: bytes) -> None:
        self.make()
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with os.fdopen(os.open(self.path / name, flags, PRIVATE_FILE), "ab") as file:
            file.write(data)

    def rename(self, name: str, new_name: str) -> None:
        _flush(self.path / name)
        (self.path / name).replace(self.path / new_name)
        _flush(self.path)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def make(self) -> None:
        if not self.path.is_dir():
            self.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            _flush(self.path.parent)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is on the folder itself: it needs no write, and dies with the process."""
        with _opened(self.path) as handle:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise AskanceError(
                    f"another askance process is using {self.path}; "
                    "stop it, or give this one its own state_dir"
                ) from None
            yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    handle = os.open(path, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


def _flush(path: Path) -> None:
    with _opened(path) as handle:
        os.fsync(handle)
