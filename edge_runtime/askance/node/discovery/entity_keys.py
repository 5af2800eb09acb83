"""The keys with which a sensor reads an entity's messages as Home Assistant does."""

import re

from askance.core.framing.rules import SensorKind
from askance.core.payloads.documents import availability
from askance.core.payloads.words import WORDS, plain, text_to_number
from askance.node.discovery.entities import Entity
from askance.node.discovery.templates import Template, read_template

_ABOUT_THE_DEVICE = {
    *("battery", "battery_charging", "connectivity", "signal_strength", "update"),
    *("date", "timestamp", "uptime"),
}
_HAZARDS = ("moisture", "smoke", "gas", "carbon_monoxide")  # classes of binary sensors
_MOST_OPTIONS = 100


class LeftOut(Exception):
    """Its text says why the entity is not watched."""


def template_of(entity: Entity) -> Template | None:
    return read_template(entity.value_template) if entity.value_template else Template()


def entity_keys(entity: Entity, was_heard: bool) -> dict[str, object]:
    """An entity that declares nothing of its value is a sensor only if a number `was_heard`."""
    template = template_of(entity)
    _check_wanted(entity, was_heard)
    if template is None:
        raise LeftOut("its value_template has no equivalent here")
    kind = _kind(entity)
    is_hazard = entity.platform == "binary_sensor" and entity.device_class in _HAZARDS
    # Home Assistant holds a value until it expires, which is why many sensors send only changes.
    expires = bool(entity.expire_after and 0 < entity.expire_after < 1e9)
    lasting = {} if kind == "state" else {"retained": True, "stale_after": "never"}
    words = _words(entity, template)
    is_converted = template.scale != 1 or bool(words.keys() & {"on", "off"})
    return {
        "topic": entity.state_topic,
        "field": template.field,
        "kind": None if kind == "gauge" else kind,
        "words": words,
        "scale": None if template.scale == 1 else template.scale,
        "unit": _unit(entity.unit_of_measurement, kind),
        **({"stale_after": entity.expire_after} if expires else lasting),
        "availability": _availability_topic(entity),
        "limit": {"max": 0, "severity": "critical"} if is_hazard else None,
        "column": entity.slug and f"{entity.platform}.{entity.slug}",
        "column_converted": is_converted or None,
    }


def _check_wanted(entity: Entity, was_heard: bool) -> None:
    if entity.entity_category or entity.device_class in _ABOUT_THE_DEVICE:
        raise LeftOut("about the device, not the site")
    if not entity.enabled_by_default:
        raise LeftOut("disabled in Home Assistant")
    if entity.off_delay:
        raise LeftOut("only Home Assistant's own timer turns it off")
    declared = entity.unit_of_measurement or entity.state_class or entity.device_class
    if entity.platform == "sensor" and not (declared or was_heard):
        raise LeftOut("not known to be a number")


def _kind(entity: Entity) -> SensorKind:
    if entity.platform != "sensor" or entity.device_class == "enum":
        return "state"
    if entity.state_class in ("total", "total_increasing"):
        return "counter"
    if entity.state_class is None and entity.device_class in ("energy", "gas", "water"):
        return "counter"
    is_angle = entity.state_class == "measurement_angle" or entity.device_class == "wind_direction"
    return "angle" if is_angle else "gauge"


def _unit(unit: str | None, kind: SensorKind) -> str | None:
    """A counter is watched as its rise an hour."""
    if unit and kind == "counter":
        return unit[:-1] if re.fullmatch("[mkMGT]?Wh", unit) else f"{unit}/h"
    return unit


def _words(entity: Entity, template: Template) -> dict[str, int]:
    """Those that do not already mean what Home Assistant takes them for."""
    if entity.platform == "sensor":
        is_enum = entity.device_class == "enum"
        if template.outcomes or (is_enum and not 0 < len(entity.options) <= _MOST_OPTIONS):
            raise LeftOut("its states are words: give each a number under words")
        return {plain(option): number for number, option in enumerate(entity.options)}
    on = entity.payload_on if entity.state_on is None else entity.state_on
    off = entity.payload_off if entity.state_off is None else entity.state_off
    meanings = {plain(str(on)): 1, plain(str(off)): 0}
    if template.outcomes:
        when_true, when_false = map(plain, template.outcomes)
        if {when_true, when_false} != meanings.keys():
            raise LeftOut("its value_template gives neither its on nor its off")
        meanings = {"true": meanings[when_true], "false": meanings[when_false]}
    words = {word: number for word, number in meanings.items() if text_to_number(word) != number}
    if template.scale != 1 or any(w not in WORDS and text_to_number(w) is not None for w in words):
        raise LeftOut("it sends numbers other than 1 for on and 0 for off")
    return words


def _availability_topic(entity: Entity) -> str | None:
    """A sensor takes one. Zigbee2MQTT lists the bridge's first, and then the device's own."""
    for each in reversed(entity.availabilities):
        word = str(each.payload_not_available)
        if availability(word) is False or plain(word) == "false":
            return each.topic
    return None
