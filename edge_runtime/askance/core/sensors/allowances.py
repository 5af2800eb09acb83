"""Limits that are wider than calibration would set: by a verdict, an adoption or the budget."""

from typing import Any

import msgspec
import numpy as np

from askance.core.arrays import Array, State
from askance.core.sensors.calendar import DAY_S
from askance.core.sensors.calibration import CYCLES

_LIFE_S = CYCLES * DAY_S  # by then the calibration has seen whatever goes on happening
_MOST = 200
# The budget is outrun when the last so many of its intervals held more faint alerts than that.
BUDGET_INTERVALS = 2


class Allowance(msgspec.Struct):
    alert: str
    time: float
    sensors: list[int]
    limits: Any  # (2, statistics, those sensors)
    shift: Any = None  # (expectations, all sensors): how far an adoption moved the baselines


class Allowances:
    def __init__(self, budget: float) -> None:
        """`budget` is in alerts a second."""
        self.granted: list[Allowance] = []
        self.faint_alerts: list[float] = []  # when each recovered by itself
        self.reach_s = BUDGET_INTERVALS / budget

    @property
    def is_over_budget(self) -> bool:
        return len(self.faint_alerts) > BUDGET_INTERVALS

    def grant(self, allowance: Allowance) -> None:
        self.granted = [*self.granted[1 - _MOST :], allowance]

    def revoke(self, alert: str) -> list[Allowance]:
        revoked = [allowance for allowance in self.granted if allowance.alert == alert]
        self.granted = [allowance for allowance in self.granted if allowance.alert != alert]
        return revoked

    def expire(self, time: float) -> bool:
        """Forget what is too old, by a clock that may also have gone back. Was there any?"""
        count = len(self.granted) + len(self.faint_alerts)
        self.granted = [each for each in self.granted if abs(time - each.time) < _LIFE_S]
        self.faint_alerts = [each for each in self.faint_alerts if abs(time - each) < self.reach_s]
        return len(self.granted) + len(self.faint_alerts) < count

    def limits(self, shape: tuple[int, ...]) -> Array:
        table = np.zeros(shape, np.float32)
        for each in self.granted:
            table[..., each.sensors] = np.maximum(table[..., each.sensors], each.limits)
        return table

    def state(self) -> State:
        granted = [msgspec.structs.asdict(allowance) for allowance in self.granted]
        return {"granted": granted, "faint_alerts": [*self.faint_alerts]}

    def restore(self, state: State) -> None:
        self.granted = [Allowance(**fields) for fields in state["granted"]]
        self.faint_alerts = [*state["faint_alerts"]]
