"""Keeps Home Assistant's entities up to date, and takes what its controls send."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec

from askance.adapters.config.device import HomeAssistantSettings
from askance.adapters.home_assistant.entities import Entities, sensor_key
from askance.adapters.home_assistant.presses import commands_for, read_press
from askance.core.events import Alert, Severity, is_worse
from askance.node.actions import Publish
from askance.protocol.messages import Command
from askance.protocol.status import Status

_LONGEST_STATE = 255
_SCORE_EVERY_S = 10.0  # Home Assistant writes every change to its database
_MOST_WAITING_EVENTS = 32  # while the broker is away
_MOST_FINDINGS = 5


class HomeAssistant:
    """`removed` are the sensors of an earlier config, whose entities are to be deleted."""

    def __init__(
        self,
        device: str,
        settings: HomeAssistantSettings,
        sensors: Sequence[str] = (),
        removed: Sequence[str] = (),
    ) -> None:
        self._entities = Entities(device, settings, bool(sensors))
        self._sensors, self._removed = sensors if settings.sensor_entities else (), removed
        self._birth = f"{settings.prefix}/status"
        self._press = self._entities.press_topic
        self.subscriptions = [self._birth, *([self._press] if settings.buttons else [])]
        self._shown: Alert | None = None
        self._open: list[Alert] = []
        self._sent: dict[str, bytes] = {}
        self._score: float | None = None
        self._score_at = -math.inf
        self._told: dict[str, Severity] = {}  # of the open alerts that have had their event
        self._waiting: deque[Alert] = deque(maxlen=_MOST_WAITING_EVENTS)

    def forget(self) -> None:
        """The broker or Home Assistant has started afresh: the next `update` sends everything."""
        self._sent.clear()

    def receive(self, received: str, payload: bytes, retained: bool, wall: float) -> list[Command]:
        """What a press asks for. One that cannot be read raises `AskanceError`."""
        if received == self._birth and payload == b"online":
            self.forget()
        # A retained press would be carried out again, on another alert, at every connection.
        elif received == self._press and not retained:
            return commands_for(read_press(payload), self._shown, self._open, wall)
        return []

    def already_told(self, alerts: Sequence[Alert]) -> None:
        """Alerts that were open before a restart are not new."""
        self._told |= {alert.id: alert.severity for alert in alerts if alert.snoozed_until is None}

    def note(self, alert: Alert) -> None:
        """An alert gets an event when it is new, grows worse, or comes out of a snooze unseen."""
        told = self._told.pop(alert.id, None)
        if alert.end is not None or alert.snoozed_until is not None:
            return
        is_news = told is None or is_worse(alert.severity, told)
        self._told[alert.id] = told if told and not is_news else alert.severity
        if is_news and alert.acknowledged_by is None:
            self._waiting.append(alert)

    def update(
        self, status: Status, alerts: list[Alert], monotonic: float, maintenance_s: float = 0.0
    ) -> list[Publish]:
        """What has changed since the last call."""
        newest = max(alerts, key=lambda alert: alert.start, default=None)
        changed = (newest and newest.id) != (self._shown and self._shown.id)
        if changed or self._score is None or monotonic >= self._score_at + _SCORE_EVERY_S:
            self._score = None if status.score is None else round(status.score, 2)
            self._shown, self._score_at = newest, monotonic
        if _handling(newest) != _handling(self._shown):
            self._shown = newest
        self._open, entities = alerts, self._entities
        sends = [] if self._sent else self._discovery(status.version)
        states = {
            entities.state_topic: self._entity_states(status, maintenance_s),
            entities.model_topic: _model_state(status),
        }
        if self._sensors:
            names = {finding.name for alert in alerts for finding in alert.sensors}
            states[entities.sensors_topic] = {"problems": sorted(map(sensor_key, names))}
        encoded = {to: _encode(state) for to, state in states.items()}
        sends += [
            Publish(to, new, True) for to, new in encoded.items() if self._sent.get(to) != new
        ]
        sends += [Publish(entities.event_topic, _encode(_event(each))) for each in self._waiting]
        self._sent = encoded
        self._waiting.clear()
        return sends

    def _discovery(self, version: str) -> list[Publish]:
        """Entities are deleted by one message, and the next, which is kept, leaves them out."""
        entities = self._entities
        messages = [entities.discovery(version, self._sensors)]
        if self._removed:
            messages.insert(0, entities.discovery(version, self._sensors, self._removed))
        return [Publish(entities.config_topic, _encode(message), True) for message in messages]

    def _entity_states(self, status: Status, maintenance_s: float) -> dict[str, Any]:
        alert, details = self._shown, {}
        if alert:
            details = {"id": alert.id, "kind": alert.kind, **_handling(alert)}
            details["sensors"] = alert.sensors[:_MOST_FINDINGS]
        return {
            "score": self._score,
            "alert": "ON" if alert else "OFF",
            "message": alert.message[:_LONGEST_STATE] if alert else "no alert",
            "phase": status.phase,
            "maintenance_hours": math.ceil(round(maintenance_s / 3600, 3)),
            "details": {"open_alerts": status.open_alerts, **details},
        }


def _encode(message: dict[str, Any]) -> bytes:
    return msgspec.json.encode(message, enc_hook=float)


def _handling(alert: Alert | None) -> dict[str, Any]:
    fields = ("severity", "acknowledged_by", "snoozed_until")
    return {field: getattr(alert, field) for field in fields} if alert else {}


def _event(alert: Alert) -> dict[str, Any]:
    """Home Assistant shows the keys beside `event_type` as attributes."""
    return {
        "event_type": alert.severity,
        "severity": alert.severity,
        "id": alert.id,
        "kind": alert.kind,
        "message": alert.message[:_LONGEST_STATE],
        "sensors": [finding.name for finding in alert.sensors[:_MOST_FINDINGS]],
    }


def _model_state(status: Status) -> dict[str, Any]:
    """Home Assistant compares versions by their order, so they are release numbers, not digests."""
    coming = status.retraining or status.download is not None
    return {
        "title": f"Model {status.model}" if status.model else "No model yet",
        "installed_version": str(status.release),
        "latest_version": str(status.release + coming),
        "in_progress": coming,
    }
