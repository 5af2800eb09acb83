"""The trainer service's config. It lives here because `askance keys` reads it too."""

from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace
from yaml import MappingNode

from askance.adapters.broker import BrokerSettings
from askance.adapters.config import Config, load_config, load_device_config, read_settings
from askance.adapters.config.device import review_broker
from askance.adapters.config.document import read_tree
from askance.adapters.notify_config import NotifyEntries, ReceiverSettings, read_receivers
from askance.core.errors import AskanceError
from askance.core.units import Duration, Section


class _TrainerKeys(Section, frozen=True):
    broker: BrokerSettings
    state_dir: Path = Path("fleet")
    workers: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1  # local processes
    dask_scheduler: str | None = None  # an address; its workers then take the local ones' place
    job_timeout_s: Duration = msgspec.field(default=Duration(1800), name="job_timeout")
    notify: NotifyEntries = None


class TrainerConfig(_TrainerKeys, frozen=True):
    receivers: tuple[ReceiverSettings, ...] = ()  # what `notify` lists


def load_trainer_config(path: Path, *, connecting: bool = False) -> TrainerConfig:
    """Only a command that is `connecting` to the broker needs its password and certificates.

    A device's config stands for the service that `askance up` runs beside that device.
    """
    folder = path.absolute().parent
    if is_device_config(path):
        return service_beside((load_device_config if connecting else load_config)(path), folder)
    keys = read_settings(
        path, _TrainerKeys, lambda config: review_broker(config.broker) if connecting else ()
    )
    config = TrainerConfig(**msgspec.structs.asdict(keys))
    receivers = tuple(read_receivers(config.notify, folder))
    return replace(config, state_dir=folder / config.state_dir, receivers=receivers)


def is_device_config(path: Path) -> bool:
    tree = read_tree(path)
    return isinstance(tree, MappingNode) and any(key.value == "device" for key, _ in tree.value)


def service_beside(device: Config, config_folder: Path) -> TrainerConfig:
    if device.broker is None:
        raise AskanceError("a service reaches its device through a broker, and the config has none")
    receivers = tuple(
        replace(each, timezone=ZoneInfo(device.timezone))
        if device.timezone and not each.timezone
        else each
        for each in read_receivers(device.notify, config_folder)
    )
    # A broker drops the first of two clients with one id.
    broker = replace(device.broker, client_id=None)
    return TrainerConfig(broker, device.state_dir / "fleet", receivers=receivers)
