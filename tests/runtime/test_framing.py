import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.framing.framer import frame_series
from askance.core.framing.grid import Grid
from askance.core.framing.readings import Readings
from askance.core.framing.rules import Lifetime, SensorRules

NAN, INF = math.nan, math.inf
START = 1_700_000_400.0
GAUGE, STATE, COUNTER, ANGLE = map(SensorRules, ("gauge", "state", "counter", "angle"))


def framed(readings, frames, rules=GAUGE):
    """From {seconds: value}, the frames at 60 s, 120 s and so on."""
    times, values = np.array(list(readings.items()), float).T
    return frame_series(START + times, values, START + 60.0 * np.arange(1, frames + 1), 60, rules)


@pytest.mark.parametrize(
    ("rules", "readings", "expected"),
    [
        (GAUGE, {10: 1, 60: 3, 61: 8}, [2, 8]),
        (GAUGE, {10: 1, 20: 3}, [2, 3, NAN]),
        (GAUGE, {10: 1, 70: NAN}, [1, NAN, NAN]),
        (GAUGE, {10: 1, 20: 9.9e37, 70: 9.9e37}, [1, INF]),
        (SensorRules(valid=(-40, 60)), {10: 20, 20: 85, 70: -127, 130: 60}, [20, INF, 60]),
        (SensorRules(stale_after_s=Lifetime(60)), {60: 1}, [1, NAN]),
        (SensorRules(stale_after_s=Lifetime(INF)), {60: 1}, [1] * 500),
        (STATE, {10: 0, 20: 1}, [1] * 500),
        (STATE, {10: 1, 70: NAN, 130: 0}, [1, NAN, 0, 0]),
        (COUNTER, {0: 5, 50: 5, 60: 6, 120: 8}, [60, 120]),
        (COUNTER, {0: 98, 60: 99, 120: 0, 180: 2, 240: 4}, [60, 60, 60, 120]),
        (COUNTER, {0: 1000, 60: 1001, 120: 0, 180: 1003, 240: 1004}, [60, 60, 60, 60]),
        (COUNTER, {0: 1, 60: NAN, 120: 3}, [NAN, 60]),
        (COUNTER, {0: 1, 59: 2, 60: 2}, [60, 60]),
        (COUNTER, {0: 0, 60: 1} | dict.fromkeys(range(120, 3840, 60), 0), [60] * 62 + [0]),
        (STATE, {10: 0, 70: 1, 80: 0}, [0, 1, 0]),
        (STATE, {10: 1, 70: 0, 80: 1, 130: 1}, [1, 0, 1]),
        (ANGLE, {10: 350, 20: 10, 70: 340, 80: 10, 130: 90, 140: 180}, [0, 355, 135]),
    ],
    ids=[
        "gauges are averaged up to and including the frame's time",
        "the latest reading is held until it is stale",
        "a word for missing ends the hold",
        "a logger's overflow marker is invalid",
        "readings out of range are invalid",
        "a set lifetime",
        "never stale",
        "a state is held for ever",
        "a state can be missing",
        "a counter is its rise an hour",
        "a counter's reset makes no dip",
        "a counter's glitch makes no spike",
        "a counter bridges a missing reading",
        "a repeated message does not zero a counter's held rate",
        "a counter that stays at zero for an hour after a reset is idle",
        "a state that was on between two frames counts",
        "and so does one that was off",
        "angles are averaged around the circle",
    ],
)
def test_rules(rules, readings, expected):
    np.testing.assert_allclose(framed(readings, len(expected), rules), expected)


@given(st.lists(st.sampled_from([0, 0, 0.5, 2, 3]), min_size=1, max_size=200))
def test_a_counter_that_drops_out_for_any_number_of_readings_gives_no_spike(dropout):
    totals = [1000, 1001, *dropout, *(1002 + len(dropout) + np.arange(3))]
    rates = framed({60 * n: total for n, total in enumerate(totals)}, len(totals) - 1, COUNTER)
    assert rates.max() <= 180 and rates[-1] == 60


def test_a_slow_sensor_is_held_between_its_reports_and_found_silent_after_about_three():
    frames = framed({60 + 900 * n: n for n in range(5)}, 200)
    assert np.isfinite(frames[15:100]).all()
    assert np.isnan(frames[105:]).all()


def test_an_outage_lengthens_the_hold_for_days_not_for_good():
    steady = {20_000 + 60 * n: 1 for n in range(10_000)}
    assert np.isnan(framed({0: 1, **steady}, 10_340)[-1])


def test_rows_on_a_fractional_grid_come_back_unchanged():
    times, values = START + np.arange(1000) * 0.1, np.arange(1000.0)
    grid = Grid([GAUGE], 0.1)
    blocks = grid.advance(Readings(np.zeros(1000, np.int16), times, values), times[-1])
    np.testing.assert_equal(np.concatenate([block[:, 0] for block, _ in blocks]), values)


def test_a_leap_of_years_is_skipped_not_filled():
    readings = Readings(np.zeros(2, np.int16), np.array([START, 2 * START]), np.array([1.0, 2.0]))
    values, times = map(
        np.concatenate, zip(*Grid([GAUGE], 1).advance(readings, 2 * START), strict=True)
    )
    assert len(times) < 50_000
    assert (times[[0, -1]].tolist(), values[[0, -1], 0].tolist()) == ([START, 2 * START], [1, 2])


steps = st.tuples(
    st.integers(0, 4),
    st.sampled_from([0, 1, 7, 30, 60, 200, 3000]),
    st.sampled_from([NAN, INF, -3.0, 0.0, 1.5, 40.0, 41.0]),
    st.booleans(),
)


@given(st.lists(steps, min_size=1, max_size=60))
def test_live_frames_equal_a_files_however_the_readings_are_batched(story):
    rules = [GAUGE, STATE, COUNTER, SensorRules(valid=(0, 40)), ANGLE]
    sensors, waits, values, cuts = map(np.array, zip(*story, strict=True))
    readings = Readings(sensors.astype(np.int16), START + waits.cumsum(), values)
    grid, blocks = Grid(rules, 60), []
    for part in np.split(np.arange(len(story)), np.flatnonzero(cuts[1:]) + 1):
        blocks += grid.advance(readings.at(part), readings.times[part[-1]] - 0.5)
    blocks += grid.advance(Readings.none(), readings.times[-1] + 600)
    frames, frame_times = map(np.concatenate, zip(*blocks, strict=True))
    assert set(np.diff(frame_times)) == {60}
    for column, rule in enumerate(rules):
        _, times, own = readings.at(sensors == column)
        np.testing.assert_allclose(
            frames[:, column], frame_series(times, own, frame_times, 60, rule)
        )
