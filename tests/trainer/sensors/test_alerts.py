import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.protocol.packing import pack, unpack
from support.sites import DAY, NAMES, Device, later

BOILER, LOBBY, POWER = map(NAMES.index, ("boiler", "lobby", "power"))
FAULT = slice(DAY, 2 * DAY)


def troubled():
    """Five days with an offset, a stuck sensor, a silence, gaps and a change of routine."""
    times, values = later(5, new_routine_day=3)
    values[100:200, BOILER] += 8
    values[150:300, LOBBY] = values[150, LOBBY]
    values[250:290, POWER] = np.nan
    values[320:340:3, :5] = np.nan
    return times, values


def test_an_ordinary_week_is_quiet_and_mostly_as_expected():
    device, (times, values) = Device(), later(7)
    results = device.feed(times, values)
    assert device.story == [] and results.scores.max() < 1
    assert (np.abs(values - results.expected) <= results.tolerance).mean() > 0.95


@pytest.mark.parametrize(
    ("kinds", "spoil"),
    [
        ({"jump"}, lambda x: x + 5),
        ({"drift", "routine_drift"}, lambda x: x - np.linspace(0, 4, len(x))),
        ({"stuck", "drift", "routine_drift", "level"}, lambda x: 0 * x + x[0]),
    ],
    ids=["offset", "ramp", "stuck"],
)
def test_a_fault_is_one_alert_that_names_its_sensor_and_ends_with_it(kinds, spoil):
    device, (times, values) = Device(), later(3)
    values[FAULT, LOBBY] = spoil(values[FAULT, LOBBY])
    results = device.feed(times, values)
    (alert,) = device.alerts
    assert (alert.sensors[0].name, alert.outcome) == ("lobby", "recovered")
    assert alert.kind in kinds
    assert times[DAY] <= alert.start < times[2 * DAY] <= alert.end < times[2 * DAY + 80]
    assert results.alarms.tolist() == ((times >= alert.start) & (times <= alert.end)).tolist()


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_sensor_does_not_raise_an_alert_for_each_jump(size, seed):
    device, (times, values) = Device(), later(3)
    values[FAULT, LOBBY] += np.random.default_rng(seed).normal(0, size, DAY)
    device.feed(times, values)
    assert [name for _, name, _ in device.story] in (["lobby"], ["lobby"] * 2)
    assert times[2 * DAY] <= device.alerts[-1].end < times[2 * DAY + 96]


def test_an_alert_says_what_was_read_what_was_expected_and_since_when():
    device, (times, values) = Device(), later(2)
    before, truth = values[-13:-11, BOILER]
    values[-12:, BOILER] += 12
    device.feed(times, values)
    (alert,) = device.watcher.open_alerts()
    assert alert.sensors[0].observed == pytest.approx(truth + 12)
    assert alert.sensors[0].expected == pytest.approx(before)
    assert alert.since == alert.sensors[0].time == times[-12]
    assert re.fullmatch(
        r"boiler jumped by \+1\d.\d to [\d.]+, expected [\d.]+ to [\d.]+", alert.message
    )


@pytest.mark.parametrize("size", [10, 1e9])
def test_two_faults_are_two_alerts_and_drag_no_neighbour_in(size):
    device, (times, values) = Device(), later(3)
    values[FAULT, BOILER] += 2 * size
    values[DAY + 36 : 2 * DAY, LOBBY] += size
    results = device.feed(times, values)
    assert sorted(name for _, name, _ in device.story) == ["boiler", "lobby"]
    assert np.delete(results.surprise, [BOILER, LOBBY], 1).max() < 1


def test_faults_that_begin_together_are_one_alert_and_an_update_names_the_one_left():
    device, (times, values) = Device(), later(4)
    values[FAULT, LOBBY] += 30
    values[DAY : 3 * DAY, BOILER] += 20
    device.feed(times, values)
    named = [[finding.name for finding in event.sensors] for event in device.events]
    assert named == [["lobby", "boiler"], ["boiler"], ["lobby", "boiler"]]


def test_a_working_day_on_a_sunday_is_unusual_although_the_sensors_agree():
    device, (times, values) = Device(), later(7)
    values[6 * DAY :] = values[4 * DAY : 5 * DAY]
    device.feed(times, values)
    assert device.story[-1][0] == "site"
    assert all(alert.start > times[6 * DAY] for alert in device.alerts)


@pytest.mark.parametrize(("kind", "reading"), [("silent", np.nan), ("invalid", np.inf)])
def test_a_sensor_with_no_readings_is_its_own_alert_and_no_alarm(kind, reading):
    device, (times, values) = Device(), later(3)
    values[FAULT, POWER] = reading
    results = device.feed(times, values)
    assert device.story == [(kind, "power", "recovered")]
    assert device.alerts[0].sensors[0].observed is None
    assert not results.alarms.any() and np.isfinite(results.scores).all()


def test_a_dead_gateway_is_one_alert_and_has_no_score():
    device, (times, values) = Device(), later(3)
    values[FAULT] = np.nan
    results = device.feed(times, values)
    assert [len(alert.sensors) for alert in device.alerts] == [len(NAMES)]
    assert np.isnan(results.scores[FAULT]).all()


def test_sensors_that_start_one_by_one_or_skip_readings_raise_nothing():
    device, (times, values) = Device(), later(4)
    values[np.random.default_rng(0).random(values.shape) < 0.15] = np.nan
    values[60:66][np.arange(6)[:, None] < np.arange(len(NAMES)) // 2] = np.nan
    device.feed(times, values, slice(60, None))
    assert device.story == []


def test_unread_values_are_never_looked_at_and_are_not_silence():
    (times, values), unread = later(1), np.zeros((DAY, len(NAMES)), bool)
    unread[40:, BOILER] = True
    device, spoilt = Device(), np.where(unread, 1e6, values)
    results = device.watcher.feed(spoilt, times, unread)
    assert results.events == [] and np.isnan(results.surprise[unread]).all()


def test_a_larger_budget_and_more_alertness_both_raise_the_scores():
    scores = [
        np.median(Device(alerts=alerts).feed(*later(2)).scores)
        for alerts in ({"false_alarms": "1/year"}, {}, {"alertness": 1.5})
    ]
    assert scores[0] < scores[1] < scores[2]


def test_only_the_signs_watched_for_raise_alerts():
    device, (times, values) = Device(detection={"watch_for": ["stuck"]}), troubled()
    device.feed(times, values)
    assert {kind for kind, _, _ in device.story} == {"stuck", "silent"}


def test_push_and_feed_agree():
    (times, values), whole, single = troubled(), Device(), Device()
    results = whole.feed(times, values)
    pushed = [single.watcher.push(*frame) for frame in zip(values, times, strict=True)]
    np.testing.assert_allclose([row.score for row in pushed], results.scores, rtol=2e-3, atol=2e-3)
    assert [row.alarm for row in pushed] == results.alarms.tolist()
    assert [e.id for row in pushed for e in row.events] == [e.id for e in results.events]


@settings(max_examples=15, deadline=None)
@given(st.lists(st.integers(1, 5 * DAY - 1), min_size=1, max_size=3, unique=True))
def test_restarts_at_any_frame_change_nothing(cuts):
    (times, values), whole = troubled(), Device()
    wanted = whole.feed(times, values)
    device, scores = Device(), []
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), len(times)], strict=True):
        scores += device.feed(times, values, slice(start, stop)).scores.tolist()
        saved = [unpack(pack(s), dict) for s in (device.watcher.state(), device.watcher.memory())]
        device.watcher = Device().watcher
        device.watcher.restore(*saved)
    np.testing.assert_allclose(scores, wanted.scores, rtol=2e-3, atol=2e-3)
    assert [(a.id, a.end) for a in device.alerts] == [(a.id, a.end) for a in whole.alerts]


def test_an_open_alert_outlives_a_restart_that_lost_the_memory():
    device, (times, values) = Device(), later(3)
    values[100:200, BOILER] += 8
    device.feed(times, values, slice(150))
    state, device.watcher = unpack(pack(device.watcher.state()), dict), Device().watcher
    device.watcher.restore(state, None)
    assert [alert.id for alert in device.watcher.open_alerts()] == [device.alerts[0].id]
    device.feed(times, values, slice(150, None))
    assert device.story == [("jump", "boiler", "recovered")]


def test_a_clock_that_stands_still_or_goes_back_gives_distinct_well_formed_alerts():
    device, (times, values) = Device(detection={"watch_for": ["level"]}), later(2)
    times, values = times[:160], values[:160]
    values[:] = values[0] + np.random.default_rng(0).normal(0, 0.05, values.shape)
    values[2:6, BOILER] += 30
    values[60:70, BOILER] += 30
    times[:] = np.where(np.arange(160) < 65, times[0], times[0] - 600)
    device.feed(times, values)
    assert len(device.alerts) == 2 and all(alert.end >= alert.start for alert in device.alerts)
