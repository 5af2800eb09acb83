import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from askance import AskanceError, Monitor
from askance.adapters.models import load_model
from askance_trainer.cli.replay import command as replay_command
from askance_trainer.cli.train import command as train_command
from support import office, sites

BROKEN = sites.NAMES[0]


@pytest.fixture(scope="module")
def readings():
    """Two days, with the first sensor far too high in rows 100 to 139."""
    times, values = sites.later(2)
    values = values.copy()
    values[100:140, 0] += 500
    return times, values


def raised(events):
    return {(e.kind == "limit", e.sensors[0].name) for e in events if hasattr(e, "sensors")}


def test_a_monitor_learns_nothing_from_maintenance_in_which_a_limit_still_alerts(readings):
    times, values = readings
    model, limits = load_model(office.model_file()), {BROKEN: {"max": 400}}
    plain, paused = Monitor(model, limits=limits), Monitor(model, limits=limits)
    assert {(False, BROKEN), (True, BROKEN)} <= raised(plain.push_batch(values, times).events)
    paused.start_maintenance("400m", times[0], by="ann", sensors=[BROKEN], start=times[100])
    results = [paused.push(row, float(time)) for row, time in zip(values, times, strict=True)]
    assert raised(event for result in results for event in result.events) == {(True, BROKEN)}
    examples = paused._watcher.examples()
    during = np.isin(examples["times"], times[100:140])
    assert during.sum() == 40 and np.isnan(examples["values"][during, 0]).all()
    with pytest.raises(AskanceError, match="does not know a sensor"):
        Monitor(model, limits={"nope": {"max": 1}})


def test_a_monitor_acknowledges_and_snoozes(readings):
    times, values = readings
    monitor = Monitor(load_model(office.model_file()))
    monitor.push_batch(values[:110], times[:110])
    (alert,) = monitor.alerts
    monitor.acknowledge(alert.id, times[109], by="ann")
    monitor.snooze(alert.id, "10m", times[109], by="ann")
    assert monitor.alerts[0].snoozed_until == times[110]
    (update,) = monitor.push(values[110], float(times[110])).events
    assert (update.id, update.acknowledged_by, update.snoozed_until) == (alert.id, "ann", None)


def test_replay_keeps_limits_through_a_verdict_a_budget_and_maintenance(readings, tmp_path):
    times, values = readings
    table = pd.DataFrame(values, pd.to_datetime(times, unit="s"), sites.NAMES)
    table.to_csv(tmp_path / "data.csv", index_label="time")
    (tmp_path / "site.model").write_bytes(office.model_file())
    (tmp_path / "site.yaml").write_text(f"sensors: {{{BROKEN}: {{limit: {{max: 400, for: 20m}}}}}}")
    line = (
        f"{tmp_path}/site.model {tmp_path}/data.csv --config {tmp_path}/site.yaml "
        f"--alerts {tmp_path}/alerts.jsonl --report {tmp_path}/report.html --read-fraction 0.25 "
        f"--maintenance {BROKEN}=8h@16h --verdict {BROKEN}=normal@18h"
    )
    done = CliRunner().invoke(replay_command, line.split(), catch_exceptions=False)
    assert "cannot be called normal" in done.output
    alerts = map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines())
    (alert,) = (alert for alert in alerts if alert["sensors"][0]["name"] == BROKEN)
    assert (alert["kind"], alert["outcome"]) == ("limit", "recovered")
    assert pd.Timestamp(alert["start"]).timestamp() == times[102]
    assert "above its limit of 400" in (tmp_path / "report.html").read_text()


def test_train_takes_a_sensor_with_no_history_and_replay_learns_it(tmp_path):
    times, values = sites.later(12)
    table = pd.DataFrame(values[:, :4], pd.to_datetime(times, unit="s"), [*"abcd"])
    table[: 5 * sites.DAY].to_csv(tmp_path / "history.csv", index_label="time")
    later = table[5 * sites.DAY :].assign(new=table["b"] + 3, added=table["c"] + 9)
    later.loc[later.index[60:70], "added"] += 900
    later.drop(columns="d").rename(columns={"a": "z"}).to_csv(
        tmp_path / "later.csv", index_label="t"
    )
    first, second = tmp_path / "first.yaml", tmp_path / "second.yaml"
    kept = "b: {topic: b}, c: {topic: c}, new: {topic: n}"
    first.write_text(f"sensors: {{a: {{topic: a}}, {kept}, d: {{topic: d}}}}")
    second.write_text(
        f"sensors: {{added: {{topic: e}}, z: {{topic: a, renamed_from: a}}, {kept}}}\n"
        "detection: {learn_for: 2d}"
    )

    def run(command, line):
        done = CliRunner().invoke(command, line.split(), catch_exceptions=False)
        return done.output

    said = run(train_command, f"{tmp_path}/history.csv -o {tmp_path}/m --config {first}")
    assert "Taken as new, since the config's sensor new has no column" in said
    line = f"{tmp_path}/m {tmp_path}/later.csv --config {second} --report {tmp_path}/report.html"
    for more in ("--adapt", f"--read-fraction 0.5 --estimates {tmp_path}/estimates.csv"):
        said = run(replay_command, f"{line} {more}")
        assert "added reached" in said and "is silent" not in said and "without 'd'" in said
        assert ("retrained because there is enough data to learn added" in said) == (
            more == "--adapt"
        )
