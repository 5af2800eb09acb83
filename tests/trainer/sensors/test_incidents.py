"""What an operator must be told about, and what must not wake them, in an office with plant."""

import functools

import numpy as np
import pytest

from askance.core.events import Alert
from askance.core.model import Stream
from askance.core.settings import WatchSettings
from askance_trainer.demo import building
from askance_trainer.fitting.settings import TrainingSettings
from askance_trainer.recordings.recording import Recording
from askance_trainer.training import train_model
from support.sites import DAY, Device

NAMES = (*building.SENSORS, "freezer", "compressor", "pump", "sockets", "door", "leak", "wind")
ROOMS = ("supply_air", "lobby", "office_east", "office_west", "meeting_room")
HOUR, HISTORY = DAY // 24, 21 * DAY
STREAM = Stream(
    "sensors",
    NAMES,
    600.0,
    kinds={"door": "state", "leak": "state", "wind": "angle"},
    units={"freezer": "°C"},
)


def freezer(count, rng, period=5.3):
    """A sawtooth between the thermostat's two points, and the power that makes it."""
    phase = np.cumsum(rng.normal(1, 0.03, count)) / period % 1
    cooling = phase < 0.35
    cold = np.where(cooling, phase / 0.35, (1 - phase) / 0.65)
    return -17 - 3 * cold, np.where(cooling, rng.normal(90, 2, count), 1)


@functools.cache
def site():
    rng = np.random.default_rng(0)
    times, office = building.simulate(21 + 14)
    count, awake = len(times), np.arange(len(times)) % DAY > 7 * HOUR
    running = np.convolve(rng.random(count) < 0.05, [1, 1], "same") > 0
    plant = [
        *freezer(count, rng),
        running * rng.normal(600, 8, count),
        rng.normal(200, 20, count)
        + awake * (rng.random(count) < 0.2) * rng.exponential(900, count),
        awake * (rng.random(count) < 0.05),
        np.zeros(count),
        rng.normal(0, 12, count) % 360,
    ]
    values = np.column_stack([office, *plant]).round(2)
    history = Recording("site", STREAM, times[:HISTORY], values[:HISTORY])
    return (
        times[HISTORY:],
        values[HISTORY:],
        train_model([history], WatchSettings(), TrainingSettings()).data,
    )


class Trial(Device):
    """Frames are counted from the end of the history."""

    def __init__(self):
        self.times, values, model_file = site()
        self.values, self.done = values.copy(), 0
        super().__init__(model_file)

    def __getitem__(self, name):
        return self.values[:, NAMES.index(name)]

    def run(self, until=None):
        """As a live device would, with retraining."""
        for start in range(self.done, until or len(self.times), DAY):
            self.done = min(start + DAY, until or len(self.times))
            self.feed(self.times, self.values, slice(start, self.done))
            if self.watcher.retraining(self.now):
                self.retrain_if_better()

    def raised(self, first, within, *names):
        start, end = self.times[[first, first + within]]
        return [a for a in self.alerts if start <= a.start <= end and a.sensors[0].name in names]

    def open_at(self, frame, *names):
        time = self.times[frame]
        current = [a for a in self.alerts if a.start <= time < (a.end or np.inf)]
        return [a for a in current if {finding.name for finding in a.sensors} & set(names)]


@pytest.fixture
def trial():
    return Trial()


def approach(count, lag):
    return 1 - np.exp(-np.arange(count) / lag)


def test_lamps_doors_pumps_and_a_north_wind_are_ordinary(trial):
    trial.run()
    assert trial.story == []


@pytest.mark.parametrize(("lag", "within"), [(10 * HOUR, 6 * HOUR), (2 * DAY, DAY)])
def test_a_site_that_cools_together_is_one_alert_and_is_never_learned(trial, lag, within):
    for name in ROOMS:
        trial[name][DAY : 8 * DAY] -= 12 * approach(7 * DAY, lag)
    trial.run()
    (alert,) = trial.alerts
    assert trial.raised(DAY, within, *ROOMS) and alert.outcome == "recovered"
    assert alert.severity == "critical" and {*ROOMS} <= {finding.name for finding in alert.sensors}
    assert trial.open_at(8 * DAY - 1, *ROOMS) and not trial.open_at(9 * DAY, *ROOMS)
    assert np.nanmin(trial.watcher.examples()["values"][:, NAMES.index("lobby")]) > 13


def test_a_dead_freezer_is_soon_raised_and_stays_open(trial):
    trial["freezer"][DAY:] += 35 * approach(13 * DAY, 8 * HOUR)
    trial["compressor"][DAY:] = 1
    trial.run()
    assert trial.raised(DAY, 2 * HOUR, "freezer") and trial.open_at(-1, "freezer")
    assert len(trial.alerts) <= 2 and "°C" in trial.alerts[0].message


def test_a_cleaning_that_was_called_normal_does_not_hide_a_dead_freezer(trial):
    trial["freezer"][DAY : DAY + 4 * HOUR] += np.linspace(2, 28, 4 * HOUR)
    trial["freezer"][5 * DAY :] += 35 * approach(9 * DAY, 8 * HOUR)
    trial["compressor"][5 * DAY :] = 1
    trial.run(DAY + 3 * HOUR)
    trial.judge(trial.alerts[0], "normal")
    trial.run()
    assert not trial.open_at(3 * DAY, "freezer")
    assert trial.raised(5 * DAY, 6 * HOUR, "freezer", "compressor")


def test_slow_cycles_over_the_usual_range_are_a_pattern(trial):
    rows = slice(DAY, 3 * DAY)
    trial["freezer"][rows], trial["compressor"][rows] = freezer(
        2 * DAY, np.random.default_rng(1), 13
    )
    trial.run(4 * DAY)
    assert [alert.kind for alert in trial.raised(DAY, 12 * HOUR, "freezer", "compressor")] == [
        "pattern"
    ]


def test_a_pump_that_starts_and_stops_every_frame_is_one_alert(trial):
    trial["pump"][DAY : 3 * DAY] = np.arange(2 * DAY) % 2 * 600
    trial.run(4 * DAY)
    assert trial.raised(DAY, 3 * HOUR, "pump") and len(trial.alerts) == 1


def test_a_load_that_never_stops_is_never_adopted(trial):
    trial["sockets"][DAY:] += 1000
    trial.run()
    assert trial.raised(DAY, DAY, "sockets") and trial.open_at(-1, "sockets")


@pytest.mark.parametrize("test_frames", [3, 2 * DAY], ids=["a brief test", "a long one"])
def test_a_leak_test_that_was_called_normal_neither_inverts_nor_blinds(trial, test_frames):
    trial["leak"][DAY : DAY + test_frames] = trial["leak"][6 * DAY] = 1
    trial.run(DAY + 1)
    trial.judge(trial.alerts[0], "normal")
    trial.run()
    assert [alert.start for alert in trial.alerts] == trial.times[[DAY, 6 * DAY]].tolist()


def test_a_gross_fault_is_raised_however_often_it_returns(trial):
    starts = DAY // 2 + DAY * np.arange(13)
    trial["freezer"][starts] += 20
    trial["leak"][starts + 6 * HOUR] = 1
    trial.run()
    assert {*trial.times[starts], *trial.times[starts + 6 * HOUR]} <= {
        a.start for a in trial.alerts
    }


def test_a_fault_during_a_site_wide_change_is_an_alert_of_its_own(trial):
    for name in ROOMS:
        trial[name][DAY:] += 2
    trial["lobby"][3 * DAY :] += 15
    trial.run()
    assert trial.raised(3 * DAY, 1, "lobby") and trial.open_at(-1, "lobby")


def test_one_wild_reading_during_a_mild_change_poisons_nothing(trial):
    for name in ROOMS:
        trial[name][DAY:] += 2
    trial["lobby"][2 * DAY] = 65535
    trial["lobby"][11 * DAY : 12 * DAY] += 8
    trial.run()
    assert not trial.open_at(10 * DAY, *ROOMS) and trial.raised(11 * DAY, HOUR, "lobby")


def test_time_with_no_readings_does_not_age_a_change(trial):
    for name in ROOMS:
        trial[name][DAY : DAY + 2 * HOUR] -= 6
        trial[name][9 * DAY : 9 * DAY + 6 * HOUR] -= 6
    trial.values[DAY + 2 * HOUR : 5 * DAY] = np.nan
    trial.run()
    assert "adopted" not in trial.notices and not trial.open_at(7 * DAY, *ROOMS)
    assert trial.raised(9 * DAY, HOUR, *ROOMS)


def test_a_state_that_is_left_alone_is_not_stuck_but_a_door_left_open_is_raised(trial):
    trial["door"][:] = 0
    trial["door"][10 * DAY : 11 * DAY] = 1
    trial.run()
    (alert,) = trial.alerts
    assert trial.raised(10 * DAY, 6 * HOUR, "door") and alert.sensors[0].observed == 1


def test_a_wind_that_turns_is_told_in_degrees_of_the_compass(trial):
    trial["wind"][DAY : DAY + HOUR] = 200
    trial.run(2 * DAY)
    (finding,) = trial.alerts[0].sensors
    assert finding.observed == 200 and min(finding.expected, 360 - finding.expected) < 30


def test_when_five_of_six_silent_sensors_return_the_one_left_is_named(trial):
    trial.values[DAY : 2 * DAY, :6] = trial.values[2 * DAY : 3 * DAY, 5] = np.nan
    trial.run(4 * DAY)
    raised, update, ended = [event for event in trial.events if isinstance(event, Alert)]
    assert raised.id == update.id == ended.id and raised.since == trial.times[DAY]
    assert [len(event.sensors) for event in (raised, update, ended)] == [6, 1, 6]
    assert (update.message, update.end) == ("office_west is silent", None)


def test_faint_alerts_beyond_the_budget_raise_that_sensors_limit_aloud(trial):
    probe = Trial()
    probe["freezer"][HOUR] += 10
    surprise = probe.feed(probe.times, probe.values, slice(HOUR + 1)).surprise[-1].max()
    starts = DAY // 2 + DAY * np.arange(13)
    trial["freezer"][starts] = trial["freezer"][starts - 1] + 1.25 * 10 / surprise
    trial.run()
    notices = [event.message for event in trial.events if event.kind == "limit-raised"]
    assert notices and all("freezer" in message for message in notices)
    assert 3 <= len(trial.alerts) <= 5
