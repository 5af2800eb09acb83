"""Pairs a device with a service on the same machine, where both keys can be read."""

from pathlib import Path

from askance.adapters.key_file import load_identity
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.fleet_store import open_store


def pair(device: str, device_dir: Path, service_dir: Path) -> str:
    """Approves the device's key, unless it was revoked. Returns the fingerprint for it to trust."""
    key = load_identity(device_dir).fingerprint
    with open_store(service_dir) as store, store.transaction():
        known = store.devices.get(device)
        if known is None or known.fingerprint != key:
            devices.approve(store, device, key, None)
    return load_identity(service_dir).fingerprint
