"""Which sensors' troubles are one incident, and when each of them is over."""

import functools
import math
from collections import deque
from typing import Any

import msgspec
import numpy as np

from askance.core.arrays import Array, State
from askance.core.sensors.calibration import GROSS
from askance.core.sensors.findings import Description
from askance.core.sensors.profile import Profile, Spans

MOST_NAMED = 100  # sensors in an alert
_RECENT = 100  # ended incidents that a verdict can still act on
_OWN_FAULTS = ("stuck", "noisy")  # of the sensor itself, whatever the site does

_CLEAR = 0.95  # of a limit: the hysteresis
# A sensor has recovered after a hop of calm, and half as long again as its trouble had lasted, so
# that a fault that comes and goes is one alert. No more than so many windows are waited for.
_PATIENCE, _MOST_PATIENCE = 0.5, 1.5
# In hops since a sensor last joined an incident. Any evidence that begins so soon is part of it.
_TOGETHER = 2.0
# A related sensor, or any if the incident is the site's, joins for longer: with a gross jump,
# and with other evidence.
_KNOCK_ON, _SPREADING = 3.0, 72.0
_RELATED = 0.45  # correlation
_WIDE = 3  # sensors that make an incident the site's
_ESCALATION = 3.0  # a jump to so many times a member's earlier peak has a cause of its own
_FLOOD = 3  # times the budget
_WORSE = 1.5  # times its peak, after which a change that was called normal alerts anew


class Member(msgspec.Struct):
    sensor: int
    description: Description
    peak: float
    earlier_peak: float  # as of the hop before the last
    age: int = 0  # frames in which it was read, in whole hops
    calm: int = 0
    excess: float = 0.0  # the sum of its hops' peaks beyond the limit
    active: bool = True
    calm_below: float = 0.0  # if it was in trouble before this began, how far out it was then
    accepted_size: float = 1.0  # its peak in single frames when it was called normal
    is_guest: bool = False  # it joined only because alerts were flooding
    began_suddenly: bool = False
    peaks: list[list[float]] = []  # (2, statistics): of each statistic, once it is no longer active


class Incident(msgspec.Struct):
    id: str
    members: list[Member]
    start: float
    last_join: float
    next_review: float  # the age at which adoption is next considered
    age: int = 0  # frames in which most members were read
    accepted: bool = False  # an operator called it normal
    # Sensors that a site-wide change is likely to have moved too, if not past their limits.
    neighbours: list[int] = []

    @property
    def active(self) -> list[Member]:
        return [member for member in self.members if member.active]

    @property
    def sensors(self) -> list[int]:
        return [member.sensor for member in self.members if member.active]

    @property
    def peak(self) -> float:
        return max(member.peak for member in self.members)

    def is_site_wide(self, sensors: int) -> bool:
        return len(self.members) >= max(3, min(math.ceil(sensors / 3), 8))

    def summary(self) -> dict[str, Any]:
        """The fields of its alert. One that is over names all who were ever in it."""
        named = sorted(self.active or self.members, key=_blame, reverse=True)
        others = len(named) - 1
        more = f"; {others} more sensor{'s are' if others > 1 else ' is'} affected" * bool(others)
        descriptions = [member.description for member in self.members]
        return {
            "since": min(description.since for description in descriptions),
            "severity": "critical" if any(each.is_far for each in descriptions) else "warning",
            "peak": self.peak,
            "sensors": tuple(member.description.finding for member in named[:MOST_NAMED]),
            "message": named[0].description.sentence + more,
        }


class Incidents:
    """`triggers` holds the surprise at which each sensor needs attention."""

    def __init__(self, sensors: int, period_s: float, clear_after_s: float | None) -> None:
        self.open: list[Incident] = []
        self.ended: deque[Incident] = deque(maxlen=_RECENT)
        self.triggers = np.ones(sensors, np.float32)
        self.troubled = np.zeros(sensors, bool)
        self.suspect = np.zeros(sensors, bool)  # those and their neighbours, which learn nothing
        # After a restart that lost the windows, calm means nothing for so many frames.
        self.refilling = 0
        self._period_s, self._clear_after_s = period_s, clear_after_s
        self._hop = np.zeros((2, sensors), np.float32)  # its peaks so far, and whether it was read

    def use(self, profile: Profile, spans: Spans) -> None:
        self._spans, self._most_calm = spans, _MOST_PATIENCE * spans.window
        if self._clear_after_s is not None:
            self._most_calm = max(1.0, self._clear_after_s / self._period_s)
        self._related = functools.cache(lambda: _correlations(profile) >= _RELATED)

    def refresh(self) -> None:
        """Call it after any change to the open incidents or their members."""
        self.triggers[:], self.troubled[:], self.suspect[:] = 1, False, False
        for incident in self.open:
            self.suspect[incident.sensors + incident.neighbours] = True
            for member in incident.active:
                self.troubled[member.sensor] = True
                worse = max(2 * member.description.score, GROSS)  # then it is described anew
                self.triggers[member.sensor] = (
                    _WORSE * member.accepted_size if incident.accepted else worse
                )

    def follow(self, surprise: Array, present: Array, frames_before: int) -> tuple[int, bool]:
        """Age the incidents hop by hop, up to the first hop after which one needs attention.

        Returns the frames gone through, and whether one does.
        """
        done, hop = 0, self._spans.hop
        while done < len(surprise):
            stop = min(len(surprise), done + hop - (frames_before + done) % hop)
            for row, cells in zip(self._hop, (surprise, present), strict=True):
                np.maximum(
                    row, cells[done] if stop - done == 1 else cells[done:stop].max(0), out=row
                )
            done = stop
            informed = frames_before + done > self.refilling
            if (frames_before + done) % hop == 0 and self._end_hop(informed):
                return done, True
        return done, False

    def has_recovered(self, member: Member) -> bool:
        needed = self._spans.hop + _PATIENCE * (member.age - member.calm)
        return member.calm >= min(needed, self._most_calm)

    def membership(self, sensor: int) -> tuple[Incident, Member] | None:
        pairs = ((incident, member) for incident in self.open for member in incident.active)
        return next((pair for pair in pairs if pair[1].sensor == sensor), None)

    def is_new_fault(self, member: Member, score: float, jump: float) -> bool:
        """Whether a sensor that is in an incident already has been hit by something else."""
        escalated = score >= max(_ESCALATION * member.earlier_peak, GROSS)
        if member.is_guest:
            return score >= GROSS
        return escalated and jump >= 1 and member.age > self._spans.window

    def flood_host(self, time: float, budget: float) -> Incident | None:
        """The latest open incident, if far more than the budget have begun lately.

        Faint evidence is then added to that, and has an alert of its own only once it is gross.
        """
        recent = sum(abs(time - each.start) < 1 / budget for each in (*self.open, *self.ended))
        hosts = [incident for incident in self.open if not incident.accepted]
        return hosts[-1] if hosts and recent >= _FLOOD else None

    def host(
        self, sensor: int, description: Description, jump: float, is_apart: bool
    ) -> Incident | None:
        """The open incident that explains a newly surprising sensor, if any.

        One that `is_apart` has left an incident with a new fault, and joins only another like it.
        """
        count, hop_s = len(self.triggers), self._spans.hop * self._period_s
        for incident in reversed(self.open):
            if incident.accepted:
                continue
            members = [member.sensor for member in incident.members]
            hops = (description.since - incident.last_join) / hop_s
            if is_apart:
                if incident.age <= self._spans.hop and sensor not in members:
                    return incident
                continue
            if description.kind in _OWN_FAULTS and len(members) < max(_WIDE, count / 4):
                alike = incident.members[0].description.kind == description.kind
                if alike and hops <= _TOGETHER:
                    return incident
                continue
            if hops <= _TOGETHER or (sensor in members and hops <= _SPREADING):
                return incident
            is_sudden = jump >= 1 and description.score >= GROSS
            if hops <= (_KNOCK_ON if is_sudden else _SPREADING) and (
                len(members) >= _WIDE or self._related()[sensor, members].any()
            ):
                return incident
        return None

    def join(self, incident: Incident, member: Member, time: float) -> None:
        self._hop[0, member.sensor] = member.description.score
        if not member.is_guest:
            incident.last_join = time
        if not any(member is each for each in incident.members):
            incident.members.append(member)
        if len(incident.members) >= _WIDE:
            related = self._related()[[each.sensor for each in incident.members]]
            incident.neighbours = np.flatnonzero(related.sum(0) >= _WIDE).tolist()

    def find(self, identity: str) -> Incident | None:
        return next((each for each in (*self.open, *self.ended) if each.id == identity), None)

    def _end_hop(self, informed: bool) -> bool:
        hop, due = self._spans.hop, False
        peaks, heard = self._hop.tolist()
        self._hop[...] = 0
        for incident in self.open:
            members = [member for member in incident.active if heard[member.sensor]]
            for member in members:
                peak = peaks[member.sensor]
                member.age, member.earlier_peak = member.age + hop, member.peak
                member.peak = max(member.peak, peak)
                member.excess += max(peak - 1, 0)
                member.calm = (
                    member.calm + hop if peak < max(_CLEAR, member.calm_below) and informed else 0
                )
                due |= self.has_recovered(member)
            incident.age += hop * (2 * len(members) > len(incident.active))
            due |= informed and incident.age >= incident.next_review
        return due

    def state(self) -> State:
        incidents = {"open": self.open, "ended": [*self.ended]}
        return {**msgspec.to_builtins(incidents), "hop": self._hop.copy()}

    def restore(self, state: State) -> None:
        self.open = msgspec.convert(state["open"], list[Incident])
        self.ended = deque(msgspec.convert(state["ended"], list[Incident]), _RECENT)
        self._hop[...] = state["hop"]
        self.refresh()


def _blame(member: Member) -> tuple[bool, float]:
    """A broken sensor comes first, since it makes its neighbours look wrong. So does any culprit,
    but only until it is hidden, so evidence counts for as long as it lasts."""
    return member.description.kind in _OWN_FAULTS, member.peak + member.excess


def _correlations(profile: Profile) -> Array:
    covariance = np.linalg.inv(
        profile.precision * np.outer(profile.scale, profile.scale.astype(float))
    )
    deviations = np.sqrt(covariance.diagonal())
    return np.abs(covariance / np.outer(deviations, deviations))
