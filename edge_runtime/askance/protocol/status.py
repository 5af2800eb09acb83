"""A device's account of itself: its `state` topic, and what `askance fleet status` shows."""

from typing import Annotated, Literal

import msgspec

# collecting: no model yet. probation: a new model is scoring, with the old one beside it.
Phase = Literal["collecting", "watching", "probation"]
# unpaired: no trainer is trusted. refused: the trainer has not approved this device.
ConnectionState = Literal["unpaired", "unreachable", "refused", "connected"]


class Status(msgspec.Struct, frozen=True, kw_only=True):
    device: str
    kind: str
    version: str  # of askance
    phase: Phase
    progress: Annotated[float, msgspec.Meta(ge=0, le=1)]  # toward a first model
    model: str | None
    release: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]  # 0: the config's model, or none
    provider: str | None
    rows: int  # frames, beats or windows since the process started
    score: float | None  # of the latest row; 1 is the alarm level
    alarm: bool
    open_alerts: int
    trainer: ConnectionState
    retraining: bool  # a request is waiting for its answer
    download: float | None  # how much of a new release has arrived, from 0 to 1
    undelivered: int  # log entries that the trainer service has not acknowledged
    lost: int  # entries that left the full log before it did
    refused_messages: int  # malformed, forged, replayed or foreign, since the process started
    problems: tuple[str, ...]  # what an operator should fix; empty when healthy
    # The first few periods that are set, in words. None from askance 0.1.0, which knows none of
    # the commands that acknowledge, snooze or set maintenance.
    maintenance: tuple[str, ...] | None = None

    def without_counters(self) -> "Status":
        """Without the figures that change with every row or message."""
        return msgspec.structs.replace(
            self,
            progress=round(self.progress * 20),
            download=None if self.download is None else round(self.download * 10),
            undelivered=min(self.undelivered, 1),
            rows=min(self.rows, 1),
            score=None,
            refused_messages=min(self.refused_messages, 1),
        )
