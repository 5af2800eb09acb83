import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from askance.core.events import Alert
from askance.core.kinds import make_watcher, restore_watcher
from askance.core.model import Stream
from askance.core.settings import WatchSettings
from askance.protocol.packing import pack, unpack

NAN = np.nan
SETTINGS = WatchSettings.from_plain({"detection": {"adopt_after": "100m"}})
USUAL = [20.0, 21.0] * 20


class Collecting:
    """A site with no model, whose first sensor reads what the test says."""

    def __init__(self, sensors=("room", "hall"), **more):
        self.watcher = make_watcher(Stream("sensors", sensors, 60.0, **more), SETTINGS)
        self.events, self.rows = [], 0

    def feed(self, readings):
        values = np.full((len(readings), len(self.watcher.stream.sensors)), 5.0)
        values[:, 0] = readings
        times, self.rows = 60.0 * (self.rows + np.arange(len(readings))), self.rows + len(readings)
        self.events += self.watcher.feed(values, times).events
        return self

    def restarted(self, *arguments, **more):
        again = Collecting(*arguments, **more)
        saved = (unpack(pack(part), dict) for part in (self.watcher.state(), self.watcher.memory()))
        restore_watcher(again.watcher, SETTINGS, *saved)
        again.events, again.rows = [*self.events], self.rows
        return again

    def judge(self, verdict):
        self.events += self.watcher.verdict(self.events[-1].id, verdict, 60.0 * self.rows)
        return self

    @property
    def story(self):
        latest = {event.id: event for event in self.events if isinstance(event, Alert)}
        return [(alert.kind, alert.outcome) for alert in latest.values()]


def test_a_gross_change_alerts_and_is_kept_out_of_the_first_model():
    site = Collecting().feed([*USUAL, 24, 90, 20, 60, 60, 61.5, *[60] * 10, *USUAL])
    assert site.story == [("range", "recovered")]
    alert = site.events[0]
    assert alert.message == "room reached 61.5, far outside its usual range so far of 20 to 24"
    assert (alert.since, alert.start) == (43 * 60, 45 * 60)
    assert np.isnan(site.watcher.examples()["values"][45:56, 0]).all()


def test_silence_and_invalid_readings_alert_and_a_slow_sensor_soon_stops():
    assert Collecting().feed([NAN] * 12).story == [("silent", None)]
    assert Collecting().feed([np.inf] * 12 + [1]).story == [("invalid", "recovered")]
    assert len(Collecting().feed([1, *[NAN] * 30] * 20).story) == 2


def test_a_state_a_load_and_a_sensor_that_only_read_zero_have_no_range_to_leave():
    assert not Collecting(kinds={"room": "state"}).feed([1] * 40 + [9] * 9).story
    assert not Collecting(units={"room": "W"}).feed([4] * 40 + [900] * 9).story
    assert not Collecting().feed([0] * 40 + [900] * 9).story


def test_what_repeats_or_lasts_becomes_usual_unless_it_is_called_a_fault():
    cycle = [60] * 5 + USUAL
    assert Collecting().feed(USUAL + cycle * 5).story == [("range", "recovered")] * 2
    assert Collecting().feed(USUAL + [60] * 200).story == [("range", "adopted")]
    begun = Collecting().feed(USUAL + [60] * 5)
    assert begun.restarted().judge("normal").feed([60] * 200).story == [("range", "normal")]
    assert begun.judge("fault").feed([60] * 200).story == [("range", None)]


def test_the_memory_and_an_open_alert_follow_a_sensor_that_is_renamed_and_moved():
    site = Collecting(("room", "hall", "loft")).feed(USUAL + [60] * 5)
    moved = site.restarted(("new", "loft", "lounge"), renamed={"room": "lounge"})
    (alert,) = moved.watcher.open_alerts()
    assert alert.id == site.events[0].id and alert.message.startswith("lounge reached 60")
    np.testing.assert_equal(moved.watcher.examples()["values"][0], [NAN, 5, 20])
    assert not site.restarted(("hall", "loft")).watcher.open_alerts()


def test_a_sensor_that_came_late_is_left_for_a_later_model():
    for missed, given_to_learn in ((30, 50), (50, 0)):
        site = Collecting().feed([NAN] * missed + [20] * (80 - missed))
        assert np.isfinite(site.watcher.examples()["values"]).sum(0).tolist() == [
            given_to_learn,
            80,
        ]


@given(
    st.lists(st.tuples(st.sampled_from([20, 21, 60, -90, NAN, np.inf]), st.integers(1, 15))),
    st.integers(0, 60),
)
def test_alerts_are_true_and_a_restart_changes_none(runs, cut):
    readings = USUAL + [value for value, length in runs[:10] for _ in range(length)] + [20] * 21
    whole = Collecting().feed(readings)
    assert Collecting().feed(readings[: cut + 1]).restarted().feed(readings[cut + 1 :]).events == (
        whole.events
    )
    for alert in (event for event in whole.events if event.kind == "range"):
        (found,) = alert.sensors
        assert found.observed == readings[round(found.time / 60)]
        assert not found.low <= found.observed <= found.high
