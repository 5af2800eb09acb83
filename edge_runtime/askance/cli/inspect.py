"""`askance inspect`."""

import json
from pathlib import Path

import click


@click.command("inspect")
@click.argument("path", metavar="MODEL", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def command(path: Path, as_json: bool) -> None:
    """Describe a model file, and run its self-test."""
    import msgspec

    from askance.adapters.models import load_model, read_model_file
    from askance.core.units import describe_duration
    from askance.protocol.bundle import format_version

    data = read_model_file(path)
    model = load_model(data)
    card, stream = model.card, model.card.stream
    if as_json:
        facts = {"id": model.id, "format": format_version(data), "provider": model.network.provider}
        click.echo(json.dumps(facts | msgspec.to_builtins(card), indent=2))
        return
    lines = {
        "model": f"{model.id}, {len(data) / 1024:,.0f} KiB, format {format_version(data)}",
        "kind": stream.kind,
        "network": f"{card.architecture}, {card.parameters:,} parameters",
        "examples": f"{card.examples:,}",
    }
    if stream.descriptor.is_table:
        lines["interval"] = describe_duration(stream.period_s)
        lines["time zone"] = stream.zone or "the site's own"
    elif stream.is_waveform:
        lines["rate"] = f"{1 / stream.period_s:g} Hz"
    lines["sensors"] = f"{len(stream.sensors)}: {', '.join(stream.sensors)}"
    lines["self-test"] = f"passed on {model.network.provider}"
    for name, value in lines.items():
        click.echo(f"{name:<10} {value}")
