"""A graph and its description as a model."""

import onnx

from askance.adapters.inference import OnnxNetwork
from askance.core.arrays import Arrays
from askance.core.model import Card
from askance.protocol.bundle import Bundle, SelfTest
from askance_export.graph import first_rows

SELF_TEST_ROWS = 4


def pack_bundle(
    card: Card, graph: bytes, inputs: Arrays, arrays: Arrays, weights: Arrays
) -> Bundle:
    self_test = self_test_of(graph, inputs)
    return Bundle(card=card, graph=graph, self_test=self_test, arrays=arrays, weights=weights)


def self_test_of(graph: bytes, inputs: Arrays) -> SelfTest:
    """The first few of `inputs`, with what the graph makes of them here."""
    rows = first_rows(inputs, SELF_TEST_ROWS)
    names = [output.name for output in onnx.load_from_string(graph).graph.output]
    return SelfTest(rows, dict(zip(names, OnnxNetwork(graph, "cpu").run(rows), strict=True)))
