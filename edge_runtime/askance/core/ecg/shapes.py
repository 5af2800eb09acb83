"""A beat's shape, free of its place, size, polarity and baseline."""

import math
from typing import NamedTuple

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.beats import CENTRE
from askance.core.ecg.filters import lowpass, unit, vertex
from askance.core.model import Network

# The network sees 0.2 s before the centre of the QRS complex and 0.3 s after it.
LEAD, STEPS = 25, 64
_QRS = slice(LEAD - 13, LEAD + 20)
_SEARCH = 5  # samples to each side
_KERNEL = 3
# The P and T waves move with the rate and with noise, so they count for less than the QRS complex.
_WHOLE_BEAT_WEIGHT = 0.25


def detrending_matrix(length: int, ramp: int) -> Array:
    """The matrix that fades a stretch in and out, and takes out its best straight line."""
    edge = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1))
    taper = np.sin(0.5 * np.pi * np.minimum(edge / ramp, 1)) ** 2
    lines = np.linalg.qr(np.vander(np.linspace(-1, 1, length), 2) * taper[:, None])[0]
    return taper[:, None] * (np.eye(length) - lines @ lines.T)


_LEVEL_BEAT = detrending_matrix(STEPS, 10)
_LEVEL_QRS = detrending_matrix(_QRS.stop - _QRS.start, 8)


class Morphology(NamedTuple):
    """Beats as they are compared: `points` are unit vectors."""

    points: Array
    widths: Array  # the logarithm of the QRS complex's duration, up to a constant


class AlignedBeats(NamedTuple):
    """Beats lined up with a template. `beats` have its polarity and a QRS complex of size 1."""

    beats: Array
    signs: Array
    sizes: Array  # logarithms


def qrs_of(beats: Array) -> Array:
    return beats[..., _QRS] @ _LEVEL_QRS


def centred(waves: Array) -> Array:
    """The network's stretch of each wave, before any lining up."""
    return waves[..., CENTRE - LEAD : CENTRE - LEAD + STEPS]


def align(waves: Array, template: Array) -> AlignedBeats:
    """Shift each wave, to a fraction of a sample, to where its QRS best matches `template`'s."""
    first = CENTRE - LEAD + _QRS.start
    tried = first + np.arange(-_SEARCH, _SEARCH + 1)[:, None] + np.arange(len(_LEVEL_QRS))
    target = unit(qrs_of(template))
    match = np.abs(unit(waves[:, tried] @ _LEVEL_QRS) @ target)
    rows = np.arange(len(waves))
    best = 1 + match[:, 1:-1].argmax(axis=1)
    shifts = best - _SEARCH + vertex(*(match[rows, best + step] for step in (-1, 0, 1)))
    return standardise(resample(waves, CENTRE - LEAD + shifts, STEPS) @ _LEVEL_BEAT, template)


def standardise(beats: Array, template: Array) -> AlignedBeats:
    qrs = qrs_of(beats)
    sizes = np.maximum(np.linalg.norm(qrs, axis=1), np.finfo(float).tiny)
    signs = np.where(qrs @ qrs_of(template) < 0, -1.0, 1.0)
    return AlignedBeats(beats * (signs / sizes)[:, None], signs, np.log(sizes))


def resample(waves: Array, starts: Array, length: int) -> Array:
    """`length` samples of each wave from a fractional start."""
    floors = np.floor(starts).astype(np.intp)
    weights = lowpass(
        np.arange(1 - _KERNEL, _KERNEL + 1) - (starts - floors)[:, None], 0.5, _KERNEL
    )
    columns = floors[:, None] + np.arange(1 - _KERNEL, length + _KERNEL)
    stretch = waves[np.arange(len(waves))[:, None], columns]
    taps = np.stack([stretch[:, tap : tap + length] for tap in range(2 * _KERNEL)], axis=1)
    return np.einsum("ijk,ij->ik", taps, weights)


def morphology_of(beats: Array) -> Morphology:
    qrs = unit(qrs_of(beats))
    points = unit(np.concatenate([qrs, _WHOLE_BEAT_WEIGHT * unit(beats)], axis=1))
    return Morphology(points, -0.5 * np.log(np.square(np.diff(qrs)).sum(axis=1) + 1e-9))


def expected_morphology(network: Network, beats: Array) -> Morphology:
    """The normal beat that the network takes each of these for."""
    return morphology_of(network.run({"beats": beats.astype(np.float32)})[0].astype(float))


def distances(ours: Morphology, theirs: Morphology) -> Array:
    return np.linalg.norm(ours.points - theirs.points, axis=1)


def apart(one: Array, other: Array) -> float:
    """The distance between two points, whatever their length and polarity."""
    return distance_at(one.dot(other) / math.sqrt(one.dot(one) * other.dot(other) + 1e-30))


def distance_at(match: float) -> float:
    """Between two unit vectors with this dot product, whatever their polarity."""
    return math.sqrt(max(2 - 2 * abs(match), 0))
