"""`askance up`."""

import os
from pathlib import Path
from typing import Literal

import click

from askance.cli.run import log_format_option


@click.command("up")
@click.argument("path", metavar="CONFIG", type=click.Path(path_type=Path))
@log_format_option
def command(path: Path, log_format: Literal["text", "json"]) -> None:
    """Run a device and its trainer service together, from the device's config."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `askance run` does

    from msgspec.structs import replace

    from askance.adapters.config import load_device_config
    from askance.adapters.logs import start_logging
    from askance.adapters.process import run_device
    from askance.adapters.trainer_config import service_beside
    from askance.core.errors import AskanceError
    from askance.node.settings import TrainerSettings
    from askance_trainer.up.pairing import pair
    from askance_trainer.up.service_process import service_running

    start_logging(log_format)
    config = load_device_config(path)
    if config.trainer.fingerprint:
        raise AskanceError(
            f"{path} names a trainer, and `askance up` starts one of its own: "
            "remove the key `trainer`, or use `askance run`"
        )
    service = service_beside(config, path.absolute().parent)
    fingerprint = pair(config.device or "", config.state_dir, service.state_dir)
    # This process is the device, so that nothing of the service's can stall or end the scoring.
    with service_running([str(path.absolute()), "--log-format", log_format]):
        run_device(replace(config, trainer=TrainerSettings(fingerprint)))
