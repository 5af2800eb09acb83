import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.node.actions import Now
from askance.node.intake.settings import WaveformSettings
from askance.node.intake.waveform import WaveformIntake

RATE, SIZE, NAN = 130, 73, math.nan
SPAN = SIZE / RATE
NOW = Now(1.8e9, 0.0)


def intake_for(**settings):
    return WaveformIntake(WaveformSettings(RATE, **settings), NOW)


def drain(intake):
    return map(np.concatenate, zip(*intake.advance(NOW, flush=True), strict=True))


def play(chunks, time_field="t"):
    """Each chunk is (number, stamp, arrival), and its samples count on from the one before."""
    intake = intake_for(topic="ecg", field="s", time_field=time_field)
    for number, stamp, arrival in chunks:
        samples = list(range(number * SIZE, (number + 1) * SIZE))
        intake.receive("ecg", json.dumps({"s": samples, "t": stamp}).encode(), False, arrival)
    values, times = drain(intake)
    gaps = np.flatnonzero(np.diff(times) > 1.5 / RATE)
    assert np.diff(times).min() > 0.95 / RATE
    return values[:, 0], times, ((gaps + 1) // SIZE).tolist(), intake.stats


@pytest.mark.parametrize("ticks_a_chunk", [SPAN, SPAN * 1e3, SPAN * 1e9, SIZE, 1])
def test_a_lost_chunk_is_a_gap_of_its_own_length_whatever_the_stamps_count(ticks_a_chunk):
    numbers = [0, 1, 2, 3, 5, 6]
    _, times, gaps, _ = play([(n, 5e8 + n * ticks_a_chunk, 0) for n in numbers])
    assert gaps == [4]
    assert times[-1] - times[0] == pytest.approx(7 * SPAN - 1 / RATE, abs=1e-3)


@given(st.floats(127.5, 132), st.integers(0, 9), st.sampled_from(["t", None]))
def test_jitter_and_a_rate_that_is_slightly_off_make_no_gap_and_no_drift(true_hz, seed, clock):
    random, ends = np.random.default_rng(seed), np.arange(400) * SIZE / true_hz
    stamps = (6e8 + ends + random.normal(0, 0.02, 400)) * 1e9
    arrivals = ends + random.uniform(0, 0.2, 400)
    _, times, gaps, _ = play(zip(range(400), stamps, arrivals, strict=True), clock)
    assert not gaps
    assert times[-1] - NOW.wall == pytest.approx(ends[-1], abs=0.7)


def test_repeated_and_overtaken_chunks_are_dropped():
    values, _, gaps, stats = play([(n, n * SPAN, 0) for n in [0, 1, 1, 2, 0, 4, 3, 5]])
    assert (values[::SIZE] // SIZE).tolist() == [0, 1, 2, 4, 5]
    assert (gaps, stats.flaws["repeat"], stats.flaws["old"]) == ([3], 2, 1)


@pytest.mark.parametrize("step", [-900, 1800, 2.2e8])
def test_a_clock_that_is_reset_or_set_makes_one_short_gap(step):
    chunks = [(n, 1000 + n * SPAN + (step if n > 9 else 0), n * SPAN) for n in range(20)]
    values, times, gaps, _ = play(chunks)
    assert (len(values), gaps) == (20 * SIZE, [10])
    assert times[-1] - times[0] < 21 * SPAN


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("error", [-1200, -10, 10, 1200, 7200])
def test_one_wrong_stamp_makes_no_gap_and_misdates_nothing(error, live):
    chunks = [(n, 5000 + n * SPAN + error * (n == 10), n * SPAN * live) for n in range(20)]
    values, times, gaps, stats = play(chunks)
    assert (values.tolist(), gaps, stats.flaws) == (list(range(20 * SIZE)), [], {"clock": 1})
    assert times[-1] - times[0] == pytest.approx(20 * SPAN, abs=0.01)


def test_a_cached_chunk_is_not_spliced_in():
    chunks = [(n, 5000 + n * SPAN, n * SPAN) for n in range(20)]
    values, _, gaps, _ = play([*chunks[:10], (99, 3800, 9.5 * SPAN), *chunks[10:]])
    assert (values.tolist(), gaps) == (list(range(20 * SIZE)), [])


def test_a_recording_keeps_its_long_gap_even_before_its_last_chunk():
    _, times, gaps, _ = play([(n, n * SPAN + 1200 * (n == 9), 0) for n in range(10)])
    assert (gaps, round(np.diff(times).max())) == ([9], 1200)


def test_without_stamps_a_stall_is_a_gap_but_a_fast_recording_is_left_even():
    assert play([(n, 0, n * SPAN + 5 * (n > 3)) for n in range(8)], None)[2] == [4]
    _, times, _, _ = play([(n, 0, n / 1000 + 5 * (n > 200)) for n in range(300)], None)
    np.testing.assert_allclose(np.diff(times), 1 / RATE, rtol=1e-3)


def test_stamps_that_contradict_the_rate_are_reported_and_no_sample_is_lost():
    values, _, _, stats = play([(n, n * SPAN * 500, 0) for n in range(20)])
    assert len(values) == 20 * SIZE
    assert "stream.rate" in stats.take_notes()["stream"]


@pytest.mark.parametrize(
    ("settings", "payload", "expected"),
    [
        ({}, b"[1, null, 3]", [[1], [NAN], [3]]),
        ({}, b"1,!,3", [[1], [NAN], [3]]),
        ({}, b"512", [[512]]),
        ({"field": "s"}, b"!", [[NAN]]),
        ({"channels": {"x": "a.*.0", "y": "a.*.1"}}, b'{"a": [[1, 2], [3, 4]]}', [[1, 2], [3, 4]]),
    ],
)
def test_chunk_layouts(settings, payload, expected):
    intake = intake_for(topic="ecg", **settings)
    intake.receive("ecg", payload, False, 0)
    np.testing.assert_equal(next(drain(intake)), expected)


def test_retained_foreign_and_malformed_chunks_and_a_second_person_stay_out():
    intake = intake_for(topic="ward/+", field="s")
    intake.receive("ward/a", b'{"s": [9]}', True, 0)
    for topic, samples in [("ward/a", [1]), ("ward/b", [9]), ("x", [9]), ("ward/a", [9, [9]])]:
        intake.receive(topic, json.dumps({"s": samples}).encode(), False, 0)
    assert next(drain(intake)).tolist() == [[1]]
    assert intake.stats.flaws == {"old": 1, "unreadable": 2, "foreign": 1}


def test_lines_with_several_columns_need_one_to_be_chosen():
    lines = [b"time, mV\r", b"0.00, 5", b"", b"!", b"0.02, 7"]
    chosen, unchosen = intake_for(stdin=True, field="1"), intake_for(stdin=True)
    chosen.receive_lines(lines, 0), unchosen.receive_lines(lines, 0)
    np.testing.assert_equal(next(drain(chosen))[:, 0], [NAN, 5, NAN, 7])
    assert np.isnan(next(drain(unchosen))).all()
    assert "choose a column" in unchosen.stats.take_notes()["stream"]


def test_a_sender_that_stops_becomes_missing_samples():
    intake = intake_for(topic="ecg")
    intake.receive("ecg", b"[1, 2]", False, 0)
    blocks = [b for s in range(16) for b in intake.advance(Now(NOW.wall + s, s))]
    values, times = map(np.concatenate, zip(*blocks, strict=True))
    assert np.isnan(values[2:]).all()
    assert len(values) == pytest.approx(10 * RATE, abs=5)
    np.testing.assert_allclose(np.diff(times), 1 / RATE, rtol=1e-3)
    assert intake.stats.take_notes() == {"stream": "no samples are coming"}
