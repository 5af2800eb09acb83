"""One HTML file that needs no network, no server and no other file."""

import base64
import hashlib
from collections import Counter
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from askance.adapters.files import mode_for, replacing
from askance_trainer.replay.run import Replay
from askance_trainer.report import chart, strips, summary
from askance_trainer.report.alerts import make_entries
from askance_trainer.report.clock import Clock
from askance_trainer.report.timeline import make_timeline

MAX_NOTICES = 200
MAX_NOTES = 50
MAX_FILTERS = 12


def write_report(path: Path, replay: Replay) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,  # names come from users' files
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": chart.number, "percent": summary.percent}
    templates.globals |= {"WIDTH": chart.WIDTH, "HEIGHT": chart.HEIGHT}
    page = templates.get_template("page.html").render(**_content(replay), **_assets())
    with replacing(path, mode_for(replay.recording.stream)) as file:
        file.write(page.encode(errors="replace"))


def _assets() -> dict[str, str]:
    """The page's policy lets the browser run this one script, and fetch nothing."""
    folder = files(__package__) / "templates"
    style, script = ((folder / name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"style": style, "script": script, "script_digest": digest}


def _content(replay: Replay) -> dict[str, Any]:
    recording, clock = replay.recording, Clock(replay.recording)
    kind, times = recording.stream.descriptor, recording.times
    entries = make_entries(replay, clock)
    subjects = Counter(entry.subject for entry in entries)
    lists_columns = not (kind.is_precut or kind.scores_beats)
    content = {
        "version": version("askance"),
        "replay": replay,
        "kind": kind,
        "clock": clock,
        "length": clock.length(times[-1] - times[0] + recording.stream.period_s),
        "figures": summary.figures(replay),
        "timeline": make_timeline(replay, clock, {entry.alert.id for entry in entries}),
        "entries": entries,
        "subjects": subjects.most_common(MAX_FILTERS) if len(subjects) > 1 else [],
        "notices": replay.notices[-MAX_NOTICES:],
        "notes": recording.notes[:MAX_NOTES],
        "sensors": summary.sensor_rows(replay, clock) if lists_columns else [],
    }
    if kind.scores_beats:
        content["overlays"] = strips.overlays(replay)
        content["sample"] = strips.calm_strips(replay, clock)
    return content
