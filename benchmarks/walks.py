"""How many source files run on the two walks of the architecture page.

    python -m benchmarks.walks [CHECKOUT] [--list]

A device with four simulated sensors and a trainer service run from CHECKOUT (by default this one),
as real processes on a loopback broker. A file counts if a function in it is called during the walk:

- A reading to an alert: in the device, from publishing readings with a jump until the alert comes
  back from the broker.
- A request to a live model: in the device, the service and its worker, from `askance fleet retrain`
  until the device announces the new model. No readings flow meanwhile.

"Not when idle" leaves out the files that also run in three seconds in which nothing happens.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from askance.adapters.mqtt import Link, Message
from askance.core.arrays import Array
from askance_trainer.demo import building
from benchmarks.table import print_table
from tests.support.broker import start_broker
from tests.support.client import connect, wait_for
from tests.support.site import PairedSite, until

PACKAGES = ("edge_runtime", "export", "trainer")
_SETTLE_S = 3.0
_DAYS, _DAYS_TO_COLLECT = 30, 12
T = TypeVar("T")
# As `sitecustomize`, this runs in every process. It logs each file at most ten times a second.
_TRACER = """
import os, sys, threading, time
log, root, logged = open(os.environ["WALK_LOG"], "a", 1), os.environ["WALK_ROOT"], {}
def on_call(frame, event, _):
    file = frame.f_code.co_filename
    if file.startswith(root) and time.monotonic() - logged.get(file, 0) > 0.1:
        logged[file] = time.monotonic()
        log.write(f"{logged[file]} {file[len(root) + 1:]}\\n")
sys.settrace(on_call)
threading.settrace(on_call)
"""


def traced(checkout: Path, log: Path) -> dict[str, str]:
    """The environment of a process that runs from `checkout`, and logs its calls."""
    (log.parent / "sitecustomize.py").write_text(_TRACER)
    path = os.pathsep.join(map(str, [log.parent, *(checkout / name for name in PACKAGES)]))
    return os.environ | {"PYTHONPATH": path, "WALK_LOG": str(log), "WALK_ROOT": str(checkout)}


def files_run(logs: list[Path], action: Callable[[], T]) -> tuple[set[str], T]:
    """The files that ran during `action`, and its result."""
    time.sleep(_SETTLE_S)
    start = time.monotonic()
    result = action()
    end = time.monotonic()
    calls = (line.split(" ", 1) for log in logs for line in log.read_text().splitlines())
    files = {file for at, file in calls if start <= float(at) <= end and file.startswith(PACKAGES)}
    return files, result


def next_message(link: Link, accept: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    found = wait_for(link, lambda m: isinstance(m, Message) and accept(json.loads(m.payload)))
    return json.loads(found.payload)


def retrain(site: PairedSite) -> bool:
    """Whether the request led to a live model."""
    with connect(site.broker, [f"askance/{site.name}/notices"]) as link:
        site.fleet("retrain", site.name)
        answer = next_message(link, lambda notice: notice["kind"] in ("model", "declined"))
    return answer["kind"] == "model"


def raise_alert(site: PairedSite, times: Array, values: Array) -> None:
    with connect(site.broker, [f"askance/{site.name}/alerts"]) as link:
        site.publish(times[:6], values[:6] + np.array([30, 0, 0, 0]))
        next_message(link, lambda alert: alert["end"] is None)


def walk(device_checkout: Path, service_checkout: Path) -> dict[str, tuple[set[str], set[str]]]:
    """For each walk, the files that ran, and those that run in the same processes when idle."""
    times, values = building.simulate(_DAYS)
    days = zip(np.split(times, _DAYS), np.split(values[:, :4], _DAYS), strict=True)
    with tempfile.TemporaryDirectory() as name, start_broker(Path(name)) as broker:
        site = PairedSite(Path(name), broker, building.SENSORS[:4]).pair()
        device_log, service_log = logs = [Path(name) / "device.calls", Path(name) / "service.calls"]
        with (
            site.service(env=traced(service_checkout, service_log)),
            site.device(env=traced(device_checkout, device_log)),
        ):
            until(lambda: site.status()["health"] == "collecting", "the first report")
            for day in islice(days, _DAYS_TO_COLLECT):
                site.publish(*day)
            until(lambda: site.status()["release"], "the first model")
            site.publish(*next(days))
            until(lambda: site.status()["phase"] == "watching", "the end of its probation")
            idle_device, idle_both = (
                files_run(some, partial(time.sleep, _SETTLE_S))[0] for some in ([device_log], logs)
            )
            # The trainer declines a model that is no better, and then the device learns some more.
            for day in days:
                site.publish(*day)
                to_model, is_live = files_run(logs, partial(retrain, site))
                if is_live:
                    break
            site.publish(*next(days))
            until(lambda: site.status()["phase"] == "watching", "the end of its probation")
            to_alert, _ = files_run([device_log], partial(raise_alert, site, *next(days)))
    return {
        "A reading to an alert": (to_alert, idle_device),
        "A request to a live model": (to_model, idle_both),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", nargs="?", type=Path, default=Path(__file__).parents[1])
    parser.add_argument("--list", action="store_true", help="also name the files")
    arguments = parser.parse_args()
    checkout = arguments.checkout.resolve()
    walks = walk(checkout, checkout)
    rows = [(name, len(files), len(files - idle)) for name, (files, idle) in walks.items()]
    print_table(("Walk", "Files", "Not when idle"), rows)
    if arguments.list:
        for name, (files, _) in walks.items():
            print(name, *sorted(files), sep="\n  ")


if __name__ == "__main__":
    main()
