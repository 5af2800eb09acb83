"""The settings of a watcher: the part of a config that the device, replay and training share."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from askance.core.adaptation import MemorySettings, RetrainingSettings
from askance.core.ecg.settings import EcgSettings
from askance.core.selection.settings import SelectionSettings
from askance.core.sensors.settings import DetectionSettings
from askance.core.units import Rate, Section, read_section, write_unit
from askance.core.windows.settings import SignalSettings


class AlertSettings(Section, frozen=True):
    # The false-alarm budget. None leaves it to the kind: one a week for `sensors`.
    false_alarms: Rate | None = None
    # Above 1: a lower threshold, a shorter memory and a selection more drawn to surprise.
    alertness: Annotated[float, msgspec.Meta(ge=0.25, le=4)] = 1.0


class WatchSettings(Section, frozen=True):
    alerts: AlertSettings = AlertSettings()
    memory: MemorySettings = MemorySettings()
    retraining: RetrainingSettings = RetrainingSettings()
    detection: DetectionSettings = DetectionSettings()
    selection: SelectionSettings = SelectionSettings()
    ecg: EcgSettings = EcgSettings()
    signal: SignalSettings = SignalSettings()

    def plain(self) -> dict[str, Any]:
        """These sections alone as plain values: no address or secret of a whole config."""
        sections = {name: getattr(self, name) for name in WatchSettings.__struct_fields__}
        values = msgspec.to_builtins(sections, enc_hook=write_unit)
        if self.detection.clear_after_s is None:  # a key that format 1 would refuse
            del values["detection"]["clear_after"]
        return values

    @staticmethod
    def from_plain(values: Mapping[str, Any]) -> "WatchSettings":
        return read_section(values, WatchSettings)
