import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from askance.core.selection.scheduler import ReadScheduler
from askance.core.selection.settings import SelectionSettings
from askance.core.selection.statistics import selection_statistics
from askance.protocol.packing import pack, unpack

POLICIES = ["uncertainty", "paper", "rotation", "random"]


def site(count=20, shared=0.0, noisy=0):
    """History and later frames of walks that are pulled gently back to 20."""
    random = np.random.default_rng(0)
    steps = (1 - shared) * random.normal(size=(900, count)) + shared * random.normal(size=(900, 1))
    pull = np.where(np.arange(count) < noisy, 0.5, 0.99)
    for row in range(1, len(steps)):
        steps[row] += pull * steps[row - 1]
    return 20 + steps[:700], 20 + steps[700:]


def reader_of(history, alertness=1.0, **settings):
    statistics = selection_statistics(history, np.arange(float(len(history))), 1.0)
    names = [f"s{i}" for i in range(history.shape[1])]
    return ReadScheduler(names, 1.0, SelectionSettings(0.25, **settings), alertness, statistics)


def drive(scheduler, frames, surprise=None, start=0):
    estimates, reads = [], []
    for time, frame in enumerate(frames, start):
        reads.append(scheduler.wanted)
        estimates.append(scheduler.take(np.where(scheduler.wanted, frame, np.nan), time, surprise))
    return np.array(estimates), np.array(reads)


def error(scheduler, frames):
    return np.sqrt(((drive(scheduler, frames)[0] - frames)[10:] ** 2).mean())


@pytest.mark.parametrize("count", [20, 300])
def test_related_sensors_are_estimated_far_better_than_by_holding_values(count):
    history, later = site(count, shared=0.8)
    holding = ReadScheduler(
        [str(i) for i in range(count)], 1.0, SelectionSettings(0.25, "rotation")
    )
    assert error(reader_of(history), later[:80]) < 0.5 * error(holding, later[:80])


def test_rotation_reads_each_sensor_in_turn():
    history, later = site()
    reads = drive(reader_of(history, policy="rotation"), later[:8])[1]
    np.testing.assert_equal(reads, np.tile(np.repeat(np.eye(4, dtype=bool), 5, axis=1), (2, 1)))


def test_random_reads_follow_the_seed():
    history, later = site()
    one, again, other = (
        drive(reader_of(history, policy="random", seed=seed), later[:20])[1] for seed in (1, 1, 2)
    )
    assert (one == again).all()
    assert (one != other).any()


def test_a_restless_sensor_is_read_more_and_a_dear_one_less():
    history, later = site(noisy=1)
    shares = drive(reader_of(history, costs={"s1": 4}), later)[1].mean(0)
    assert shares[0] > 2 * shares[2:].mean() > 3 * shares[1]


def test_a_sensor_that_turns_restless_is_read_more():
    history, later = site()
    later[:, 0] += np.random.default_rng(1).normal(0, 10, len(later))
    assert drive(reader_of(history), later)[1][:, 0].mean() > 0.5


@pytest.mark.parametrize("policy", ["uncertainty", "paper"])
def test_surprise_draws_reads_and_more_so_when_alert(policy):
    history, later = site(noisy=4)
    surprise = np.where(np.arange(20) == 10, 0.8, 0)
    calm, alert = (
        drive(reader_of(history, alertness, policy=policy), later, surprise)[1][:, 10].mean()
        for alertness in (0.5, 4)
    )
    assert alert > 1.4 * calm


@pytest.mark.parametrize("policy", ["uncertainty", "paper"])
def test_the_spotlight_is_favoured(policy):
    history, later = site()
    shares = drive(reader_of(history, policy=policy, spotlight=("s3",)), later)[1].mean(0)
    assert shares[3] > 1.5 * np.median(shares)


@pytest.mark.parametrize(("randomness", "share"), [(0, 1), (1, 0.25)])
def test_randomness_runs_from_the_papers_set_to_plain_lots(randomness, share):
    history, later = site()
    scheduler = reader_of(history, policy="paper", spotlight=("s3",), randomness=randomness)
    assert drive(scheduler, later)[1][:, 3].mean() == pytest.approx(share, abs=0.08)


def test_a_dead_sensor_does_not_swallow_the_budget():
    history, later = site()
    later[:, 0] = np.nan
    estimates, reads = drive(reader_of(history), later, np.ones(20) * np.isnan(later[0]))
    assert 0.06 < reads[:, 0].mean() < 0.4
    assert np.isfinite(estimates).all()


def test_a_wild_reading_does_not_drag_its_neighbours():
    history, later = site(shared=0.8)
    later[50:, 0] = 9999
    estimates = drive(reader_of(history, always=("s0",)), later)[0]
    assert np.abs(estimates - later)[10:].max() < 4


def test_after_an_outage_the_first_readings_move_the_rest():
    history, later = site(shared=0.8)
    scheduler = reader_of(history)
    drive(scheduler, later[:50])
    estimates = drive(scheduler, later[50:51] + 15, start=5000)[0]
    assert np.abs(estimates - later[50] - 15).max() < 5


@pytest.mark.parametrize("policy", POLICIES)
def test_a_restart_goes_on_where_it_stopped(policy):
    history, later = site(shared=0.5)
    first, second = reader_of(history, policy=policy), reader_of(history, policy=policy)
    drive(first, later[:50])
    second.restore(unpack(pack(first.state()), dict))
    np.testing.assert_equal(second.wanted, first.wanted)
    went_on, restarted = (
        drive(scheduler, later[50:51], start=50)[0] for scheduler in (first, second)
    )
    np.testing.assert_allclose(restarted, went_on, atol=0.6)


@pytest.mark.parametrize("had_model", [True, False])
def test_a_new_model_keeps_the_belief_and_the_polled_sensors(had_model):
    history, later = site()
    names = [f"s{i}" for i in range(20)]
    scheduler = (
        reader_of(history) if had_model else ReadScheduler(names, 1.0, SelectionSettings(0.25))
    )
    before = drive(scheduler, later[:50])[0][-1]
    wanted = scheduler.wanted.copy()
    scheduler.use(selection_statistics(2 * history + 5, np.arange(700.0), 1.0))
    np.testing.assert_equal(scheduler.wanted, wanted)
    np.testing.assert_allclose(scheduler.take(np.full(20, np.nan), 50, None), before)


@given(
    frames=arrays(float, (30, 12), elements=st.floats(), fill=st.floats()),
    times=arrays(float, 30, elements=st.floats(0, 4e9)),
    policy=st.sampled_from(POLICIES),
)
def test_any_readings_and_clock_leave_the_belief_finite(frames, times, policy):
    history = np.random.default_rng(0).normal(size=(100, 1)).cumsum(0) * np.arange(12)
    scheduler = reader_of(history, policy=policy)
    for frame, time in zip(frames, times, strict=True):
        assert scheduler.wanted.sum() == 3
        read = scheduler.wanted & np.isfinite(frame)
        estimates = scheduler.take(np.where(scheduler.wanted, frame, np.nan), time, np.abs(frame))
        assert np.isfinite(estimates).all()
        np.testing.assert_equal(estimates[read], frame[read])
