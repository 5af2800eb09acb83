"""Directions as plain numbers: each is unwound to lie within half a turn of its usual one."""

import numpy as np

from askance.core.arrays import Array
from askance.core.model import Stream


def angle_mask(stream: Stream) -> Array | None:
    mask = np.array([stream.kinds.get(name) == "angle" for name in stream.sensors])
    return mask if mask.any() else None


def around(values: Array, centre: Array, angles: Array) -> Array:
    """
    >>> around(np.array([350.0, 350.0]), np.zeros(2), np.array([True, False]))
    array([-10., 350.])
    """
    turns = np.round((np.where(np.isfinite(values), values, 0) - centre) / 360)
    return values - (360 * turns * angles).astype(values.dtype)
