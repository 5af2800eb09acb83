"""A simulated office: weather, people, heating and twelve sensors that follow from them."""

from dataclasses import dataclass

import numpy as np

from askance.core.arrays import Array

INTERVAL_S = 600
FRAMES_A_DAY = 86400 // INTERVAL_S
START = 1767571200.0  # Monday 5 January 2026, 00:00 UTC

# Each sensor's noise, in its own units: degrees C, ppm, percent and kW.
_NOISE = {
    "boiler": 0.4,
    "boiler_return": 0.3,
    "supply_air": 0.15,
    "lobby": 0.08,
    "office_east": 0.08,
    "office_west": 0.08,
    "meeting_room": 0.08,
    "outdoor": 0.15,
    "co2_east": 10.0,
    "co2_west": 10.0,
    "humidity": 0.3,
    "power": 0.3,
}
SENSORS = tuple(_NOISE)


@dataclass(frozen=True)
class Fault:
    """A sensor that reads `offset` too high between two days."""

    sensor: str
    offset: float
    from_day: float
    until_day: float


def simulate(
    days: float, faults: tuple[Fault, ...] = (), new_routine_day: float = np.inf, seed: int = 0
) -> tuple[Array, Array]:
    """Times, and readings shaped (frames, sensors).

    From `new_routine_day` on the office works round the clock and is kept warmer.
    """
    rng = np.random.default_rng(seed)
    day = np.arange(round(days * FRAMES_A_DAY)) / FRAMES_A_DAY
    hour, changed = day % 1 * 24, day >= new_routine_day
    working = (np.abs(hour - 13) < 5) & (day % 7 < 5)
    crowd = 1 + 0.1 * _wander(rng, len(day), 40)
    people = _lag(np.where(changed, 1.1 + 0.4 * working, working) * crowd, 5)
    outdoor = 5 - 3 * np.cos((hour - 3) / 24 * 2 * np.pi) + 1.5 * _wander(rng, len(day), 150)
    setpoint = _lag(np.where(changed, 21.5, 18.5 + 2.5 * working), 8)
    demand = _lag(setpoint - outdoor - 2 * people, 3)
    inside = setpoint + 0.5 * people + 0.06 * outdoor
    sun = np.clip(np.sin((hour - 7) / 10 * np.pi), 0, None) * (np.abs(hour - 12) < 5)
    clean = np.column_stack(
        [
            44 + demand,
            34 + 0.7 * demand,
            setpoint + 0.3 * demand,
            inside - 1.5 + 0.08 * outdoor,
            inside + 0.6 * _lag(sun, 4),
            inside + 0.7 * _lag(sun, 16),
            inside + 0.6 * people,
            outdoor,
            420 + 380 * people,
            420 + 310 * _lag(people, 2),
            62 - 1.2 * setpoint + 6 * people + 0.5 * outdoor,
            6 + 14 * people + 0.2 * demand,
        ]
    )
    values = clean + rng.normal(size=clean.shape) * [*_NOISE.values()]
    for fault in faults:
        during = (day >= fault.from_day) & (day < fault.until_day)
        values[during, SENSORS.index(fault.sensor)] += fault.offset
    return START + INTERVAL_S * np.arange(len(day)), values.round(2)


def _lag(series: Array, frames: float) -> Array:
    """What a body with some inertia makes of `series`."""
    weights = np.exp(-np.arange(round(6 * frames)) / frames)
    padded = np.pad(series, (len(weights) - 1, 0), "edge")
    return np.convolve(padded, weights / weights.sum(), "valid")


def _wander(rng: np.random.Generator, count: int, frames: int) -> Array:
    """Slow noise with a standard deviation near 1."""
    return _lag(rng.normal(size=count + 6 * frames), frames)[6 * frames :] * np.sqrt(2 * frames)
