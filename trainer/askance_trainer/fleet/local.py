"""Workers on this machine, started ahead of the first job and replaced when they die or hang."""

import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from queue import SimpleQueue

from askance_trainer.fleet.task import Task


class LocalWorkers:
    def __init__(self, size: int, timeout_s: float) -> None:
        self.size, self._timeout_s = size, timeout_s
        self._workers = [_Worker(worker_index) for worker_index in range(size)]
        self._idle: SimpleQueue[int] = SimpleQueue()
        for worker_index in range(size):
            self._idle.put(worker_index)
        self._threads = ThreadPoolExecutor(size)
        self._closing = threading.Lock()
        self._closed = False

    def submit(self, task: Task) -> Future[bytes]:
        return self._threads.submit(self._run, task)

    def close(self) -> None:
        with self._closing:
            self._closed = True
            for worker in self._workers:
                worker.process.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.close()

    def _run(self, task: Task) -> bytes:
        worker_index = self._idle.get()
        try:
            with self._closing:
                if self._workers[worker_index].process.poll() is not None and not self._closed:
                    self._workers[worker_index].close()
                    self._workers[worker_index] = _Worker(worker_index)
            return self._workers[worker_index].run(task, self._timeout_s)
        finally:
            self._idle.put(worker_index)


class _Worker:
    def __init__(self, worker_index: int) -> None:
        self._pipe, far_end = Pipe()
        handle = far_end.fileno()
        with far_end:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "askance_trainer.fleet.worker",
                    str(handle),
                    str(worker_index),
                ],
                stdin=subprocess.PIPE,
                pass_fds=[handle],
                start_new_session=True,  # Ctrl-C is for the service, which then ends its workers
            )

    def run(self, task: Task, timeout_s: float) -> bytes:
        # Killing it also frees a `send` that a frozen worker would block for ever.
        timer = threading.Timer(timeout_s, self.process.kill)
        timer.start()
        try:
            self._pipe.send(task)
            result = self._pipe.recv()
        except (EOFError, OSError):
            self.process.kill()
            status = self.process.wait()
            raise RuntimeError(
                f"the worker died or passed its {timeout_s:g} s (exit status {status})"
            ) from None
        finally:
            timer.cancel()
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self.process.communicate()
        self._pipe.close()
