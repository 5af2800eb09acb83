"""The ECG5000 table of Pereira and Silveira, from their full recipe.

    python -m benchmarks.paper_vrae [--runs N] [--checkpoints FOLDER] [--kl-weight W]

A run takes 15 to 30 minutes of one core. It resumes if stopped, and is not repeated once done.
The first table follows the paper, whose detectors see the test set. In the second the same
networks are exported with each detector, fitted to the training rows alone.
"""

import argparse
import dataclasses
from pathlib import Path

import msgspec
import numpy as np
import torch
from sklearn import metrics

from askance.adapters.config import load_config
from askance.adapters.models import load_model
from askance.core.units import read_section
from askance.protocol.bundle import encode_bundle
from askance_trainer.cli.progress import progress_bar
from askance_trainer.codes import Codes
from askance_trainer.fitting.settings import TrainingSettings
from askance_trainer.models.autoencoder import Autoencoder
from askance_trainer.recipes.job import Job
from askance_trainer.recipes.windows.detectors import Wasserstein
from askance_trainer.recipes.windows.groups import CLUSTERINGS, fit_detector, smaller_cluster
from askance_trainer.recipes.windows.recipe import finish, learn
from askance_trainer.recipes.windows.training_set import TrainingSet
from askance_trainer.replay.run import replay
from benchmarks import ecg5000
from benchmarks.table import print_table

CONFIG = Path(__file__).parents[1] / "configs" / "paper-vrae.yaml"
METRICS = ("AUC", "accuracy", "precision", "recall", "F1")
PUBLISHED = {
    "hierarchical": (0.9569, 0.9554, 0.9585, 0.9463, 0.9465),
    "spectral": (0.9591, 0.9581, 0.9470, 0.9516, 0.9474),
    "kmeans": (0.9591, 0.9596, 0.9544, 0.9538, 0.9522),
    "wasserstein": (0.9819, 0.9510, 0.9469, 0.9465, 0.9461),
    "svm": (0.9836, 0.9843, 0.9847, 0.9843, 0.9844),
}


def paper_network(**changes: object) -> tuple[Job, Autoencoder]:
    values = {**load_config(CONFIG).training, **changes}
    with progress_bar() as progress:
        job = ecg5000.job(read_section(values, TrainingSettings))
        return job, learn(dataclasses.replace(job, progress=progress), TrainingSet.of(job))


def exported(job: Job, network: Autoencoder, detector: str) -> bytes:
    job = dataclasses.replace(
        job, training=msgspec.structs.replace(job.training, detector=detector)
    )
    return encode_bundle(finish(job, TrainingSet.of(job), network).bundle)


def _measures(scores: np.ndarray, verdicts: np.ndarray) -> list[float]:
    truth = ecg5000.abnormal("TEST")
    weighted = metrics.precision_recall_fscore_support(truth, verdicts, average="weighted")[:3]
    return [metrics.roc_auc_score(truth, scores), (truth == verdicts).mean(), *weighted]


def _wasserstein(codes: Codes, seed: int) -> list[float]:
    """Each ninth of the test set against the other 4,000 codes, at the best threshold."""
    folds = np.random.default_rng(seed).permutation(len(codes.mean)) % 9
    scores = np.empty(len(folds))
    for fold in (folds == index for index in range(9)):
        detector = Wasserstein(codes.mean[~fold], codes.spread[~fold])
        scores[fold] = detector(torch.tensor(codes.mean[fold]), torch.tensor(codes.spread[fold]), 0)
    levels = np.quantile(scores, np.linspace(0.3, 0.9, 241))
    return max((_measures(scores, scores > level) for level in levels), key=lambda row: row[-1])


def by_the_paper(job: Job, model_file: bytes) -> dict[str, list[float]]:
    """A clustering or an SVM gives only a verdict, so its AUC is that of the verdict."""
    model, seed = load_model(model_file), job.training.seed
    train, test = (Codes.of(model, ecg5000.beats(part), job.settings) for part in ("TRAIN", "TEST"))
    verdicts = {name: smaller_cluster(test.mean, name, seed) for name in CLUSTERINGS}
    svm = fit_detector("svm", np.empty(0), train.mean, train.spread, ecg5000.abnormal("TRAIN"))
    verdicts["svm"] = svm(torch.tensor(test.mean), 0, 0).numpy() > 1
    table = {name: _measures(verdict, verdict) for name, verdict in verdicts.items()}
    return {**table, "wasserstein": _wasserstein(test, seed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--checkpoints", default="checkpoints")
    parser.add_argument("--kl-weight", type=float, help="in place of the config's final weight")
    options = parser.parse_args()
    changes = {} if options.kl_weight is None else {"kl_weight": options.kl_weight}
    paper, device = [], []
    for seed in range(options.runs):
        job, network = paper_network(seed=seed, checkpoint=options.checkpoints, **changes)
        models = {name: exported(job, network, name) for name in (*PUBLISHED, "neighbour")}
        paper.append(by_the_paper(job, models["wasserstein"]))
        replays = {name: replay(model, ecg5000.beats("TEST")) for name, model in models.items()}
        device.append({name: ecg5000.quality(done.results) for name, done in replays.items()})

    print(f"The paper's protocol; runs: {options.runs}. Published figures are in brackets.\n")
    rows = []
    for name, published in PUBLISHED.items():
        runs = np.array([run[name] for run in paper])
        cells = [f"{a:.4f} ({b:.4f})" for a, b in zip(runs.mean(axis=0), published, strict=True)]
        by_run = runs[:, 0 if name == "wasserstein" else 1]
        rows.append([name, *cells, " ".join(f"{value:.4f}" for value in by_run)])
    print_table(["", *METRICS, "accuracy by run (wasserstein: AUC)"], rows)
    print("On the device, with nothing from the test rows.\n")
    rows = [[name, *np.mean([run[name] for run in device], axis=0)] for name in device[0]]
    print_table(["", *ecg5000.QUALITY], rows)


if __name__ == "__main__":
    main()
