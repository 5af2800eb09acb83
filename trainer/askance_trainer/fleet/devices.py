"""Which keys may speak for which devices."""

import difflib

from askance.core.errors import AskanceError
from askance.protocol.keys import descends
from askance.protocol.names import check_name, fingerprint, parse_fingerprint
from askance.protocol.session import Greeting
from askance_trainer.fleet import jobs
from askance_trainer.fleet.store.devices import DeviceRow
from askance_trainer.fleet.store.fleet_store import FleetStore


def approve(store: FleetStore, name: str, typed: str, group: str | None) -> None:
    """Also replaces the key of a device that was wiped or revoked."""
    key = parse_fingerprint(typed)
    store.devices.approve(check_name(name), key, group and check_name(group))
    store.unapproved.remove(name)


def revoke(store: FleetStore, name: str) -> None:
    store.devices.revoke(find(store, name).name)
    jobs.cancel(store, name, "the device was revoked")


def set_group(store: FleetStore, name: str, group: str) -> None:
    store.devices.set_group(find(store, name).name, check_name(group))


def find(store: FleetStore, name: str) -> DeviceRow:
    if device := store.devices.get(name):
        return device
    near = difflib.get_close_matches(name, [device.name for device in store.devices.all()])
    hint = f"did you mean {near[0]!r}?" if near else "`askance fleet status` lists them"
    raise AskanceError(f"no device {name!r} has been approved; {hint}")


def find_approved(store: FleetStore, name: str) -> DeviceRow:
    device = find(store, name)
    if not device.approved:
        raise AskanceError(f"{name} is revoked; `askance fleet approve` takes it back")
    return device


def refusal_for(store: FleetStore, name: str, greeting: Greeting) -> str | None:
    """Why this key may not speak for this device, if it may not."""
    device = store.devices.get(name)
    if device and descends(greeting.key, greeting.lineage, device.fingerprint):
        return None if device.approved else "this device is revoked"
    command = f"askance fleet approve {name} {fingerprint(greeting.key)}"
    return f"this device's key is not approved; on the trainer, run `{command}`"


def admit(store: FleetStore, name: str, greeting: Greeting, wall: float) -> str | None:
    """Follows a rotated key, after which the old one is refused, or notes an unknown key."""
    refusal, key = refusal_for(store, name, greeting), fingerprint(greeting.key)
    if refusal is None:
        store.devices.set_fingerprint(name, key)
    elif (device := store.devices.get(name)) is None or device.fingerprint != key:
        store.unapproved.add(name, key, wall)
    return refusal
