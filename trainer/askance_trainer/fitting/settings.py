"""What users may set under `training:`, and how it is laid over a recipe's own choices."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, structs

from askance.core.units import Section

Units = Annotated[int, Meta(ge=1, le=4096)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]
Detector = Literal["neighbour", "wasserstein", "kmeans", "spectral", "hierarchical", "svm"]
Choices = TypeVar("Choices", bound=Section)
# The name of the stage, and the steps done of how many.
Progress = Callable[[str, int, int], None]


class Schedule(Section, frozen=True):
    """How `fit` runs."""

    epochs: int = 40
    batch: int = 256
    learning_rate: float = 1e-2
    decay: bool = True
    """Let the learning rate fall to zero along half a cosine."""
    holdout: float = 0.1
    """The last fraction of the rows is not trained on, and picks the best epoch."""
    patience: int = 10
    """Stop after this many epochs with no gain on the held-out rows. 0 keeps the last epoch."""
    amsgrad: bool = False
    clip: float = 0.0
    """Clip each gradient to this value. 0 clips nothing."""
    checkpoint: str | None = None
    """A folder that a long run saves itself to, and resumes from."""
    cuda_graphs: bool = False
    """On a GPU, replay each step as one graph."""
    bfloat16: bool = False
    """Multiply matrices in bfloat16. Weights, the optimiser and a GPU's LSTMs stay in float32."""

    def trained_rows(self, count: int) -> int:
        return count - int(count * self.holdout)


class TrainingSettings(Section, frozen=True):
    """Whatever is left as None, the kind's recipe chooses.

    The fields after `clean` are those of `SaeShape`, `VraeShape` and `Schedule`.
    """

    model: Literal["sae", "vrae"] | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    detector: Detector | None = None
    """How kinds `windows` and `signal` turn a code into a score."""
    clean: bool | None = None
    """For those kinds: a distinct smaller group of windows is normal too, not abnormal."""

    hidden: Annotated[tuple[Units, ...], Meta(min_length=1, max_length=16)] | None = None
    greedy: bool | None = None
    units: Units | None = None
    latent: Units | None = None
    patch: Units | None = None
    kl_weight: Weight | None = None
    anneal: Annotated[float, Meta(gt=0, le=1)] | None = None
    noise: Weight | None = None
    hide: Fraction | None = None
    sparsity: Weight | None = None
    reads_mask: bool | None = None

    epochs: Count | None = None
    batch: Count | None = None
    learning_rate: Annotated[float, Meta(gt=0, le=10)] | None = None
    decay: bool | None = None
    holdout: Fraction | None = None
    patience: Annotated[int, Meta(ge=0)] | None = None
    amsgrad: bool | None = None
    clip: Weight | None = None
    checkpoint: str | None = None
    cuda_graphs: bool | None = None
    bfloat16: bool | None = None

    def over(self, choices: Choices) -> Choices:
        """A recipe's shape or schedule, with whatever the user set in place of its own values."""
        given = {name: getattr(self, name, None) for name in choices.__struct_fields__}
        return structs.replace(choices, **{k: v for k, v in given.items() if v is not None})
