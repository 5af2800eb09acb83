"""Which of a stream's sensors its model has columns for, and which it has learned."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from askance.core.model import Model, Stream


@dataclass(frozen=True)
class Layout:
    """With no model, the stream's own sensors are the columns, and none is `new`."""

    columns: tuple[str, ...]  # the model's under today's names, with any that were removed
    new: tuple[str, ...]  # the stream's sensors that the model lacks, or had no readings of

    @classmethod
    def of(cls, stream: Stream, model: Model | None) -> "Layout":
        if model is None:
            return cls(stream.sensors, ())
        columns = stream.names_now(model.card.stream.sensors)
        learned = set(learned_sensors(columns, model.arrays.get("silence")))
        return cls(columns, tuple(name for name in stream.sensors if name not in learned))

    def model_stream(self, stream: Stream) -> Stream:
        return replace(stream, sensors=self.columns)


def learned_sensors(columns: tuple[str, ...], silence: np.ndarray | None) -> list[str]:
    """`silence` is the profile's, which is infinite for a sensor that training never heard."""
    if silence is None:  # the watcher refuses such a model, and says why
        return [*columns]
    return [name for name, frames in zip(columns, silence, strict=True) if np.isfinite(frames)]
