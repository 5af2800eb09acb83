"""Settings of sensor selection."""

from typing import Annotated, Literal

import msgspec

from askance.core.units import Duration, Section

Policy = Literal["uncertainty", "paper", "rotation", "random"]
Cost = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]


class SelectionSettings(Section, frozen=True):
    # The share of the total cost that one frame may read. None reads every sensor.
    budget: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    policy: Policy = "uncertainty"
    costs: dict[str, Cost] = msgspec.field(default_factory=dict)  # 1 unless named
    always: tuple[str, ...] = ()  # read in every frame, and paid for from the budget
    spotlight: tuple[str, ...] = ()  # the paper's region B: favoured, but not guaranteed
    # No sensor waits longer for a read. None: four times what a rotation would take.
    revisit_s: Duration | None = msgspec.field(default=None, name="revisit")
    # The paper's rule: the surprise above which a sensor is read again (1 is the alarm level),
    # and the chance that such a sensor is ranked at random with the rest after all.
    threshold: Annotated[float, msgspec.Meta(gt=0)] = 0.5
    randomness: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
