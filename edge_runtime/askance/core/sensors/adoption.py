"""Changing what counts as normal: by adoption, by an operator's word, or to keep the budget."""

import numpy as np

from askance.core.arrays import Array
from askance.core.events import Notice
from askance.core.sensors.allowances import Allowance
from askance.core.sensors.calibration import GROSS
from askance.core.sensors.history import READING
from askance.core.sensors.incidents import Incident
from askance.core.sensors.profile import OWN
from askance.core.sensors.site import Site
from askance.core.sensors.statistics import STATISTICS, rows_where
from askance.core.sensors.traits import least_width
from askance.core.units import describe_duration

# A change in many sensors is not mild if their readings have stayed beyond this share of the
# limit for single readings. One in a few is held to more, in limits: their readings must not have
# stayed far from their usual level, as with a load that never stops, nor be contradicted.
_FEW, _BEYOND, _FAR, _CONTRADICTED = 3, 0.9, 1.3, 1.7
_FAINT = 1.3  # limits. An alert that went further is not taken for a false one.
_HEADROOM = 1.3  # over the peaks of what is to be normal

_LASTING_RANGE = rows_where(lambda each: each.span == "long" and each.expectation == OWN)
_MEAN_RELATION = rows_where(lambda each: each.kind == "drift")
_NOISE = rows_where(lambda each: each.kind == "noisy")
_REST = rows_where(lambda each: each.kind == "stuck")
_RANGE = rows_where(lambda each: each.span == "frame" and each.expectation == OWN)
_OF_FRAMES = rows_where(lambda each: each.span == "frame")
_NAMES = [statistic.name for statistic in STATISTICS]


def review(site: Site, incident: Incident, time: float) -> None:
    """Adopt an incident that has lasted, if it is mild or an operator called it normal."""
    scorer, sensors = site.scorer, incident.sensors
    incident.next_review = incident.age + scorer.spans.cycle
    if site.book.active[incident.id].phase == "confirmed":
        return
    scorer.tally()
    if incident.accepted:
        if not scorer.profile.binary[sensors].any():  # or its usual state would become the alarm
            _adopt(site, incident, time)
    elif _is_mild(site, incident):
        _adopt(site, incident, time)
    else:
        # If it is mild by the next review, that does not make these frames so.
        site.buffer.reject(incident)
        scorer.peaks[..., sensors] = 0


def after_recovery(site: Site, incident: Incident, time: float) -> None:
    """A faint alert that passed by itself counts against the budget."""
    if incident.accepted:
        _allow_the_like(site, incident, time)
    elif incident.peak < _FAINT:
        site.allowances.expire(time)
        site.allowances.faint_alerts.append(time)
        if site.allowances.is_over_budget:
            _raise_limits(site, incident, time)


def call_normal(site: Site, incident: Incident, time: float) -> None:
    """It widens what is normal. Only if the change then lasts a cycle do expectations move."""
    if incident.accepted or any(
        each.alert == incident.id and each.shift is not None for each in site.allowances.granted
    ):
        return
    site.remember()
    incident.accepted = True
    if incident.active:
        site.scorer.tally()
        sizes = (site.scorer.peaks / site.scorer.limits)[:, _OF_FRAMES].max((0, 1))
        for member in incident.active:
            member.accepted_size = max(1.0, float(sizes[member.sensor]))
        site.report(incident, announce=False)
        site.book.apply(incident.id, "normal", time)
        incident.next_review = incident.age + site.scorer.spans.cycle
        site.hide_troubled()
    else:
        _allow_the_like(site, incident, time)
    reason = f"an operator called alert {incident.id} normal"
    site.buffer.adopt(incident, reason)
    site.book.events.append(Notice("adopted", time, f"adopted as normal: {reason}"))


def call_fault(site: Site, incident: Incident, time: float) -> bool:
    """Never learn it, and undo what made it normal. Returns whether it must be raised again."""
    site.remember()
    site.buffer.reject(incident, for_good=True)
    revoked, goes_on = site.allowances.revoke(incident.id), bool(incident.active)
    shifts = [each.shift for each in revoked if each.shift is not None]
    if incident.accepted or shifts:
        message = f"alert {incident.id} was a fault after all"
        site.book.events.append(Notice("unadopted", time, message))
    raise_again = bool(shifts) or (incident.accepted and goes_on)
    if incident.accepted and goes_on:
        site.end(incident, "fault", time)
    else:
        site.book.apply(incident.id, "fault", time)
    incident.accepted = False
    for shift in shifts:
        site.scorer.expectation.baseline -= shift
    site.apply_allowances()
    return raise_again


def allow_rounding(site: Site, sensors: Array, time: float) -> bool:
    """Make room for sensors that now send fewer decimals than the model learned from.

    Returns whether any of these is surprising by no more than its reading has been rounded.
    """
    profile, history = site.scorer.profile, site.scorer.history
    readings = history.channels[READING, history.end - 1, sensors].astype(float)
    # The step of a third significant digit, which few instruments are better than.
    steps = 10 ** (np.floor(np.log10(np.maximum(np.abs(readings), 1e-30))) - 2)
    rounded = np.abs(readings / steps - np.round(readings / steps)) < 1e-3
    rounded &= steps > profile.scale[sensors]
    rounded &= np.abs(readings - site.scorer.expectation.baseline[OWN, sensors]) < steps
    if rounded.any():
        sensors, steps = sensors[rounded], steps[rounded]
        room = 2 * steps / least_width(profile.scale, profile.resolution)[sensors]
        limits = np.where(_REST[:, None], np.inf, room) * np.ones((2, 1, 1))
        site.allowances.grant(Allowance("", time, sensors.tolist(), limits.astype(np.float32)))
        site.apply_allowances()
    return bool(rounded.any())


def _is_mild(site: Site, incident: Incident) -> bool:
    scorer, sensors = site.scorer, incident.sensors
    limits, peaks = scorer.limits[..., sensors], scorer.peaks[..., sensors]
    recent = scorer.rescore()[..., sensors] / limits
    if recent[:, _REST].max() >= 1 or recent[:, _NOISE].max() >= GROSS:
        return False
    if len(sensors) > _FEW:
        levels = peaks[:, _LASTING_RANGE]
        levels[1] *= scorer.profile.slowness[sensors]
        return bool((levels / limits[:, _RANGE]).max() < _BEYOND)
    # Seasons pull sensors apart too, but not at a stroke.
    sudden = any(member.began_suddenly for member in incident.active)
    contradicted = recent[:, _MEAN_RELATION].max() >= (1 if sudden else _CONTRADICTED)
    has_witnesses = len(site.stream.sensors) >= 3 * len(sensors)
    return bool(
        (peaks / limits)[:, _LASTING_RANGE].max() < _FAR and not (contradicted and has_witnesses)
    )


def _adopt(site: Site, incident: Incident, time: float) -> None:
    """Centre the expectations on the new readings, and leave room for the old ones to return."""
    scorer, sensors = site.scorer, incident.sensors
    during = scorer.peaks[..., sensors].max(0)
    # One wild reading during the change is no part of it.
    during = np.minimum(during, GROSS * scorer.calibration.limits[..., sensors].min(0))
    neighbours = [sensor for sensor in incident.neighbours if not scorer.expectation.hidden[sensor]]
    shift = scorer.recentre(sensors + neighbours)
    peaks = scorer.rescore() * ~scorer.expectation.hidden
    peaks[..., sensors] = np.maximum(peaks[..., sensors], during)
    scorer.peaks[..., sensors] = 0
    _grant(site, incident, time, _HEADROOM * peaks, shift)
    lasted = describe_duration(time - site.book.active[incident.id].alert.start)
    reason = f"a change in {len(sensors)} of {len(site.stream.sensors)} sensors lasted {lasted}"
    site.buffer.adopt(incident, reason, moved=True)
    site.end(incident, "adopted", time)
    site.hide_troubled()
    if not incident.accepted:
        site.book.events.append(Notice("adopted", time, f"adopted as the new normal: {reason}"))


def _allow_the_like(site: Site, incident: Incident, time: float) -> None:
    peaks = np.zeros_like(site.scorer.limits)
    for member in incident.members:
        peaks[..., member.sensor] = member.peaks or 0
    _grant(site, incident, time, _HEADROOM * peaks)


def _raise_limits(site: Site, incident: Incident, time: float) -> None:
    scorer, allowances = site.scorer, site.allowances
    limits = np.zeros_like(scorer.limits)
    for member in incident.members:
        cell = slice(None), _NAMES.index(member.description.statistic), member.sensor
        wanted = _HEADROOM * member.peak * scorer.limits[cell]
        limits[cell] = np.minimum(wanted, GROSS * scorer.calibration.limits[cell])
    _grant(site, incident, time, limits)
    first, others = incident.members[0].description, len(incident.members) - 1
    message = (
        f"raised the {first.kind} limit of {first.finding.name}"
        + f" and limits of {others} more" * bool(others)
        + f": {len(allowances.faint_alerts)} "
        f"faint alerts within {describe_duration(allowances.reach_s)} are more than the budget"
    )
    site.book.events.append(Notice("limit-raised", time, message))


def _grant(
    site: Site, incident: Incident, time: float, limits: Array, shift: Array | None = None
) -> None:
    scorer = site.scorer
    # Room for the other state of a two-state sensor would blind it.
    limits = np.where(_OF_FRAMES[:, None] & (scorer.profile.binary > 0), 0, limits)
    limits = np.where(limits > scorer.calibration.limits, limits, 0).astype(np.float32)
    sensors = np.flatnonzero(limits.any((0, 1))).tolist()
    site.allowances.grant(Allowance(incident.id, time, sensors, limits[..., sensors], shift))
    site.apply_allowances()
