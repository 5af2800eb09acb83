"""`askance notify-test`."""

from pathlib import Path

import click


@click.command("notify-test")
@click.argument("path", metavar="CONFIG", type=click.Path(path_type=Path))
def command(path: Path) -> None:
    """Send a test notification to every receiver in a config."""
    from askance.adapters.trainer_config import load_trainer_config
    from askance.core.errors import AskanceError
    from askance_trainer.notify.endpoint import Endpoint
    from askance_trainer.notify.wording import TEST

    receivers, failures = load_trainer_config(path).receivers, []
    if not receivers:
        raise AskanceError(f"{path} has no receiver; add one as notify: [{{url: URL}}]")
    for number, settings in enumerate(receivers, 1):
        try:
            endpoint = Endpoint(number, settings)
            endpoint.send(TEST)
            click.echo(f"{endpoint.label}: sent")
        except AskanceError as error:
            failures.append(f"\n  {error}")
    if failures:
        raise AskanceError(f"{len(failures)} of {len(receivers)} failed:{''.join(failures)}")
