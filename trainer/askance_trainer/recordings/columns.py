"""Which columns are worth watching, and why the others are left out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance_trainer.recordings import names
from askance_trainer.recordings.cells import Numbers, check_one_scale, mixed_units_error
from askance_trainer.recordings.sheet import Sheet, unreadable_note

_COUNTER = re.compile(
    r"#|no|nr|id|idx|index|(row|record|sample|line)(no|number|id)?|seq|unnamed\d+"
)
_PANDAS_INDEX = "__index_level_0__"
_LABEL = re.compile(r"(is)?(anomaly|outlier|changepoint|label|class)s?|.*groundtruth")


class ColumnNotes:
    """What was left out of the files of one reading, and anything else the user should hear."""

    def __init__(self, ignore: Sequence[str]) -> None:
        self._ignore = ignore
        self._unmatched = list(ignore)
        self._seen: dict[str, None] = {}
        self._left_out: dict[str, dict[str, None]] = defaultdict(dict)
        self._remarks: list[str] = []

    def ignored(self, found: Sequence[str]) -> set[str]:
        """Those of `found` that `--ignore` names."""
        self._seen.update(dict.fromkeys(found))
        matches = {wanted: names.find(names.tidy(wanted), found) for wanted in self._ignore}
        self._unmatched = [wanted for wanted in self._unmatched if not matches[wanted]]
        for name in filter(None, matches.values()):
            self.leave_out(name, "ignored as asked")
        return set(filter(None, matches.values()))

    def drop_ignored(self, sheet: Sheet) -> None:
        for name in self.ignored(list(sheet.columns)):
            del sheet.columns[name]

    def check_ignored(self) -> None:
        for wanted in self._unmatched:
            advice = names.suggest(wanted, list(self._seen))
            raise AskanceError(f"--ignore {wanted}: there is no such column. {advice}")

    def admits(
        self, name: str, numbers: Numbers, *, unnamed: bool = False, required: bool = False
    ) -> bool:
        """Whether a column holds readings. If not, the reason is noted.

        A `required` column is used whatever the answer, so it must not mislead.
        """
        if numbers.is_text:
            self.leave_out(name, "text, not numbers")
            return False
        check_one_scale(name, numbers.units)
        if numbers.mixed_units:
            if required:
                raise mixed_units_error(name, numbers.mixed_units)
            self.leave_out(name, f"codes, or mixed units ({names.listing(numbers.mixed_units, 4)})")
        elif not np.isfinite(numbers.values).any():
            self.leave_out(name, "empty")
        elif _counts_rows(name, numbers.values, unnamed):
            self.leave_out(name, "a row counter")
        else:
            if numbers.unreadable:
                self.remark(unreadable_note(name, numbers.unreadable, numbers.example))
            return True
        return False

    def warn_of_labels(self, used: Iterable[str]) -> None:
        for name in used:
            if _LABEL.fullmatch(names.loose(name)):
                self.remark(f"{name} is used as a sensor. If it is a label, pass --ignore '{name}'")

    def leave_out(self, name: str, reason: str) -> None:
        self._left_out[reason][name] = None

    def remark(self, *notes: str) -> None:
        self._remarks += notes

    def notes(self) -> tuple[str, ...]:
        left_out = (
            f"Left out {names.listing(found, 50)}: {reason}."
            for reason, found in self._left_out.items()
        )
        return (*left_out, *dict.fromkeys(self._remarks))


def _counts_rows(name: str, values: Array, unnamed: bool) -> bool:
    """Whole numbers without repeats under a name such as #, or 1, 2, 3 under any name."""
    head = values[:1000][np.isfinite(values[:1000])]
    if len(head) < 3 or (head != np.round(head)).any():
        return False
    if _COUNTER.fullmatch(names.loose(name)) or name == _PANDAS_INDEX:
        return 2 * len(np.unique(head)) > len(head) - 1
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    counts = len(steps) > 0.9 * (len(values) - 1) and (steps == 1).mean() > 0.9
    return bool(counts and (unnamed or (np.nanmin(values) in (0, 1) and len(values) >= 20)))
