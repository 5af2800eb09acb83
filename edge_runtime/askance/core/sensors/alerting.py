"""Raising, changing and ending alerts, as of the last frame that was scored."""

import numpy as np
from msgspec.structs import replace

from askance.core.arrays import Array
from askance.core.events import Alert
from askance.core.sensors.adoption import after_recovery, allow_rounding, review
from askance.core.sensors.calibration import GROSS
from askance.core.sensors.findings import Description, describe
from askance.core.sensors.history import RESIDUAL
from askance.core.sensors.incidents import Incident, Member
from askance.core.sensors.profile import RELATION
from askance.core.sensors.site import Site
from askance.core.sensors.statistics import rows_where

_JUMP = rows_where(lambda statistic: statistic.kind == "jump")
_OWN_EVIDENCE = rows_where(lambda statistic: statistic.expectation != RELATION)
_OF_FRAMES = rows_where(lambda statistic: statistic.span == "frame")
_ROUNDS = 5  # of hiding the surprising sensors and scoring again
_WANDERING = 1.3  # how far above its peak so far an old trouble may be found again


def attend(site: Site, time: float) -> Array:
    """Do all that the frame calls for, and return its surprise with the culprits hidden."""
    site.remember()
    for incident in [*site.incidents.open]:
        _release_recovered(site, incident, time)
        if incident.active and incident.age >= incident.next_review:
            review(site, incident, time)
    return _admit_surprising(site, time)


def raise_again(site: Site, old: Incident, time: float) -> None:
    """What was taken for normal is a fault after all, and is open until its readings recover."""
    taken = {sensor for incident in site.incidents.open for sensor in incident.sensors}
    members = [replace(m, active=True, calm=0) for m in old.members if m.sensor not in taken]
    if members:
        incident = _begin(site, members, time)
        site.book.apply(incident.id, "fault", time)
        site.buffer.reject(incident, for_good=True)
        site.buffer.withhold(incident, incident.sensors, incident.summary()["since"], False)
    site.hide_troubled()
    site.scorer.rescore()


def _begin(site: Site, members: list[Member], time: float) -> Incident:
    first = members[0].description
    identity = site.book.new_id(first.kind, first.finding.name, time)
    incident = Incident(identity, members, time, time, site.adopt_after)
    kind = "site" if incident.is_site_wide(len(site.stream.sensors)) else first.kind
    site.incidents.open.append(incident)
    site.book.begin(Alert(id=identity, kind=kind, start=time, **incident.summary()))
    return incident


def _release_recovered(site: Site, incident: Incident, time: float) -> None:
    if recovered := [member for member in incident.active if site.incidents.has_recovered(member)]:
        site.release(recovered)
        if incident.active:
            site.report(incident, announce=True)
        else:
            confirmed = site.book.active[incident.id].phase == "confirmed"
            site.end(incident, "recovered", time)
            if not confirmed:
                after_recovery(site, incident, time)
        site.hide_troubled()


def _admit_surprising(site: Site, time: float) -> Array:
    """One faulty sensor makes its neighbours look wrong, so culprits are hidden first.

    Those are the sensors that are surprising by themselves, or else the worst.
    """
    scores, first_event = _scores(site), len(site.book.events)
    if len(_due(site, scores)) and _excuse(site):
        scores = _scores(site)
    if allow_rounding(site, _due(site, scores), time):
        scores = _scores(site)
    peaks = np.zeros(scores.shape[1], np.float32)
    for attempt in range(_ROUNDS):
        surprise = scores.max(0)
        due = _due(site, scores)
        due = due[np.argsort(-surprise[due], kind="stable")]
        if attempt + 1 < _ROUNDS:
            by_themselves = due[scores[_OWN_EVIDENCE][:, due].max(0) >= 1]
            due = by_themselves if len(by_themselves) else due[:1]
        if not len(due):
            break
        changed: dict[str, tuple[Incident, bool]] = {}
        for sensor in due.tolist():
            incident, joined = _admit(site, sensor, scores[:, sensor], time)
            changed[incident.id] = incident, joined or changed.get(incident.id, (None, False))[1]
        for incident, joined in changed.values():
            if incident.active:
                site.report(incident, announce=joined)
        peaks[due] = surprise[due]
        site.hide_troubled()
        scores = _scores(site)
    site.book.condense(first_event)
    return np.maximum(scores.max(0), peaks)


def _due(site: Site, scores: Array) -> Array:
    """What was called normal may last, which the windows show. Only its size must not grow."""
    surprise = scores.max(0)
    for incident in site.incidents.open:
        if incident.accepted:
            surprise[incident.sensors] = scores[_OF_FRAMES][:, incident.sensors].max(0)
    return np.flatnonzero(surprise >= site.incidents.triggers)


def _scores(site: Site) -> Array:
    """Each statistic of each sensor, less what a hidden sensor has dragged it to."""
    scorer, history = site.scorer, site.scorer.history
    scores = scorer.scores()
    if scorer.is_dragged and (scores[~_OWN_EVIDENCE] >= site.incidents.triggers).any():
        scorer.rescore()
        scores = scorer.scores()
    # A jump back toward what is expected is nothing new against a sensor that is in trouble.
    before, now = np.abs(history.channels[RESIDUAL + RELATION, history.end - 2 : history.end])
    scores[_JUMP] *= ~site.incidents.troubled | (now > before)
    return scores


def _excuse(site: Site) -> bool:
    """Hide the sensors that only an allowance keeps out of alert: they still drag the others."""
    scorer = site.scorer
    if not site.allowances.granted:
        return False
    beyond = scorer.beyond_calibration() & ~scorer.expectation.hidden & (_scores(site).max(0) < 1)
    if beyond.any():
        site.excused |= beyond
        site.hide_troubled()
    return bool(beyond.any())


def _admit(site: Site, sensor: int, scores: Array, time: float) -> tuple[Incident, bool]:
    """Returns the incident that the sensor is now in, and whether it is new there."""
    incidents, jump = site.incidents, float(scores[_JUMP].max())
    description = describe(site.scorer, site.stream, sensor, scores)
    member = Member(
        sensor, description, description.score, description.score, began_suddenly=jump >= 1
    )
    if current := incidents.membership(sensor):
        incident, old = current
        if not (incident.accepted or incidents.is_new_fault(old, description.score, jump)):
            _describe_anew(old, description)
            return incident, False
        old.active = False
        member.calm_below = (
            0 if incident.accepted or old.is_guest else _WANDERING * old.earlier_peak
        )
        if incident.active:
            site.report(incident, announce=True)
        else:
            site.end(incident, "worsened" if incident.accepted else "merged", time)
    host = incidents.host(sensor, description, jump, is_apart=current is not None)
    if host is None and description.score < GROSS and current is None:
        host = incidents.flood_host(time, site.budget)
        member.is_guest = host is not None
    if host is None:
        host = _begin(site, [member], time)
    elif former := next((each for each in host.members if each.sensor == sensor), None):
        member, former.active, former.calm = former, True, 0
        _describe_anew(member, description)
    incidents.join(host, member, time)
    site.buffer.withhold(host, [sensor], description.since, not site.scorer.profile.binary[sensor])
    return host, True


def _describe_anew(member: Member, description: Description) -> None:
    member.description = replace(
        description, since=min(description.since, member.description.since)
    )
    member.peak = max(member.peak, description.score)
