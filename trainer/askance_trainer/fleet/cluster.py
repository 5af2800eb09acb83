"""Workers on a Dask cluster. Each task is pinned to one worker, and the job table does the retries.

Dask's own GPU resources are only labels, so a task picks its GPU by its worker's index.
"""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from urllib.parse import urlsplit

from distributed import Client

from askance.core.errors import AskanceError
from askance_trainer.fleet.task import Task, train

_MAX_WORKERS = 256
_LOOK_S = 1.0
_CONNECT_S = 10.0

log = logging.getLogger(__name__)


class ClusterWorkers:
    """With no worker in reach, one task at a time waits for one, until its time is up."""

    def __init__(self, scheduler: str, timeout_s: float) -> None:
        self._scheduler, self._timeout_s = scheduler, timeout_s
        self._client: Client | None = None
        self._workers: list[str] = []
        self._in_doubt = False
        self._busy: set[str] = set()
        self._hung: dict[str, float] = {}  # a worker that let a task time out, and until when
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._threads = ThreadPoolExecutor(_MAX_WORKERS)
        self._scout = threading.Thread(target=self._keep_looking, daemon=True)
        self._scout.start()

    @property
    def size(self) -> int:
        return min(max(1, len(self._usable())), _MAX_WORKERS)

    def submit(self, task: Task) -> Future[bytes]:
        return self._threads.submit(self._run, task, time.monotonic() + self._timeout_s)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown()
        self._scout.join(_LOOK_S)

    def _run(self, task: Task, deadline: float) -> bytes:
        client, worker, worker_index = self._claim(deadline)
        try:
            future = client.submit(train, task, worker_index, workers=[worker], pure=False)
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(_LOOK_S):
                if client is not self._client or worker not in self._workers:
                    raise RuntimeError(f"lost the Dask worker at {worker}")
                if time.monotonic() > deadline or self._closed.is_set():
                    self._hung[worker] = time.monotonic() + self._timeout_s
                    raise RuntimeError(
                        f"the Dask worker at {worker} passed its {self._timeout_s:g} s"
                    )
            return future.result(_CONNECT_S)
        except Exception as error:
            # The scheduler may be gone: spend no retry on a worker that only seems alive.
            self._in_doubt |= not isinstance(error, AskanceError)
            raise
        finally:
            self._busy.discard(worker)

    def _claim(self, deadline: float) -> tuple[Client, str, int]:
        while time.monotonic() < deadline and not self._closed.is_set():
            with self._lock:
                client, free = self._client, [w for w in self._usable() if w not in self._busy]
                if client and free and not self._in_doubt:
                    self._busy.add(free[0])
                    host = urlsplit(free[0]).hostname
                    neighbours = [w for w in self._workers if urlsplit(w).hostname == host]
                    return client, free[0], neighbours.index(free[0])
            self._closed.wait(0.1)
        raise RuntimeError(f"no Dask worker was in reach at {self._scheduler}")

    def _usable(self) -> list[str]:
        return [w for w in self._workers if self._hung.get(w, 0) < time.monotonic()]

    def _keep_looking(self) -> None:
        while not self._closed.is_set():
            try:
                with Client(self._scheduler, timeout=_CONNECT_S, set_as_default=False) as client:
                    while not self._closed.is_set():
                        self._see(client, sorted(client.nthreads(callback_timeout=_CONNECT_S)))
                        self._closed.wait(_LOOK_S)
            except Exception as error:  # Dask's errors share no base class
                self._see(None, [])
                log.warning("cannot reach the Dask scheduler at %s: %s", self._scheduler, error)
                self._closed.wait(_LOOK_S)

    def _see(self, client: Client | None, workers: list[str]) -> None:
        with self._lock:
            self._client, self._workers, self._in_doubt = client, workers, False
