"""The entities in the discovery message, and the topics that they read and write."""

import hashlib
from collections.abc import Sequence
from typing import Any

from askance.adapters.config.device import HomeAssistantSettings
from askance.adapters.home_assistant.presses import BUTTONS
from askance.core.events import SEVERITIES
from askance.core.supervision.handling import LONGEST_PERIOD_S
from askance.protocol.topics import topic

Component = dict[str, Any]

_LONGEST_NAME = 100


def sensor_key(name: str) -> str:
    """Stands for a sensor in ids and templates, where its own name could be taken for code."""
    return f"sensor_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"


class Entities:
    def __init__(self, device: str, settings: HomeAssistantSettings, has_sensors: bool) -> None:
        self._device, self._settings, self._has_sensors = device, settings, has_sensors
        self._id = f"askance_{device.replace('.', '-dot-')}"  # a dot is not allowed there
        self.config_topic = f"{settings.prefix}/device/{self._id}/config"
        self.state_topic = state = f"askance/{device}/home-assistant"
        self.model_topic, self.sensors_topic = f"{state}/model", f"{state}/sensors"
        self.event_topic, self.press_topic = f"{state}/event", f"{state}/press"

    def discovery(
        self, version: str, sensors: Sequence[str], removed: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Home Assistant deletes an entity whose component holds nothing but its platform."""
        components = self._of_device()
        components |= {sensor_key(name): self._of_sensor(name) for name in sensors}
        components |= self._controls() if self._settings.buttons else {}
        for key, component in components.items():
            component["unique_id"] = f"{self._id}_{key}"
        components |= {sensor_key(name): {"platform": "binary_sensor"} for name in removed}
        return {
            "device": {"identifiers": [self._id], "name": self._device, "model": "askance"},
            "origin": {"name": "askance", "sw_version": version},
            "availability_topic": topic(self._device, "online"),
            "components": components,
        }

    def _of_device(self) -> dict[str, Component]:
        showing = self._showing
        details = {
            "json_attributes_topic": self.state_topic,
            "json_attributes_template": "{{ value_json.details | tojson }}",
        }
        return {
            "score": showing("score", "sensor", "Score", state_class="measurement"),
            "alert": showing("alert", "binary_sensor", "Alert", device_class="problem", **details),
            "message": showing("message", "sensor", "Alert message"),
            "phase": showing("phase", "sensor", "Phase", entity_category="diagnostic"),
            "model": {"platform": "update", "name": "Model", "state_topic": self.model_topic},
            "new_alert": {
                "platform": "event",
                "name": "New alert",
                "state_topic": self.event_topic,
                "event_types": SEVERITIES,
            },
        }

    def _of_sensor(self, name: str) -> Component:
        is_named = f"'{sensor_key(name)}' in value_json.problems"
        return {
            "platform": "binary_sensor",
            "name": f"{name[:_LONGEST_NAME]} problem",
            "device_class": "problem",
            "state_topic": self.sensors_topic,
            "value_template": f"{{{{ 'ON' if {is_named} else 'OFF' }}}}",
        }

    def _controls(self) -> dict[str, Component]:
        controls: dict[str, Component] = {
            action: {"platform": "button", "name": name, "payload_press": action}
            for action, name in BUTTONS.items()
        }
        if self._has_sensors:
            controls["maintenance"] = self._showing(
                "maintenance_hours",
                "number",
                "Maintenance",
                command_template='{"action": "maintenance", "for": "{{ value }}h"}',
                min=0,
                max=round(LONGEST_PERIOD_S / 3600),
                mode="box",
                unit_of_measurement="h",
            )
        return {key: each | {"command_topic": self.press_topic} for key, each in controls.items()}

    def _showing(self, key: str, platform: str, name: str, **more: object) -> Component:
        source = {"state_topic": self.state_topic, "value_template": f"{{{{ value_json.{key} }}}}"}
        return {"platform": platform, "name": name, **source, **more}
