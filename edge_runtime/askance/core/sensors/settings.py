"""Settings of kind sensors."""

from typing import Annotated, Literal, get_args

import msgspec

from askance.core.units import Duration, Section

Sign = Literal[
    "level", "drift", "routine", "routine_drift", "jump", "noisy", "stuck", "range", "pattern"
]

# Format 1 had only these, and wrote them into every model and request to mean all. They still
# do, so that an older machine can read a newer one's default settings.
_FIRST_SIGNS = get_args(Sign)[:7]


class DetectionSettings(Section, frozen=True):
    # The kinds of alert that are wanted. They share the false-alarm budget.
    watch_for: Annotated[tuple[Sign, ...], msgspec.Meta(min_length=1)] = _FIRST_SIGNS
    # How long a site-wide change must last before it is adopted as the new normal.
    adopt_after_s: Duration = msgspec.field(default=Duration(3 * 86400), name="adopt_after")
    # The most calm that an alert waits for before it ends. None: about six hours.
    clear_after_s: Duration | None = msgspec.field(default=None, name="clear_after")
    # How long a sensor may send nothing. None: well beyond its gaps in training.
    silent_after_s: Duration | None = msgspec.field(default=None, name="silent_after")
    # How long a device with no model collects. None: a week, within 400 to 2,016 frames.
    learn_for_s: Duration | None = msgspec.field(default=None, name="learn_for")

    def watches(self, kind: str) -> bool:
        return kind in self.watch_for or set(self.watch_for) == set(_FIRST_SIGNS)
