"""A model's self-test, and how close another machine must come to pass it."""

from collections.abc import Callable

import msgspec
import numpy as np

from askance.core.arrays import Array, Arrays
from askance.core.errors import AskanceError

# The three parts of the tolerance, each a share of a largest magnitude, so that no unit matters.
_OF_ITS_COLUMN = 0.02  # for another processor's int8 kernels
_OF_ITS_OUTPUT = 0.002  # for TF32 products, in a column that is near zero by chance
_OF_ANY_OUTPUT = 1e-6  # for an output that is zero but for rounding


class SelfTest(msgspec.Struct, frozen=True):
    """Inputs to the graph, and its outputs on the machine that exported it."""

    inputs: Arrays
    outputs: Arrays  # in the graph's order

    def check(self, run: Callable[[Arrays], list[Array]]) -> None:
        try:
            outputs = run(self.inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise _failure(str(error)) from error
        if not outputs or len(outputs) != len(self.outputs):
            raise _failure("it has other outputs than stated")
        stated = {name: np.atleast_1d(array).astype(float) for name, array in self.outputs.items()}
        largest = max(np.abs(array).max(initial=0) for array in stated.values())
        for output, (name, expected) in zip(outputs, stated.items(), strict=True):
            if output.shape != self.outputs[name].shape or not np.isfinite(output).all():
                raise _failure(f"{name} is misshapen or not finite")
            columns = np.abs(expected).max(axis=0, initial=0)
            tolerance = (
                _OF_ITS_COLUMN * columns
                + _OF_ITS_OUTPUT * columns.max(initial=0)
                + _OF_ANY_OUTPUT * largest
            )
            if not (np.isfinite(largest) and (np.abs(output - expected) <= tolerance).all()):
                raise _failure(f"{name} differs from the trainer's")


def _failure(cause: str) -> AskanceError:
    return AskanceError(f"the model failed its self-test: {cause}")
