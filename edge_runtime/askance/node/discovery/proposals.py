"""The sensors to propose: Home Assistant's entities, and guesses for whatever else was heard."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from askance.core.payloads.topics import has_wildcard, matches
from askance.core.units import describe_duration
from askance.node.discovery.entities import Entity
from askance.node.discovery.entity_keys import LeftOut, entity_keys, template_of
from askance.node.discovery.naming import availability_topic, guess_kind, name_for, site_sensors
from askance.node.discovery.survey import ObservedSeries, Survey


class Proposal(NamedTuple):
    name: str  # not yet unique
    keys: dict[str, object]
    remark: str
    watched: bool
    period_s: float | None


def propose(survey: Survey, heard: list[ObservedSeries]) -> list[Proposal]:
    unclaimed = {id(series): series for series in heard}
    described: set[str] = set()  # topics for which Home Assistant says what is a sensor
    proposals = []
    for entity, on_its_topic in _with_series(survey.entities, heard):
        template = template_of(entity)
        own = [series for series in on_its_topic if template and series.field == template.field]
        described.update(series.topic for series in on_its_topic)
        for series in own:
            unclaimed.pop(id(series), None)
        proposals.append(_from_entity(entity, own[0] if own else None))
    chosen = {id(series) for series in site_sensors(heard) if series.topic not in described}
    return proposals + [
        _from_series(survey, series, key in chosen) for key, series in unclaimed.items()
    ]


def place_of(series: ObservedSeries) -> dict[str, object]:
    return {"topic": series.topic, "match": dict(series.match), "field": series.field}


def _with_series(
    entities: list[Entity], heard: list[ObservedSeries]
) -> Iterator[tuple[Entity, list[ObservedSeries]]]:
    by_topic = defaultdict(list)
    for series in heard:
        by_topic[series.topic].append(series)
    for entity in sorted(entities, key=lambda entity: entity.slug):
        wanted = entity.state_topic
        topics = [t for t in by_topic if matches(wanted, t)] if has_wildcard(wanted) else [wanted]
        yield entity, [series for topic in topics for series in by_topic.get(topic, ())]


def _from_entity(entity: Entity, series: ObservedSeries | None) -> Proposal:
    name = entity.slug or entity.platform
    try:
        keys = entity_keys(entity, was_heard=series is not None)
    except LeftOut as why:
        template = template_of(entity)
        keys = {"topic": entity.state_topic, "field": template and template.field}
        return Proposal(name, keys, str(why), False, None)
    remark = _remark(series) if series else "not heard: delete it if the device is gone"
    return Proposal(name, keys, remark, True, series.period_s if series else None)


def _from_series(survey: Survey, series: ObservedSeries, watched: bool) -> Proposal:
    kind = guess_kind(series)
    keys = {
        **place_of(series),
        "kind": None if kind == "gauge" else kind,
        "availability": availability_topic(series, survey.availability_topics),
    }
    return Proposal(name_for(series), keys, _remark(series), watched, series.period_s)


def _remark(series: ObservedSeries) -> str:
    value = "no value" if math.isnan(series.value) else f"{series.value:.8g}"
    if series.period_s:
        return f"{value}, every {describe_duration(series.period_s)}"
    return f"{value}, heard once" if series.count else f"{value}, retained: it may be long gone"
