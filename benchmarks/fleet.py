"""Many devices ask for a new model at once, and one of two Dask workers is killed midway.

Each is a real `Device` with its own key, state folder and connection to mosquitto, fed a
simulated office whose routine has changed. The clock runs from the start of `askance serve` until
the last device has its answer.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from multiprocessing.synchronize import Semaphore
from pathlib import Path

import psutil
import yaml

from askance.adapters.broker import BrokerSettings
from askance.adapters.clock import read_clock
from askance.adapters.config import Config
from askance.adapters.key_file import load_identity
from askance.adapters.mqtt import Connected, Disconnected, Link, Message
from askance.adapters.state_folder import open_device
from askance.core.units import Duration
from askance.node.actions import Action, Publish
from askance.node.device import Device
from askance.node.intake.settings import SensorSettings
from askance.node.settings import TrainerSettings
from askance_trainer.demo import building
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.fleet_store import FleetStore, open_store
from benchmarks.dask_cluster import Cluster, start_cluster
from benchmarks.table import print_table
from tests.support.broker import start_broker
from tests.support.process import running

DEVICES_A_PROCESS = 100
_DAYS, _NEW_ROUTINE_DAY = 9, 2


def measure(count: int, model: bytes) -> list[object]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(start_broker(folder))
        cluster = stack.enter_context(start_cluster(folder, 2))
        store = stack.enter_context(open_store(folder / "fleet"))
        (folder / "site.model").write_bytes(model)
        settings = {"broker": {"url": broker.url}, "dask_scheduler": cluster.address}
        (folder / "trainer.yaml").write_text(yaml.safe_dump(settings))
        for number in range(count):
            key = load_identity(folder / f"d{number}").fingerprint
            devices.approve(store, f"d{number}", key, None)
        _start_devices(stack, folder, broker.url, count)

        started = time.monotonic()
        service = stack.enter_context(running("serve", folder / "trainer.yaml"))
        peak_bytes = _wait(store, cluster, count, psutil.Process(service.process.pid))
        seconds = time.monotonic() - started
        return [
            count,
            _updated(store),
            _jobs(store, "state = 'declined'"),
            _jobs(store, "1"),
            _jobs(store, "attempts > 1"),
            round(seconds),
            seconds / count,
            round(peak_bytes / 1e6),
            round(sum(psutil.Process(service.process.pid).cpu_times()[:2]), 1),
        ]


def _wait(store: FleetStore, cluster: Cluster, count: int, service: psutil.Process) -> int:
    """Gives the service's peak resident memory."""
    peak_bytes = 0
    while _updated(store) + _jobs(store, "state = 'declined'") < count:
        peak_bytes = max(peak_bytes, service.memory_info().rss)
        if _jobs(store, "state = 'released'") >= count // 2:
            cluster.workers[0].kill()
        time.sleep(0.1)
    return peak_bytes


def _updated(store: FleetStore) -> int:
    query = "SELECT count(*) FROM releases WHERE number AND state = 'probation'"
    return store.database.execute(query).fetchone()[0]


def _jobs(store: FleetStore, condition: str) -> int:
    return store.database.execute(f"SELECT count(*) FROM jobs WHERE {condition}").fetchone()[0]


def _start_devices(stack: ExitStack, folder: Path, url: str, count: int) -> None:
    """Returns once every device wants a model."""
    context = multiprocessing.get_context("spawn")
    ready, starts = context.Semaphore(0), range(0, count, DEVICES_A_PROCESS)
    hosts = [
        context.Process(
            target=_host, args=(folder, url, range(count)[at:][:DEVICES_A_PROCESS], ready)
        )
        for at in starts
    ]
    for host in hosts:
        host.start()
        stack.callback(host.join)
        stack.callback(host.kill)
    for _ in hosts:
        while not ready.acquire(timeout=1):
            assert all(host.is_alive() for host in hosts), "a process of devices has died"


def _host(folder: Path, url: str, numbers: Sequence[int], ready: Semaphore) -> None:
    with ExitStack() as stack:
        fleet = [_fed_device(stack, folder, number) for number in numbers]
        links = [
            stack.enter_context(Link(BrokerSettings(url), f"d{n}", each.subscriptions, each.will))
            for n, each in zip(numbers, fleet, strict=True)
        ]
        ready.release()
        tick_at = 0.0
        while True:
            ticking = time.monotonic() >= tick_at
            tick_at = time.monotonic() + 1 if ticking else tick_at
            for device, link in zip(fleet, links, strict=True):
                for action in _turn(device, link, ticking):
                    if isinstance(action, Publish):
                        link.publish(action.topic, action.payload, retain=action.retain)
            time.sleep(0.05)


def _fed_device(stack: ExitStack, folder: Path, number: int) -> Device:
    config = Config(
        device=f"d{number}",
        state_dir=folder / f"d{number}",
        model=folder / "site.model",
        interval_s=Duration(building.INTERVAL_S),
        timezone="UTC",
        sensors=dict.fromkeys(building.SENSORS, SensorSettings()),
        trainer=TrainerSettings(load_identity(folder / "fleet").fingerprint),
    )
    device = stack.enter_context(open_device(config, read_clock()))
    times, values = building.simulate(_DAYS, (), _NEW_ROUTINE_DAY, seed=number + 1)
    device.feed(values, times, read_clock())
    assert device.status(read_clock()).retraining, f"d{number} did not notice the change"
    return device


def _turn(device: Device, link: Link, ticking: bool) -> Iterable[Action]:
    for event in link.poll(0) if link.behind else ():
        if isinstance(event, Message):
            yield from device.receive(event.topic, event.payload, read_clock())
        elif isinstance(event, Connected):
            yield from device.connected(read_clock())
        elif isinstance(event, Disconnected):
            yield from device.disconnected(read_clock())
    if ticking:
        yield from device.tick(read_clock())


def main() -> None:
    from tests.support.office import model_file

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", type=int, nargs="*", default=[30, 300])
    header = ["devices", "updated", "declined", "jobs", "retried", "seconds", "s a device"]
    header += ["service peak MB", "service CPU s"]
    print_table(header, [measure(count, model_file()) for count in parser.parse_args().devices])


if __name__ == "__main__":
    main()
