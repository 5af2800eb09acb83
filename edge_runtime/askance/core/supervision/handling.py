"""Acknowledgements, snoozes and maintenance periods: who set them, and what they cover."""

from datetime import datetime, timezone

import msgspec
from msgspec.structs import replace

from askance.core.errors import AskanceError
from askance.core.events import LIMIT, Alert, Severity, is_worse
from askance.core.sentences import some_names
from askance.core.units import describe_duration

LONGEST_SNOOZE_S = 30 * 86400.0
LONGEST_PERIOD_S = 366 * 86400.0  # also the furthest ahead that one may begin
MAX_PERIODS = 32
MAX_SNOOZES = 256
MAX_NAME = 64  # characters in an operator's name
MAX_REASON = 100
_ROUNDING_S = 60.0  # lengths are worked out from two machines' clocks


class Acknowledgement(msgspec.Struct, frozen=True):
    by: str
    severity: Severity  # an alert that grows worse than this needs to be seen again


class Snooze(msgspec.Struct, frozen=True):
    alert: Alert  # as it stood when it was snoozed
    start: float
    end: float

    def covers(self, alert: Alert) -> bool:
        """That alert, and the same trouble if it ends and comes back, unless it grows worse."""
        snoozed = self.alert
        is_repeat = alert.kind == snoozed.kind and names_in(alert) <= names_in(snoozed)
        is_same = alert.id == snoozed.id or (is_repeat and alert.start >= self.start)
        return is_same and not is_worse(alert.severity, snoozed.severity)


class Period(msgspec.Struct, frozen=True):
    """A time of maintenance, or a holiday."""

    sensors: tuple[str, ...]  # none: the whole site
    start: float
    end: float
    by: str
    reason: str = ""
    has_begun: bool = False

    @property
    def subject(self) -> str:
        return some_names(self.sensors) if self.sensors else "the site"

    def covers(self, alert: Alert) -> bool:
        """A hard limit still counts: a leak does not wait for the end of a holiday."""
        is_inside = not self.sensors or names_in(alert) <= set(self.sensors)
        return self.has_begun and is_inside and alert.kind != LIMIT

    def describe(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.subject} from {_utc(self.start)} to {_utc(self.end)}{reason}"


class Handling(msgspec.Struct):
    acknowledgements: dict[str, Acknowledgement] = {}  # by alert id
    snoozes: list[Snooze] = []
    periods: list[Period] = []

    def mark(self, alert: Alert) -> Alert:
        """The alert with its `acknowledged_by` and `snoozed_until`."""
        seen = self.acknowledgements.get(alert.id)
        by = seen.by if seen and not is_worse(alert.severity, seen.severity) else None
        ends = [snooze.end for snooze in self.snoozes if snooze.covers(alert)]
        ends += [period.end for period in self.periods if period.covers(alert)]
        return replace(alert, acknowledged_by=by, snoozed_until=max(ends, default=None))

    def follow(self, alert: Alert) -> None:
        """Forgets what an alert has outgrown, so that it does not return if the alert eases."""
        seen = self.acknowledgements.get(alert.id)
        if seen and (alert.end is not None or is_worse(alert.severity, seen.severity)):
            del self.acknowledgements[alert.id]
        self.snoozes = [s for s in self.snoozes if s.alert.id != alert.id or s.covers(alert)]


def names_in(alert: Alert) -> set[str]:
    return {finding.name for finding in alert.sensors}


def check_operator(by: str, reason: str = "") -> None:
    if not (isinstance(by, str) and 0 < len(by) <= MAX_NAME and by.isprintable()):
        raise AskanceError(f"an operator's name is 1 to {MAX_NAME} printable characters")
    if not (isinstance(reason, str) and len(reason) <= MAX_REASON and reason.isprintable()):
        raise AskanceError(f"a reason is up to {MAX_REASON} printable characters")


def check_length(what: str, length_s: float, longest_s: float) -> None:
    if not 0 < length_s <= longest_s + _ROUNDING_S:
        raise AskanceError(f"{what} lasts more than 0 s and up to {describe_duration(longest_s)}")


def _utc(time: float) -> str:
    try:
        return f"{datetime.fromtimestamp(time, timezone.utc):%Y-%m-%d %H:%M} UTC"
    except (OverflowError, OSError, ValueError):  # a stream's clock can say anything
        return f"{time:g}"
