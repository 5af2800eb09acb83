"""Every statistic over a block of frames."""

from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.sensors import patterns
from askance.core.sensors.history import FrameHistory
from askance.core.sensors.patterns import PatternMemory
from askance.core.sensors.profile import Profile, Spans
from askance.core.sensors.statistics import STATISTICS, Span
from askance.core.sensors.windows import REACH_BACK, Windows


def lengths_and_strides(spans: Spans) -> dict[Span, tuple[int, int]]:
    return {
        "frame": (1, 1),
        "window": (spans.window, spans.hop),
        "long": (spans.long, spans.window),
        "shape": (patterns.LENGTH, patterns.stride_for(spans.hop)),
    }


def history_length(spans: Spans) -> int:
    """Enough to measure every span again as of the last two windows."""
    return max(spans.long, patterns.LENGTH) + 2 * spans.window + max(spans.steps, REACH_BACK)


class Measured(NamedTuple):
    """The statistics of one span, at those frames of a block where their windows end."""

    span: Span
    statistics: slice  # of the table
    first: int  # the first such frame, counted from the block's start
    stride: int
    values: Array  # (statistics, windows, sensors)

    def ended(self, frames: int | Array) -> int | Array:
        """How many of the windows end within so many of the block's first frames."""
        return (frames + (self.stride - 1 - self.first)) // self.stride


class Evidence:
    """`latest` holds each windowed statistic as of its last window, until the next one ends."""

    def __init__(
        self, history: FrameHistory, profile: Profile, spans: Spans, memory: PatternMemory
    ) -> None:
        self._history, self._hop = history, spans.hop
        self.latest = np.zeros((len(STATISTICS), len(profile.centre)), np.float32)
        self.groups: dict[Span, tuple[slice, Windows]] = {}
        for span, (length, stride) in lengths_and_strides(spans).items():
            rows = [row for row, statistic in enumerate(STATISTICS) if statistic.span == span]
            windows = Windows(history, profile, memory, length, stride)
            self.groups[span] = slice(rows[0], rows[-1] + 1), windows
        self.of_frames, self._frames = self.groups.pop("frame")
        self._frame_measures = [statistic.measure for statistic in STATISTICS[self.of_frames]]

    def frames(self, rows: slice) -> Array:
        """The statistics of single frames: (statistics, frames, sensors)."""
        frames = self._frames
        frames.rows = rows
        return np.array([measure(frames) for measure in self._frame_measures])

    def windows(self, rows: slice, only_residuals: bool = False) -> list[Measured]:
        """With `only_residuals`, what no expectation bears on keeps its latest value."""
        number = self._history.count + rows.start - self._history.end  # of the block's first frame
        count = rows.stop - rows.start
        if number % self._hop + count < self._hop:  # every stride is whole hops
            return []
        found = []
        for span, (statistics, windows) in self.groups.items():
            stride = windows.stride
            first = stride - 1 - number % stride
            if first >= count:
                continue
            ends, stop = (count - 1 - first) // stride + 1, rows.start + first + 1
            windows.rows = slice(stop - windows.length, stop + (ends - 1) * stride)
            windows.counts, latest = None, self.latest[statistics]
            values = np.empty((len(latest), ends, latest.shape[1]), np.float32)
            for place, statistic in enumerate(STATISTICS[statistics]):
                windows.previous = latest[place]
                kept = only_residuals and statistic.expectation is None
                values[place] = latest[place] if kept else statistic.measure(windows)
            found.append(Measured(span, statistics, first, stride, values))
        return found


def raise_peaks(peaks: Array, values: Array) -> None:
    """Lift (2, statistics, sensors) peaks to the extremes of (statistics, rows, sensors)."""
    np.maximum(peaks[0], -values.min(1), out=peaks[0])
    np.maximum(peaks[1], values.max(1), out=peaks[1])
