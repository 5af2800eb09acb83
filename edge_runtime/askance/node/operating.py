"""Carries out the commands that acknowledge, snooze and set maintenance."""

from askance.core.errors import AskanceError
from askance.core.events import Event
from askance.core.supervision.handling import Period
from askance.core.supervision.supervisor import Supervisor
from askance.protocol.messages import Command


def supervise(supervisor: Supervisor, command: Command, time: float, wall: float) -> list[Event]:
    """`time` is the present on the stream's clock, and `wall` on that of the command's terms."""
    terms = command.terms
    if command.verb == "acknowledge":
        return supervisor.acknowledge(command.alert, terms.by, time)
    if command.verb == "end-maintenance":
        return supervisor.end_maintenance(terms.sensors, terms.by, time)
    left_s = 0.0 if terms.end is None else terms.end - wall
    if terms.end is not None and not left_s > 0:
        raise AskanceError("by the device's clock, its time was over before it arrived")
    if command.verb == "snooze":
        return supervisor.snooze(command.alert, left_s, terms.by, time)
    wait_s = 0.0 if terms.start is None else max(0.0, terms.start - wall)
    period = Period(terms.sensors, time + wait_s, time + left_s, terms.by, terms.reason)
    return supervisor.set_maintenance(period, time)
