"""The model file: a magic string, a format version, a digest and a MessagePack body."""

import hashlib
import struct

import msgspec

from askance.core.arrays import Arrays
from askance.core.errors import AskanceError
from askance.core.model import Card
from askance.protocol.graph import check_graph
from askance.protocol.limits import MAX_MODEL_BYTES as MAX_MODEL_BYTES
from askance.protocol.packing import pack, unpack
from askance.protocol.self_test import SelfTest as SelfTest

# Format 2 added the encoder, and changed the graph and the arrays of kind `sensors`. A model with
# no encoder is written in format 1, which every release reads.
FORMAT_VERSION = 2

_MAGIC = b"ASKMODEL"
_HEADER = struct.Struct("<8sH32s")


class Encoder(msgspec.Struct, frozen=True):
    """A second graph, which is run less often than the first."""

    graph: bytes
    self_test: SelfTest


class Bundle(msgspec.Struct, frozen=True, kw_only=True):
    card: Card
    graph: bytes  # ONNX
    self_test: SelfTest
    arrays: Arrays = {}  # calibration, reference codes and statistics that the device reads
    weights: Arrays = {}  # what retraining starts from
    encoder: Encoder | None = None


def encode_bundle(bundle: Bundle) -> bytes:
    body = pack(bundle)
    return (
        _HEADER.pack(
            _MAGIC, 1 if bundle.encoder is None else FORMAT_VERSION, hashlib.sha256(body).digest()
        )
        + body
    )


def decode_bundle(data: bytes) -> Bundle:
    if len(data) > MAX_MODEL_BYTES:
        raise AskanceError(f"the model is larger than {MAX_MODEL_BYTES // 2**20} MiB")
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise AskanceError("not an askance model; `askance train` makes one")
    _, version, digest = _HEADER.unpack_from(data)
    if not 1 <= version <= FORMAT_VERSION:
        raise AskanceError(
            f"the model has format version {version} and this askance reads up to "
            f"{FORMAT_VERSION}: the file is damaged, or askance needs an upgrade"
        )
    body = memoryview(data)[_HEADER.size :]
    if hashlib.sha256(body).digest() != digest:
        raise AskanceError("the model is damaged or cut short: its checksum does not match")
    bundle = unpack(body, Bundle)
    check_graph(bundle.graph)
    if bundle.encoder is not None:
        check_graph(bundle.encoder.graph)
    return bundle


def format_version(data: bytes) -> int:
    return _HEADER.unpack_from(data)[1]


def model_id(data: bytes) -> str:
    """The name of an encoded model: the start of its digest."""
    return _HEADER.unpack_from(data)[2][:8].hex()
