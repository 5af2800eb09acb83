"""What `askance fleet status` and `history` show, as plain values that are ready for JSON."""

import json
from typing import Any

from askance.node.uplink.throttle import HEARTBEAT_S
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.devices import DeviceRow
from askance_trainer.fleet.store.fleet_store import FleetStore
from askance_trainer.fleet.store.jobs import JobRow
from askance_trainer.fleet.store.releases import ReleaseRow

OFFLINE_AFTER_S = 3 * HEARTBEAT_S

_PROGRESS = ("state", "reason", "created")


def status(store: FleetStore, wall: float) -> dict[str, list[dict[str, Any]]]:
    rollouts = store.rollouts.latest_of_each_group()
    return {
        "devices": [_device(store, row, wall) for row in store.devices.all()],
        "unapproved": [_pick(row, "name", "fingerprint", "seen") for row in store.unapproved.all()],
        "rollouts": [_pick(row, "id", "group", "model", *_PROGRESS) for row in rollouts],
    }


def history(store: FleetStore, device: str) -> list[dict[str, Any]]:
    devices.find(store, device)
    items = [{"type": "release", **_release(row)} for row in store.releases.of_device(device)]
    items += [{"type": "job", **_job(row)} for row in store.jobs.of_device(device)]
    items += [
        {"type": "command", **_pick(row, "verb", "alert", *_PROGRESS)}
        for row in store.commands.of_device(device)
    ]
    return sorted(items, key=lambda item: item["created"])


def health(device: DeviceRow, wall: float) -> str:
    if not device.approved:
        return "revoked"
    if device.seen is None or (reported := device.last_status) is None:
        return "never seen"
    if wall - device.seen > OFFLINE_AFTER_S:
        return "offline"
    if reported.problems:
        return "troubled"
    return "ok" if reported.phase == "watching" else reported.phase


def _device(store: FleetStore, row: DeviceRow, wall: float) -> dict[str, Any]:
    update, job = store.releases.highest(row.name), store.jobs.latest_of(row.name)
    return {
        **dict.fromkeys(("model", "release", "provider", "open_alerts")),
        **json.loads(row.status or "{}"),
        "device": row.name,
        "group": row.group,
        "fingerprint": row.fingerprint,
        "health": health(row, wall),
        "last_seen": row.seen,
        "update": update and _release(update),
        "job": job and _job(job),
    }


def _release(row: ReleaseRow) -> dict[str, Any]:
    return _pick(row, "number", "model", "origin", *_PROGRESS)


def _job(row: JobRow) -> dict[str, Any]:
    return {"why": row.parsed_request.reason, **_pick(row, "attempts", *_PROGRESS)}


def _pick(row: object, *fields: str) -> dict[str, Any]:
    return {field: getattr(row, field) for field in fields}
