"""Whatever an alert says must be true of the readings, at every site that there is data of."""

import re

import numpy as np
import pytest

from askance.core.events import Alert
from askance.core.units import Duration
from benchmarks.buildings.product import trained
from benchmarks.buildings.sites import read_site, with_faults

NUMBER = r"[-+]?\d+(?:\.\d+)?"
FAMILIES = "quiet/*", "events/[3abg]*", "events/nab*", "events/nasa*", "events/s*", "events/[tu]*"


def close(text, value):
    """Whether `text` is `value`, rounded."""
    step = 10.0 ** -len(text.partition(".")[2])
    return abs(float(text) - value) <= 0.51 * step + 1e-6 * abs(value)


def check_sentence(alert, times, readings, period_s):
    """`times` and `readings` are the first sensor's, up to the alert's last word."""
    finding = alert.sensors[0]
    sentence = alert.message.removeprefix(f"{finding.name} ").partition("; ")[0]
    at = int(np.searchsorted(times, finding.time))
    if found := re.fullmatch(rf"read ({NUMBER}), expected ({NUMBER}) to ({NUMBER})", sentence):
        reading, low, high = map(float, found.groups())
        return close(found[1], readings[at]) and not low <= reading <= high
    if found := re.fullmatch(rf"read ({NUMBER}), expected about {NUMBER}", sentence):
        return close(found[1], readings[at])
    if found := re.fullmatch(rf"jumped by ({NUMBER}) to ({NUMBER}), expected .*", sentence):
        return close(found[1], readings[at] - readings[at - 1]) and close(found[2], readings[at])
    length = re.search(rf"(?:for|over) ({NUMBER} (?:days|h|min|s))", sentence)[1]
    length_s, slack_s = Duration.parse(length), 0.051 * Duration.parse("1" + length.split()[1])
    if found := re.match(rf"read ({NUMBER}) without a change", sentence):
        still = readings[(times > finding.time - length_s + slack_s) & (times <= finding.time)]
        return close(found[1], readings[at]) and (still == readings[at]).all()
    # Some run of readings of that length, which holds the one that is named, must fit the rest.
    for last in range(at, np.searchsorted(times, finding.time + length_s + slack_s)):
        lengths_s = times[last] - times[: at + 1] + period_s
        for first in np.flatnonzero(np.abs(lengths_s - length_s) <= slack_s + period_s / 10):
            run = readings[first : last + 1]
            if found := re.match(rf"averaged ({NUMBER})", sentence):
                fits = close(found[1], run.mean())
            elif found := re.search(rf"changing by ({NUMBER})", sentence):
                fits = close(found[1], np.abs(np.diff(run)).mean())
            else:
                found = re.search(rf"between ({NUMBER}) and ({NUMBER})", sentence)
                fits = close(found[1], run.min()) and close(found[2], run.max())
            if fits:
                return True
    return False


@pytest.mark.parametrize("family", FAMILIES)
def test_every_alert_is_true_of_the_readings(data, family):
    checked = 0
    for site in sorted((data / "sites").glob(family)):
        history, later = read_site(site)
        if "quiet" in family:
            later = with_faults(history, later, np.random.default_rng(0))[0]
        replay = trained(history, model="sae" if "quiet" in family else "linear", epochs=1)(later)
        columns = dict(zip(replay.recording.stream.sensors, replay.recording.values.T, strict=True))
        for alert in replay.results.events:
            if not isinstance(alert, Alert) or alert.kind in ("silent", "invalid"):
                continue
            assert later.times[0] <= alert.since <= alert.start
            for finding in alert.sensors:
                reading = columns[finding.name][np.searchsorted(later.times, finding.time)]
                assert finding.observed == pytest.approx(reading, rel=1e-6)
                if finding.low is not None:
                    assert not finding.low <= finding.observed <= finding.high
                    known = history.values[:, history.stream.sensors.index(finding.name)]
                    assert finding.low >= 0 or np.nanmin(known) < 0
            readings = columns[alert.sensors[0].name].astype(float)
            read = np.isfinite(readings)
            is_true = check_sentence(
                alert, later.times[read], readings[read], later.stream.period_s
            )
            assert is_true, (site.name, alert.message, alert.sensors[0])
            checked += 1
    assert checked > 20
