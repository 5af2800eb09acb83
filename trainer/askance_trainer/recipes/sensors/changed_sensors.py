"""Retraining for a site whose sensors, or interval, are no longer those of its model."""

import numpy as np

from askance.core.arrays import Arrays
from askance.core.errors import AskanceError
from askance.core.inputs import column_indices
from askance.core.kinds import same_interval
from askance.core.model import Stream
from askance.core.sensors.layout import learned_sensors
from askance.core.sensors.model import PAST_TIMES, PAST_VALUES
from askance.core.sensors.rearrangement import take_columns
from askance.core.sensors.training_buffer import memory_rows
from askance.protocol.bundle import Bundle


def can_go_on_from(previous: Bundle, stream: Stream, examples: Arrays) -> bool:
    """Whether the previous model's weights fit, and it has learned all that there is data of."""
    columns = stream.names_now(previous.card.stream.sensors)
    if columns != stream.sensors or not same_interval(stream, previous.card.stream):
        return False
    learned = np.isin(columns, learned_sensors(columns, previous.arrays.get("silence")))
    if learned.all():
        return True
    _check_shape(stream, examples)
    return not np.isfinite(examples["values"][:, ~learned]).any()


def with_past(previous: Bundle, stream: Stream, examples: Arrays) -> Arrays:
    """The examples after the frames that the previous model keeps, matched by sensor."""
    _check_shape(stream, examples)
    values, times = examples["values"], examples["times"]
    past = previous.weights if PAST_TIMES in previous.weights else previous.arrays
    room = memory_rows(stream) - len(times)
    if room <= 0 or not len(times) or not same_interval(stream, previous.card.stream):
        return examples
    older = np.flatnonzero(past[PAST_TIMES] < times.min())[-room:]
    columns = column_indices(stream.names_now(previous.card.stream.sensors), stream.sensors)
    return examples | {
        "values": np.concatenate([take_columns(past[PAST_VALUES][older], columns, np.nan), values]),
        "times": np.concatenate([past[PAST_TIMES][older], times]),
    }


def _check_shape(stream: Stream, examples: Arrays) -> None:
    if examples["values"].shape != (len(examples["times"]), len(stream.sensors)):
        raise AskanceError("the examples are not timed frames of these sensors")
