"""An alert or a notice as plain JSON: the same in the log, on its topic and at the service."""

import math

import msgspec

from askance.core.errors import AskanceError
from askance.core.events import Alert, Event, Notice
from askance.protocol.messages import truncate

MAX_FINDINGS = 10


def write_event(event: Event, device: str, entry_id: str) -> bytes:
    fields = msgspec.structs.asdict(event) | {"message": truncate(event.message)}
    if isinstance(event, Alert):
        # JSON has no infinity, and an entry that cannot be read back would be a lost alert.
        peak = event.peak if math.isfinite(event.peak) else 1e30
        worst = event.sensors[:MAX_FINDINGS]
        sensors = [msgspec.structs.replace(each, name=truncate(each.name)) for each in worst]
        fields |= {"peak": peak, "sensors": sensors}
    kind = "alert" if isinstance(event, Alert) else "notice"
    body = {"type": kind, "device": device, "entry": entry_id, **fields}
    return msgspec.json.encode(body, enc_hook=float)


def is_alert(body: bytes) -> bool:
    return body.startswith(b'{"type":"alert"')


def read_event(body: bytes) -> Event:
    try:
        if is_alert(body):
            return msgspec.json.decode(body, type=Alert)
        return msgspec.json.decode(body, type=Notice)
    except (msgspec.MsgspecError, RecursionError, ValueError) as error:
        raise AskanceError(f"malformed log entry: {error}") from error
