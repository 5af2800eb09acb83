"""Turns a button press, or a script's JSON on the same topic, into commands."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from askance.core.errors import AskanceError
from askance.core.events import Alert
from askance.core.units import Duration, Section, read_unit
from askance.protocol.messages import Command, Terms

Action = Literal["normal", "fault", "acknowledge", "snooze", "maintenance"]

BUTTONS: dict[Action, str] = {
    "normal": "This is normal",
    "fault": "This is a fault",
    "acknowledge": "Acknowledge all",
    "snooze": "Snooze for 1 hour",
}
MAX_PRESS_BYTES = 8192


class Press(Section, frozen=True):
    action: Action
    alert: str | None = None  # None: the one shown, or every open one for "acknowledge"
    for_s: Duration = msgspec.field(default=Duration(3600), name="for")  # 0 ends it
    sensors: tuple[str, ...] = ()
    reason: str = ""
    by: str | None = None


def read_press(payload: bytes) -> Press:
    for action in BUTTONS:
        if payload == action.encode():
            return Press(action)
    if len(payload) > MAX_PRESS_BYTES:
        raise AskanceError(f"it has over {MAX_PRESS_BYTES:,} bytes")
    try:
        return msgspec.json.decode(payload, type=Press, dec_hook=read_unit)
    except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
        raise AskanceError(f"it is no button's payload, nor a JSON request: {error!r}") from error


def commands_for(
    press: Press, shown: Alert | None, open_alerts: Sequence[Alert], wall: float
) -> list[Command]:
    # The message is unsigned, so a name in it is a claim, and the log says where it came from.
    by = f"{press.by} (Home Assistant)" if press.by else "Home Assistant"
    end = wall + press.for_s if press.for_s else None
    terms = Terms(by, None, end, press.sensors, press.reason)
    if press.action == "maintenance":
        return [Command("", "maintenance" if end else "end-maintenance", "", terms)]
    if press.alert is not None:
        alert_ids = [press.alert]
    elif press.action == "acknowledge":
        alert_ids = [alert.id for alert in open_alerts if alert.acknowledged_by is None]
    else:
        alert_ids = [shown.id] if shown else []
    return [Command("", press.action, alert_id, terms) for alert_id in alert_ids]
