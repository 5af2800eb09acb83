"""The entities in Home Assistant's MQTT discovery configs, which devices leave on the broker."""

import re
import unicodedata
from typing import Any

import msgspec

from askance.core.errors import AskanceError
from askance.core.payloads.topics import check_filter

DISCOVERY_FILTERS = ("homeassistant/+/+/config", "homeassistant/+/+/+/config")

_PLATFORMS = ("sensor", "binary_sensor", "switch")
_CONFIG_TOPIC = re.compile(rf"[^/]+/({'|'.join(_PLATFORMS)}|device)/([\w-]+/)?[\w-]+/config")
_ABBREVIATIONS = {
    "avty": "availability",
    "avty_t": "availability_topic",
    "cmps": "components",
    "def_ent_id": "default_entity_id",
    "dev": "device",
    "dev_cla": "device_class",
    "en": "enabled_by_default",
    "ent_cat": "entity_category",
    "exp_aft": "expire_after",
    "obj_id": "object_id",
    "off_dly": "off_delay",
    "ops": "options",
    "p": "platform",
    "pl_not_avail": "payload_not_available",
    "pl_off": "payload_off",
    "pl_on": "payload_on",
    "stat_cla": "state_class",
    "stat_off": "state_off",
    "stat_on": "state_on",
    "stat_t": "state_topic",
    "t": "topic",
    "unit_of_meas": "unit_of_measurement",
    "val_tpl": "value_template",
}
# What the components of a device's config take from it.
_SHARED = ("device", "state_topic", "availability", "availability_topic", "payload_not_available")
_LONGEST_TEXT = 1024

Payload = str | bool | int | float


class Availability(msgspec.Struct):
    topic: str
    payload_not_available: Payload = "offline"


class DeviceInfo(msgspec.Struct):
    name: str | None = None


class Entity(msgspec.Struct):
    """The keys that bear on its readings, with Home Assistant's names and defaults."""

    platform: str
    state_topic: str
    value_template: str | None = None
    name: str | msgspec.UnsetType | None = msgspec.UNSET  # None: it goes by its device's name
    device: DeviceInfo | None = None
    default_entity_id: str | None = None
    object_id: str | None = None
    device_class: str | None = None
    state_class: str | None = None
    unit_of_measurement: str | None = None
    options: list[str] = []
    entity_category: str | None = None
    enabled_by_default: bool = True
    expire_after: float | None = None
    off_delay: float | None = None
    payload_on: Payload = "ON"
    payload_off: Payload = "OFF"
    state_on: Payload | None = None
    state_off: Payload | None = None
    availability: list[Availability] = []
    availability_topic: str | None = None
    payload_not_available: Payload = "offline"

    @property
    def slug(self) -> str:
        """Its id after the dot, unless it was renamed in Home Assistant. Empty if not known."""
        own = self.device_class or f"mqtt {self.platform}" if self.name is msgspec.UNSET else None
        names = (self.device and self.device.name, own or self.name)
        chosen = (self.default_entity_id or "").partition(".")[2] or self.object_id
        text = (chosen or " ".join(name for name in names if isinstance(name, str))).casefold()
        letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
        return re.sub(r"[\W_]+", "_", letters).strip("_")

    @property
    def availabilities(self) -> list[Availability]:
        if self.availability_topic:
            return [Availability(self.availability_topic, self.payload_not_available)]
        return self.availability


def is_discovery_topic(topic: str) -> bool:
    return bool(_CONFIG_TOPIC.fullmatch(topic))


def read_entities(topic: str, payload: bytes) -> list[Entity]:
    """Those of a config that have a state, other than askance's own. No payload makes it raise."""
    try:
        config = _spelled_out(msgspec.json.decode(payload, type=dict[str, Any]))
    except (ValueError, msgspec.MsgspecError, RecursionError):
        return []
    platform, components = topic.split("/")[1], config.get("components")
    if platform != "device":
        parts = [config | {"platform": platform}]
    else:
        shared = {key: config[key] for key in _SHARED if key in config}
        own = components.values() if isinstance(components, dict) else ()
        parts = [shared | _spelled_out(part) for part in own if isinstance(part, dict)]
    return [entity for entity in map(_entity, parts) if entity]


def _entity(keys: dict[str, Any]) -> Entity | None:
    try:
        entity = msgspec.convert(keys, Entity, strict=False)
        for topic in (entity.state_topic, *(each.topic for each in entity.availabilities)):
            check_filter(topic)
    except (msgspec.ValidationError, AskanceError):
        return None
    texts = [*msgspec.structs.astuple(entity), *entity.options]
    if any(isinstance(text, str) and len(text) > _LONGEST_TEXT for text in texts):
        return None
    is_ours = entity.state_topic.startswith("askance/")
    return entity if entity.platform in _PLATFORMS and not is_ours else None


def _spelled_out(config: dict[str, Any], base: object = None) -> dict[str, Any]:
    """With full keys, and with the base topic in the place of a `~` at either end of a topic."""
    keys = {_ABBREVIATIONS.get(key, key): value for key, value in config.items()}
    base = keys.get("~", base)
    for key, value in keys.items():
        if key.endswith("topic") and isinstance(value, str) and isinstance(base, str):
            keys[key] = re.sub("^~|~$", lambda _: base, value)
        elif key == "availability":
            listed = value if isinstance(value, list) else [value]
            keys[key] = [_spelled_out(each, base) for each in listed if isinstance(each, dict)]
    return keys
