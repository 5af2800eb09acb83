"""The trainer service's config. It lives here because `askance keys` reads it too."""

from pathlib import Path
from typing import Annotated

import msgspec

from askance.adapters.broker import BrokerSettings
from askance.adapters.config import read_settings
from askance.adapters.config.device import review_broker
from askance.core.units import Duration, Section


class TrainerConfig(Section, frozen=True):
    broker: BrokerSettings
    state_dir: Path = Path("fleet")
    workers: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1  # local processes
    dask_scheduler: str | None = None  # an address; its workers then take the local ones' place
    job_timeout_s: Duration = msgspec.field(default=Duration(1800), name="job_timeout")


def load_trainer_config(path: Path, *, connecting: bool = False) -> TrainerConfig:
    """Only a command that is `connecting` to the broker needs its password and certificates."""
    config = read_settings(
        path, TrainerConfig, lambda config: review_broker(config.broker) if connecting else ()
    )
    return msgspec.structs.replace(config, state_dir=path.absolute().parent / config.state_dir)
