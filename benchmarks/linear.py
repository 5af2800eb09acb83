"""The ablation of kinds `windows` and `signal`: principal components in place of the network."""

import torch
from torch import Tensor, nn

from askance.protocol.bundle import encode_bundle
from askance_trainer.models.autoencoder import Autoencoder, Code
from askance_trainer.recipes.job import Job
from askance_trainer.recipes.windows.recipe import LATENT, finish
from askance_trainer.recipes.windows.training_set import TrainingSet


class PrincipalComponents(Autoencoder):
    def __init__(self, values: Tensor) -> None:
        super().__init__(*values.shape[1:], noise=0, hide=0)
        flat = values.flatten(1)
        self.centre = nn.Buffer(flat.mean(0))
        self.axes = nn.Buffer(torch.linalg.svd(flat - self.centre, full_matrices=False)[2][:LATENT])

    def encode(self, values: Tensor, mask: Tensor) -> Code:
        mean = ((values.flatten(1) - self.centre) * mask.flatten(1)) @ self.axes.T
        return Code(mean, torch.zeros_like(mean))

    def decode(self, code: Tensor) -> Tensor:
        return (code @ self.axes + self.centre).reshape(-1, self.steps, self.channels)

    def objective(self, *_: Tensor) -> Tensor:
        raise TypeError("principal components are solved for, not trained")


def linear_model(job: Job) -> bytes:
    lesson = TrainingSet.of(job)
    trained_on = torch.from_numpy(lesson.values[: len(lesson.values) * 4 // 5])
    return encode_bundle(finish(job, lesson, PrincipalComponents(trained_on)).bundle)
