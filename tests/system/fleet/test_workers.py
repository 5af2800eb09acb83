"""Row 19 of the fault table, with real worker processes and a real Dask cluster on loopback."""

import os
import signal
import sys
import time

import msgspec
import pytest

from askance.core.errors import AskanceError
from askance.core.kinds import make_watcher
from askance.core.settings import WatchSettings
from askance.protocol.bundle import decode_bundle
from askance.protocol.formats import write_packed
from askance.protocol.messages import UPLOAD_VERSION, Upload
from askance_trainer.demo import building
from askance_trainer.fleet import cluster
from askance_trainer.fleet.local import LocalWorkers
from askance_trainer.fleet.task import Task
from benchmarks.dask_cluster import start_cluster
from support import toy
from support.site import until


def real_task(**training):
    stream = msgspec.structs.replace(toy.STREAM, sensors=building.SENSORS, period_s=600.0)
    times, values = building.simulate(7)
    watcher = make_watcher(stream, WatchSettings())
    watcher.feed(values, times)
    upload = Upload(stream=stream, examples=watcher.examples(), settings={}, training=training)
    return Task(write_packed(upload, UPLOAD_VERSION), None)


def test_19_a_local_worker_that_is_frozen_or_killed_is_replaced(tmp_path):
    workers = LocalWorkers(1, timeout_s=0.5)
    try:
        workers._workers[0].process.send_signal(signal.SIGSTOP)
        with pytest.raises(RuntimeError, match="died or passed"):
            workers.submit(Task(bytes(10**7), None)).result()

        workers._timeout_s, frozen = 200, workers._workers[0]
        future = workers.submit(real_task())
        until(lambda: workers._workers[0] is not frozen)
        workers._workers[0].process.kill()
        with pytest.raises(RuntimeError, match="died or passed"):
            future.result()

        with pytest.raises(AskanceError, match="the upload is damaged"):
            workers.submit(Task(b"junk", None)).result()
        model = workers.submit(real_task(checkpoint=str(tmp_path / "chosen"))).result()
    finally:
        workers.close()
    assert decode_bundle(model).card.stream.sensors == building.SENSORS
    assert not (tmp_path / "chosen").exists()  # a device cannot name a path on the trainer
    assert workers._workers[0].process.poll() is not None


def test_19_dask_workers_killed_or_frozen_and_the_scheduler_killed(tmp_path, monkeypatch):
    def name_worker(task, worker_index):
        (tmp_path / task.upload.decode()).write_text(f"{os.getpid()} ")
        time.sleep(600 if task.base else 0)
        return os.getpid(), worker_index

    def stuck(name):
        future = workers.submit(Task(name.encode(), b"sleep"))
        path = tmp_path / name
        return future, int(until(lambda: path.exists() and path.read_text()))

    def quick():
        return workers.submit(Task(b"quick", None)).result()

    monkeypatch.setattr(cluster, "train", name_worker)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    with start_cluster(tmp_path, 3) as dask:
        workers = cluster.ClusterWorkers(dask.address, timeout_s=90)
        try:
            until(lambda: workers.size == 3)
            future, killed = stuck("killed")
            assert quick()[1] == 1  # the next seat, and so the next GPU
            os.kill(killed, signal.SIGKILL)
            with pytest.raises(RuntimeError, match="lost the Dask worker"):
                future.result()

            workers._timeout_s = 4
            future, frozen = stuck("frozen")
            os.kill(frozen, signal.SIGSTOP)
            workers._timeout_s = 90
            with pytest.raises(RuntimeError, match="passed its"):
                future.result()
            assert quick()[0] not in (killed, frozen)

            future, _ = stuck("orphan")
            dask.kill()
            with pytest.raises(Exception, match=r"(?i)lost|cancel"):
                future.result()
            dask.start(1)
            assert quick()[0] == dask.workers[0].pid
        finally:
            workers.close()
