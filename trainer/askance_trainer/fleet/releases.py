"""Each device's releases, and what its reports say became of them.

A release is `pending` until the device has it on `probation`, then `live`, and at last
`replaced`. It can instead be `rejected` by the device, `superseded` by a later one, or
`withdrawn` with a halted rollout. `tenure` numbers the releases in the order they went live.
"""

import logging
import sqlite3

from askance.core.errors import AskanceError
from askance.protocol.bundle import decode_bundle, model_id
from askance.protocol.messages import BlobRef, Release, Report
from askance.protocol.transfer import prune
from askance_trainer.fleet import devices
from askance_trainer.fleet.records import Records

MODELS_KEPT = 10  # of each device's latest releases, and as many of those it last ran
_RELEASES_KEPT = 1000

log = logging.getLogger(__name__)


def create(
    records: Records, device: str, data: bytes, origin: str, wall: float, rollout: int | None = None
) -> int:
    """Gives the new release's number."""
    decode_bundle(data)
    blob = BlobRef.of(data, "model")
    highest = records.value("SELECT max(number) FROM releases WHERE device = ?", device) or 0
    number = max(highest, devices.find_approved(records, device)["accepted"]) + 1
    records.files(device).write(blob.name, data)
    records.run(
        "UPDATE releases SET state = 'superseded' WHERE device = ? AND state = 'pending'", device
    )
    _insert(records, device, Release(number, blob), model_id(data), origin, wall, rollout)
    return number


def wanted(records: Records, device: str) -> Release | None:
    """What the device should run. One that it ran before is for a device that was wiped."""
    row = records.row(
        "SELECT * FROM releases WHERE device = ? AND number > 0 AND"
        " state IN ('pending', 'probation', 'live', 'replaced') ORDER BY number DESC LIMIT 1",
        device,
    )
    if row and records.holds(device, _blob(row)):
        return Release(row["number"], _blob(row))
    return None


def follow(records: Records, device: str, report: Report, wall: float) -> list[sqlite3.Row]:
    """Brings the releases in line with a report, and gives those newly rejected."""
    rejected = []
    for rejection in report.rejections:
        for row in records.rows(
            "SELECT * FROM releases WHERE device = ? AND number = ? AND state != 'rejected'",
            device,
            rejection.number,
        ):
            _set_state(records, row, "rejected", rejection.reason)
            rejected.append(row)
    if report.model is not None:
        _in_use(records, device, Release(report.status.release, report.model), report, wall)
    # Only a service restored from a backup can be behind its device.
    for row in records.rows(
        "SELECT * FROM releases WHERE device = ? AND state = 'pending' AND number <= ?",
        device,
        report.accepted,
    ):
        _set_state(records, row, "superseded", f"the device has had release {report.accepted}")
    return rejected


def earlier_model(records: Records, device: str, number: int | None) -> bytes:
    """The model of release `number`, or else the last one that was live before the newest."""
    devices.find_approved(records, device)
    if number is None:
        newest = records.value(
            "SELECT parcel FROM releases WHERE device = ?"
            " AND state IN ('pending', 'probation', 'live') ORDER BY state = 'live', id DESC",
            device,
        )
        choice, value = "tenure IS NOT NULL AND parcel != ? ORDER BY tenure DESC", newest
    else:
        choice, value = "number = ? ORDER BY id DESC", number
    row = records.row(f"SELECT * FROM releases WHERE device = ? AND {choice}", device, value)
    if row is None:
        what = "earlier model" if number is None else f"release {number}"
        raise AskanceError(f"{device} has no {what}; see `askance fleet history {device}`")
    if not records.holds(device, _blob(row)):
        raise AskanceError(f"the model of release {row['number']} of {device} is no longer kept")
    return records.files(device).read(row["parcel"])


def prune_files(records: Records, device: str, also_keep: set[str]) -> None:
    keep = {
        row["parcel"]
        for order in ("id", "tenure", "number")
        for row in records.rows(
            f"SELECT parcel FROM releases WHERE device = ? ORDER BY {order} DESC LIMIT ?",
            device,
            MODELS_KEPT,
        )
    }
    prune(records.files(device), keep | also_keep)


def _in_use(records: Records, device: str, release: Release, report: Report, wall: float) -> None:
    find = "SELECT * FROM releases WHERE device = ? AND number = ? AND parcel = ?"
    if not records.row(find, device, release.number, release.model.name):
        origin = "found on the device" if release.number else "the device's config"
        _insert(records, device, release, report.status.model, origin, wall, None)
    row = records.rows(find, device, release.number, release.model.name)[0]
    state = "probation" if report.status.phase == "probation" else "live"
    if row["state"] == state:
        return
    _set_state(records, row, state, None)
    others = "WHERE device = ? AND id != ? AND state"
    records.run(
        f"UPDATE releases SET state = 'superseded' {others} = 'probation'", device, row["id"]
    )
    if state == "live":
        records.run(f"UPDATE releases SET state = 'replaced' {others} = 'live'", device, row["id"])
        tenure = records.value("SELECT max(tenure) FROM releases WHERE device = ?", device) or 0
        records.run("UPDATE releases SET tenure = ? WHERE id = ?", tenure + 1, row["id"])


def _insert(
    records: Records,
    device: str,
    release: Release,
    model: str | None,
    origin: str,
    wall: float,
    rollout: int | None,
) -> None:
    records.run(
        "INSERT INTO releases (device, number, parcel, size, model, origin, rollout, created,"
        " state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'pending')",
        *(device, release.number, release.model.name, release.model.size),
        *(model, origin, rollout, wall),
    )
    records.trim("releases", device, _RELEASES_KEPT)


def _set_state(records: Records, row: sqlite3.Row, state: str, reason: str | None) -> None:
    records.run("UPDATE releases SET state = ?, reason = ? WHERE id = ?", state, reason, row["id"])
    because = f": {reason!r}" if reason else ""
    log.info("%s: release %d: %s%s", row["device"], row["number"], state, because)


def _blob(row: sqlite3.Row) -> BlobRef:
    return BlobRef(row["parcel"], row["size"])
