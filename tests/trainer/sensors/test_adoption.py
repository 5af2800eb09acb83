import numpy as np
import pytest

from askance.core.errors import AskanceError
from support.sites import DAY, NAMES, Device, later

BOILER, LOBBY = NAMES.index("boiler"), NAMES.index("lobby")


def days(first, last=None):
    return slice(round(first * DAY), None if last is None else round(last * DAY))


def test_a_lasting_offset_is_still_an_alert_after_retrainings_on_nothing_else():
    device, (times, values) = Device(), later(60)
    values[days(1), LOBBY] += 3
    for start in (0, 20, 40):
        device.feed(times, values, days(start, start + 20))
        examples = device.watcher.examples()
        assert np.isnan(examples["values"][examples["times"] >= times[DAY], LOBBY]).all()
        device.retrain_if_better()
    device.feed(times + 56 * 86400, values, days(4, 6))
    assert [alert.id for alert in device.watcher.open_alerts()] == [device.alerts[0].id]
    assert [told[1:] for told in device.story] == [("lobby", None)]


@pytest.mark.parametrize("first", [DAY, 230], ids=["in this cycle", "in the memory already"])
def test_the_start_of_a_ramp_is_taken_back_out_of_the_memory(first):
    device, (times, values) = Device(), later(3)
    drift = np.clip(4 * (np.arange(len(times)) - first) / DAY, 0, None)
    values[:, LOBBY] += drift
    device.feed(times, values)
    remembered = ~np.isnan(device.watcher.examples()["values"][:, LOBBY])
    assert drift[remembered].max() < 0.5 * drift[times == device.alerts[0].start]
    assert remembered[: first - 50].all()


def test_a_site_wide_change_alerts_is_adopted_aloud_and_is_then_quiet():
    device, (times, values) = Device(), later(14, new_routine_day=1)
    device.feed(times, values, days(0, 3.9))
    assert device.notices == []
    assert np.isnan(device.watcher.examples()["values"][DAY + 24 :, LOBBY]).all()
    device.feed(times, values, days(3.9, 4.5))
    assert device.notices == ["adopted"]
    assert "sensors lasted" in device.watcher.retraining(device.now)
    device.retrain()
    device.feed(times, values, days(4.5))
    assert [(kind, end) for kind, _, end in device.story if end != "merged"] == [
        ("site", "adopted")
    ]


def test_an_adopted_change_is_quiet_with_no_trainer_too():
    device, (times, values) = Device(), later(10, new_routine_day=1)
    results = device.feed(times, values)
    assert results.alarms[days(1.1, 4)].all() and not results.alarms[days(4.5)].any()


def test_three_faulty_sensors_of_twelve_are_never_adopted():
    device, (times, values) = Device(), later(6)
    values[days(1), :3] += 10
    device.feed(times, values)
    assert device.notices == [] and [len(a.sensors) for a in device.watcher.open_alerts()] == [3]


def test_fault_blocks_an_adoption():
    device, (times, values) = Device(), later(7, new_routine_day=1)
    device.feed(times, values, days(0, 2))
    device.judge(device.watcher.open_alerts()[0], "fault")
    assert device.feed(times, values, days(2)).alarms.all()
    assert device.notices == []


@pytest.mark.parametrize("retrained", [False, True])
def test_fault_undoes_an_adoption(retrained):
    device, (times, values) = Device(), later(9, new_routine_day=1)
    device.feed(times, values, days(0, 5))
    if retrained:
        device.retrain()
    device.judge(device.alerts[-1], "fault")
    assert device.notices == ["adopted", "unadopted"]
    assert device.feed(times, values, days(5)).alarms.all()
    examples = device.watcher.examples()
    assert np.isnan(examples["values"][examples["times"] > times[DAY + 6], LOBBY]).all()
    assert len(examples["changes"]) == 0


def test_normal_ends_an_alert_for_good_and_moves_the_expectation():
    device, (times, values) = Device(), later(8)
    values[days(1), BOILER] += 8
    device.feed(times, values, days(0, 1.2))
    device.judge(device.alerts[0], "normal")
    assert "operator" in device.watcher.retraining(device.now)
    device.feed(times, values, days(1.2, 4))
    device.retrain_if_better()
    results = device.feed(times, values, days(4))
    assert device.story == [("jump", "boiler", "normal")]
    assert abs((values[days(4)] - results.expected)[:, BOILER].mean()) < 1


def test_normal_on_an_ended_alert_allows_the_like_but_not_worse():
    device, (times, values) = Device(), later(4)
    for day, size in ((1, 8), (2, 8), (3, 30)):
        values[days(day, day + 0.1), BOILER] += size
    device.feed(times, values, days(0, 1.5))
    device.judge(device.alerts[0], "normal")
    device.feed(times, values, days(1.5))
    assert [alert.start for alert in device.alerts] == [times[DAY], times[3 * DAY]]


def test_normal_on_a_silence_mutes_it_until_the_sensor_has_spoken():
    device, (times, values) = Device(), later(4)
    values[days(0.5, 2), BOILER] = values[days(3), BOILER] = np.nan
    device.feed(times, values, days(0, 1))
    device.judge(device.alerts[0], "normal")
    assert device.watcher.open_alerts() == []
    device.feed(times, values, days(1))
    assert device.story == [("silent", "boiler", "normal"), ("silent", "boiler", None)]


def test_a_verdict_on_an_unknown_alert_names_it():
    with pytest.raises(AskanceError, match="'nonesuch'"):
        Device().watcher.verdict("nonesuch", "normal", 0.0)


def test_a_slow_season_asks_for_retraining_and_raises_no_alert():
    device, (times, values) = Device(), later(44)
    gains = np.random.default_rng(0).choice([-0.4, 0.4], len(NAMES))
    swings = values[days(4)] - values.mean(0)
    values[days(4)] += np.linspace(0, 1, 40 * DAY)[:, None] * gains * swings
    asked = {}
    for day in range(44):
        device.feed(times, values, days(day, day + 1))
        if reason := device.watcher.retraining(device.now):
            asked[day] = reason
            device.retrain_if_better()
    assert min(asked) > 4 and any("times worse" in reason for reason in asked.values())
    assert device.story == []


def test_the_papers_policy_does_learn_a_fault():
    device, (times, values) = Device(memory={"policy": "paper"}), later(4)
    values[days(1), BOILER] += 12
    device.feed(times, values)
    assert device.watcher.retraining(device.now) == "surprise passed the threshold"
    examples = device.watcher.examples()
    assert examples["times"].min() >= times[DAY] and not np.isnan(examples["values"]).any()
    device.retrain()
