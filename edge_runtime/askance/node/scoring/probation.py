"""Compares a new model with the old one on the same live rows, as a shadow deployment does."""

import numpy as np

from askance.core.results import Results
from askance.node.scoring.ordered_watcher import OrderedWatcher

PROBATION_ROWS = 60  # frames, beats or windows
ERRORS_IN_A_ROW = 3
_MANY_SENSORS = 4


class Probation:
    """`shadow` goes on with the old model, or with none, and takes over if the new one fails."""

    def __init__(self, shadow: OrderedWatcher) -> None:
        self.shadow = shadow
        self.failure: str | None = None
        self._rows = self._excess = 0
        self._calls = self._errors = self._errors_in_a_row = 0

    @property
    def passed(self) -> bool:
        return self.failure is None and self._rows >= PROBATION_ROWS

    def compare(self, candidate: OrderedWatcher, new: Results, old: Results) -> None:
        self._calls, self._errors_in_a_row = self._calls + 1, 0
        self._rows += max(_scored(new), _scored(old))
        if self.shadow.watcher.model is not None:
            self._excess += self._extra_alarms(candidate, new, old)
        if self._excess > max(self._rows, PROBATION_ROWS) / 2:
            self.failure = (
                f"it alarmed, or gave no score, on {self._excess} of its first {self._rows} rows "
                "where the old model did not"
            )

    def count_error(self, cause: str) -> None:
        """The new model raised an error on rows that `shadow` took. Once may be those rows.

        With no old model, nothing shows that the rows can be scored, so only a majority counts.
        """
        self._calls += 1
        self._errors += 1
        self._errors_in_a_row += self.shadow.watcher.model is not None
        mostly = self._errors > max(self._calls, PROBATION_ROWS) / 2
        if mostly or self._errors_in_a_row >= ERRORS_IN_A_ROW:
            self.failure = f"it could not score, {self._errors} times in {self._calls}: {cause}"

    def _extra_alarms(self, candidate: OrderedWatcher, new: Results, old: Results) -> int:
        """Counts, not rows: two models need not place their beats or windows alike."""
        blank, alarms = _scored(old) - _scored(new), int(new.alarms.sum())
        stream = self.shadow.stream
        if not stream.descriptor.is_table or len(stream.sensors) < _MANY_SENSORS:
            return blank + alarms - int(old.alarms.sum())
        # Among many sensors, one more in alarm is no flood: it may be a real fault that only the
        # new model sees. And the old model's alarm on one must not hide a flood on the others.
        floods = len(_sensors_in_alert(candidate) - _sensors_in_alert(self.shadow)) > 1
        return blank + alarms * floods


def _scored(results: Results) -> int:
    return int(np.isfinite(results.scores).sum())


def _sensors_in_alert(scorer: OrderedWatcher) -> set[str]:
    return {finding.name for alert in scorer.watcher.open_alerts() for finding in alert.sensors}
