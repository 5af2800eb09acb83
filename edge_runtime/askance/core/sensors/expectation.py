"""What each reading is expected to be: the model's graph, its calendar tables and the baselines."""

import functools
from collections.abc import Callable

import numpy as np

from askance.core.arrays import Array
from askance.core.model import Network
from askance.core.sensors.calendar import CALENDAR_FEATURES
from askance.core.sensors.history import (
    AGE,
    BELOW,
    MEDIAN,
    PRESENT,
    READING,
    RESIDUAL,
    FrameHistory,
)
from askance.core.sensors.profile import OWN, RELATION, ROUTINE, Profile

INPUT = "frames"  # (batch, steps, sensors + calendar features), in the sensors' own units
ROUTINE_WIDTH = 2  # the row of `Profile.tables` after those of RELATION and ROUTINE
WIDTH_IN_DEVIATIONS = 1.28  # a width reaches to the 10th or the 90th percentile

Slots = Array | slice
# From frames and their calendar slots to each sensor's median, given the others, and its widths
# below and above: (n, sensors) and (2, n, sensors). Before the n come those that a window needs.
Predictor = Callable[[Array, Slots], tuple[Array, Array]]


class GraphPredictor:
    def __init__(self, network: Network, sensors: int, steps: int) -> None:
        self._network, self._sensors, self._steps = network, sensors, steps
        self._one = np.zeros((1, steps, sensors + CALENDAR_FEATURES.shape[1]), np.float32)
        self._one_frames, self._one_calendar = self._one[0, :, :sensors], self._one[0, :, sensors:]
        self._run_one, (median, widths) = network.bind({INPUT: self._one})
        self._one_output = median, widths.reshape(2, 1, sensors)

    def __call__(self, frames: Array, slots: Slots) -> tuple[Array, Array]:
        if len(frames) == self._steps:  # bound buffers save ONNX Runtime most of a call's time
            self._one_frames[...], self._one_calendar[...] = frames, CALENDAR_FEATURES[slots]
            self._run_one()
            return self._one_output
        median, widths = self._network.run({INPUT: graph_input(frames, slots, self._steps)})
        return median, widths.reshape(-1, 2, self._sensors).swapaxes(0, 1)


class Expectation:
    """A hidden sensor sways no other's expectation: the graph sees its most likely value instead.

    That value, and the doubt that it leaves, are those of a Gaussian with the profile's precision.
    """

    def __init__(
        self, profile: Profile, predict: Predictor, slots: Callable[[Array], Slots], steps: int
    ) -> None:
        self._profile, self._predict, self._slots, self._steps = profile, predict, slots, steps
        self._tables = profile.tables.swapaxes(0, 1)
        self._lowest = profile.bounds[0]
        self.baseline = profile.baseline.copy()
        self.last_move = np.zeros_like(self.baseline)
        self._calendar_baseline, self._level = self.baseline[:OWN, None], self.baseline[OWN]
        self.hide(np.zeros(len(profile.centre), bool))

    def hide(self, hidden: Array) -> None:
        self.hidden, self._imputed = hidden, np.flatnonzero(hidden)
        own = self._profile.precision.diagonal().astype(float)
        given = self._profile.precision[self._imputed].astype(float)
        covariance = np.linalg.inv(given[:, self._imputed])
        weights = covariance @ given
        self._weights = (-weights * ~hidden).T.astype(np.float32)
        variance = 1 / np.where(hidden, 1, own - (given * weights).sum(0))
        variance[self._imputed] = covariance.diagonal()
        self._doubt = WIDTH_IN_DEVIATIONS * np.sqrt((variance - 1 / own).clip(0), dtype=np.float32)

    def follow(self, by: Array) -> None:
        """Move the baselines. A hidden sensor's routine moves with those of its neighbours."""
        self.last_move = by
        self.baseline += by
        self.baseline[ROUTINE, self._imputed] += by[ROUTINE] @ self._weights

    def take_back(self, sensors: Array) -> None:
        """Trouble is noticed late, so undo what these sensors' baselines last followed."""
        self.baseline -= self.last_move * sensors
        self.last_move = self.last_move * ~sensors

    def fill(self, history: FrameHistory, rows: slice, complete: bool) -> None:
        """Write the expectations and the residuals of these rows."""
        block, slots = history.channels[:, rows], self._slots(history.times[rows])
        tables, medians, widths = self._tables[:, slots], block[MEDIAN:BELOW], block[BELOW:]
        np.add(tables[:OWN], self._calendar_baseline, medians[:OWN])
        medians[OWN] = self._level
        frames = history.channels[READING, rows.start - self._steps + 1 : rows.stop]
        if len(self._imputed):
            median, predicted = self._predict(self._impute(frames, medians[ROUTINE]), slots)
            np.hypot(predicted, self._doubt, widths)
        else:
            median, widths[...] = self._predict(frames, slots)
        if not complete:
            np.hypot(widths, self._staleness(block[AGE]), widths)
        medians[RELATION] += median
        # A sensor at its end stop is not above an expectation that lies beyond the stop.
        readings = block[READING]
        np.maximum(medians, np.minimum(readings, self._lowest), out=medians)
        residuals = np.subtract(readings, medians, block[RESIDUAL:MEDIAN])
        relation, routine, own = residuals[RELATION], residuals[ROUTINE], residuals[OWN]
        relation /= np.where(np.signbit(relation), widths[0], widths[1])
        routine /= tables[ROUTINE_WIDTH]
        own /= self._profile.scale
        if not complete:
            residuals *= block[PRESENT]

    def widths(self, history: FrameHistory, row: int, expectation: int) -> Array:
        """What residuals of -1 and 1 stand for in the sensors' units: (2, sensors)."""
        if expectation == RELATION:
            return history.channels[BELOW:, row]
        routine = self._tables[ROUTINE_WIDTH, self._slots(history.times[row : row + 1])][0]
        return np.stack([routine if expectation == ROUTINE else self._profile.scale] * 2)

    def _impute(self, frames: Array, routine: Array) -> Array:
        if self._steps > 1:
            routine = np.concatenate([routine[:1].repeat(self._steps - 1, 0), routine])
        frames = frames.copy()
        frames[:, self._imputed] = routine[:, self._imputed] + (frames - routine) @ self._weights
        return frames

    def _staleness(self, ages: Array) -> Array:
        """How far expectations may be off, since sensors have moved while they were not read."""
        profile = self._profile
        variances = np.minimum(ages * profile.pace**2, profile.scale**2) * ~self.hidden
        return WIDTH_IN_DEVIATIONS * np.sqrt(variances @ self._squared_coupling)

    @functools.cached_property
    def _squared_coupling(self) -> Array:
        coupling = self._profile.precision / self._profile.precision.diagonal()
        np.fill_diagonal(coupling, 0)
        return coupling**2


def graph_input(frames: Array, slots: Slots, steps: int) -> Array:
    windows, calendar = windows_of(frames, steps), CALENDAR_FEATURES[slots, None]
    return np.concatenate([windows, calendar.repeat(steps, 1)], 2)


def windows_of(frames: Array, steps: int) -> Array:
    """A view of each run of so many frames: (runs, steps, sensors)."""
    if steps == 1:
        return frames[:, None]
    return np.lib.stride_tricks.sliding_window_view(frames, steps, axis=0).swapaxes(1, 2)
