"""`askance serve`."""

from pathlib import Path
from typing import Literal

import click

from askance.cli.run import log_format_option


@click.command("serve")
@click.argument("path", metavar="CONFIG", type=click.Path(path_type=Path))
@log_format_option
def command(path: Path, log_format: Literal["text", "json"]) -> None:
    """Run the trainer service: store alerts, notify, retrain and send releases."""
    import importlib.util

    from askance.adapters.logs import start_logging
    from askance.adapters.trainer_config import load_trainer_config
    from askance_trainer.fleet.process import run_service

    start_logging(log_format)
    config = load_trainer_config(path, connecting=True)
    # Only the workers import torch, and they would find it missing at the first job.
    if config.dask_scheduler is None and importlib.util.find_spec("torch") is None:
        raise ModuleNotFoundError(name="torch")
    run_service(config)
