"""From a model file to a model that has passed its self-test."""

from pathlib import Path

from askance.adapters.inference import OnnxNetwork, Provider
from askance.core.errors import AskanceError
from askance.core.model import Model
from askance.protocol.bundle import Bundle, decode_bundle, model_id
from askance.protocol.limits import MAX_MODEL_BYTES


def read_model_file(path: Path) -> bytes:
    """The bytes of a model file whose header and checksum are right."""
    try:
        with path.open("rb") as file:
            data = file.read(min(path.stat().st_size, MAX_MODEL_BYTES) + 1)
        decode_bundle(data)
    except OSError as error:
        raise AskanceError(f"cannot read the model {path}: {error.strerror}") from error
    except AskanceError as error:
        raise AskanceError(f"{path}: {error}") from error
    return data


def load_model(data: bytes, provider: Provider = "auto", cache_dir: Path | None = None) -> Model:
    return model_of(decode_bundle(data), provider, cache_dir, model_id(data))


def model_of(
    bundle: Bundle, provider: Provider, cache_dir: Path | None = None, identity: str = ""
) -> Model:
    network = OnnxNetwork(bundle.graph, provider, cache_dir, bundle.self_test)
    encoder = None
    if bundle.encoder is not None:
        # On the CPU: it is tiny, and a device keeps one TensorRT engine for a model.
        encoder = OnnxNetwork(bundle.encoder.graph, "cpu", None, bundle.encoder.self_test)
    # A `sensors` model of format 1 is calibrated on loading, from the frames among its weights.
    migrated = bundle.card.stream.descriptor.is_table and encoder is None
    arrays = bundle.arrays | bundle.weights if migrated else bundle.arrays
    return Model(identity, bundle.card, arrays, network, encoder)
