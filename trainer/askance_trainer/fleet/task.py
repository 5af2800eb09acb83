"""One retraining, as a worker sees it: bytes in and bytes out, with no key and no database."""

import errno
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from askance.core.settings import WatchSettings
from askance.core.units import read_section
from askance.protocol.formats import read_packed
from askance.protocol.messages import UPLOAD_VERSION, Upload


@dataclass(frozen=True)
class Task:
    upload: bytes
    base: bytes | None


class Workers(Protocol):
    """A future that fails with `AskanceError` is a refusal. Any other failure is worth a retry.

    One that `is_disk_full` is not counted as an attempt.
    """

    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task) -> Future[bytes]: ...

    def close(self) -> None: ...


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def train(task: Task, worker_index: int) -> bytes:
    """`worker_index` numbers a machine's workers, so that each takes another of its GPUs."""
    import torch

    from askance_trainer.training import retrain

    if torch.cuda.is_available():
        torch.cuda.set_device(worker_index % torch.cuda.device_count())
    upload = read_packed(task.upload, Upload, UPLOAD_VERSION, "the upload")
    settings = read_section(upload.settings, WatchSettings)
    return retrain(upload.stream, upload.examples, settings, task.base, upload.training).data
