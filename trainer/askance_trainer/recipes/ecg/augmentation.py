"""What the network is shown, and the normal beat that it should answer with.

Shown only normal beats, an autoencoder is free to copy any other. So most of what it sees here is
spoiled, or made to look ventricular, and it learns to give back a normal beat whatever comes in.
"""

import numpy as np

from askance.core.arrays import Array
from askance.core.ecg.filters import RATE_HZ
from askance.core.ecg.shapes import LEAD, STEPS, standardise

_PLACES = np.arange(STEPS) - LEAD
_ECTOPIC_SHARE, _OWN_SHARE = 0.5, 0.5
_LEAST_FUSION = 0.2


def make_training_pairs(
    normal: Array, odd: Array, template: Array, count: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """`count` inputs and their targets, from the person's lined-up normal and odd beats."""
    targets = normal[random.integers(len(normal), size=count)]
    shown = targets.copy()
    ectopic = random.random(count) < _ECTOPIC_SHARE
    strange = _ventricular(shown[ectopic], random)
    if len(odd):
        own = random.random(len(strange)) < _OWN_SHARE
        strange[own] = odd[random.integers(len(odd), size=own.sum())]
    fusion = random.uniform(_LEAST_FUSION, 1, (len(strange), 1))
    shown[ectopic] += fusion * (strange - shown[ectopic])
    shown += _noise(count, random)
    shapes = standardise(shown, template)
    return shapes.beats, targets


def _ventricular(beats: Array, random: np.random.Generator) -> Array:
    """Broadened beats with slow waves added."""
    count = len(beats)
    places = LEAD + _PLACES / random.uniform(1.2, 2.5, (count, 1))
    floors = places.astype(int)
    left, right = (np.take_along_axis(beats, floors + step, axis=1) for step in (0, 1))
    broad = left + (places - floors) * (right - left)
    for centre_s, spread_s in ((0.0, 0.04), (0.0, 0.04), (0.2, 0.05)):
        centres = random.normal(centre_s, spread_s, (count, 1)) * RATE_HZ
        widths = random.uniform(0.015, 0.06, (count, 1)) * RATE_HZ
        bumps = np.exp(-0.5 * ((_PLACES - centres) / widths) ** 2)
        broad += random.normal(0, 0.25, (count, 1)) * bumps
    return broad


def _noise(count: int, random: np.random.Generator) -> Array:
    white = random.normal(size=(2, count, STEPS))
    wander = white[1].cumsum(axis=1)
    wander -= wander.mean(axis=1, keepdims=True)
    levels = random.exponential(0.01, (2, count, 1))
    return levels[0] * white[0] + levels[1] * wander
