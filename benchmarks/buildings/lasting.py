"""Lasting changes in the house: an offset must stay an alert, and a site-wide change must not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from askance.core.settings import WatchSettings
from askance_trainer.recordings.recording import Recording
from benchmarks.buildings.faults import DAY, OUTDOORS, clean_season, size_of
from benchmarks.buildings.product import part, read, run
from benchmarks.table import print_table

WEEK = 7 * DAY


def main() -> None:
    history, season = read("house/history.csv"), clean_season()
    header = ["Sensor", "Offset", "From day", "Open after three weeks", "Retrainings meanwhile"]
    print_table(header, _offsets(history, season))
    header = ["Change", "Alerts", "Adopted after", "Alerts in the next three weeks"]
    print_table(header, _changes(history, season))
    print_table(["Budget", "Allowed", "Alerts without faults"], _budgets(history, season))


def _offsets(history: Recording, season: Recording) -> Iterator[list[object]]:
    names = [name for name in season.stream.sensors if name[0] == "T" and name not in OUTDOORS]
    for index, name in enumerate(names):
        first, offset = (5 + 11 * index) * DAY, 3 * (-1) ** index
        weeks = part(season, slice(first + 3 * WEEK))
        values = weeks.values.copy()
        values[first:, season.stream.sensors.index(name)] += offset
        found = run(history, replace(weeks, values=values), adapt=True)
        began = weeks.times[first]
        lasting = any(
            alert.sensors[0].name == name and alert.end is None and 0 <= alert.start - began < 86400
            for alert in found.alerts
        )
        swaps = sum(notice.kind == "retrained" and notice.time > began for notice in found.notices)
        yield [name, f"{offset:+} C", first // DAY, "yes" if lasting else "no", swaps]


def _changes(history: Recording, season: Recording) -> Iterator[list[object]]:
    weeks, first = part(season, slice(5 * WEEK + 3 * DAY)), 10 * DAY
    sizes = np.array([size_of(name) for name in season.stream.sensors])
    since = np.arange(len(weeks.times))[:, None] - first
    most = np.arange(len(sizes)) % 5 != 0
    changes = {
        "All sensors at once": sizes * (since >= 0),
        "14 of 18 at once": sizes * most * (since >= 0),
        "The temperatures at once": sizes * (sizes == 3) * (since >= 0),
        "14 of 18 over 12 hours": sizes * most * np.clip(since / 72, 0, 1),
    }
    for name, change in changes.items():
        found = run(history, replace(weeks, values=weeks.values + change), adapt=True)
        began = weeks.times[first]
        adopted = max((n.time for n in found.notices if n.kind == "adopted"), default=np.nan)
        during = sum(began <= alert.start <= adopted for alert in found.alerts)
        after = sum(0 < alert.start - adopted <= 21 * 86400 for alert in found.alerts)
        yield [name, during, f"{(adopted - began) / 86400:.1f} days", after]


def _budgets(history: Recording, season: Recording) -> Iterator[list[object]]:
    for budget in ("1/month", "1/week", "3/week", "1/day"):
        settings = WatchSettings.from_plain({"alerts": {"false_alarms": budget}})
        allowed = round(float(np.ptp(season.times)) * (settings.alerts.false_alarms or 0))
        yield [budget, allowed, len(run(history, season, settings, adapt=True).alerts)]


if __name__ == "__main__":
    main()
