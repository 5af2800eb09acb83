"""What a user might run instead. Each scores the later frames: (frames, sensors), higher is worse.

River and PyOD give one score a frame. It is put on the sensor with the largest rolling z-score.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from askance.core.arrays import Array
from askance_trainer.recordings.recording import Recording

Peer = Callable[[Recording, Recording], Array]
_WEEK_S = 7 * 86400


class Spell(NamedTuple):
    """An alert, as far as the protocols look at it."""

    start: float
    end: float
    sensor: str


def frozen_z(history: Recording, later: Recording) -> Array:
    return np.abs(_standard(history, later.values))


def smoothed_z(history: Recording, later: Recording, frames: int = 30) -> Array:
    """The frozen z-score of a moving average."""
    means = pd.DataFrame(_standard(history, later.values)).rolling(frames, min_periods=1).mean()
    return np.abs(means.to_numpy())


def rolling_z(history: Recording, later: Recording) -> Array:
    table = pd.DataFrame(_standard(history, np.concatenate([history.values, later.values])))
    past = table.shift().rolling(_week(history), min_periods=2)
    scores = (table - past.mean()).abs() / past.std().clip(lower=0.01)
    return scores.to_numpy()[len(history.times) :]


def linear_refit(history: Recording, later: Recording) -> Array:
    """Each sensor from the others by ridge regression, refitted daily on the history's length."""
    values = _standard(history, np.concatenate([history.values, later.values]))
    length, day = len(history.times), round(86400 / history.stream.period_s)
    parts = []
    for start in range(length, len(values), day):
        past = values[start - length : start]
        centre = past.mean(0)
        past = past - centre
        precision = np.linalg.inv(past.T @ past / length + 0.01 * np.eye(len(centre)))
        spread = (past @ precision).std(0) + 1e-9
        parts.append(np.abs((values[start : start + day] - centre) @ precision) / spread)
    return np.concatenate(parts)


def unchanged(history: Recording, later: Recording) -> Array:
    """Frames since the last change, as a share of the longest such run in the history."""

    def runs(values: Array) -> Array:
        rows = np.arange(len(values))[:, None]
        moved = np.diff(values, axis=0, prepend=np.inf) != 0
        return rows - np.maximum.accumulate(rows * moved)

    return runs(later.values) / np.maximum(runs(history.values).max(0), 1)


def jitter(history: Recording, later: Recording, frames: int = 12) -> Array:
    """The moving median of the changes' sizes, as a share of the highest in the history."""

    def sizes(values: Array) -> Array:
        return pd.DataFrame(values).diff().abs().rolling(frames).median().fillna(0).to_numpy()

    return sizes(later.values) / np.maximum(sizes(history.values).max(0), 1e-9)


def calendar_median(history: Recording, later: Recording) -> Array:
    def slots(recording: Recording) -> Array:
        days, seconds = np.divmod(recording.times, 86400)
        return seconds + 86400 * ((days + 3) % 7 >= 5)

    medians = pd.DataFrame(history.values).groupby(slots(history)).median()
    return np.abs(later.values - medians.reindex(slots(later)).to_numpy())


def half_space_trees(history: Recording, later: Recording) -> Array:
    from river import anomaly, preprocessing

    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    scores = []
    for row in _standard(history, np.concatenate([history.values, later.values])).tolist():
        frame = dict(enumerate(row))
        scores.append(model.score_one(frame))
        model.learn_one(frame)
    return _on_loudest(np.array(scores[len(history.times) :]), history, later)


def pyod_autoencoder(history: Recording, later: Recording) -> Array:
    from pyod.models.auto_encoder import AutoEncoder

    model = AutoEncoder(verbose=0, random_state=0).fit(_standard(history, history.values))
    return _on_loudest(model.decision_function(_standard(history, later.values)), history, later)


PEERS: dict[str, Peer] = {
    "River HalfSpaceTrees": half_space_trees,
    "PyOD AutoEncoder": pyod_autoencoder,
    "Frozen z-score": frozen_z,
    "Smoothed z-score": smoothed_z,
    "Rolling z-score": rolling_z,
    "Linear, refitted daily": linear_refit,
}


def thresholds(scores: Array) -> Array:
    """Levels to choose from in hindsight, from the median frame's score to the highest."""
    return np.unique(np.nanquantile(scores.max(1), 1 - np.geomspace(0.5, 1e-4, 120)))


def spells(scores: Array, later: Recording, threshold: float, calm: int = 6) -> Iterator[Spell]:
    """Each sensor's runs of frames above the threshold, joined across `calm` frames or fewer."""
    for name, column in zip(later.stream.sensors, scores.T, strict=False):
        above = np.flatnonzero(column >= threshold)
        for run in np.split(above, np.flatnonzero(np.diff(above) > calm + 1) + 1):
            if len(run):
                yield Spell(later.times[run[0]], later.times[run[-1]], name)


def _standard(history: Recording, values: Array) -> Array:
    table = pd.DataFrame(history.values, dtype=float)
    spread = table.std().replace(0, 1).to_numpy()
    return np.nan_to_num((values - table.mean().to_numpy()) / spread)


def _week(history: Recording) -> int:
    return min(len(history.times), round(_WEEK_S / history.stream.period_s))


def _on_loudest(scores: Array, history: Recording, later: Recording) -> Array:
    table = np.zeros(later.values.shape)
    table[np.arange(len(table)), rolling_z(history, later).argmax(1)] = scores
    return table
