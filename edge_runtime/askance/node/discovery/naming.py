"""Guesses from a series' topic and field: a name for it, its kind, and whether it is a sensor."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from askance.core.framing.rules import SensorKind
from askance.core.payloads.stamps import is_stamp
from askance.node.discovery.survey import ObservedSeries

# Levels and keys that say which firmware it is, not which sensor.
_PLUMBING = re.compile(
    r"tele|stat|state|status|(binary_)?sensors?|events?|rpc|up|devices?|zigbee2mqtt|shellies|"
    r"telegraf|v3|application|homeassistant|ha|params|fields|metrics|uplink_message|"
    r"decoded_payload|object|value|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    re.IGNORECASE,
)
_HOUSEKEEPING = re.compile(
    r"(^|_)(id|ts|time|timestamp|seen|linkquality|lqi|rssi|snr|battery|uptime|uptimesec|heap|wifi|"
    r"sleep|loadavg|mqttcount|update|version|seq|f_?cnt|f_?port|dr|adr|confirmed|rx_?metadata|"
    r"rx_?info|tx_?info|settings|by_minute|yesterday|freq|sys|frm_payload|deviceinfo|millis)(_|$)"
    r"|(^|_)q$|^quality$"  # a gateway's flag on each value
)
_BATTERY = re.compile(r"(^|_)(v?batt?(ery)?(m?v|volts?|voltage|level)?|vcc|vdd)(_|$)")
_VOLTAGE = re.compile(r"(^|_)(volts?|voltage)(_m?v)?$")
_METERED = re.compile(r"(^|_)(current|a?power|energy)$")
_TOTALS = re.compile(r"(^|_)(total|today|energy|kwh|wh|counter|pulses|consumption|rain_mm)$")
_LONGEST_NAME = 80


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")


def _value_name(series: ObservedSeries) -> str:
    """The field; or for a bare value, the last level of the topic that is not plumbing."""
    levels = [level for level in series.topic.split("/") if not _PLUMBING.fullmatch(level)]
    return _slug(series.field or (levels or [""])[-1])


def _is_clock(series: ObservedSeries) -> bool:
    """A timestamp, under whatever name. Only a meter counts as high."""
    return is_stamp(series.value) and not _TOTALS.search(_value_name(series))


def site_sensors(heard: Sequence[ObservedSeries]) -> list[ObservedSeries]:
    """Those about the site: not a timestamp, a battery level or a serial number."""
    names_by_device: dict[object, set[str]] = defaultdict(set)
    for series in heard:
        names_by_device[_device(series)].add(_words(series))
    return [
        series
        for series in heard
        if not _is_housekeeping(series)
        and not _is_clock(series)
        and not _is_battery_voltage(series, names_by_device[_device(series)])
    ]


def _device(series: ObservedSeries) -> object:
    """Its fields share a message, and its bare values all but the last level of their topics."""
    return (series.topic, series.match) if series.field else series.topic.rpartition("/")[0]


def _words(series: ObservedSeries) -> str:
    """The value's name with the words of camelCase set apart."""
    return _split(series.field) if series.field else _value_name(series)


def _split(name: str) -> str:
    return _slug(re.sub("(?<=[a-z])(?=[A-Z])", "_", name))


def _is_housekeeping(series: ObservedSeries) -> bool:
    if _HOUSEKEEPING.search(_value_name(series)) or _HOUSEKEEPING.search(_words(series)):
        return True
    item_ids = [_split(value) for path, value in series.match if "*" in path]
    return any(map(_BATTERY.search, [_words(series), *item_ids]))


def _is_battery_voltage(series: ObservedSeries, names: Collection[str]) -> bool:
    """Zigbee and Bluetooth sensors call it just `voltage`, as meters do that of the mains."""
    if not _VOLTAGE.search(_words(series)) or any(map(_METERED.search, names)):
        return False
    is_a_cell_in_mv = 2000 <= series.value <= 4500
    return is_a_cell_in_mv or (not 15 < series.value < 1000 and any(map(_BATTERY.search, names)))


def guess_kind(series: ObservedSeries) -> SensorKind:
    if series.switches:
        return "state"
    return "counter" if _TOTALS.search(_value_name(series)) and series.falls < 2 else "gauge"


def name_for(series: ObservedSeries) -> str:
    senders = [value for _, value in series.match]
    parts = [*series.topic.split("/"), *senders, *series.field.split(".")]
    words = dict.fromkeys(_slug(part) for part in parts if not _PLUMBING.fullmatch(part))
    return "_".join(filter(None, words))


def unique_name(wanted: str, taken: Collection[str]) -> str:
    stem = wanted[-_LONGEST_NAME:].strip("_") or "sensor"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def availability_topic(series: ObservedSeries, topics: Collection[str]) -> str | None:
    """The one that lies nearest to the series' topic, as `tele/ahu/LWT` to `tele/ahu/SENSOR`."""
    levels = re.sub("^stat/", "tele/", series.topic).split("/")  # Tasmota uses both
    for depth in range(len(levels), 0, -1):
        for last in ("availability", "LWT", "status", "online"):
            candidate = "/".join([*levels[:depth], last])
            if candidate in topics:
                return candidate
    return None
