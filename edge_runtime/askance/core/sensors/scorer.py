"""One model at work: from frames to each sensor's surprise, with limits that follow the site."""

from collections.abc import Callable

import numpy as np

from askance.core.arrays import Array, State
from askance.core.model import Stream
from askance.core.sensors.calendar import Calendar
from askance.core.sensors.calibration import CYCLES, Calibration
from askance.core.sensors.evidence import Evidence, Measured, history_length, raise_peaks
from askance.core.sensors.expectation import Expectation, Slots
from askance.core.sensors.history import BELOW, MEDIAN, PRESENT, READING, FrameHistory
from askance.core.sensors.model import SiteModel
from askance.core.sensors.patterns import PatternMemory
from askance.core.sensors.profile import EXPECTATIONS, RELATION
from askance.core.sensors.statistics import STATISTICS, rows_where
from askance.core.settings import WatchSettings

# How much of a cycle's mean residual each baseline takes up. They follow the seasons between
# retrainings, and the sensor's own level does so slowly, so that a slow emergency outruns it.
_FOLLOWING = np.array([[0.5], [0.5], [0.15]], np.float32)
_WILD = 4  # scales. No reading pulls a baseline harder than one this far out.
_LEAST_HEARD = 0.1  # the share of a cycle in which a sensor must be read for the cycle to count
_SEGMENT = 512  # the most frames that are scored together

_SIDES = np.array([-1, 1], np.float32)[:, None, None]
_SHAPE = rows_where(lambda statistic: statistic.span == "shape")
_JOINT = [statistic.shared for statistic in STATISTICS].index(True)
_highest = np.maximum.reduce


class Scorer:
    """Call `score` with up to `room` frames, and `commit` those that are to stand.

    When there is no room left, call `end_segment`.
    """

    def __init__(
        self,
        model: SiteModel,
        stream: Stream,
        settings: WatchSettings,
        slots: Callable[[Array], Slots] | None = None,
    ) -> None:
        self.profile, self.spans = profile, spans = model.profile, model.spans
        self.room = min(_SEGMENT, spans.cycle)
        self.history = FrameHistory(
            profile.centre, history_length(spans), self.room, stream.period_s
        )
        slots = slots or Calendar(model.zone or stream.zone).slots
        self.expectation = Expectation(profile, model.predict, slots, spans.steps)
        self.patterns = PatternMemory(model.encode, profile.scale, model.codes)
        self.evidence = Evidence(self.history, profile, spans, self.patterns)
        self.calibration = Calibration(
            profile, model.peaks, settings, spans.cycle * stream.period_s
        )
        # Of this cycle; for a hidden sensor, since it was hidden.
        self.peaks = np.zeros_like(self.calibration.limits)
        self._cycle_frames = 0
        self._sums = np.zeros((EXPECTATIONS + 1, len(profile.centre)))  # residuals, and their count
        self._spoilt = np.zeros(len(profile.centre), bool)  # this cycle teaches nothing of these
        self._tallied = 0  # frames of the stream that are in `peaks` and `_sums`
        # Whether the latest windows still hold what sensors did to the others before being hidden.
        self.is_dragged = False
        self._measured_at = -1  # the frame whose own statistics `evidence.latest` holds
        self._measured: list[Measured] = []
        self._frozen, self._shape_counts = self._spoilt.copy(), ~self._spoilt
        self.widen(self.peaks.copy())

    def score(self, values: Array, times: Array) -> tuple[slice, Array, Array]:
        """The block's rows in the history, each cell's surprise, and its part of the joint one."""
        history = self.history
        rows = history.write(values, times)
        self.expectation.fill(history, rows, history.complete)
        scores = self.evidence.frames(rows) * self._frame_scales
        surprise = _highest(scores.reshape(-1, *values.shape))
        self._measured = self.evidence.windows(rows)
        np.maximum(surprise, self._over_windows(len(times)), out=surprise)
        if not history.complete:
            surprise *= history.channels[PRESENT, rows]
        return rows, surprise, scores[1, _JOINT]

    def commit(self, count: int) -> None:
        for measured in self._measured:
            if ended := int(measured.ended(count)):
                self.evidence.latest[measured.statistics] = measured.values[:, ended - 1]
                raise_peaks(self.peaks[:, measured.statistics], measured.values[:, :ended])
                if measured.span == "shape":
                    self.patterns.commit(ended, CYCLES)
        if self._measured:
            self._hold()
        self.history.commit(count)
        self._cycle_frames += count
        self.room -= count

    def tolerance(self, rows: slice) -> Array:
        return _highest(self.history.channels[BELOW:, rows] * self._relation_limits)

    def scores(self) -> Array:
        """Each statistic of each sensor that was read in the last frame, in limits."""
        last, latest = self.history.latest(1), self.evidence.latest
        if self._measured_at != self.history.count:
            latest[self.evidence.of_frames] = self.evidence.frames(last)[:, 0]
            self._measured_at = self.history.count
        return _highest(latest * self._scales) * self.history.channels[PRESENT, last]

    def joint_score(self) -> Array:
        """As `score` gave it for the last frame, but as of the last call of `scores`."""
        return self.evidence.latest[_JOINT, None] * self._scales[1, _JOINT]

    def beyond_calibration(self) -> Array:
        """The sensors that would be surprising with no allowance, as of `scores`."""
        strict = _SIDES / self.calibration.limits
        return np.any(self.evidence.latest * strict >= 1, axis=(0, 1))

    def tally(self) -> None:
        """Bring `peaks` up to the last frame."""
        rows = self.history.latest(self.history.count - self._tallied)
        if rows.start < rows.stop:
            raise_peaks(self.peaks[:, self.evidence.of_frames], self.evidence.frames(rows))
            self._sums += self._residual_sums(rows, _WILD * self.profile.scale)
        self._tallied = self.history.count

    def end_segment(self) -> Array | None:
        """If that ends a cycle too, calibrate, and return its peaks: NaN where it taught none."""
        self.tally()
        self.history.compact()
        peaks = self._end_cycle() if self._cycle_frames >= self.spans.cycle else None
        self.room = min(_SEGMENT, self.spans.cycle - self._cycle_frames)
        return peaks

    def widen(self, allowances: Array) -> None:
        """No limit is to be less than these."""
        self._allowances = allowances
        self._set_limits()

    def hide(self, hidden: Array, suspect: Array, shape_counts: Array) -> None:
        """From now on these sensors sway no expectation, and after `rescore` nor did they lately.

        Neither they nor the `suspect` ones teach the baselines or the limits. Any fault changes a
        window's shape for long after it has ended, so shapes are judged only where `shape_counts`.
        """
        newly = hidden & ~self.expectation.hidden
        if (hidden != self.expectation.hidden).any():
            self.expectation.hide(hidden)
        self._frozen = hidden | suspect
        self._spoilt |= self._frozen
        self._shape_counts = shape_counts
        self.is_dragged |= bool(newly.any())
        self._set_scales()

    def rescore(self) -> Array:
        """Expect the latest frames anew, and return the peaks of the last two windows."""
        history, peaks, self.is_dragged = self.history, np.zeros_like(self.peaks), False
        self._measured_at = -1
        if history.count:
            self.expectation.fill(history, history.latest(history.keep - self.spans.steps), False)
            rows = history.latest(2 * self.spans.window)
            raise_peaks(peaks[:, self.evidence.of_frames], self.evidence.frames(rows))
            for measured in self.evidence.windows(rows, only_residuals=True):
                self.evidence.latest[measured.statistics] = measured.values[:, -1]
                raise_peaks(peaks[:, measured.statistics], measured.values)
            self._hold()
        return peaks

    def forget(self, sensors: list[int]) -> Array:
        """Drop the evidence against sensors whose trouble is over, and return its peaks."""
        self.tally()
        peaks = self.peaks[..., sensors]
        self.history.forget(sensors)
        self._measured_at = -1
        self.evidence.latest[:, sensors] = self.peaks[..., sensors] = 0
        self._hold()
        return peaks

    def recentre(self, sensors: list[int]) -> Array:
        """Show these sensors again, with the baselines moved to their latest readings.

        The other sensors' expectations stay where they were. Returns how far the baselines moved.
        """
        self.tally()
        rows, hidden = self.history.latest(self.spans.long), self.expectation.hidden.copy()
        before = self._mean_residuals(rows)
        hidden[sensors] = False
        self.expectation.hide(hidden)
        self.expectation.fill(self.history, rows, False)
        after = self._mean_residuals(rows)
        shift = after - before
        shift[:, sensors] = after[:, sensors]
        self.expectation.baseline += shift
        self._spoilt[:] = True
        return shift

    def take_over(self, old: "Scorer") -> None:
        """Go on from another model's scorer."""
        old.tally()
        self.history.restore(old.history.state())
        self._tallied = self.history.count
        self.evidence.latest[...], hidden = old.evidence.latest, old.expectation.hidden
        self.peaks[..., hidden] = old.peaks[..., hidden]
        self.hide(hidden, old._frozen, old._shape_counts)
        if self.spans.cycle == old.spans.cycle:
            # The device's peaks are of frames that no model had seen, and leave out whole cycles
            # that held an alert. The memory still holds the faint beginning of each.
            self.calibration.inherit(old.calibration, np.ones_like(hidden))
            self._cycle_frames, self._spoilt = old._cycle_frames, old._spoilt.copy()
            self.peaks, self.room = old.peaks, min(self.room, self.spans.cycle - old._cycle_frames)
            self._sums[-1] = old._sums[-1]
        else:
            self.calibration.inherit(old.calibration, self._frozen)
        self._set_limits()
        self.rescore()
        if self.history.count and self._frozen.any():
            # The new model knows nothing recent of these, so expect of them what the old one did.
            count = min(self.spans.long, old.spans.long)
            was, now = (s._mean_residuals(s.history.latest(count)) for s in (old, self))
            self.expectation.baseline += (now - was) * self._frozen
            self.rescore()

    def _over_windows(self, count: int) -> Array:
        """Each cell's highest windowed score: the held one, until the block's own windows end."""
        if not self._measured:
            return self._held_highest
        found = dict(self._held)
        for measured in self._measured:
            scores = measured.values * self._scales[:, measured.statistics, None]
            scores = _highest(scores.reshape(-1, *scores.shape[2:]))
            scores = np.concatenate([found[measured.span][None], scores])
            found[measured.span] = scores[measured.ended(np.arange(1, count + 1))]
        window, long, shape = found.values()
        return np.maximum(np.maximum(window, long), shape)

    def _hold(self) -> None:
        scores = _highest(self.evidence.latest * self._scales)
        groups = self.evidence.groups.items()
        self._held = {span: _highest(scores[statistics]) for span, (statistics, _) in groups}
        self._held_highest = _highest(scores[self.evidence.of_frames.stop :])

    def _set_limits(self) -> None:
        self.limits = np.maximum(self.calibration.limits, self._allowances)
        self._frame_scales = (_SIDES / self.limits[:, self.evidence.of_frames])[:, :, None]
        relation = self.limits[:, RELATION, None]
        self._relation_limits = np.where(np.isinf(relation), STATISTICS[RELATION].floor, relation)
        self._set_scales()

    def _set_scales(self) -> None:
        self._scales = _SIDES / self.limits
        self._scales[:, _SHAPE] *= self._shape_counts
        self._hold()

    def _end_cycle(self) -> Array:
        hidden, heard = self.expectation.hidden, self._sums[-1]
        ordinary = ~self._spoilt & (heard >= _LEAST_HEARD * self._cycle_frames)
        means = self._sums[:-1] / np.maximum(heard, 1)
        self.expectation.follow((_FOLLOWING * means * ordinary).astype(np.float32))
        self.calibration.add(self.peaks, ordinary)
        self.patterns.remember(ordinary, CYCLES)
        peaks = np.where(ordinary, self.calibration.peaks[-1], np.nan)
        self._cycle_frames, self._spoilt = 0, self._frozen.copy()
        self.peaks[..., ~hidden] = self._sums[...] = 0
        self._set_limits()
        return peaks

    def _residual_sums(self, rows: slice, most: Array | float = np.inf) -> Array:
        """In the sensors' units, and then how many readings they are of."""
        block = self.history.channels[:, rows]
        residuals = (block[READING] - block[MEDIAN:BELOW]) * block[PRESENT]
        residuals = np.minimum(np.maximum(residuals, -most), most)
        ones = np.ones(block.shape[1], np.float32)
        return np.vstack([ones @ residuals, ones @ block[PRESENT]])

    def _mean_residuals(self, rows: slice) -> Array:
        sums = self._residual_sums(rows)
        return sums[:-1] / np.maximum(sums[-1], 1)

    def state(self) -> State:
        self.tally()
        return {
            "history": self.history.state(),
            "patterns": self.patterns.state(),
            "calibration": self.calibration.peaks.copy(),
            "latest": self.evidence.latest.copy(),
            "peaks": self.peaks.copy(),
            "last_move": self.expectation.last_move.copy(),
            "is_dragged": self.is_dragged,
            "sums": self._sums.copy(),
            "spoilt": self._spoilt.copy(),
            "frames": [self._cycle_frames, self.room],
        }

    def restore(self, state: State) -> None:
        """What the same model saved. Call it after `hide`."""
        self.history.restore(state["history"])
        self.rescore()
        self.is_dragged = state["is_dragged"]
        self.history.restore(state["history"])  # the residuals as they were, under older baselines
        self.expectation.last_move = state["last_move"] * ~self.expectation.hidden
        self.patterns.restore(state["patterns"])
        self.calibration.restore(state["calibration"])
        self.evidence.latest[...], self.peaks[...] = state["latest"], state["peaks"]
        self._sums[...], self._spoilt = state["sums"], state["spoilt"] | self._frozen
        (self._cycle_frames, self.room), self._tallied = state["frames"], self.history.count
        self._set_limits()
