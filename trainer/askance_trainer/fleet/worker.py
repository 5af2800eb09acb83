"""A local worker process. It loads torch once and then trains for as long as the service lives."""

import importlib
import os
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from askance.core.errors import AskanceError
from askance_trainer.fleet.task import is_disk_full, train


def main(handle: int, worker_index: int) -> None:
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    importlib.import_module("askance_trainer.recipes.sensors")
    with Connection(handle) as service:
        while True:
            try:
                task = service.recv()
            except EOFError:
                return
            try:
                service.send(train(task, worker_index))
            except AskanceError as error:
                service.send(AskanceError(str(error)))
            except Exception as error:
                traceback.print_exc()
                failure = RuntimeError(f"{type(error).__name__}: {error}")
                service.send(error if is_disk_full(error) else failure)


def _end_with_the_service() -> None:
    """Standard input ends when the service does, even if it was killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
