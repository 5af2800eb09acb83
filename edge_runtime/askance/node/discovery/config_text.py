"""A survey written out as a commented config."""

import json
import re
import statistics
from collections.abc import Iterator, Mapping

from askance.core.model import MAX_SENSORS
from askance.node.discovery.naming import unique_name
from askance.node.discovery.proposals import Proposal, place_of, propose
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

# Who is told of alerts by `askance up`: any Apprise URL. `askance notify-test FILE` tries them.
# notify:
#   - {url: "ntfy://ntfy.example.org/site", quiet_hours: 22:00-07:00}

# With `askance run` and a separate `askance serve`, give the fingerprint that it prints:
# trainer: {fingerprint: ...}
"""


def config_text(survey: Survey, device: str, broker: Mapping[str, object], zone: str) -> str:
    """Whatever came from the broker stays inside a quoted value or a comment."""
    heard = sorted(survey.series.values(), key=lambda s: (s.topic, s.match, s.field))
    chunks = [series for series in heard if series.chunk]
    proposals = propose(survey, [series for series in heard if not series.chunk])
    lines = [
        f"# Written by `askance discover` from {survey.messages:,} messages. Rename the sensors,",
        "# delete those you do not care about, then try `askance check FILE --live`.",
        *(
            f"# Left out: a message that {why} ({n:,} in all)."
            for why, n in survey.unreadable.items()
        ),
        *(
            [f"# Only the first {MAX_SERIES:,} series were kept."]
            if max(len(heard), len(survey.entities)) >= MAX_SERIES
            else []
        ),
        "",
        f"device: {_scalar(device)}",
        f"broker: {_flow(broker)}",
        "state_dir: ./state",
        "# model: site.model  # from `askance train`; without one the device collects data",
        f"timezone: {_scalar(zone)}",
    ]
    if chunks and not any(proposal.watched for proposal in proposals):
        lines += _stream_lines(chunks[0])
    else:
        lines += _sensor_lines(proposals)
        for series in chunks:
            lines += ["", "# A waveform needs a device of its own, with these in place of sensors:"]
            lines += [f"# {line}" for line in _stream_lines(series)]
    return "\n".join([*lines, _FOOTER])


def _sensor_lines(proposals: list[Proposal]) -> Iterator[str]:
    ordered = sorted(proposals, key=lambda proposal: not proposal.watched)
    watched = min(sum(proposal.watched for proposal in proposals), MAX_SENSORS)
    periods_s = [proposal.period_s for proposal in ordered[:watched] if proposal.period_s]
    usual_s = statistics.median(periods_s) if periods_s else 300
    interval = next((text for s, text in _INTERVALS.items() if s >= 0.9 * usual_s), "1h")
    basis = "about how often your sensors report" if periods_s else "a guess: none reported twice"
    yield f"interval: {interval}  # the time from one frame to the next; {basis}"
    yield ""
    yield "sensors:"
    names: set[str] = set()
    for index, proposal in enumerate(ordered):
        if index == watched:
            yield "\n  # Also found, but probably not worth watching:"
        names.add(name := unique_name(proposal.name, names))
        entry = f"{_scalar(name)}: {_flow(proposal.keys)}  # {proposal.remark}"
        yield f"  {entry}" if index < watched else f"  # {entry}"


def _stream_lines(series: ObservedSeries) -> list[str]:
    is_ecg = re.search("ecg|ekg", f"{series.topic} {series.field}", re.IGNORECASE)
    rate_hz = float(f"{series.chunk / series.period_s:.3g}") if series.period_s else 250.0
    basis = "measured roughly" if series.period_s else "a guess"
    stream = _flow({**place_of(series), "rate": min(rate_hz, 100_000.0)})
    return [
        f"kind: {'ecg' if is_ecg else 'signal'}",
        f"stream: {stream}  # the rate is {basis}: put in the sensor's own",
    ]


def _flow(values: Mapping[str, object]) -> str:
    given = {key: value for key, value in values.items() if value or value == 0}
    pairs = (f"{_scalar(key)}: {_value(value)}" for key, value in given.items())
    return "{" + ", ".join(pairs) + "}"


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return _flow(value)
    if isinstance(value, int):
        return json.dumps(value)
    return f"{value:.12g}" if isinstance(value, float) else _scalar(str(value))


def _scalar(text: str) -> str:
    """JSON's quoting is also YAML's."""
    if _PLAIN.fullmatch(text) or re.fullmatch("[1-9][0-9]*", text):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
