"""The `askance` command: finds the subcommands, and turns errors into messages."""

import importlib
import sys
from collections.abc import Callable

import click

from askance import __version__
from askance.core.errors import AskanceError

_DEVICE_COMMANDS = ("alerts", "bench", "check", "discover", "example", "inspect", "keys", "run")
_EXTRAS = {
    "train": "apprise charset_normalizer edfio jinja2 matplotlib onnx pandas pyarrow "
    "python_calamine rich scipy sklearn soundfile torch wfdb",
    "demo": "amqtt sleepecg",
    "cluster": "dask distributed",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*_DEVICE_COMMANDS, *_added_commands()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _DEVICE_COMMANDS:
            return importlib.import_module(f"askance.cli.{cmd_name}").command
        load = _added_commands().get(cmd_name)
        return load() if load else None


def _added_commands() -> dict[str, Callable[[], click.Command]]:
    from importlib.metadata import entry_points  # a megabyte that a running device can do without

    return {entry.name: entry.load for entry in entry_points(group="askance.commands")}


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Adaptive anomaly detection for edge devices."""


def main(arguments: list[str] | None = None) -> None:
    try:
        cli(arguments, prog_name="askance")
    except AskanceError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        for extra, packages in _EXTRAS.items():
            if package in packages.split():
                _fail(f"this command needs {package}: install askance with the [{extra}] extra")
        raise


def _fail(message: str) -> None:
    click.echo(f"askance: {message}", err=True)
    sys.exit(2)
