"""Mixed precision that is bfloat16 or float32, and never float16."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def bfloat16_products(module: nn.Module, device_type: str) -> Iterator[None]:
    """Autocast to bfloat16, with a GPU's recurrent layers left in float32.

    Under autocast, torch runs cuDNN's recurrent layers in float16 whatever type was asked for.
    Without loss scaling, their small gradients would round to zero and their large ones overflow.
    """
    with ExitStack() as stack:
        # A CUDA graph cannot replay autocast's cache of rounded weights.
        stack.enter_context(torch.autocast(device_type, torch.bfloat16, cache_enabled=False))
        if device_type == "cuda":
            stack.enter_context(recurrent_layers_in_float32(module, device_type))
        yield


@contextmanager
def recurrent_layers_in_float32(module: nn.Module, device_type: str) -> Iterator[None]:
    """For use within autocast."""

    def before(_: nn.Module, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        torch.set_autocast_enabled(device_type, False)
        return (arguments[0].float(), *arguments[1:])

    def after(*_: object) -> None:
        torch.set_autocast_enabled(device_type, True)

    with ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, nn.RNNBase):
                hooks.enter_context(layer.register_forward_pre_hook(before))
                hooks.enter_context(layer.register_forward_hook(after))
        yield
