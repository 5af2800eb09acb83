"""Models and saved state of format 1, turned into today's on loading.

Such a model has a graph that gives each sensor's median, but no widths, codes or peaks. It gets
constant widths from its held-out residuals, and its peaks from the frames that it holds.
"""

import dataclasses
from typing import Any

import msgspec
import numpy as np

from askance.core.alerts import AlertRecord
from askance.core.arrays import Array, State
from askance.core.errors import AskanceError
from askance.core.events import Alert, Finding
from askance.core.model import Model, Stream
from askance.core.sensors.allowances import Allowance
from askance.core.sensors.backtest import backtest, no_peaks
from askance.core.sensors.expectation import INPUT, WIDTH_IN_DEVIATIONS, Slots, windows_of
from askance.core.sensors.findings import Description
from askance.core.sensors.incidents import Incident, Member
from askance.core.sensors.model import PAST_TIMES, PAST_VALUES, SiteModel
from askance.core.sensors.profile import OWN, RELATION, ROUTINE, Profile, Spans
from askance.core.sensors.silence import Outage
from askance.core.sensors.statistics import STATISTICS
from askance.core.sensors.traits import least_width, sensor_traits

_NEEDED = {"centre", "scale", "spread", "tables", "precision", "silence", PAST_VALUES, PAST_TIMES}
_BASELINES = slice(8, 10)  # among the filters of a saved scorer
# For each of today's statistics, the row of a saved allowance that held the same evidence.
_OLD_EVIDENCE = {"level": 0, "routine": 1, "range": 1, "drift": 2, "routine_drift": 3, "jump": 4}
_OLD_EVIDENCE |= {"noisy": 6, "stuck": 7}


def site_model(model: Model) -> SiteModel:
    if model.encoder is not None:
        return SiteModel.of(model, model.encoder)
    arrays, stream = model.arrays, model.card.stream
    if not arrays.keys() >= _NEEDED:
        raise AskanceError("the model lacks the calibration of kind sensors")
    values, times, centre, scale = (arrays[k] for k in (PAST_VALUES, PAST_TIMES, "centre", "scale"))
    spans = Spans.choose(stream.period_s, len(times), model.card.spec["spans"]["window"])
    traits = sensor_traits(values, centre, scale, stream, spans) | {"silence": arrays["silence"]}
    widths = WIDTH_IN_DEVIATIONS * arrays["spread"]
    widths = np.maximum(widths, least_width(scale, traits["resolution"]))
    tables = arrays["tables"]
    profile = Profile(
        centre=centre,
        scale=scale,
        tables=np.hstack([tables, np.broadcast_to(widths[ROUTINE], tables[:, :1].shape)]),
        baseline=np.zeros(0),
        precision=arrays["precision"],
        misfit=arrays["misfit"] * np.mean(arrays["spread"][RELATION] / widths[RELATION]),
        **traits,
    )

    def predict(frames: Array, slots: Slots) -> tuple[Array, Array]:
        windows = np.array(windows_of(frames, spans.steps), order="C")
        return model.network.run({INPUT: windows})[0], widths[RELATION]

    codes = np.zeros((len(centre), 0, 0), np.float32)
    migrated = SiteModel(profile, spans, stream.zone, predict, None, codes, no_peaks(len(centre)))
    peaks, baseline = backtest(migrated, stream, values, times)
    profile = dataclasses.replace(profile, baseline=baseline)
    return dataclasses.replace(migrated, profile=profile, peaks=peaks)


def migrate_state(old: State, stream: Stream, profile: Profile | None, adopt_after: float) -> State:
    """The alerts keep their ids, and the memory, whose form has not changed, its rows."""
    records, incidents, ended, outages = [], [], [], []
    for episode in old["docket"]["open"]:
        members = [_member(member, episode) for member in episode["members"]]
        incident = Incident(
            episode["id"], members, episode["start"], episode["start"], adopt_after, episode["age"]
        )
        fields = incident.summary()
        if episode["kind"] in ("silent", "invalid"):
            outages.append(Outage(incident.id, episode["kind"], episode["start"], incident.sensors))
        else:
            incidents.append(incident)
        alert = Alert(id=incident.id, kind=episode["kind"], start=episode["start"], **fields)
        phase: Any = (
            "accepted" if episode["muted"] else "confirmed" if episode["confirmed"] else "open"
        )
        records.append(AlertRecord(alert, phase))
    for episode in old["docket"]["ended"]:
        members = [_member(member, episode) for member in episode["members"]]
        ended.append(
            Incident(episode["id"], members, episode["start"], episode["start"], 0, episode["age"])
        )
    count, baseline = len(stream.sensors), None
    if profile is not None and old["scorer"] is not None:
        baseline = profile.baseline.copy()
        baseline[:OWN] = old["scorer"]["past"][-1, _BASELINES]
        baseline[OWN] += baseline[ROUTINE] - profile.baseline[ROUTINE]
    unanswered = np.zeros(count)
    unanswered[[sensor for outage in outages for sensor in outage.silent]] = 1
    granted = [] if profile is None else [_allowance(each, profile) for each in old["pardons"]]
    recent = [episode["id"] for part in ("ended", "open") for episode in old["docket"][part]]
    plain = msgspec.to_builtins
    return {
        "model": old["model"],
        "baseline": baseline,
        "book": {"active": plain(records), "recent": recent},
        "incidents": {"open": plain(incidents), "ended": plain(ended), "hop": np.zeros((2, count))},
        "silence": {"outages": plain(outages), "unanswered": unanswered},
        "allowances": {"granted": [*map(msgspec.structs.asdict, granted)], "faint_alerts": []},
        "excused": np.zeros(count, bool),
        "buffer": old["recall"]
        | {"faults": [r.alert.id for r in records if r.phase == "confirmed"]},
    }


def _member(old: State, episode: State) -> Member:
    finding, kind = msgspec.convert(old["finding"], Finding), old["kind"]
    sentence = {"silent": "is silent", "invalid": "is sending invalid values"}.get(kind)
    sentence = sentence or f"raised an alert of kind {kind}"
    low, observed, high = (old["finding"][key] for key in ("low", "observed", "high"))
    if None in (low, observed, high) or low <= observed <= high:
        finding = msgspec.structs.replace(finding, low=None, high=None)
    statistic = next((each.name for each in STATISTICS if each.kind == kind), STATISTICS[0].name)
    peak = episode["peak"] if old is episode["members"][0] else old["surprise"]
    description = Description(
        kind, statistic, peak, episode["onset"], False, finding, f"{finding.name} {sentence}"
    )
    active = episode["end"] is None or episode["muted"]
    return Member(old["sensor"], description, peak, peak, episode["age"], active=active)


def _allowance(old: State, profile: Profile) -> Allowance:
    """Those were in the sensors' units, and today's are in widths."""
    sensors = old["sensors"]
    limits = np.zeros((2, len(STATISTICS), len(sensors)), np.float32)
    narrowest = least_width(profile.scale, profile.resolution)
    for row, statistic in enumerate(STATISTICS):
        unit = narrowest if statistic.expectation in (RELATION, ROUTINE) else profile.scale
        if statistic.kind in _OLD_EVIDENCE and not statistic.shared:
            limits[:, row] = old["allowances"][_OLD_EVIDENCE[statistic.kind]] / unit[sensors]
    limits *= profile.binary[sensors] == 0
    shift = None if old["shift"] is None else np.vstack([old["shift"], old["shift"][ROUTINE]])
    return Allowance(
        old["alert"], old["time"], sensors, np.nan_to_num(limits, posinf=np.inf), shift
    )
