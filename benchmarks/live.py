"""What the benchmarks that run real processes over a real broker share."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from askance.adapters.mqtt import Link, Message
from tests.support.broker import Broker, start_broker
from tests.support.client import connect, wait_for
from tests.support.process import Running
from tests.support.site import PairedSite

_DISCOVERY = "homeassistant/device/+/config"


@dataclass(frozen=True)
class Bench:
    folder: Path
    broker: Broker
    link: Link

    def site(self, model: bytes, interval_s: float, **settings: Any) -> PairedSite:
        """The configs of a device with this model, and of its trainer service."""
        (self.folder / "device.model").write_bytes(model)
        site = PairedSite(self.folder, self.broker, (), interval_s, "bench", model="device.model")
        site.configure(home_assistant={"discovery": True}, **settings)
        return site

    @contextmanager
    def device(self, site: PairedSite) -> Iterator[Running]:
        with site.device() as device:
            self.wait_for_discovery()
            yield device

    def catch_up(self, seen: list[Any] | None = None) -> None:
        """Returns once the device has handled all that this link published before.

        The device answers Home Assistant's birth message, in order with its readings.
        """
        self.link.publish("homeassistant/status", b"online")
        self.wait_for_discovery(seen)

    def wait_for_discovery(self, seen: list[Any] | None = None) -> None:
        wait_for(self.link, lambda e: isinstance(e, Message) and e.topic.endswith("/config"), seen)


@contextmanager
def open_bench(topics: Sequence[str] = ()) -> Iterator[Bench]:
    lines = ["allow_anonymous true", "max_queued_messages 0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        start_broker(Path(folder), lines) as broker,
        connect(broker, [_DISCOVERY, *topics]) as link,
    ):
        yield Bench(Path(folder), broker, link)


def notices(device: Running, *kinds: str) -> list[tuple[str, float]]:
    """Each one's kind, and when it was logged."""
    lines = [line for line in device.log if line.get("event", {}).get("kind") in kinds]
    return [(line["event"]["kind"], pd.Timestamp(line["time"]).timestamp()) for line in lines]


def is_retraining(device: Running) -> bool:
    story = notices(device, "retraining", "model", "declined", "rejected")
    return bool(story) and story[-1][0] == "retraining"


def round_trips_s(device: Running) -> list[float]:
    """From each request that got a model to that model being live."""
    pairs = itertools.pairwise(notices(device, "retraining", "model"))
    return [
        b - a for (first, a), (second, b) in pairs if (first, second) == ("retraining", "model")
    ]


def read_table(path: Path) -> pd.DataFrame:
    """Indexed by epoch seconds."""
    table = pd.read_csv(path, index_col=0)
    table.index = (pd.to_datetime(table.index) - pd.Timestamp(0)).total_seconds()
    return table
