"""Stamps that are wrong, from one source or several, live and in recordings."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.framing.site_clock import SiteClock
from askance.core.framing.source_clock import SourceReadings
from askance.core.model import Stream
from askance.node.actions import Now
from askance.node.intake.sensors import SensorIntake
from askance.node.intake.settings import SensorSettings

TODAY, LONG_AGO, HOUR = 1_800_000_000.0, 1_450_000_200.0, 3600.0
ONE_SOURCE = {"a": "gateway", "b": "gateway"}
THREE_SOURCES = {"a": "a", "b": "b", "c": "c"}
errors = st.sampled_from([10, 300, 1200, 2 * HOUR, 30 * HOUR, 1e8])
signs = st.sampled_from([1, -1])


class ClockHarness:
    """`topics` gives each sensor's topic. Those named in `unstamped` have no `time_field`."""

    def __init__(self, topics, interval=1, unstamped="", wall=TODAY, lateness=None):
        sensors = {
            name: SensorSettings(topic=to, field="v", time_field=None if name in unstamped else "t")
            for name, to in topics.items()
        }
        self.topics, self.now = list(dict.fromkeys(topics.values())), Now(wall, 50.0)
        stream = Stream("sensors", tuple(topics), interval)
        self.intake = SensorIntake(stream, sensors, lateness, self.now)
        self.frames, self.times = [], []

    def say(self, value, stamp, topics=None):
        payload = json.dumps({"v": value, "t": stamp}).encode()
        for topic in topics or self.topics:
            self.intake.receive(topic, payload, False, self.now.monotonic)

    def wait(self, seconds, wall_step=0):
        self.now = Now(self.now.wall + seconds + wall_step, self.now.monotonic + seconds)
        for values, times in self.intake.advance(self.now):
            self.frames += values.tolist()
            self.times += times.tolist()

    def run_live(self, count, error=lambda topic, row: 0, interval=1):
        """A reading in the middle of each frame, whose value is its number."""
        for row in range(count):
            self.wait(interval / 2)
            for topic in self.topics:
                self.say(row, self.now.wall + error(topic, row), [topic])
                self.wait(0)
            self.wait(interval / 2)

    def play(self, stamps, batch=1):
        for row, stamp in enumerate(stamps):
            self.say(row, stamp)
            if row % batch == 0:
                self.wait(0.001)
        self.wait(0.001)

    def assert_follows(self, clock, interval=1):
        """No frame is skipped, repeated or invented, and the last is about due."""
        assert set(np.diff(self.times)) == {interval}
        assert 0 <= clock - self.times[-1] <= max(2, interval)
        assert not np.isnan(self.frames).any()


@given(
    st.sampled_from([ONE_SOURCE, THREE_SOURCES]),
    st.sampled_from([1, 60]),
    errors,
    signs,
    st.sets(st.integers(0, 20), min_size=1, max_size=2),
)
def test_stray_stamps_move_no_frame_of_a_live_site(topics, interval, error, sign, rows):
    site = ClockHarness(topics, interval)
    error = sign * max(error, 10 * interval)
    rows -= {1} if 0 in rows else set()  # two that agree, and none before them, are a clock
    rows -= {0} if error < -24 * HOUR else set()  # that is how a recording begins
    site.run_live(30, lambda _, row: error * (row in rows), interval)
    site.assert_follows(site.now.wall, interval)
    assert site.times[0] >= TODAY
    for time, frame in zip(site.times, site.frames, strict=True):
        row = round((time - TODAY) / interval) - 1
        assert row in rows or frame == [row] * len(topics)


def test_a_reading_stamped_two_hours_ahead_is_scored_where_it_arrived_and_reported():
    site = ClockHarness(ONE_SOURCE)
    site.run_live(20, lambda _, row: 2 * HOUR * (row == 10))
    assert [frame[0] for frame in site.frames] == list(range(19))
    assert "ahead" in site.intake.stats.take_notes()["a"]


@pytest.mark.parametrize("count", [1, 3, 1200])
def test_cached_readings_sent_again_are_left_out_and_counted(count):
    site = ClockHarness(ONE_SOURCE)
    site.run_live(10)
    for second in range(count):
        site.say(-1, TODAY - 1200 + second), site.wait(0.0001)
    site.run_live(10)
    site.assert_follows(TODAY + 20)
    assert (np.min(site.frames), site.intake.stats.flaws["old"]) == (0, 2 * count)


def test_stamps_of_garbage_that_happen_to_rise_are_no_recording():
    site = ClockHarness(ONE_SOURCE)
    site.run_live(30, lambda _, row: HOUR * row**2 * (10 <= row < 16))
    site.assert_follows(site.now.wall)


def test_a_backlog_after_an_outage_does_not_wind_the_clock_back():
    site = ClockHarness(ONE_SOURCE)
    site.run_live(10)
    site.wait(1200)
    for second in range(1200):
        site.say(1, TODAY + 10.5 + second), site.wait(0.0001)
    site.run_live(10)
    assert site.times == [TODAY + n for n in range(1, len(site.times) + 1)]
    assert site.frames[-1][0] >= 7


@given(errors, signs, st.sampled_from([1, 60]))
def test_a_lone_source_whose_clock_is_changed_for_good_loses_no_reading(error, sign, interval):
    site = ClockHarness(ONE_SOURCE, interval)
    site.run_live(30, lambda _, row: sign * max(error, 10 * interval) * (row >= 10), interval)
    site.assert_follows(site.now.wall, interval)
    assert [frame[0] for frame in site.frames[11:28]] == list(range(11, 28))


@given(st.sampled_from([6 * HOUR, 400 * 24 * HOUR]), signs, st.sampled_from([1, 60]))
@pytest.mark.parametrize("topics", [{"a": "a", "c": "c"}, {**ONE_SOURCE, "c": "c"}])
def test_a_lone_stamped_source_that_is_off_misdates_no_other_and_is_named(
    topics, error, sign, interval
):
    site = ClockHarness(topics, interval, unstamped="c")
    site.run_live(12, lambda *_: sign * error, interval)
    site.assert_follows(site.now.wall, interval)
    assert site.frames[:10] == [[row] * len(topics) for row in range(10)]
    assert set(site.intake.stats.take_notes()) == set(topics) - {"c"}


def test_a_wrong_clock_does_not_lead_for_having_spoken_first():
    site = ClockHarness(THREE_SOURCES)
    site.topics = ["a"]
    site.run_live(10, lambda *_: -6 * HOUR)
    assert site.times == [TODAY + n for n in range(1, 9)]


@pytest.mark.parametrize("topics", [ONE_SOURCE, THREE_SOURCES])
@pytest.mark.parametrize("wall", [0, TODAY - 6 * HOUR, TODAY + 6 * HOUR])
def test_sources_that_all_disagree_with_this_machine_lead_and_that_is_said(topics, wall):
    site = ClockHarness(topics, wall=wall)
    site.run_live(12, lambda *_: TODAY - wall)
    site.assert_follows(TODAY + 12)
    assert "this machine's clock" in site.intake.stats.take_notes()["clock"]


def test_a_machine_whose_clock_was_never_set_follows_even_a_lone_source():
    site = ClockHarness({"a": "a", "c": "c"}, unstamped="c", wall=0)
    site.run_live(12, lambda *_: TODAY)
    assert site.times[-1] == TODAY + 10
    assert len(site.times) <= 11


@given(errors, signs)
def test_a_leading_clock_that_is_put_right_invents_no_frames(error, sign):
    site = ClockHarness(ONE_SOURCE)
    site.run_live(30, lambda _, row: sign * error * (row < 15))
    assert 27 <= len(site.times) <= 30 and site.times[-1] == TODAY + 29
    assert not np.isnan(site.frames).any()


@given(errors, signs)
def test_a_step_of_this_machines_clock_alone_moves_no_stamped_frame(step, sign):
    site = ClockHarness(ONE_SOURCE)
    site.run_live(10)
    site.wait(0, wall_step=sign * step)
    site.run_live(10, lambda *_: -sign * step)
    site.assert_follows(TODAY + 20)


@given(
    st.sampled_from([ONE_SOURCE, THREE_SOURCES]),
    st.sampled_from([LONG_AGO, TODAY, TODAY - 20]),
    errors,
    signs,
    st.integers(0, 35),
    st.integers(1, 50),
)
def test_a_stray_stamp_does_not_carry_a_recording_away(topics, start, error, sign, row, batch):
    site, stamps = ClockHarness(topics), start + np.arange(40.0)
    stamps[row] += sign * max(error, 100)
    site.play(stamps.tolist(), batch)
    assert site.times[-39:] == (start + np.arange(1, 40)).tolist() and len(site.times) <= 40
    wrong = np.array(site.frames[-39:]) != np.arange(1, 40)[:, None]
    assert wrong.sum(axis=0).max() <= 2  # the stray's own frame, and the one where it was placed


@given(
    st.sampled_from([ONE_SOURCE, THREE_SOURCES]),
    st.lists(st.sampled_from([1, 1, 1, 2, 7, 180]), min_size=3, max_size=30),
    st.integers(1, 50),
)
def test_the_gaps_of_a_recording_are_framed_as_gaps(topics, steps, batch):
    site, rows = ClockHarness(topics, 60), np.cumsum([0, 1, *steps, 1, 1, 1])
    site.play((LONG_AGO + 60 * rows).tolist(), batch)
    assert site.times == (LONG_AGO + 60 * np.arange(rows[-1] + 1)).tolist()
    assert np.array(site.frames)[rows].tolist() == [[n] * len(topics) for n in range(len(rows))]


@pytest.mark.parametrize("topics", [ONE_SOURCE, THREE_SOURCES])
def test_a_recording_can_be_played_a_row_at_a_time_by_someone_who_waits_for_each(topics):
    site, stamps = ClockHarness(topics, 60), [LONG_AGO + 60 * row for row in range(4)]
    for row, stamp in enumerate(stamps, 1):
        site.play([stamp]), site.wait(2)
        assert site.times == stamps[:row]


def test_a_first_reading_that_is_weeks_old_invents_no_frames():
    site = ClockHarness(ONE_SOURCE, 60)
    site.run_live(10, lambda _, row: -1000 * HOUR * (row == 0), 60)
    assert len(site.times) <= 11 and site.times[-1] == TODAY + 540


def test_a_recording_can_follow_live_readings_and_they_can_follow_it():
    site = ClockHarness(THREE_SOURCES)
    site.run_live(10)
    site.play((LONG_AGO + np.arange(40.0)).tolist())
    assert site.times[9:] == (LONG_AGO + np.arange(40)).tolist()
    site.run_live(10)
    assert 0 <= site.now.wall - site.times[-1] < 2 and len(site.times) < 63


def test_a_recording_goes_on_after_a_long_pause():
    site = ClockHarness(ONE_SOURCE, 60)
    site.play([LONG_AGO + 60 * row for row in range(10)])
    site.wait(HOUR)
    site.play([LONG_AGO + 60 * row for row in range(10, 20)])
    assert site.times[-10:] == [LONG_AGO + 60 * row for row in range(10, 20)]


def test_a_gateway_that_sends_in_batches_is_framed_by_its_stamps_but_for_one_bad_batch():
    site = ClockHarness(ONE_SOURCE, 60, lateness=600)
    for batch in range(8):
        site.wait(600)
        for minute in range(10):
            site.say(batch, site.now.wall - 540 + 60 * minute + 2 * HOUR * (batch == 4))
        site.wait(0)
    assert site.times == [TODAY + 60 * n for n in range(1, 81)]
    assert [frame[0] for frame in site.frames[51:]] == [5] * 9 + [6] * 10 + [7] * 10


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from([0, 0, 1, 1, 1, 1, -1, 3, -3, 60, HOUR, -HOUR, 1e8, -1e8, np.nan]),
            st.sampled_from([0, 0, 0.001, 1, 1, 5, 4 * HOUR]),
        ),
        max_size=80,
    ),
    st.sampled_from([0, 2, 60]),
)
def test_whatever_the_stamps_each_reading_is_placed_once_or_counted(steps, lateness):
    clock = SiteClock([(1, True)] * 3, 1, lateness, TODAY)
    stamps, now, placed, left_out = [TODAY] * 3, 0.0, [], 0
    for number, (source, step, wait) in enumerate([*steps, (0, np.nan, 100)]):
        now, stamp = now + wait, stamps[source] + step
        stamps[source] += np.nan_to_num(step)
        message = SourceReadings(source, stamp, now, np.array([source]), np.array([number]))
        placed += [part.readings() for part in clock.place([message], now, TODAY)]
        left_out += clock.left_out
    numbers = np.concatenate([readings.values for readings in placed])
    assert len(set(numbers)) == len(numbers) == len(steps) + 1 - left_out
    assert all(np.isfinite(readings.times).all() for readings in placed)
