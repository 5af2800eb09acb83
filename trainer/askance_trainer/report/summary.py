"""The figures at the top of the page, and the table of what was read."""

from dataclasses import dataclass

import numpy as np

from askance_trainer.replay.run import Replay
from askance_trainer.report import chart
from askance_trainer.report.chart import Chart, Scale
from askance_trainer.report.clock import Axis, Clock
from askance_trainer.report.timeline import alerts_by_sensor

_SAMPLE_ROWS = 20_000  # for a median and a small picture
_PICTURE_STRIPS = 6000  # shared among all sensors


@dataclass(frozen=True)
class Figure:
    value: str
    label: str
    style: str = ""


@dataclass(frozen=True)
class SensorRow:
    name: str
    present: float  # the share of rows that hold a reading
    read: float | None  # the share in which it was selected, under a read budget
    low: float
    median: float
    high: float
    alerts: int
    picture: Chart


def percent(share: float) -> str:
    """Never 0% or 100% unless it is.

    >>> [percent(share) for share in (0, 0.00001, 0.234, 0.99999, 1)]
    ['0%', '<0.1%', '23.4%', '>99.9%', '100%']
    """
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{round(100 * share, 1):g}%"


def figures(replay: Replay) -> list[Figure]:
    results, kind = replay.results, replay.recording.stream.descriptor
    alerts, rows = len(replay.alerts), max(len(results), 1)
    still_open = sum(alert.end is None for alert in replay.alerts)
    retrainings = sum(notice.kind == "retrained" for notice in replay.notices)
    alarmed = results.alarms.sum()
    found = [
        Figure(
            f"{alerts:,}",
            _plural("alert", alerts) + (f", {still_open:,} still open" if still_open else ""),
            "bad" if alerts else "good",
        ),
        Figure(f"{len(results):,}", f"{kind.row}s"),
        Figure(
            percent(alarmed / rows), f"abnormal ({alarmed:,})" if kind.scores_beats else "in alarm"
        ),
        Figure(percent(_unassessed(replay)), "not assessed"),
        Figure(f"{retrainings:,}", _plural("retraining", retrainings)),
    ]
    rates = results.columns.get("rate_bpm", np.empty(0))
    if np.isfinite(rates).any():
        found.insert(2, Figure(f"{np.nanmedian(rates):.0f}", "a minute, median"))
    if results.reads is not None:
        found.append(Figure(percent(results.reads.mean()), "of readings taken"))
    return found


def sensor_rows(replay: Replay, clock: Clock) -> list[SensorRow]:
    """Those with the most alerts first."""
    recording, reads = replay.recording, replay.results.reads
    names = recording.stream.sensors
    alert_counts = alerts_by_sensor(replay)
    sampled = slice(None, None, len(recording.times) // _SAMPLE_ROWS + 1)
    places = Axis.whole(clock).place(recording.times[sampled])
    strips = min(max(_PICTURE_STRIPS // len(names), 25), 150)
    rows = []
    for index, name in enumerate(names):
        values = recording.values[:, index]
        known, sample = np.isfinite(values), values[sampled]
        sample = np.where(np.isfinite(sample), sample, np.nan)
        rows.append(
            SensorRow(
                name,
                float(known.mean()),
                None if reads is None else float(reads[:, index].mean()),
                float(values.min(where=known, initial=np.inf)),
                float(np.nanmedian(sample)) if np.isfinite(sample).any() else np.nan,
                float(values.max(where=known, initial=-np.inf)),
                alert_counts[name],
                Chart(
                    name,
                    [("spark", chart.line(places, Scale.around(sample).place(sample), strips))],
                ),
            )
        )
    return sorted(rows, key=lambda row: -row.alerts)


def _unassessed(replay: Replay) -> float:
    """For an ECG a share of the time, since a stretch that cannot be assessed has no beats."""
    results, times = replay.results, replay.recording.times
    if not replay.recording.stream.descriptor.scores_beats:
        return float(np.isnan(results.scores).mean()) if len(results) else 1.0
    if not len(results):
        return 1.0
    lost = (alert for alert in replay.alerts if alert.kind == "cannot_assess")
    lost_s = sum(max((alert.end or times[-1]) - alert.start, 0) for alert in lost)
    return min(float(lost_s / (times[-1] - times[0])), 1.0)


def _plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"
