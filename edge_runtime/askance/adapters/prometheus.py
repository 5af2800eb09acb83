"""The device's metrics. This module is imported only when the config turns them on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from askance.adapters.mqtt import Counts
from askance.core.errors import AskanceError
from askance.node.intake.stats import FLAWS, IntakeStats
from askance.protocol.status import Status


class ByLabel(NamedTuple):
    label: str
    values: Mapping[str, float | None]


class DeviceMetrics(Collector):
    """The device's loop calls `update`, so that the server's threads never touch the device."""

    def __init__(self) -> None:
        self._families: list[Metric] = []

    def collect(self) -> list[Metric]:
        return self._families

    def update(
        self,
        status: Status,
        surprise: Mapping[str, float | None],
        link: Counts,
        connected: bool,
        stats: IntakeStats,
    ) -> None:
        labels = ("device", "version", "phase", "model", "provider")
        info = GaugeMetricFamily("askance_info", "What is running.", labels=labels)
        info.add_metric([getattr(status, label) or "" for label in labels], 1)
        dropped = {"shed": link.shed, "oversize": link.oversize, "unsent": link.unsent}
        flaws: dict[str, int] = {flaw: stats.flaws[flaw] for flaw in FLAWS}
        metrics: list[tuple[str, str, float | ByLabel | None]] = [
            ("score", "The latest score; 1 is the alarm level", status.score),
            (
                "sensor_surprise",
                "Each sensor's part in the latest score",
                ByLabel("sensor", surprise),
            ),
            ("alarm", "Whether the latest row was in alarm", status.alarm),
            ("open_alerts", "Alerts that have not ended", status.open_alerts),
            ("problems", "Things that an operator should fix", len(status.problems)),
            ("collected_ratio", "Progress toward a first model", status.progress),
            ("release", "The number of the release in use", status.release),
            ("retraining", "Whether a request for a model is waiting", status.retraining),
            ("undelivered_entries", "Log entries that the trainer lacks", status.undelivered),
            ("broker_connected", "Whether the link to the broker is up", connected),
            ("broker_connections_total", "Connections made to the broker", link.connections),
            ("messages_total", "MQTT messages received", link.received),
            ("dropped_messages_total", "MQTT messages dropped", ByLabel("reason", dropped)),
            ("refused_messages_total", "Trainer messages refused", status.refused_messages),
            ("readings_total", "Readings or samples taken in", stats.readings),
            ("flaws_total", "Input that could not be used as it came", ByLabel("flaw", flaws)),
            ("rows_total", "Frames, beats or windows watched", status.rows),
        ]
        self._families = [info, *(_family(*metric) for metric in metrics)]


def _family(name: str, meaning: str, samples: float | ByLabel | None) -> Metric:
    """A value of None is left out."""
    family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    if not isinstance(samples, ByLabel):
        return family_type(f"askance_{name}", f"{meaning}.", value=samples)
    family = family_type(f"askance_{name}", f"{meaning}.", labels=[samples.label])
    for label_value, value in samples.values.items():
        if value is not None:
            family.add_metric([label_value], value)
    return family


@contextmanager
def serving(host: str, port: int) -> Iterator[DeviceMetrics]:
    metrics, registry = DeviceMetrics(), CollectorRegistry()
    registry.register(metrics)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise AskanceError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    with server:
        try:
            yield metrics
        finally:
            server.shutdown()
