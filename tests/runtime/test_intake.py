import json
import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from askance.core.model import Stream
from askance.node.actions import Now, Publish
from askance.node.intake.sensors import SensorIntake
from askance.node.intake.settings import PollSettings, SensorSettings

NAN = math.nan
TODAY, LONG_AGO = 1_800_000_000.0, 1_450_000_200.0


class IntakeHarness:
    """Sensors a, b and c, a frame a minute, and clocks that the test moves."""

    def __init__(self, wall=TODAY, **settings):
        common = {"field": "v", **settings.pop("all", {})}
        sensors = {n: SensorSettings(topic=n, **common, **settings.get(n, {})) for n in "abc"}
        self.now = Now(wall, 50.0)
        self.intake = SensorIntake(Stream("sensors", tuple("abc"), 60), sensors, None, self.now)
        self.frames, self.times = [], []

    def say(self, topic, value, stamp=None, retained=False):
        payload = json.dumps({"v": value, "t": stamp}).encode()
        self.intake.receive(topic, payload, retained, self.now.monotonic)

    def wait(self, seconds, wall_step=0, wanted=None):
        self.now = Now(self.now.wall + seconds + wall_step, self.now.monotonic + seconds)
        for values, times in self.intake.advance(self.now, wanted):
            self.frames += values.tolist()
            self.times += times.tolist()


def stamped_site(**options):
    return IntakeHarness(all={"time_field": "t"}, **options)


def test_frames_close_on_the_minute_and_go_on_when_the_site_falls_silent():
    site = IntakeHarness(b={"kind": "state"})
    site.wait(10)
    site.say("a", 1), site.say("b", "ON"), site.say("a", 2)
    site.wait(49)
    assert (site.frames, site.intake.due) == ([], site.now.monotonic + 1)
    site.wait(1), site.wait(180)
    assert site.times == [TODAY + 60 * n for n in (1, 2, 3, 4)]
    np.testing.assert_equal([site.frames[0], site.frames[-1]], [[1.5, 1, NAN], [NAN, 1, NAN]])


def test_a_site_that_never_speaks_is_framed_as_silent_and_its_sensors_are_named():
    site = IntakeHarness()
    site.wait(600), site.wait(60)
    assert site.frames and np.isnan(site.frames).all()
    assert set(site.intake.stats.take_notes()) == set("abc")


def test_a_retained_value_counts_only_for_a_state_unless_asked():
    site = IntakeHarness(b={"kind": "state"}, c={"retained": True})
    for topic in "abc":
        site.say(topic, 1, retained=True)
    site.wait(0)
    np.testing.assert_equal(site.frames, [[NAN, 1, 1]])


def test_an_availability_topic_ends_a_held_state():
    site = IntakeHarness(a={"kind": "state", "availability": "a/LWT"})
    site.say("a", 1), site.wait(0)
    site.intake.receive("a/LWT", b"Online", True, site.now.monotonic), site.wait(60)
    site.intake.receive("a/LWT", b"Offline", False, site.now.monotonic), site.wait(60)
    np.testing.assert_equal(np.array(site.frames)[:, 0], [1, 1, NAN])


@given(st.sampled_from([TODAY, -3600, 3600, -7200]))
def test_a_step_of_the_wall_clock_neither_loses_frames_nor_invents_any(step):
    site = IntakeHarness(wall=10_800)
    for minute in range(6):
        site.wait(30, wall_step=step if minute == 3 else 0)
        site.say("a", minute)
        site.wait(30)
    assert [frame[0] for frame in site.frames] == list(range(6))
    assert site.times[-1] == site.now.wall


@given(st.integers(1, 120), st.sampled_from([LONG_AGO, TODAY, TODAY - 1200, TODAY - 39 * 60]))
def test_a_recording_played_fast_is_framed_by_its_stamps_however_it_is_batched(batch, start):
    site, rows = stamped_site(), np.arange(120.0).reshape(40, 3)
    for count, ((row, column), value) in enumerate(np.ndenumerate(rows)):
        site.say("abc"[column], value, start + 60 * row)
        if count % batch == 0:
            site.wait(0.001)
    site.wait(0.001)
    assert site.times == [start + 60 * row for row in range(40)]
    assert site.frames == rows.tolist()


def test_a_recording_goes_on_without_its_dead_sensors_and_can_begin_again():
    site = stamped_site()
    for _ in range(2):
        for row in range(50):
            for topic in "a" if row > 5 else "abc":
                site.say(topic, row, LONG_AGO + 60 * row)
            site.wait(0.01)
    assert [frame[0] for frame in site.frames][:48] == list(range(48))
    assert site.times[-49:] == [LONG_AGO + 60 * row for row in range(49)] == site.times[:-49]


@given(st.sampled_from([-86400, -3600, -400, 3600, 3e8, -TODAY]))
def test_one_sensors_wrong_clock_moves_no_frame_and_loses_no_sensor(error):
    site = stamped_site()
    for minute in range(10):
        site.wait(30)
        for topic in "abc":
            site.say(topic, minute, site.now.wall + (error if topic == "c" else 0))
        site.wait(0), site.wait(30)
    assert site.times == [TODAY + 60 * n for n in range(1, len(site.times) + 1)]
    assert site.frames[1:9] == [[minute] * 3 for minute in range(1, 9)]
    assert abs(error) < 600 or set(site.intake.stats.take_notes()) == {"c"}


def test_one_wild_stamp_does_not_carry_a_recording_away():
    site = stamped_site()
    for row in range(10):
        for topic in "abc":
            site.say(topic, row, LONG_AGO + 60 * row + (1e9 if row == 4 else 0))
        site.wait(0.01)
    assert site.times == [LONG_AGO + 60 * row for row in range(10)]


def test_a_cached_reading_sent_again_and_again_goes_stale():
    site = stamped_site()
    for _ in range(30):
        site.say("a", 1, site.now.wall), site.say("b", 1, site.now.wall), site.say("c", 1, TODAY)
        site.wait(0), site.wait(60)
    assert np.isnan(np.array(site.frames)[4:, 2]).all()


def test_only_wanted_sensors_are_polled_and_an_old_answer_is_not_held():
    shared, own = PollSettings("gateway/read", "all"), PollSettings("c/get")
    site = IntakeHarness(a={"poll": shared}, b={"poll": shared}, c={"poll": own})
    assert site.intake.polls(np.array([True, True, False])) == [Publish("gateway/read", b"all")]
    assert len(site.intake.polls(None)) == 2
    site.wait(1), site.say("a", 1), site.wait(59), site.wait(60)
    np.testing.assert_equal(np.array(site.frames)[:, 0], [1, NAN])
    site.intake.unread(np.zeros((60, 3)))
    assert site.intake.unread(np.full((2, 3), NAN)).tolist() == [[False] * 3, [True] * 3]


def test_a_start_does_not_make_a_slow_sensor_or_an_unchanged_state_silent():
    site = IntakeHarness(c={"kind": "state"})
    for topic in "aaab":
        site.say(topic, 1)
    site.wait(0)
    unread = site.intake.unread(np.full((61, 3), NAN))
    assert unread[59:].tolist() == [[False, True, True], [False, False, True]]
