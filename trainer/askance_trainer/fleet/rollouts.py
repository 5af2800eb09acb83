"""An operator's releases: to one device, or to a group with a few canaries first."""

import logging

from askance.core.errors import AskanceError
from askance.protocol.bundle import model_id
from askance.protocol.messages import BlobRef
from askance.protocol.transfer import prune
from askance_trainer.fleet import jobs, releases
from askance_trainer.fleet.store.fleet_store import FleetStore
from askance_trainer.fleet.store.releases import ReleaseRow
from askance_trainer.fleet.store.rollouts import RolloutState

log = logging.getLogger(__name__)


def release_to(
    store: FleetStore,
    device: str,
    data: bytes,
    origin: str,
    wall: float,
    rollout: int | None = None,
) -> int:
    """An operator's release. A retraining under way would undo it, so that is called off."""
    number = releases.create(store, device, data, origin, wall, rollout)
    jobs.cancel(store, device, f"an operator made release {number} meanwhile")
    return number


def roll_back(store: FleetStore, device: str, number: int | None, wall: float) -> int:
    """Sends an earlier model again, and gives the number of that new release."""
    data = releases.earlier_model(store, device, number)
    return release_to(store, device, data, "a rollback", wall)


def begin(
    store: FleetStore, group: str, data: bytes, canaries: int | None, wall: float
) -> tuple[int, list[str]]:
    """Gives the rollout's number and its first devices. Canaries are those seen most recently."""
    members = [device.name for device in store.devices.approved_in(group)]
    if not members:
        raise AskanceError(f"no approved device is in a group {group!r}; see `askance fleet group`")
    for earlier in store.rollouts.with_canaries():
        if earlier.group == group:
            store.rollouts.set_state(earlier.id, "superseded")
    blob = BlobRef.of(data, "model")
    state: RolloutState = "canary" if canaries else "promoted"
    rollout = store.rollouts.add(group, blob.name, model_id(data), state, wall)
    store.rollout_files().write(blob.name, data)
    prune(store.rollout_files(), {row.parcel for row in store.rollouts.with_canaries()})
    for device in members[:canaries]:
        release_to(store, device, data, f"rollout {rollout}", wall, rollout)
    return rollout, members[:canaries]


def promote(store: FleetStore, rollout: int, wall: float) -> list[str]:
    """Releases to the rest of the group, once every canary has passed its probation."""
    row = store.rollouts.get(rollout)
    if row is None or row.state != "canary":
        state = ": ".join(filter(None, [row.state, row.reason])) if row else "unknown"
        raise AskanceError(f"rollout {rollout} cannot be promoted; it is {state}")
    canaries = store.releases.of_rollout(rollout)
    if unproven := [f"{each.device} ({each.state})" for each in canaries if each.tenure is None]:
        raise AskanceError(f"not every canary has passed probation: {', '.join(unproven)}")
    data, served = store.rollout_files().read(row.parcel), {each.device for each in canaries}
    rest = [each.name for each in store.devices.approved_in(row.group) if each.name not in served]
    for device in rest:
        release_to(store, device, data, f"rollout {rollout}", wall, rollout)
    store.rollouts.set_state(rollout, "promoted")
    return rest


def halt(store: FleetStore, rejected: ReleaseRow) -> bool:
    """Withdraws the rejected release's rollout from every device that has not yet taken it."""
    rollout = None if rejected.rollout is None else store.rollouts.get(rejected.rollout)
    if rollout is None or rollout.state not in ("canary", "promoted"):
        return False
    reason = f"{rejected.device} rejected it"
    store.rollouts.set_state(rollout.id, "halted", reason)
    store.releases.withdraw_pending(rollout.id, reason)
    log.warning("rollout %d halted: %s", rollout.id, reason)
    return True
