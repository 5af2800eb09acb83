"""`askance check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from askance.adapters.config_check import CheckResult


@click.command("check")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--live", is_flag=True, help="Also listen, and compare the readings with the model.")
@click.option("--for", "duration", default="30s", show_default=True, help="How long to listen.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(config: Path, live: bool, duration: str, as_json: bool) -> None:
    """Report every mistake in a config."""
    import msgspec

    from askance.adapters.config_check import check_config
    from askance.adapters.logs import start_logging
    from askance.core.errors import AskanceError
    from askance.core.units import Duration

    start_logging("text")
    try:
        result = check_config(config, Duration.parse(duration) if live else None)
    except AskanceError as error:
        if as_json:
            click.echo(msgspec.json.encode({"ok": False, "error": str(error)}))
        raise
    click.echo(msgspec.json.encode(result) if as_json else _describe(result))


def _describe(result: "CheckResult") -> str:
    from askance.core.units import describe_duration

    rows = [("sensor", "value", "age", "")] if result.sensors else []
    for name, heard in result.sensors.items():
        value = "-" if heard.value is None else f"{heard.value:.8g}"
        age = "-" if heard.age_s is None else describe_duration(round(heard.age_s, 1))
        rows.append((name, value, "retained" if heard.retained else age, heard.note or ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([result.summary, *table, *(f"warning: {w}" for w in result.warnings)])
