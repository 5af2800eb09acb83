"""What `askance fleet status` and `history` show, as plain values."""

import json
import sqlite3
from typing import Any

from askance.node.uplink.throttle import HEARTBEAT_S
from askance_trainer.fleet import devices
from askance_trainer.fleet.records import Records

OFFLINE_AFTER_S = 3 * HEARTBEAT_S

_JOB = "json_extract(body, '$.reason') AS why, attempts, state, reason, created"
_RELEASE = "number, model, origin, state, reason, created"


def status(records: Records, wall: float) -> dict[str, list[dict[str, Any]]]:
    rows = records.rows("SELECT * FROM devices ORDER BY name")
    rollouts = 'SELECT id, "group", model, state, reason, created FROM rollouts'
    return {
        "devices": [_device(records, row, wall) for row in rows],
        "unapproved": _plain(records.rows("SELECT * FROM strangers ORDER BY name")),
        "rollouts": _plain(
            records.rows(f'{rollouts} WHERE id IN (SELECT max(id) FROM rollouts GROUP BY "group")')
        ),
    }


def history(records: Records, device: str) -> list[dict[str, Any]]:
    devices.find(records, device)
    queries = {
        "release": f"SELECT {_RELEASE} FROM releases",
        "job": f"SELECT {_JOB} FROM jobs",
        "command": "SELECT verb, alert, state, reason, created FROM commands",
    }
    items = [
        {"type": kind, **item}
        for kind, query in queries.items()
        for item in _plain(records.rows(f"{query} WHERE device = ? ORDER BY rowid", device))
    ]
    return sorted(items, key=lambda item: item["created"])


def _device(records: Records, row: sqlite3.Row, wall: float) -> dict[str, Any]:
    name, reported = row["name"], json.loads(row["status"] or "{}")
    latest = f"SELECT {_RELEASE} FROM releases WHERE device = ? ORDER BY number DESC, id DESC"
    update = records.row(latest, name)
    job = records.row(f"SELECT {_JOB} FROM jobs WHERE device = ? ORDER BY id DESC", name)
    return {
        **dict.fromkeys(("model", "release", "provider", "open_alerts")),
        **reported,
        "device": name,
        "group": row["group"],
        "fingerprint": row["fingerprint"],
        "health": _health(row, reported, wall),
        "last_seen": row["seen"],
        "update": update and dict(update),
        "job": job and dict(job),
    }


def _health(row: sqlite3.Row, reported: dict[str, Any], wall: float) -> str:
    if not row["approved"]:
        return "revoked"
    if row["seen"] is None:
        return "never seen"
    if wall - row["seen"] > OFFLINE_AFTER_S:
        return "offline"
    if reported["problems"]:
        return "troubled"
    return "ok" if reported["phase"] == "watching" else reported["phase"]


def _plain(rows: list[sqlite3.Row]) -> list[dict[str, Any]]:
    return [dict(row) for row in rows]
