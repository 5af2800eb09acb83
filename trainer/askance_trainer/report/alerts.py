"""The page's entry for each alert. Where there are very many, the worst get the room."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from askance.core.events import Alert
from askance_trainer.replay.run import Replay
from askance_trainer.report.chart import Chart
from askance_trainer.report.clock import Clock
from askance_trainer.report.evidence import sensor_charts, signal_charts, window_charts
from askance_trainer.report.strips import alert_strips
from askance_trainer.report.timeline import NO_DATA

MAX_LISTED = 1000
# By source and row: how an alert is drawn, and how many are.
_DRAWING = {
    ("table", "frame"): (sensor_charts, 120),
    ("waveform", "beat"): (alert_strips, 60),
    ("waveform", "window"): (signal_charts, 60),
    ("sequences", "window"): (window_charts, 60),
}


@dataclass(frozen=True)
class AlertCard:
    alert: Alert
    subject: str  # its first sensor, or what it is where the model watches only one thing
    tag: str  # the other of the two
    when: str
    length: str
    lacks_data: bool
    charts: list[Chart]


def make_entries(replay: Replay, clock: Clock) -> list[AlertCard]:
    """Oldest first."""
    kind = replay.recording.stream.descriptor
    draw, most_drawn = _DRAWING[kind.source, kind.row]
    entries = [
        _entry(replay, clock, alert, draw(replay, clock, alert) if rank < most_drawn else [])
        for rank, alert in enumerate(_worst_first(replay.alerts)[:MAX_LISTED])
    ]
    return sorted(entries, key=lambda entry: entry.alert.start)


def _worst_first(alerts: Sequence[Alert]) -> list[Alert]:
    """Kinds take turns, so that one pause is not crowded out by a thousand early beats."""
    by_kind = defaultdict(list)
    for alert in sorted(alerts, key=lambda alert: -alert.peak):
        by_kind[alert.kind].append(alert)
    return list(filter(None, chain.from_iterable(zip_longest(*by_kind.values()))))


def _entry(replay: Replay, clock: Clock, alert: Alert, charts: list[Chart]) -> AlertCard:
    kind, stream = alert.kind.replace("_", " "), replay.recording.stream
    names_sensor = alert.sensors and (stream.descriptor.is_table or len(stream.sensors) > 1)
    subject, tag = (alert.sensors[0].name, kind) if names_sensor else (kind.capitalize(), "")
    length = "" if alert.end is None else clock.length(alert.end - alert.start)
    when = clock.moment(alert.start)
    return AlertCard(alert, subject, tag, when, length, alert.kind in NO_DATA, charts)
