"""A notification's title and body, as plain text."""

import re
from datetime import datetime, tzinfo
from typing import Literal, NamedTuple

from askance.cli.alerts import printable
from askance.core.units import describe_duration
from askance_trainer.notify.incidents import OFFLINE
from askance_trainer.notify.schedule import Change, Item

MAX_LISTED = 20

_LONGEST_TITLE = 150
_NAMES_IN_A_TITLE = 3
_HEADINGS: dict[Change, str] = {
    "began": "{severity}",
    "worsened": "now {severity}",
    "reminder": "still {severity}, not acknowledged",
    "ended": "ended",
    "missed": "{severity}, now ended",
}
# Chat services act on these even in plain text: @everyone, <!channel>, <URL|label>, [label](URL).
_CHAT_MARKUP = re.compile(r"(?<![^\W_])@(?=\S)|<(?=[!@#]|\w+:)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"

Tone = Literal["info", "success", "warning", "failure"]  # Apprise's types, which choose a colour
_TONES: dict[str, Tone] = {"info": "info", "warning": "warning", "critical": "failure"}


class Notification(NamedTuple):
    title: str
    body: str
    tone: Tone


TEST = Notification("askance: a test", "Notifications from askance reach this address.", "info")


def compose(items: list[Item], overflow: int, zone: tzinfo) -> Notification:
    """The first item gives the title. `overflow` counts incidents that are not among `items`."""
    others = len(items) + overflow - 1
    title = _heading(items[0]) + (f" (and {others:,} more)" if others else "")
    if not others:
        return Notification(title, _details(items[0], zone), _tone(items[0]))
    parts = [f"{_heading(item)}\n{_details(item, zone)}" for item in items[:MAX_LISTED]]
    if unlisted := others + 1 - len(parts):
        # First, because a service that cuts a long message short cuts its end.
        parts.insert(0, f"{unlisted:,} are not shown here. `askance fleet alerts` lists them all.")
    return Notification(title, "\n\n".join(parts), _tone(items[0]))


def _heading(item: Item) -> str:
    alert = item.incident.alert
    names = [finding.name for finding in alert.sensors]
    subject = ", ".join(names[:_NAMES_IN_A_TITLE]) + ", ..." * (len(names) > _NAMES_IN_A_TITLE)
    what = f"{subject} ({alert.kind})" if names else alert.kind
    state = _HEADINGS[item.change].format(severity=item.incident.severity)
    return _as_text(f"[{state}] {item.incident.device}: {what}")[:_LONGEST_TITLE]


def _details(item: Item, zone: tzinfo) -> str:
    alert = item.incident.alert
    since = alert.start if alert.since is None else alert.since
    lines = [alert.message, f"Since {_local_time(since, zone)}."]
    if alert.end is not None:
        lasted = describe_duration(max(alert.end - since, 0))
        ending = f"Ended at {_local_time(alert.end, zone)}, after {lasted}: {alert.outcome}."
        lines = [ending, f"It was: {alert.message}"]
    if alert.acknowledged_by:
        lines.append(f"Acknowledged by {alert.acknowledged_by}.")
    if alert.id != OFFLINE:
        awaits_answer = alert.end is None and alert.acknowledged_by is None
        command = f"askance fleet ack {item.incident.device} {alert.id}"
        lines.append(f"To acknowledge it: {command}" if awaits_answer else f"Alert {alert.id}")
    return "\n".join(map(_as_text, lines))


def _tone(item: Item) -> Tone:
    alert = item.incident.alert
    if alert.end is None:
        return _TONES[item.incident.severity]
    return "success" if alert.outcome == "recovered" else "info"


def _as_text(line: str) -> str:
    """Whatever a device sent starts no new line, pings nobody and hides no link."""
    return _CHAT_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", printable(line))


def _local_time(epoch_s: float, zone: tzinfo) -> str:
    try:
        return f"{datetime.fromtimestamp(epoch_s, zone):%Y-%m-%d %H:%M %Z}"
    except (OverflowError, OSError, ValueError):  # a device's clock can say anything
        return "an unknown time"
