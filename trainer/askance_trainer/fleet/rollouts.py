"""One model for a group of devices: a few canaries first, and a halt at the first rejection."""

import logging
import sqlite3

from askance.adapters.folder import Folder
from askance.core.errors import AskanceError
from askance.protocol.bundle import model_id
from askance.protocol.messages import BlobRef
from askance.protocol.transfer import prune
from askance_trainer.fleet import jobs, releases
from askance_trainer.fleet.records import Records

log = logging.getLogger(__name__)


def release_to(
    records: Records, device: str, data: bytes, origin: str, wall: float, rollout: int | None = None
) -> int:
    """An operator's release. A retraining under way would undo it, so that is called off."""
    number = releases.create(records, device, data, origin, wall, rollout)
    jobs.cancel(records, device, f"an operator made release {number} meanwhile")
    return number


def begin(
    records: Records, group: str, data: bytes, canaries: int | None, wall: float
) -> tuple[int, list[str]]:
    """Gives the rollout's number and its first devices. Canaries are those seen most recently."""
    members = _members(records, group)
    if not members:
        raise AskanceError(f"no approved device is in a group {group!r}; see `askance fleet group`")
    records.run(
        "UPDATE rollouts SET state = 'superseded' WHERE \"group\" = ? AND state = 'canary'", group
    )
    blob = BlobRef.of(data, "model")
    cursor = records.run(
        "INSERT INTO rollouts VALUES (NULL, ?, ?, ?, ?, NULL, ?)",
        *(group, blob.name, model_id(data), "canary" if canaries else "promoted", wall),
    )
    rollout = cursor.lastrowid or 0
    waiting = records.rows("SELECT parcel FROM rollouts WHERE state = 'canary'")
    _files(records).write(blob.name, data)
    prune(_files(records), {row["parcel"] for row in waiting})
    for device in members[:canaries]:
        release_to(records, device, data, f"rollout {rollout}", wall, rollout)
    return rollout, members[:canaries]


def promote(records: Records, rollout: int, wall: float) -> list[str]:
    """Releases to the rest of the group, once every canary has passed its probation."""
    row = records.row("SELECT * FROM rollouts WHERE id = ?", rollout)
    if row is None or row["state"] != "canary":
        state = ": ".join(filter(None, [row["state"], row["reason"]])) if row else "unknown"
        raise AskanceError(f"rollout {rollout} cannot be promoted; it is {state}")
    canaries = records.rows("SELECT * FROM releases WHERE rollout = ?", rollout)
    if unproven := [f"{c['device']} ({c['state']})" for c in canaries if c["tenure"] is None]:
        raise AskanceError(f"not every canary has passed probation: {', '.join(unproven)}")
    data, served = _files(records).read(row["parcel"]), {canary["device"] for canary in canaries}
    rest = [device for device in _members(records, row["group"]) if device not in served]
    for device in rest:
        release_to(records, device, data, f"rollout {rollout}", wall, rollout)
    records.run("UPDATE rollouts SET state = 'promoted' WHERE id = ?", rollout)
    return rest


def halt(records: Records, rejected: sqlite3.Row) -> bool:
    """Withdraws the rejected release's rollout from every device that has not yet taken it."""
    rollout = rejected["rollout"]
    reason = f"{rejected['device']} rejected it"
    if not records.run(
        "UPDATE rollouts SET state = 'halted', reason = ?"
        " WHERE id = ? AND state IN ('canary', 'promoted')",
        reason,
        rollout,
    ).rowcount:
        return False
    records.run(
        "UPDATE releases SET state = 'withdrawn', reason = ?"
        " WHERE rollout = ? AND state = 'pending'",
        reason,
        rollout,
    )
    log.warning("rollout %d halted: %s", rollout, reason)
    return True


def _members(records: Records, group: str) -> list[str]:
    query = 'SELECT name FROM devices WHERE "group" = ? AND approved ORDER BY seen DESC, name'
    return [row["name"] for row in records.rows(query, group)]


def _files(records: Records) -> Folder:
    return Folder(records.folder / "rollouts")
