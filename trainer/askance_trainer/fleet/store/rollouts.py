"""Releases of one model to a group of devices."""

from dataclasses import dataclass
from typing import Literal

from askance_trainer.fleet.store.table import Table

RolloutState = Literal["canary", "promoted", "halted", "superseded"]


@dataclass(frozen=True)
class RolloutRow:
    id: int
    group: str
    parcel: str  # the name of the model's file
    model: str  # the model's id
    state: RolloutState
    reason: str | None  # why it was halted
    created: float


class RolloutTable(Table[RolloutRow]):
    name, row_type = "rollouts", RolloutRow

    def get(self, rollout: int) -> RolloutRow | None:
        return self._first("WHERE id = ?", rollout)

    def with_canaries(self) -> list[RolloutRow]:
        return self._select("WHERE state = 'canary'")

    def latest_of_each_group(self) -> list[RolloutRow]:
        return self._select('WHERE id IN (SELECT max(id) FROM rollouts GROUP BY "group")')

    def add(self, group: str, file: str, model: str, state: RolloutState, wall: float) -> int:
        sql = "INSERT INTO rollouts VALUES (NULL, ?, ?, ?, ?, NULL, ?)"
        return self._run(sql, group, file, model, state, wall).lastrowid or 0

    def set_state(self, rollout: int, state: RolloutState, reason: str | None = None) -> None:
        self._run("UPDATE rollouts SET state = ?, reason = ? WHERE id = ?", state, reason, rollout)
