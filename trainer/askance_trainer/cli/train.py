"""`askance train`."""

from pathlib import Path
from typing import Any

import click

from askance.core.descriptors import KINDS, Kind
from askance_trainer.cli.options import FILE, check_outputs, reading_options


@click.command("train")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=FILE, help="The model file to write.")
@click.option(
    "--kind",
    type=click.Choice(list(KINDS)),
    help="What the data is.  [default: sensors]",
)
@click.option("--model", type=click.Choice(["sae", "vrae"]), help="The network to train.")
@click.option("--until", metavar="WHEN", help="Learn up to this offset (5m) or date.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="The same seed, the same model.")
@reading_options
def command(
    data: tuple[Path, ...],
    output: Path,
    kind: Kind | None,
    model: str | None,
    until: str | None,
    seed: int | None,
    config_file: Path | None,
    **reading: Any,
) -> None:
    """Learn what is normal from recordings, and write a model file."""
    from askance.adapters.config import Config, load_config
    from askance.adapters.files import mode_for, replacing
    from askance.core.units import read_section
    from askance_trainer.cli.progress import progress_bar
    from askance_trainer.fitting.settings import TrainingSettings
    from askance_trainer.recordings.reader import read_recordings
    from askance_trainer.recordings.recording import ReadOptions
    from askance_trainer.replay.timeline import between

    check_outputs([output], [*data, config_file])
    config = load_config(config_file) if config_file else Config()
    given = {key: value for key, value in (("model", model), ("seed", seed)) if value is not None}
    training = read_section({**config.training, **given}, TrainingSettings)
    recordings = read_recordings(data, kind or config.kind, ReadOptions(config=config, **reading))
    recordings = [between(recording, None, until) for recording in recordings]
    sensors = recordings[0].stream.sensors
    rows = sum(len(recording.times) for recording in recordings)
    click.echo(f"Using {rows:,} rows of {', '.join(sensors)}")
    for note in dict.fromkeys(note for recording in recordings for note in recording.notes):
        click.echo(note)

    from askance_trainer.training import train_model  # torch loads once the input is known good

    with progress_bar() as progress:
        trained = train_model(recordings, config, training, progress)
    with replacing(output, mode_for(recordings[0].stream)) as file:
        file.write(trained.data)
    for note in trained.notes:
        click.echo(note)
    click.echo(f"Wrote {output} ({len(trained.data) / 1024:,.0f} KiB)")
