"""One ECG5000 beat to its score: `Monitor.push` against the paper's model in eager PyTorch.

    python -m benchmarks.speed.vrae [CHECKPOINTS]

Speed does not depend on the weights, so the paper's network is trained for 20 epochs only. Name
the checkpoint folder of `benchmarks.paper_vrae` to use the fully trained one.
"""

import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from askance import Monitor
from askance.adapters.models import load_model
from askance.core.settings import WatchSettings
from askance_trainer.fitting.settings import TrainingSettings
from askance_trainer.models.autoencoder import Autoencoder
from askance_trainer.recipes.job import Job
from askance_trainer.recipes.windows.graph import Latent
from askance_trainer.recipes.windows.recipe import find_others
from askance_trainer.recipes.windows.training_set import TrainingSet
from askance_trainer.training import train_model
from benchmarks import ecg5000
from benchmarks.paper_vrae import exported, paper_network
from benchmarks.speed.row import Row
from benchmarks.table import print_table

Score = Callable[[np.ndarray], float]
TURN = 100


def _eager(job: Job, network: Autoencoder) -> Score:
    """Only the encoder and the median distance, to the references that the export has."""
    lesson = TrainingSet.of(job)
    latent = Latent.of(network, lesson.values, lesson.mask)
    ordinary = ~find_others(job, "wasserstein", lesson, latent)
    references = torch.from_numpy(np.hstack([latent.mean, latent.spread])[ordinary])
    centre, scale, mask = lesson.scaling.centre, lesson.scaling.scale, torch.ones(1, 140, 1)

    @torch.inference_mode()
    def score(beat: np.ndarray) -> float:
        values = (torch.from_numpy(beat).view(1, -1, 1) - centre) / scale
        code = torch.cat(network.encode(values, mask), 1)
        return (references - code).square().sum(1).median().item()

    return score


def _pushed(model_file: bytes) -> Score:
    monitor = Monitor(load_model(model_file, "cpu"))
    return lambda beat: monitor.push(beat).score


def _race(runners: list[Score]) -> tuple[np.ndarray, list[float]]:
    """Median microseconds and AUC over the test beats. Taking turns shares out any other load."""
    order = np.random.default_rng(0).permutation(len(ecg5000.abnormal("TEST")))
    beats = ecg5000.beats("TEST").values.astype(np.float32)
    scores, spent = np.empty((2, len(runners), len(order)))
    for turn in order.reshape(-1, TURN):
        for which, runner in enumerate(runners):
            for index in turn:
                start = time.perf_counter()
                scores[which, index] = runner(beats[index])
                spent[which, index] = time.perf_counter() - start
    aucs = [roc_auc_score(ecg5000.abnormal("TEST"), row) for row in scores]
    return 1e6 * np.median(spent, axis=1), aucs


def vrae(checkpoints: str | None = None) -> Iterator[Row]:
    torch.set_num_threads(1)
    job, network = paper_network(checkpoint=checkpoints, **({} if checkpoints else {"epochs": 20}))
    default = train_model([ecg5000.beats("TRAIN")], WatchSettings(), TrainingSettings(model="vrae"))
    paper = exported(job, network, "wasserstein")
    times, aucs = _race([_eager(job, network), _pushed(paper), _pushed(default.data)])
    against = f"the paper's in eager PyTorch: {times[0]:.0f} us, AUC {aucs[0]:.4f}"
    for name, bar, which in (("paper's", "2.5x, AUC within 0.002", 1), ("default", "10x", 2)):
        measured = f"{times[which]:.0f} us, {times[0] / times[which]:.1f}x, AUC {aucs[which]:.4f}"
        yield Row(f"The {name} VRAE, one beat", measured, against, bar)


ROWS = {"vrae": vrae}

if __name__ == "__main__":
    print_table(Row._fields, vrae(*sys.argv[1:]))
