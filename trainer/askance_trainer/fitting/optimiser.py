"""Adam and AMSGrad: the state that torch's own `adam` function works on.

`torch.optim.Adam` wraps the same function, but its first use imports `torch._dynamo`. With torch
2.13 that takes about 1 s and 70 MB, which is more than training a small network does.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from askance_trainer.fitting.settings import Schedule


class Adam:
    """All its state is in tensors beside the parameters, so a step never waits for the host."""

    def __init__(self, parameters: Sequence[Tensor], schedule: Schedule) -> None:
        self.parameters = list(parameters)
        self._schedule = schedule
        self._means, self._squares, self._peaks = (
            [torch.zeros_like(p) for p in parameters] for _ in range(3)
        )
        self._counts = [p.new_zeros(()) for p in parameters]

    @property
    def state(self) -> list[Tensor]:
        return [*self._means, *self._squares, *self._peaks, *self._counts]

    def step(self, loss: Tensor, rate: Tensor) -> None:
        """Move the parameters that `loss` depends on, and leave the others."""
        found = torch.autograd.grad(loss, self.parameters, allow_unused=True)
        used = [index for index, gradient in enumerate(found) if gradient is not None]
        # The kernel walks memory in order, and a transposed weight's gradient is not laid so.
        gradients = [gradient.contiguous() for gradient in found if gradient is not None]
        if clip := self._schedule.clip:
            gradients = [gradient.clamp(-clip, clip) for gradient in gradients]
        parameters, means, squares, peaks, counts = (
            [tensors[index] for index in used]
            for tensors in (self.parameters, self._means, self._squares, self._peaks, self._counts)
        )
        amsgrad = self._schedule.amsgrad
        with torch.no_grad():
            adam(
                parameters,
                gradients,
                means,
                squares,
                peaks if amsgrad else [],
                counts,
                fused=True,
                amsgrad=amsgrad,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
