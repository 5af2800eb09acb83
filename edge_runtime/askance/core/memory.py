"""The bounded working memory, by the default rule and by that of Wu, Guo and Ma."""

import hashlib

import numpy as np

from askance.core.arrays import Array, State, buffer

_ORDINARY, _EMPTY = 0, -1


class Ring:
    """The last `capacity` rows, each with a time and a numeric tag."""

    def __init__(self, capacity: int, width: int) -> None:
        self.rows = buffer(capacity, width)
        self.times = np.zeros(capacity)
        self.tags = np.full(capacity, _EMPTY, np.int64)
        self._next = 0

    def __len__(self) -> int:
        return int(np.count_nonzero(self.tags != _EMPTY))

    def append(self, rows: Array, times: Array, tags: Array | int) -> None:
        capacity = len(self.tags)
        slots = (self._next + np.arange(len(rows))[-capacity:]) % capacity
        self.rows[slots] = rows[-capacity:]
        self.times[slots] = times[-capacity:]
        self.tags[slots] = tags if isinstance(tags, int) else tags[-capacity:]
        self._next = (self._next + len(rows)) % capacity

    def slots(self) -> Array:
        """The filled slots, oldest first."""
        order = np.roll(np.arange(len(self.tags)), -self._next)
        return order[self.tags[order] != _EMPTY]

    def slots_since(self, time: float) -> Array:
        """Counted back from the newest, as a clock that was set back leaves later times behind."""
        earlier = (self.times < time) & (self.tags != _EMPTY)
        newest_first = np.concatenate([earlier[self._next :], earlier[: self._next]])[::-1]
        count = int(newest_first.argmax()) if earlier.any() else len(earlier)
        slots = np.arange(self._next - count, self._next) % len(earlier)
        return slots[self.tags[slots] != _EMPTY]

    def take(self, tag: int) -> tuple[Array, Array]:
        """Remove the rows with this tag, and return them with their times."""
        slots = self.slots()
        slots = slots[self.tags[slots] == tag]
        self.tags[slots] = _EMPTY
        return self.rows[slots], self.times[slots]

    def state(self) -> State:
        slots = self.slots()
        return {"rows": self.rows[slots], "times": self.times[slots], "tags": self.tags[slots]}

    def restore(self, state: State) -> None:
        self.tags[:] = _EMPTY
        self.append(state["rows"], state["times"], state["tags"])


class WorkingMemory:
    """Ordinary rows are sampled in and the oldest are forgotten; surprising ones wait outside."""

    def __init__(self, capacity: int, width: int, stride: int = 1) -> None:
        self.capacity = capacity
        self._kept = Ring(capacity, width)
        self._quarantine = Ring(max(1, capacity // 2), width)
        self._stride = stride
        self._seen = 0

    def __len__(self) -> int:
        return len(self._kept)

    def remember(self, rows: Array, times: Array) -> None:
        sampled = slice(-self._seen % self._stride, None, self._stride)
        self._seen += len(rows)
        self._kept.append(rows[sampled], times[sampled], _ORDINARY)

    def quarantine(self, rows: Array, times: Array, alert_id: str) -> None:
        self._quarantine.append(rows, times, _tag(alert_id))

    def withhold(self, columns: list[int], since: float, alert_id: str | None) -> None:
        """Blank these columns of the latest rows, from time `since` on.

        With an `alert_id` the rows wait in the quarantine as they were. Another alert's adoption
        must not bring those readings in, so its rows there lose them.
        """
        kept, waiting = self._kept, self._quarantine
        slots = waiting.slots_since(since)
        slots = slots[waiting.tags[slots] != (alert_id and _tag(alert_id))]
        waiting.rows[slots[:, None], columns] = np.nan
        slots = kept.slots_since(since)
        if alert_id is not None:
            self.quarantine(kept.rows[slots], kept.times[slots], alert_id)
        kept.rows[slots[:, None], columns] = np.nan

    def relabel(self, alert_id: str, successor_id: str) -> None:
        """Hand an alert's quarantined rows to the alert that takes its place."""
        tags = self._quarantine.tags
        tags[tags == _tag(alert_id)] = _tag(successor_id)

    def adopt(self, alert_id: str) -> int:
        """Move an alert's rows from the quarantine into the memory, and count them."""
        rows, times = self._quarantine.take(_tag(alert_id))
        self._kept.append(rows, times, _tag(alert_id))
        return len(rows)

    def reject(self, alert_id: str) -> int:
        """Drop an alert's rows wherever they are, and count those that had been adopted."""
        self._quarantine.take(_tag(alert_id))
        return len(self._kept.take(_tag(alert_id))[0])

    def contents(self) -> tuple[Array, Array]:
        """The rows and their times, in the order they came in."""
        slots = self._kept.slots()
        return self._kept.rows[slots], self._kept.times[slots]

    def state(self) -> State:
        return {"kept": self._kept.state(), "quarantine": self._quarantine.state()}

    def restore(self, state: State) -> None:
        self._kept.restore(state["kept"])
        self._quarantine.restore(state["quarantine"])


class PaperMemory(WorkingMemory):
    """Equation 18: each slot i with exp(-delta i) >= eta is overwritten by the new observation.

    Slots count from 1, oldest first, and the memory stays sorted by age. So an observation pushes
    out the oldest `copies` slots, and a larger delta forgets more slowly. The paper's prose says
    the opposite; this follows its formula.
    """

    def __init__(self, capacity: int, width: int, delta: float, eta: float) -> None:
        super().__init__(capacity, width)
        self.copies = int(np.count_nonzero(np.exp(-delta * np.arange(1, capacity + 1)) >= eta))

    def withhold(self, columns: list[int], since: float, alert_id: str | None) -> None:
        """The paper learns from whatever surprises it, so nothing is taken back."""

    def overwrite(self, rows: Array, times: Array) -> None:
        if self.copies:
            last = slice(-(self.capacity // self.copies + 1), None)
            copied = (np.repeat(part[last], self.copies, axis=0) for part in (rows, times))
            self._kept.append(next(copied), next(copied), _ORDINARY)


def _tag(alert_id: str) -> int:
    return 1 + int.from_bytes(hashlib.blake2b(alert_id.encode(), digest_size=7).digest(), "big")
