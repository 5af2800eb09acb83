"""A watcher, fed in the config's column order whatever order its model was trained in."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np

from askance.core.arrays import Array, State
from askance.core.inputs import column_indices
from askance.core.kinds import check_fit, restore_watcher, with_column_order
from askance.core.model import Model, Stream
from askance.core.results import Results
from askance.core.settings import WatchSettings
from askance.core.watcher import Watcher
from askance.protocol.formats import checked, read_packed, with_checksum, write_packed

STATE_VERSION = 1

MakeWatcher = Callable[[Stream, WatchSettings, Model | None], Watcher]


class Snapshot(msgspec.Struct, frozen=True):
    """A watcher's state or its memory."""

    sensors: tuple[str, ...]
    contents: State

    @classmethod
    def read(cls, data: bytes) -> "Snapshot":
        return read_packed(checked(data, "it"), cls, STATE_VERSION, "the saved state")

    def write(self) -> bytes:
        return with_checksum(write_packed(self, STATE_VERSION))


@dataclass(frozen=True)
class StreamConfig:
    """What the config says to watch, and how."""

    stream: Stream
    settings: WatchSettings
    make_watcher: MakeWatcher

    def stream_for(self, model: Model) -> Stream:
        """Refuses a model that was made for something else."""
        stream = with_column_order(self.stream, model.card.stream.sensors)
        check_fit(stream, model.card.stream)
        return stream


class OrderedWatcher:
    """`stream` has the model's order of columns, which may differ from the config's."""

    def __init__(self, config: StreamConfig, stream: Stream, model: Model | None) -> None:
        self._config = config
        self.stream = stream
        self.watcher = config.make_watcher(stream, config.settings, model)
        self._columns = None
        if stream.sensors != config.stream.sensors:
            self._columns = column_indices(config.stream.sensors, stream.sensors)

    def feed(self, values: Array, times: Array, unread: Array | None) -> Results:
        if self._columns is not None:
            values = values[:, self._columns]
            unread = None if unread is None else unread[:, self._columns]
        return self.watcher.feed(values, times, unread)

    def wanted(self) -> Array | None:
        mask = self.watcher.wanted()
        return mask if mask is None or self._columns is None else mask[np.argsort(self._columns)]

    def state(self) -> bytes:
        return Snapshot(self.stream.sensors, self.watcher.state()).write()

    def memory(self) -> bytes:
        return Snapshot(self.stream.sensors, self.watcher.memory()).write()

    def copy(self) -> "OrderedWatcher":
        """Shares only the model."""
        twin = OrderedWatcher(self._config, self.stream, self.watcher.model)
        twin.take_over(self)
        return twin

    def take_over(self, other: "OrderedWatcher") -> None:
        self.restore(Snapshot.read(other.state()), Snapshot.read(other.memory()))

    def restore(self, state: Snapshot, memory: Snapshot | None) -> None:
        """A table's sensors may have changed since. Other kinds need the same columns."""
        contents = None
        if memory and self.stream.descriptor.is_table:
            contents = {"sensors": memory.sensors, **memory.contents}
        elif memory and memory.sensors == self.stream.sensors:
            contents = memory.contents
        restore_watcher(self.watcher, self._config.settings, state.contents, contents)
