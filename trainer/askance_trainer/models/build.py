"""Making a network, and moving its weights in and out of plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from askance.core.arrays import Arrays
from askance.core.errors import AskanceError
from askance_trainer.models.autoencoder import Autoencoder
from askance_trainer.models.sae import Sae
from askance_trainer.models.shapes import SaeShape, Shape
from askance_trainer.models.vrae import Vrae


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's random state as it was."""
    # A GPU whose driver is too old is counted, but raises an error when it is touched.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    with torch.random.fork_rng(range(gpus)):
        torch.manual_seed(seed)
        yield


def build(shape: Shape, steps: int, channels: int, seed: int) -> Autoencoder:
    """An untrained network for (batch, steps, channels) windows."""
    with seeded(seed):
        if isinstance(shape, SaeShape):
            return Sae(shape, steps, channels)
        return Vrae(shape, steps, channels)


def weights_of(module: nn.Module) -> Arrays:
    """The module's weights, as a `Bundle` stores them."""
    state = module.state_dict()
    return {name: tensor.cpu().numpy().copy() for name, tensor in state.items()}


def weights_fit(module: nn.Module, weights: Arrays) -> bool:
    """Whether `weights` are those of a module of exactly this shape."""
    wanted = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
    return wanted == {name: array.shape for name, array in weights.items()}


def load_weights(module: nn.Module, weights: Arrays) -> None:
    """Continue from what `weights_of` gave."""
    if not weights_fit(module, weights):
        raise AskanceError("the stored weights are for a network of another shape")
    module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
