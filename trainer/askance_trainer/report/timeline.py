"""The whole replay at a glance: lanes that share one time axis."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from askance.core.arrays import Array
from askance.core.events import Alert
from askance_trainer.replay.run import Replay
from askance_trainer.report import chart
from askance_trainer.report.chart import Buckets, Chart, Mark, Scale, Tick, number
from askance_trainer.report.clock import Axis, Clock

STRIPS = 500
MAX_LANES = 24
MAX_MARKS = 400
_ROW_STRIPS = 250
_BEATS_A_STRIP = 12  # enough for a share of them to mean something
_SURPRISE_LEVELS = (0.5, 0.75, 1.0, 2.0)
_READ_LEVELS = (0.0, 0.25, 0.5, 0.75)
_SCORE_TICKS = (0, 1, 3, 10, 30, 100)
# Alerts about the lack of readings, which are drawn apart from those about the readings.
NO_DATA = ("silent", "invalid", "cannot_assess")


@dataclass(frozen=True)
class Timeline:
    alerts: Chart
    score: Chart
    more: list[Chart]  # the heart rate and the like
    surprise: list[Chart]  # one thin lane for each of the most surprising sensors
    reads: list[Chart]  # the same sensors, under a read budget
    ticks: list[Tick]
    readout: list[str]  # what the pointer shows over each strip


def make_timeline(replay: Replay, clock: Clock, linked: Collection[str]) -> Timeline:
    """`linked` are the ids of the alerts that the page has an entry for."""
    axis, results = Axis.whole(clock), replay.results
    places = axis.place(results.times)
    fine, coarse = (Buckets(places, _strips(places, most)) for most in (STRIPS, _ROW_STRIPS))
    surprise, reads = _sensor_lanes(replay, coarse)
    return Timeline(
        Chart("Alerts", [], marks=list(_alert_marks(replay, axis, linked))),
        _score(replay, fine, axis),
        list(_heart(replay, places)) if replay.recording.stream.descriptor.scores_beats else [],
        surprise,
        reads,
        axis.ticks(9),
        _readout(replay, fine, axis),
    )


def alert_span(alert: Alert, axis: Axis, link: str = "") -> Mark:
    start, end = axis.place(np.array([alert.start, np.inf if alert.end is None else alert.end]))
    title = f"{axis.clock.moment(alert.start)}: {alert.message}" if link else ""
    style = "span gap" if alert.kind in NO_DATA else "span"
    return Mark(style, float(start), float(end - start), title=title, link=link)


def _strips(places: Array, most: int) -> int:
    """No more strips than leaves a row for each, where the rows come at their usual pace."""
    steps = np.diff(places)
    return (
        int(np.clip(round(1 / max(np.quantile(steps, 0.99), 1e-9), 3), 1, most))
        if len(steps)
        else 1
    )


def _alert_marks(replay: Replay, axis: Axis, linked: Collection[str]) -> Iterator[Mark]:
    """Where alerts are too many to draw, those that start at one spot share a mark."""
    taken = set()
    for alert in sorted(replay.alerts, key=lambda alert: alert.id not in linked):
        mark = alert_span(alert, axis, f"alert-{alert.id}" if alert.id in linked else "")
        spot = (mark.style, round(mark.at * MAX_MARKS), mark.width > 2 / MAX_MARKS)
        if len(replay.alerts) <= MAX_MARKS or spot not in taken:
            taken.add(spot)
            yield mark


def _score(replay: Replay, buckets: Buckets, axis: Axis) -> Chart:
    alarms = replay.results.alarms
    scores = np.log1p(np.clip(replay.results.scores, 0, _SCORE_TICKS[-1]))
    top = 1.1 * np.nanmax(scores, initial=np.log1p(2))
    calm = buckets.reduce(np.fmax, np.where(alarms, np.nan, scores / top))
    alarming = np.where(alarms, scores / top, np.nan)
    highest, floors = buckets.reduce(np.fmax, alarming), None
    if replay.recording.stream.descriptor.scores_beats:
        # Abnormal beats come among normal ones, and bars from zero would hide those.
        floors = buckets.reduce(np.fmin, alarming) - 0.03
    paths = [
        ("void", chart.cells(np.isnan(calm) & np.isnan(highest))),
        ("calm", chart.bars(calm)),
        ("alarm", chart.bars(highest, floors)),
        ("level", chart.line(np.array([0.0, 1.0]), np.full(2, np.log1p(1) / top))),
    ]
    ticks = [Tick(np.log1p(s) / top, str(s)) for s in _SCORE_TICKS if np.log1p(s) < top]
    swaps = (notice for notice in replay.notices if notice.kind == "retrained")
    spots = {round(float(axis.place(notice.time)) * MAX_MARKS): notice for notice in swaps}
    marks = [
        Mark(
            "swap", at / MAX_MARKS, title=f"{axis.clock.moment(n.time)}: {n.message}", link="models"
        )
        for at, n in spots.items()
    ]
    return Chart("Score", paths, y_ticks=ticks, marks=marks)


def _heart(replay: Replay, places: Array) -> Iterator[Chart]:
    results = replay.results
    if not len(results):
        return
    buckets = Buckets(places, _strips(places, min(STRIPS, len(places) // _BEATS_A_STRIP + 2)))
    rate = results.columns["rate_bpm"]
    low, high = buckets.reduce(np.fmin, rate), buckets.reduce(np.fmax, rate)
    scale, x = Scale.around(low, high), buckets.middles
    paths = [
        ("range", chart.band(x, scale.place(low), scale.place(high), STRIPS)),
        ("observed", chart.line(x, scale.place(buckets.mean(rate)), STRIPS)),
    ]
    yield Chart("Beats a minute", paths, y_ticks=scale.ticks(3))
    percent = 100 * buckets.mean(results.alarms)
    scale = Scale(0, 1.1 * max(np.nanmax(percent), 10))
    yield Chart("% abnormal", [("share", chart.bars(scale.place(percent)))], [], scale.ticks(3))


def _sensor_lanes(replay: Replay, buckets: Buckets) -> tuple[list[Chart], list[Chart]]:
    results, names = replay.results, replay.recording.stream.sensors
    if results.surprise is None or len(names) == 1:
        return [], []
    surprise = buckets.reduce(np.fmax, results.surprise)
    shown = _most_surprising(replay, surprise)
    lanes = [_heat(names[at], surprise[:, at], _SURPRISE_LEVELS, "heat") for at in shown]
    if results.reads is None:
        return lanes, []
    shares = {names[at]: buckets.mean(results.reads[:, at]) for at in shown}
    return lanes, [_heat(name, share, _READ_LEVELS, "read") for name, share in shares.items()]


def alerts_by_sensor(replay: Replay) -> Counter[str]:
    """How many alerts name each sensor first."""
    return Counter(alert.sensors[0].name for alert in replay.alerts if alert.sensors)


def _most_surprising(replay: Replay, surprise: Array) -> list[int]:
    """Those named by the most alerts come first; they are drawn in the recording's order."""
    names = replay.recording.stream.sensors
    alert_counts = alerts_by_sensor(replay)
    peaks = np.nanmax(surprise, axis=0, initial=0)
    ranked = sorted(
        range(len(names)), key=lambda index: (-alert_counts[names[index]], -peaks[index])
    )
    return sorted(ranked[:MAX_LANES])


def _heat(name: str, values: Array, levels: tuple[float, ...], style: str) -> Chart:
    shade = np.searchsorted(levels, np.nan_to_num(values))
    paths = [(f"{style}{n}", chart.cells(shade == n)) for n in range(1, len(levels) + 1)]
    return Chart(name, [("void", chart.cells(np.isnan(values))), *paths])


def _readout(replay: Replay, buckets: Buckets, axis: Axis) -> list[str]:
    results = replay.results
    peaks = buckets.reduce(np.fmax, results.scores)
    details = [""] * buckets.count
    if "rate_bpm" in results.columns:
        rates = buckets.mean(results.columns["rate_bpm"])
        details = [f" · {rate:.0f} a minute" if np.isfinite(rate) else "" for rate in rates]
    elif results.surprise is not None and results.surprise.shape[1] > 1:
        worst = np.nan_to_num(buckets.reduce(np.fmax, results.surprise)).argmax(axis=1)
        details = [f" · {replay.recording.stream.sensors[index][:60]}" for index in worst]
    times = axis.time(np.arange(buckets.count) / buckets.count)
    return [
        f"{axis.clock.moment(time)} · "
        + ("not assessed" if np.isnan(peak) else f"score {number(peak, 3)}{detail}")
        for time, peak, detail in zip(times, peaks, details, strict=True)
    ]
