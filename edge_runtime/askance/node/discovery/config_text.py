"""A survey written out as a commented config."""

import json
import math
import re
import statistics
from collections.abc import Iterator, Mapping

from askance.core.model import MAX_SENSORS
from askance.core.units import describe_duration
from askance.node.discovery.naming import availability_topic, guess_kind, name_for, site_sensors
from askance.node.discovery.survey import MAX_SERIES, ObservedSeries, Survey

_INTERVALS = {1: "1s", 5: "5s", 10: "10s", 30: "30s", 60: "1m", 300: "5m", 600: "10m", 900: "15m"}
_PLAIN = re.compile(r"(?!(null|true|false|yes|no|on|off|y|n)$)[a-z_][\w./-]*", re.IGNORECASE)

_FOOTER = """
# How often you would accept an alert when nothing is wrong.
alerts:
  false_alarms: 1/week

# The score and the open alert appear in Home Assistant, if it uses this broker.
home_assistant:
  discovery: true
  buttons: false  # true adds "normal" and "fault", which any client of the broker can press

# prometheus: {port: 9464}  # serves http://127.0.0.1:9464/metrics

# To be retrained by `askance serve`, give the fingerprint that it prints:
# trainer: {fingerprint: ...}
"""


def config_text(survey: Survey, device: str, broker: Mapping[str, object], zone: str) -> str:
    """Whatever came from the broker stays inside a quoted value or a comment."""
    heard = sorted(survey.series.values(), key=lambda s: (s.topic, s.match, s.field))
    chunks = [series for series in heard if series.chunk]
    values = [series for series in heard if not series.chunk]
    sensors = site_sensors(values)
    lines = [
        f"# Written by `askance discover` from {survey.messages:,} messages. Rename the sensors,",
        "# delete those you do not care about, then try `askance check FILE --live`.",
        *(
            f"# Left out: a message that {why} ({n:,} in all)."
            for why, n in survey.unreadable.items()
        ),
        *(
            [f"# Only the first {MAX_SERIES:,} series were kept."]
            if len(heard) >= MAX_SERIES
            else []
        ),
        "",
        f"device: {_scalar(device)}",
        f"broker: {_flow(broker)}",
        "state_dir: ./state",
        "# model: site.model  # from `askance train`; without one the device collects data",
        f"timezone: {_scalar(zone)}",
    ]
    if chunks and not sensors:
        lines += _stream_lines(chunks[0])
    else:
        lines += _sensor_lines(survey, values, sensors[:MAX_SENSORS])
        for series in chunks:
            lines += ["", "# A waveform needs a device of its own, with these in place of sensors:"]
            lines += [f"# {line}" for line in _stream_lines(series)]
    return "\n".join([*lines, _FOOTER])


def _sensor_lines(
    survey: Survey, values: list[ObservedSeries], chosen: list[ObservedSeries]
) -> Iterator[str]:
    periods_s = [series.period_s for series in chosen if series.period_s]
    usual_s = statistics.median(periods_s) if periods_s else 300
    interval = next((text for s, text in _INTERVALS.items() if s >= 0.9 * usual_s), "1h")
    basis = "about how often your sensors report" if periods_s else "a guess: none reported twice"
    yield f"interval: {interval}  # the time from one frame to the next; {basis}"
    yield ""
    yield "sensors:"
    names: set[str] = set()
    watched = set(map(id, chosen))
    for series in sorted(values, key=lambda series: id(series) not in watched):
        if len(names) == len(chosen):
            yield "\n  # Also heard, but probably about the devices and not the site:"
        names.add(name := name_for(series, names))
        entry = f"{_scalar(name)}: {_flow(_entry(survey, series))}  # {_remark(series)}"
        yield f"  {entry}" if id(series) in watched else f"  # {entry}"


def _entry(survey: Survey, series: ObservedSeries) -> dict[str, object]:
    kind = guess_kind(series)
    return {
        **_place(series),
        "kind": None if kind == "gauge" else kind,
        "availability": availability_topic(series, survey.availability_topics),
    }


def _place(series: ObservedSeries) -> dict[str, object]:
    return {"topic": series.topic, "match": dict(series.match), "field": series.field}


def _remark(series: ObservedSeries) -> str:
    value = "no value" if math.isnan(series.value) else f"{series.value:.8g}"
    if series.period_s:
        return f"{value}, every {describe_duration(series.period_s)}"
    return f"{value}, heard once" if series.count else f"{value}, retained: it may be long gone"


def _stream_lines(series: ObservedSeries) -> list[str]:
    is_ecg = re.search("ecg|ekg", f"{series.topic} {series.field}", re.IGNORECASE)
    rate_hz = float(f"{series.chunk / series.period_s:.3g}") if series.period_s else 250.0
    basis = "measured roughly" if series.period_s else "a guess"
    stream = _flow({**_place(series), "rate": min(rate_hz, 100_000.0)})
    return [
        f"kind: {'ecg' if is_ecg else 'signal'}",
        f"stream: {stream}  # the rate is {basis}: put in the sensor's own",
    ]


def _flow(values: Mapping[str, object]) -> str:
    pairs = (f"{_scalar(key)}: {_value(value)}" for key, value in values.items() if value)
    return "{" + ", ".join(pairs) + "}"


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return _flow(value)
    return f"{value:g}" if isinstance(value, float) else _scalar(str(value))


def _scalar(text: str) -> str:
    """JSON's quoting is also YAML's."""
    if _PLAIN.fullmatch(text) or re.fullmatch("[1-9][0-9]*", text):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
