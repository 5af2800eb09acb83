"""What a device remembers of its earlier configs, so that it can go on when its sensors change."""

import hashlib
from collections import Counter
from collections.abc import Mapping

import msgspec

from askance.core.errors import AskanceError
from askance.core.model import MAX_SENSORS, Stream
from askance.protocol.formats import NewerFormat, read_packed, write_packed
from askance.protocol.packing import pack

HISTORY_NOTE = "sensors"
STATES_KEPT = 3
_VERSION = 1


class SensorHistory(msgspec.Struct, frozen=True):
    sources: dict[str, str] = {}  # a digest of where each name's readings came from, oldest first
    states: tuple[str, ...] = ()  # the names of the latest saved states, newest first

    @classmethod
    def read(cls, note: bytes | None) -> "SensorHistory":
        try:
            return read_packed(note, cls, _VERSION, "the list of sensors") if note else cls()
        except NewerFormat:
            raise
        except AskanceError:  # without it, a renamed sensor is merely taken for a new one
            return cls()

    def write(self) -> bytes:
        return write_packed(self, _VERSION)

    def renamed(self, sources: Mapping[str, str]) -> dict[str, str]:
        """Each name that is gone, and the one sensor that now has its source."""
        counts = Counter(sources.values())
        names = {source: name for name, source in sources.items() if counts[source] == 1}
        gone = ((name, source) for name, source in self.sources.items() if name not in sources)
        return {name: names[source] for name, source in gone if source in names}

    def continued(self, sources: Mapping[str, str], state: str) -> "SensorHistory":
        gone = [(name, source) for name, source in self.sources.items() if name not in sources]
        states = (state, *(name for name in self.states if name != state))
        return SensorHistory({**dict(gone[-MAX_SENSORS:]), **sources}, states[:STATES_KEPT])


def state_name(stream: Stream, sensors: tuple[str, ...]) -> str:
    """Each set of sensors has its own saved state, so a mistaken config overwrites nothing."""
    identity = pack((stream.kind, sorted(sensors), stream.period_s))
    return f"memory-{hashlib.sha256(identity).hexdigest()[:12]}"
