"""Makes releases, and records what a device's reports say became of them."""

import logging

from askance.core.errors import AskanceError
from askance.protocol.bundle import decode_bundle, model_id
from askance.protocol.messages import BlobRef, Release, Report
from askance.protocol.transfer import prune
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.fleet_store import FleetStore
from askance_trainer.fleet.store.releases import ReleaseRow, ReleaseState

MODELS_KEPT = 10  # of each device's latest releases, and as many of those it last ran

log = logging.getLogger(__name__)


def create(
    store: FleetStore,
    device: str,
    data: bytes,
    origin: str,
    wall: float,
    rollout: int | None = None,
) -> int:
    """Gives the new release's number."""
    decode_bundle(data)
    blob, highest = BlobRef.of(data, "model"), store.releases.highest(device)
    accepted = devices.find_approved(store, device).accepted
    number = max(highest.number if highest else 0, accepted) + 1
    store.files(device).write(blob.name, data)
    store.releases.move_all(device, "pending", "superseded")
    store.releases.add(device, Release(number, blob), model_id(data), origin, wall, rollout)
    return number


def wanted(store: FleetStore, device: str) -> Release | None:
    """What the device should run. One that it ran before is for a device that was wiped."""
    row = store.releases.highest_usable(device)
    return Release(row.number, row.blob) if row and store.holds(device, row.blob) else None


def apply_report(store: FleetStore, device: str, report: Report, wall: float) -> list[ReleaseRow]:
    """Brings the releases in line with a report, and gives those newly rejected."""
    rejected = []
    for rejection in report.rejections:
        for row in store.releases.numbered(device, rejection.number):
            if row.state != "rejected":
                _set_state(store, row, "rejected", rejection.reason)
                rejected.append(row)
    if report.model is not None:
        _mark_in_use(store, device, Release(report.status.release, report.model), report, wall)
    # Only a service restored from a backup can be behind its device.
    for row in store.releases.pending_through(device, report.accepted):
        _set_state(store, row, "superseded", f"the device has had release {report.accepted}")
    return rejected


def earlier_model(store: FleetStore, device: str, number: int | None) -> bytes:
    """The model of release `number`, or else the last one that was live before the newest."""
    devices.find_approved(store, device)
    if number is None:
        row = store.releases.last_live_before_newest(device)
    else:
        row = next(reversed(store.releases.numbered(device, number)), None)
    if row is None:
        what = "earlier model" if number is None else f"release {number}"
        raise AskanceError(f"{device} has no {what}; see `askance fleet history {device}`")
    if not store.holds(device, row.blob):
        raise AskanceError(f"the model of release {row.number} of {device} is no longer kept")
    return store.files(device).read(row.blob.name)


def prune_files(store: FleetStore, device: str, also_keep: set[str]) -> None:
    prune(store.files(device), store.releases.recent_files(device, MODELS_KEPT) | also_keep)


def _mark_in_use(
    store: FleetStore, device: str, release: Release, report: Report, wall: float
) -> None:
    row = store.releases.get(device, release)
    if row is None:
        origin = "found on the device" if release.number else "the device's config"
        row = store.releases.add(device, release, report.status.model, origin, wall)
    state: ReleaseState = "probation" if report.status.phase == "probation" else "live"
    if row.state == state:
        return
    store.releases.move_all(device, "probation", "superseded")
    if state == "live":
        store.releases.move_all(device, "live", "replaced")
        store.releases.give_next_tenure(row)
    _set_state(store, row, state, None)


def _set_state(store: FleetStore, row: ReleaseRow, state: ReleaseState, reason: str | None) -> None:
    store.releases.set_state(row.id, state, reason)
    because = f": {reason!r}" if reason else ""
    log.info("%s: release %d: %s%s", row.device, row.number, state, because)
