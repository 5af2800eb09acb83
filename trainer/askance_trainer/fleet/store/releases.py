"""Each device's releases, as the service knows them.

A release is `pending` until the device has it on `probation`, then `live`, and at last
`replaced`. It can instead be `rejected` by the device, `superseded` by a later one, or
`withdrawn` with a halted rollout.
"""

from dataclasses import dataclass
from typing import Literal

from askance.protocol.messages import BlobRef, Release
from askance_trainer.fleet.store.table import Table

ReleaseState = Literal[
    "pending", "probation", "live", "replaced", "rejected", "superseded", "withdrawn"
]

_RELEASES_KEPT = 1000


@dataclass(frozen=True)
class ReleaseRow:
    id: int
    device: str
    number: int  # 0 is the model in the device's config
    parcel: str  # the name of the model's file
    size: int
    model: str | None  # the model's id
    origin: str
    rollout: int | None
    state: ReleaseState
    reason: str | None
    created: float
    tenure: int | None  # numbers a device's releases in the order in which they went live

    @property
    def blob(self) -> BlobRef:
        return BlobRef(self.parcel, self.size)


class ReleaseTable(Table[ReleaseRow]):
    name, row_type = "releases", ReleaseRow

    def get(self, device: str, release: Release) -> ReleaseRow | None:
        clauses = "WHERE device = ? AND number = ? AND parcel = ?"
        return self._first(clauses, device, release.number, release.model.name)

    def numbered(self, device: str, number: int) -> list[ReleaseRow]:
        """Oldest first. Number 0 has a row for each model that the config has named."""
        return self._select("WHERE device = ? AND number = ? ORDER BY id", device, number)

    def of_device(self, device: str) -> list[ReleaseRow]:
        return self._select("WHERE device = ? ORDER BY id", device)

    def of_rollout(self, rollout: int) -> list[ReleaseRow]:
        return self._select("WHERE rollout = ?", rollout)

    def highest(self, device: str) -> ReleaseRow | None:
        return self._first("WHERE device = ? ORDER BY number DESC, id DESC", device)

    def highest_usable(self, device: str) -> ReleaseRow | None:
        return self._first(
            "WHERE device = ? AND number > 0"
            " AND state IN ('pending', 'probation', 'live', 'replaced') ORDER BY number DESC",
            device,
        )

    def pending_through(self, device: str, number: int) -> list[ReleaseRow]:
        return self._select(
            "WHERE device = ? AND state = 'pending' AND number <= ?", device, number
        )

    def last_live_before_newest(self, device: str) -> ReleaseRow | None:
        """The newest is the release on its way, if there is one, and else the live one."""
        newest = self._first(
            "WHERE device = ? AND state IN ('pending', 'probation', 'live')"
            " ORDER BY state = 'live', id DESC",
            device,
        )
        clauses = "WHERE device = ? AND tenure IS NOT NULL AND parcel != ? ORDER BY tenure DESC"
        return self._first(clauses, device, newest.parcel) if newest else None

    def recent_files(self, device: str, count: int) -> set[str]:
        """Of the last `count` to be made, to go live, and in number."""
        sql = "SELECT parcel FROM releases WHERE device = ? ORDER BY {} DESC LIMIT ?"
        return {
            row["parcel"]
            for order in ("id", "tenure", "number")
            for row in self._run(sql.format(order), device, count)
        }

    def add(
        self,
        device: str,
        release: Release,
        model: str | None,
        origin: str,
        wall: float,
        rollout: int | None = None,
    ) -> ReleaseRow:
        added = self._run(
            "INSERT INTO releases (device, number, parcel, size, model, origin, rollout, created,"
            " state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'pending')",
            *(device, release.number, release.model.name, release.model.size),
            *(model, origin, rollout, wall),
        )
        self._keep_last(_RELEASES_KEPT, device)
        return self._select("WHERE id = ?", added.lastrowid)[0]

    def set_state(self, release_id: int, state: ReleaseState, reason: str | None) -> None:
        sql = "UPDATE releases SET state = ?, reason = ? WHERE id = ?"
        self._run(sql, state, reason, release_id)

    def move_all(self, device: str, old: ReleaseState, new: ReleaseState) -> None:
        self._run("UPDATE releases SET state = ? WHERE device = ? AND state = ?", new, device, old)

    def give_next_tenure(self, release: ReleaseRow) -> None:
        last = self._value("SELECT max(tenure) FROM releases WHERE device = ?", release.device) or 0
        self._run("UPDATE releases SET tenure = ? WHERE id = ?", last + 1, release.id)

    def withdraw_pending(self, rollout: int, reason: str) -> None:
        self._run(
            "UPDATE releases SET state = 'withdrawn', reason = ?"
            " WHERE rollout = ? AND state = 'pending'",
            reason,
            rollout,
        )
