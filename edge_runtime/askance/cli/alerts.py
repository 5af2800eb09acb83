"""`askance alerts`, and the listing that `askance fleet alerts` shares."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from askance.core.events import Alert


def listing_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line."),
        click.option("--last", type=click.IntRange(1, 10**9), default=50, show_default=True),
        click.option("--notices", is_flag=True, help="Also list updates, retraining and problems."),
        click.option("--open", "only_open", is_flag=True, help="Only alerts that have not ended."),
    ):
        function = option(function)
    return function


@click.command("alerts")
@click.argument("path", metavar="CONFIG", type=click.Path(path_type=Path))
@listing_options
def command(path: Path, only_open: bool, notices: bool, last: int, as_json: bool) -> None:
    """List the alerts in a device's own log. It needs no broker and no trainer."""
    from contextlib import closing

    from askance.adapters.config import load_config
    from askance.adapters.log_store import LOG_FILE, LogStore
    from askance.core.errors import AskanceError
    from askance.core.events import Alert
    from askance.protocol.entries import read_event

    config = load_config(path)
    if not (config.state_dir / LOG_FILE).exists():
        raise AskanceError(f"there is no alert log in {config.state_dir}: the device has not run")
    latest: dict[str, bytes] = {}
    with closing(LogStore(config.state_dir, read_only=True)) as store:
        after = 0
        while entries := store.read(after, 1000):
            after = entries[-1].position.sequence
            for entry in entries:
                event = read_event(entry.body)
                if not isinstance(event, Alert):
                    latest |= {entry.position.id: entry.body} if notices and not only_open else {}
                elif only_open and event.end is not None:
                    latest.pop(event.id, None)
                else:
                    latest[event.id] = entry.body
    print_entries([(config.device or "", body) for body in [*latest.values()][-last:]], as_json)


def print_entries(entries: Sequence[tuple[str, bytes]], as_json: bool) -> None:
    """`entries` are pairs of a device and the body of a log entry."""
    import json

    import msgspec

    from askance.core.events import Alert
    from askance.protocol.entries import read_event

    rows = []
    for device, body in entries:
        event = read_event(body)
        if as_json:
            heading = {"type": type(event).__name__.lower(), "device": device}
            click.echo(json.dumps(heading | msgspec.to_builtins(event)))
        elif isinstance(event, Alert):
            rows.append((local_time(event.start), device, event.id, _state(event), event.message))
        else:
            rows.append((local_time(event.time), device, "", event.kind, event.message))
    if not as_json:
        print_rows(("time", "device", "alert", "state", "what"), rows, "No alerts.")


def _state(alert: "Alert") -> str:
    if alert.end is not None:
        return alert.outcome or "ended"
    parts = ["open"]
    if alert.acknowledged_by is not None:
        parts.append(f"acknowledged by {alert.acknowledged_by}")
    if alert.snoozed_until is not None:
        parts.append(f"snoozed until {local_time(alert.snoozed_until)}")
    return ", ".join(parts)


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]], if_none: str) -> None:
    lines = [[printable("-" if cell is None else str(cell)) for cell in row] for row in rows]
    if not lines:
        click.echo(if_none)
        return
    lines.insert(0, [name.upper() for name in header])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def printable(text: str) -> str:
    """Text from a device must not be able to drive the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def local_time(epoch_s: float) -> str:
    try:
        return datetime.fromtimestamp(epoch_s).isoformat(" ", "seconds")
    except (OverflowError, OSError, ValueError):  # a device's clock can say anything
        return f"{epoch_s:g}"
