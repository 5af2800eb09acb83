"""The device as Home Assistant sees it, through MQTT device discovery."""

from askance.adapters.home_assistant.bridge import HomeAssistant

__all__ = ["HomeAssistant"]
