"""Files in chunks. The receiver pulls, so it sets the pace and can resume after anything."""

import hashlib
import re
from collections.abc import Callable
from typing import Protocol

from askance.core.errors import AskanceError
from askance.protocol import limits
from askance.protocol.messages import BlobRef, Chunk, Pull
from askance.protocol.retry import Retry

_STRIKES = 3


class Files(Protocol):
    """A flat folder. A failure is an `OSError`."""

    def names(self) -> list[str]: ...

    def size(self, name: str) -> int:
        """0 for a file that is not there."""

    def read(self, name: str, offset: int = 0, size: int = -1) -> bytes: ...

    def write(self, name: str, data: bytes) -> None:
        """Whole and on the disk, or not at all."""

    def append(self, name: str, data: bytes) -> None:
        """Not flushed to the disk."""

    def rename(self, name: str, new_name: str) -> None:
        """Flushes the contents to the disk first."""

    def remove(self, name: str) -> None: ...


def chunks(pull: Pull, blob: BlobRef, read: Callable[[str, int, int], bytes]) -> list[Chunk]:
    offsets = [offset for offset in pull.offsets if offset < blob.size]
    answers = [Chunk(blob.name, at, read(blob.name, at, pull.size)) for at in offsets]
    if any(len(chunk.data) < min(pull.size, blob.size - chunk.offset) for chunk in answers):
        raise OSError(f"{blob.name} is cut short")
    return answers


def check_size(blob: BlobRef) -> None:
    kind = blob.name.partition(".")[2]
    limit = limits.MAX_MODEL_BYTES if kind == "model" else limits.MAX_UPLOAD_BYTES
    if blob.size > limit:
        raise AskanceError(
            f"the {kind} has {blob.size:,} bytes and the limit is {limit // limits.MIB} MiB"
        )


def prune(files: Files, keep: set[str]) -> None:
    """Remove every blob, whole or in part, but those named."""
    for name in files.names():
        blob = re.search(r"\w{32}\.(model|memory)", name)
        if blob and blob[0] not in keep:
            files.remove(name)


class Download:
    """Appends to a partial file, which takes the blob's name once its digest is right."""

    def __init__(self, blob: BlobRef, files: Files) -> None:
        check_size(blob)
        self.blob = blob
        self.done = False
        self._files, self._partial = files, f"{blob.name}.part"
        self._chunk_bytes = limits.CHUNK_BYTES
        self._chunks_pass = self._restarted = self._heard = False
        self._strikes = 0
        self._retry = Retry()
        self._asked: dict[int, bytes | None] = {}
        self._have = files.size(self._partial)

    @property
    def progress(self) -> float:
        return min(1.0, self._have / self.blob.size)

    @property
    def stalled(self) -> bool:
        return self._retry.tries > 2

    @property
    def trouble(self) -> str | None:
        if self._chunk_bytes == limits.CHUNK_BYTES:
            return None
        return (
            f"chunks of {limits.CHUNK_BYTES // limits.KIB} KiB do not arrive, so much smaller ones "
            "are in use; check that the broker's max_packet_size is at least 64 KB"
        )

    def retry_now(self) -> None:
        """A new session began: what was asked in the old one will not come."""
        self._retry.retry_now()
        self.heard()

    def heard(self) -> None:
        """The sender is there, so chunks that still do not come may be too large for the broker."""
        self._heard = True

    def pull(self, now_s: float) -> Pull | None:
        """The next request, once the last is answered or overdue."""
        if self._have >= self.blob.size:
            self._finish()
        if self.done or not self._retry.due(now_s):
            return None
        self._strikes += self._heard and not self._chunks_pass
        self._heard = False
        if self._strikes == _STRIKES and not self.trouble:
            self._chunk_bytes, self._asked = limits.SMALL_CHUNK_BYTES, {}
        window = range(self._have, self.blob.size, self._chunk_bytes)[: limits.CHUNKS_A_PULL]
        self._asked = {offset: self._asked.get(offset) for offset in window}
        missing = tuple(offset for offset, data in self._asked.items() if data is None)
        return Pull(self.blob.name, missing, self._chunk_bytes)

    def take(self, chunk: Chunk, now_s: float) -> None:
        expected = min(self._chunk_bytes, self.blob.size - chunk.offset)
        wanted = chunk.name == self.blob.name and self._asked.get(chunk.offset, b"") is None
        if not wanted or len(chunk.data) != expected:
            return
        self._chunks_pass |= expected == self._chunk_bytes
        self._asked[chunk.offset] = chunk.data
        while data := self._asked.get(self._have):
            self._files.append(self._partial, data)
            del self._asked[self._have]
            self._have += len(data)
        if self._asked:
            self._retry.postpone(now_s)  # a slow link is not a dead one
        else:
            self._retry.reset()

    def _finish(self) -> None:
        if self.done:
            return
        digest = hashlib.sha256()
        for offset in range(0, self._have, limits.MIB):
            digest.update(self._files.read(self._partial, offset, limits.MIB))
        if self.blob.name.startswith(digest.hexdigest()[:32]):
            self._files.rename(self._partial, self.blob.name)
            self.done = True
            return
        self._files.remove(self._partial)
        self._have = 0
        # A power cut can spoil a partial file. Twice over, it is the sender's copy.
        if self._restarted:
            raise AskanceError(
                "it arrived twice with the wrong digest: the sender's copy is damaged"
            )
        self._restarted = True
