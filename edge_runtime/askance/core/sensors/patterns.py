"""The shapes that each sensor's readings have had, as codes of the recurrent autoencoder."""

from collections.abc import Callable

import numpy as np

from askance.core.arrays import Array, State

INPUT = "shapes"  # (batch, LENGTH)
LENGTH = 32  # frames
_MOST_CODES = 2**14  # for all sensors together
_CODES_RANGE = 42, 252  # for one sensor

Encode = Callable[[Array], Array]


def capacity(sensors: int) -> int:
    return int(np.clip(_MOST_CODES // sensors, *_CODES_RANGE))


def stride_for(hop: int) -> int:
    """Whole hops, and most of a window: encoding one costs more than all its other statistics."""
    return hop * max(1, round(0.75 * LENGTH / hop))


def shapes_of(windows: Array, scale: Array) -> Array:
    """From (count, LENGTH, sensors) readings to (sensors, count, LENGTH) shapes.

    The level is taken out, and large swings are compressed.
    """
    centred = windows - np.full((1, LENGTH), 1 / LENGTH, np.float32) @ windows
    return np.ascontiguousarray(np.arcsinh(centred * (2 / scale)).transpose(2, 0, 1))


def index_of(known: Array) -> Array:
    """(sensors, latent, capacity) codes, in the form that makes `nearest` one product."""
    return np.concatenate([-2 * known, np.add.reduce(known * known, 1, keepdims=True)], 1)


def nearest(codes: Array, index: Array) -> Array:
    """The distance from each of (sensors, count, latent) codes to its sensor's nearest."""
    padded = np.ones((*codes.shape[:2], index.shape[1]), np.float32)
    padded[..., :-1] = codes
    squares = np.minimum.reduce(padded @ index, 2) + np.add.reduce(codes * codes, 2)
    return np.sqrt(np.maximum(squares, 0))


class PatternMemory:
    """With no encoder, as in a model of format 1, nothing is novel."""

    def __init__(self, encode: Encode | None, scale: Array, codes: Array) -> None:
        self._encode, self._scale = encode, scale
        self.codes = codes.copy()  # (sensors, latent, capacity)
        self._index = index_of(codes)
        self._next = np.zeros(len(scale), int)
        # Codes and their distances: of the windows measured last, and of this cycle's.
        self._measured = self._fresh = codes[:, :0, :].reshape(len(scale), 0, codes.shape[1] + 1)

    def distances(self, windows: Array) -> Array:
        """For (count, LENGTH, sensors) readings. 0 for a window that lacks any."""
        if self._encode is None:
            return np.zeros(windows.shape[::2], np.float32)
        shapes = shapes_of(windows, self._scale)
        whole = ~np.isnan(shapes[..., 0])
        shapes[~whole] = 0
        codes = self._encode(shapes.reshape(-1, LENGTH)).reshape(*whole.shape, -1)
        distances = nearest(codes, self._index) * whole
        self._measured = np.concatenate([codes, distances[..., None]], 2)
        return distances.T

    def commit(self, count: int, cycles: int) -> None:
        """The first `count` of the windows measured last are past. Keep the cycle's most novel."""
        self._fresh = np.concatenate([self._fresh, self._measured[:, :count]], 1)
        if self._fresh.shape[1] > LENGTH:
            self._fresh = self._most_novel(cycles)

    def remember(self, ordinary: Array, cycles: int) -> None:
        """End a cycle. The ordinary sensors' most novel codes take the places of their oldest."""
        novel, self._fresh = self._most_novel(cycles), self._fresh[:, :0]
        sensors, ranks = np.nonzero((novel[..., -1] > 0) & ordinary[:, None])
        places = (self._next[sensors] + ranks) % self.codes.shape[2]
        self.codes[sensors, :, places] = novel[sensors, ranks, :-1]
        self._next += np.bincount(sensors, minlength=len(ordinary))
        self._index = index_of(self.codes)

    def _most_novel(self, cycles: int) -> Array:
        order = np.argsort(-self._fresh[..., -1], 1, "stable")[:, : self.codes.shape[2] // cycles]
        return self._fresh[np.arange(len(order))[:, None], order]

    def state(self) -> State:
        return {"codes": self.codes.copy(), "next": self._next.copy(), "fresh": self._fresh.copy()}

    def restore(self, state: State) -> None:
        self.codes, self._next, self._fresh = (state[k].copy() for k in ("codes", "next", "fresh"))
        self._index = index_of(self.codes)
