"""A recording in memory, whatever file it came from."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import TYPE_CHECKING

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.model import Stream

if TYPE_CHECKING:
    from askance.adapters.config import Config

MAX_CELLS = 500_000_000


def check_size(cells: int) -> None:
    """A recording is held whole, so its size is checked before it is read, or while."""
    if cells > MAX_CELLS:
        raise AskanceError(f"it has over {MAX_CELLS:,} values. Cut it into shorter recordings.")


@dataclass(frozen=True)
class Recording:
    """Rows in time order, as `Watcher.feed` takes them.

    `times` are epoch seconds for kind `sensors`, seconds from the start for waveforms and row
    numbers from 0 for `windows`.
    """

    name: str
    stream: Stream
    times: Array  # float64
    values: Array  # (rows, columns); NaN where there is no reading
    zone: tzinfo | None = None  # the zone that the file's times are written back in
    naive: bool = True  # the file gave no zone, so none is written back
    start: float | None = None  # a waveform's start in epoch seconds, where the file tells it
    time_column: str = "time"
    labels: Array | None = None  # the class column of the UCR layout; only the SVM may read it
    notes: tuple[str, ...] = ()  # which columns were left out and why, and the like


@dataclass(frozen=True)
class ReadOptions:
    ignore: tuple[str, ...] = ()
    lead: str | None = None  # a name or a number from 1; for a signal, several with commas
    rate_hz: float | None = None  # for files that do not state theirs
    channels: int = 1  # how many channels take turns in a row of kind `windows`
    date_order: str | None = None  # "dmy", "mdy" or "ymd", for files that cannot settle it
    decimal: str | None = None  # "." or ",", likewise
    config: "Config | None" = None  # the interval, the zone and each sensor's type and range
    model: Stream | None = None  # in replay: its interval, lead and rate are the defaults
