"""`askance replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from askance.core.errors import AskanceError
from askance_trainer.cli.options import FILE, Positive, check_outputs, reading_options

if TYPE_CHECKING:
    from askance_trainer.replay.run import Replay

_OUTPUTS = ("scores", "alerts", "report", "estimates", "reads", "annotations")


@click.command("replay")
@click.argument("model", type=FILE)
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--from", "start", metavar="WHEN", help="Start at this offset (5m) or date.")
@click.option("--adapt", is_flag=True, help="Retrain and swap models as a live device would.")
@click.option(
    "--verdict",
    "verdicts",
    multiple=True,
    metavar="ALERT=normal|fault[@WHEN]",
    help="An operator's word on an alert, named by its id or its first sensor.",
)
@click.option(
    "--maintenance",
    multiple=True,
    metavar="[SENSOR=]DURATION@WHEN",
    help="A period in which a sensor, or the site, is neither judged nor learned.",
)
@click.option("--scores", type=FILE, help="Write time, score and alarm as CSV.")
@click.option("--alerts", type=FILE, help="Write the alerts as JSON lines.")
@click.option("--report", type=FILE, help="Write a self-contained HTML report.")
@click.option("--annotations", type=FILE, help="Write each beat's verdict as WFDB annotations.")
@click.option(
    "--read-fraction",
    type=Positive(1),
    help="Read only this share of the sensors in each frame.",
)
@click.option("--estimates", type=FILE, help="Write the estimate of every sensor as CSV.")
@click.option("--reads", type=FILE, help="Write which sensors were read as CSV.")
@reading_options
def command(
    model: Path,
    data: tuple[Path, ...],
    start: str | None,
    adapt: bool,
    verdicts: tuple[str, ...],
    maintenance: tuple[str, ...],
    read_fraction: float | None,
    config_file: Path | None,
    **options: Any,
) -> None:
    """Score a recording with the code that the device runs."""
    from msgspec.structs import replace

    from askance.adapters.config import load_config
    from askance.adapters.models import read_model_file
    from askance.core.settings import WatchSettings
    from askance.protocol.bundle import decode_bundle
    from askance_trainer.cli.progress import progress_bar
    from askance_trainer.recordings.reader import read_recordings
    from askance_trainer.recordings.recording import ReadOptions
    from askance_trainer.replay.run import replay
    from askance_trainer.replay.summary import summarise
    from askance_trainer.replay.timeline import between
    from askance_trainer.replay.verdicts import PlannedVerdict, parse_maintenance

    outputs = {name: path for name in _OUTPUTS if (path := options.pop(name))}
    check_outputs(outputs.values(), [model, *data, config_file])
    model_file = read_model_file(model)
    card = decode_bundle(model_file).card
    config = load_config(config_file) if config_file else None
    settings = config or WatchSettings.from_plain(card.settings)
    if read_fraction or outputs.keys() & {"estimates", "reads"}:
        if not card.stream.descriptor.is_table:
            raise AskanceError("--read-fraction, --estimates and --reads are for kind sensors")
        budget = read_fraction or settings.selection.budget or 1.0
        settings = replace(settings, selection=replace(settings.selection, budget=budget))
    if "annotations" in outputs and not card.stream.descriptor.scores_beats:
        raise AskanceError("--annotations is for kind ecg")

    reading = ReadOptions(config=config, model=card.stream, **options)
    recording, *others = read_recordings(data, card.stream.kind, reading)
    if others:
        raise AskanceError(f"replay takes one recording of kind {card.stream.kind} at a time")
    with progress_bar() as progress:
        done = replay(
            model_file,
            between(recording, start, None),
            settings,
            adapt=adapt,
            verdicts=[PlannedVerdict.parse(text, recording) for text in verdicts],
            maintenance=[parse_maintenance(text, recording) for text in maintenance],
            detail="report" in outputs,
            provider=config.provider if config else "auto",
            progress=progress,
        )
    for name, path in outputs.items():
        _write(name, path, done, recording.stream.sensors)
    click.echo(summarise(done))


def _write(name: str, path: Path, done: "Replay", columns: tuple[str, ...]) -> None:
    from askance_trainer.replay import outputs

    if name == "scores":
        outputs.write_scores(path, done)
    elif name == "alerts":
        outputs.write_alerts(path, done)
    elif name == "report":
        from askance_trainer.report.page import write_report

        write_report(path, done)
    elif name == "annotations":
        from askance_trainer.replay.annotations import write_annotations

        write_annotations(path, done)
    else:
        outputs.write_sensors(path, done, getattr(done.results, name), columns)
