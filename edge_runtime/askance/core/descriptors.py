"""One descriptor for each kind of stream. Other code asks it, and never tests a kind's name."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["sensors", "ecg", "signal", "windows"]
# table: named sensors on a calendar. waveform: channels sampled at a fixed rate.
# sequences: one ready-cut sequence a row, with no clock.
Source = Literal["table", "waveform", "sequences"]
Row = Literal["frame", "beat", "window"]


@dataclass(frozen=True, kw_only=True)
class KindDescriptor:
    """`source` chooses the file readers, the intake and the time axis; `row` the charts."""

    source: Source
    row: Row  # what gets one score
    # Named and not imported, so that a device loads only its own kind, and never the trainer.
    watcher: str  # "module:class"
    recipe: str  # a module
    personal: bool  # it may be a person's heart or brain, so its files are for their owner only

    @property
    def is_table(self) -> bool:
        return self.source == "table"

    @property
    def is_waveform(self) -> bool:
        return self.source == "waveform"

    @property
    def is_precut(self) -> bool:
        return self.source == "sequences"

    @property
    def scores_beats(self) -> bool:
        """Such a kind watches one ECG lead."""
        return self.row == "beat"

    @property
    def scores_windows(self) -> bool:
        return self.row == "window"


KINDS: dict[Kind, KindDescriptor] = {
    "sensors": KindDescriptor(
        source="table",
        row="frame",
        watcher="askance.core.sensors.watcher:SensorWatcher",
        recipe="askance_trainer.recipes.sensors",
        personal=False,
    ),
    "ecg": KindDescriptor(
        source="waveform",
        row="beat",
        watcher="askance.core.ecg.watcher:EcgWatcher",
        recipe="askance_trainer.recipes.ecg",
        personal=True,
    ),
    "signal": KindDescriptor(
        source="waveform",
        row="window",
        watcher="askance.core.windows.signal:SignalWatcher",
        recipe="askance_trainer.recipes.signal",
        personal=True,
    ),
    "windows": KindDescriptor(
        source="sequences",
        row="window",
        watcher="askance.core.windows.watcher:WindowWatcher",
        recipe="askance_trainer.recipes.windows",
        personal=True,
    ),
}
