"""The device's metrics, in Prometheus's text format 0.0.4."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from typing import Any

from askance.adapters.mqtt import Counts
from askance.core.errors import AskanceError
from askance.node.intake.stats import FLAWS, IntakeStats
from askance.protocol.status import Status

Samples = float | None | Mapping[str, float | None]  # one value, or one for each set of labels


def render(
    status: Status,
    surprise: Mapping[str, float | None],
    link: Counts,
    connected: bool,
    stats: IntakeStats,
) -> bytes:
    about = {
        key: getattr(status, key) for key in ("device", "version", "phase", "model", "provider")
    }
    dropped = {"shed": link.shed, "oversize": link.oversize, "unsent": link.unsent}
    flaws = {flaw: stats.flaws[flaw] for flaw in FLAWS}
    families: list[tuple[str, str, Samples]] = [
        ("info", "What is running", {_labels(**about): 1}),
        ("score", "The latest score; 1 is the alarm level", status.score),
        ("sensor_surprise", "Each sensor's part in the latest score", _by("sensor", surprise)),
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
        ("dropped_messages_total", "MQTT messages dropped", _by("reason", dropped)),
        ("refused_messages_total", "Trainer messages refused", status.refused_messages),
        ("readings_total", "Readings or samples taken in", stats.readings),
        ("flaws_total", "Input that could not be used as it came", _by("flaw", flaws)),
        ("rows_total", "Frames, beats or windows watched", status.rows),
    ]
    return "".join(line for family in families for line in _lines(*family)).encode()


def _lines(name: str, meaning: str, samples: Samples) -> Iterator[str]:
    yield f"# HELP askance_{name} {meaning}.\n"
    yield f"# TYPE askance_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
    for labels, value in (samples if isinstance(samples, Mapping) else {"": samples}).items():
        if value is not None:
            yield f"askance_{name}{labels} {float(value)!r}\n"


def _by(label: str, values: Mapping[Any, float | None]) -> Samples:
    return {_labels(**{label: key}): value for key, value in values.items()}


def _labels(**labels: str | None) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    pairs = (f'{name}="{(text or "").translate(escapes)}"' for name, text in labels.items())
    return "{" + ",".join(pairs) + "}"


class MetricsServer(TCPServer):
    """Serves whatever `page` holds. Unlike `HTTPServer`, it looks up no host name to start."""

    allow_reuse_address = True
    page = b""

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def handle_error(self, *_: object) -> None:
        """A scraper that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 5

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(404)
            return
        page = self.server.page
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not logged."""


@contextmanager
def serving(host: str, port: int) -> Iterator[MetricsServer]:
    try:
        server = MetricsServer(host, port)
    except OSError as error:
        raise AskanceError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
