"""The history, the statistics and their calibration, with no model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.model import Stream
from askance.core.sensors.backtest import no_peaks
from askance.core.sensors.calendar import SLOTS
from askance.core.sensors.calibration import Calibration
from askance.core.sensors.model import SiteModel
from askance.core.sensors.profile import Profile, Spans
from askance.core.sensors.scorer import Scorer
from askance.core.sensors.statistics import STATISTICS
from askance.core.sensors.traits import sensor_traits
from askance.core.settings import WatchSettings

STREAM, SPANS = Stream("sensors", ("a", "b"), 60.0), Spans(hop=2, cycle=400)
ONES = np.ones(2, np.float32)
PROFILE = Profile(
    centre=0 * ONES,
    scale=ONES,
    tables=np.tile(np.float32([[0], [0], [1]]), (SLOTS, 1, 2)),
    baseline=np.zeros((3, 2), np.float32),
    precision=np.eye(2, dtype=np.float32),
    misfit=ONES[0],
    **sensor_traits(np.random.default_rng(0).normal(size=(99, 2)), 0 * ONES, ONES, STREAM, SPANS),
)
NAMES = [statistic.name for statistic in STATISTICS]


def measured(column, cuts=()):
    """Each statistic of a sensor that is expected to read 0, within a width of 1."""
    model = SiteModel(
        PROFILE, SPANS, None, lambda *_: (0, ONES), None, np.zeros((2, 0, 0)), no_peaks(2)
    )
    scorer = Scorer(model, STREAM, WatchSettings())
    values = np.column_stack([column, np.zeros(len(column))])
    for rows in np.split(np.arange(len(values)), sorted(cuts)):
        scorer.score(values[rows], 1e9 + 60.0 * rows)
        scorer.commit(len(rows))
    scorer.scores()
    return dict(zip(NAMES, scorer.evidence.latest[:, 0].tolist(), strict=True))


def test_an_offset_shows_at_every_span_and_is_not_rough():
    found = measured(np.full(64, -3.0))
    levels = [found[name] for name in NAMES if name.endswith(("relation", "routine", "range"))]
    assert levels == pytest.approx([-3] * 8) and found["roughness"] == found["step"] == 0


def test_one_wild_reading_leaves_no_lasting_evidence():
    found = measured(np.where(np.arange(64) == 60, 65535.0, 0))
    assert found["lasting range"] == found["unbroken range"] == 0
    assert found["mean relation"] == 10 / SPANS.window


def test_zigzag_is_rough_and_a_brisk_ramp_is_not():
    assert measured(np.arange(64.0) % 2 * 4)["lasting roughness"] == pytest.approx(4)
    assert measured(np.arange(64.0) * 4)["roughness"] == 0


def test_a_rest_counts_readings_and_not_gaps():
    column = np.concatenate([[1, 2.0], np.full(16, 2), np.full(8, np.nan)])
    assert measured(column)["rest"] == 16 / SPANS.window


@given(
    st.lists(st.sampled_from([0.0, 1.0, -2.5, 40.0, np.nan, np.inf]), min_size=40, max_size=80),
    st.sets(st.integers(1, 39), max_size=6),
)
def test_how_a_stream_is_cut_changes_no_statistic(column, cuts):
    assert measured(column, cuts) == pytest.approx(measured(column), abs=1e-4)


def limits(peaks, **alerts):
    table = np.broadcast_to(np.float32(peaks)[:, None, None, None], (len(peaks), 2, len(NAMES), 2))
    return Calibration(PROFILE, table, WatchSettings.from_plain({"alerts": alerts}), 86400).limits


def test_limits_follow_the_peaks_but_not_a_few_wild_days():
    usual = 10 + np.random.default_rng(0).random(42)
    assert limits(2 * usual)[1] == pytest.approx(2 * limits(usual)[1])
    assert limits(np.append(usual[3:], [1e6] * 3))[1] == pytest.approx(limits(usual)[1], rel=0.05)


def test_a_tighter_budget_or_fewer_days_widen_every_limit_and_too_few_give_none():
    assert (limits([9] * 42, false_alarms="1/year")[1] > limits([9] * 42)[1]).all()
    assert (limits([9] * 5)[1] > limits([9] * 42)[1]).all()
    assert np.isinf(limits([9] * 3)).all()
