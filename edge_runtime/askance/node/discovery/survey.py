"""Keeps a short account of every series of values that is heard on a broker."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from askance.core.errors import AskanceError
from askance.core.payloads.documents import Unreadable, availability, read_documents
from askance.core.payloads.topics import check_topic, matches
from askance.core.payloads.words import WORDS, plain, to_number
from askance.node.discovery.entities import Entity, is_discovery_topic, read_entities
from askance.node.discovery.leaves import Leaf, Match, leaves

MAX_SERIES = 5000
_LEAVES_A_MESSAGE = 2000
_NO_READINGS = re.compile(
    r"^(askance|cmnd|tasmota/discovery|esphome/discover)/|/bridge/|/(config|set|get|command)$"
)


@dataclass
class ObservedSeries:
    topic: str
    field: str
    match: Match
    value: float = math.nan
    switches: bool = False  # it speaks in words or booleans
    falls: int = 0
    chunk: int = 0  # the length of its latest list of samples
    count: int = 0  # messages, other than retained ones
    first: float = math.nan
    last: float = math.nan

    @property
    def period_s(self) -> float | None:
        return (self.last - self.first) / (self.count - 1) if self.last > self.first else None


class Survey:
    """It keeps the entities whose states come on one of the topic `filters`."""

    def __init__(self, filters: Sequence[str] = ("#",)) -> None:
        self._filters = filters
        self._configs: dict[str, list[Entity]] = {}  # by the topic of their discovery config
        self._entity_count = 0
        self.messages = 0
        self.series: dict[tuple[str, str, Match], ObservedSeries] = {}
        self.availability_topics: set[str] = set()
        self.unreadable: Counter[str] = Counter()  # by cause

    @property
    def entities(self) -> list[Entity]:
        return list(itertools.chain.from_iterable(self._configs.values()))

    def receive(self, topic: str, payload: bytes, retained: bool, arrived: float) -> None:
        self.messages += 1
        if is_discovery_topic(topic):
            self._take_config(topic, payload)
        if _NO_READINGS.search(topic) or not payload:
            return
        try:
            check_topic(topic)
            documents = read_documents(topic, payload)
        except Unreadable as why:
            self.unreadable[str(why)] += 1
            return
        except AskanceError:
            self.unreadable["has a topic that a config cannot name"] += 1
            return
        if availability(documents[0]) is not None or topic.endswith("/online"):
            if len(self.availability_topics) < MAX_SERIES:
                self.availability_topics.add(topic)
            return
        found = itertools.chain.from_iterable(map(leaves, documents))
        for leaf in itertools.islice(found, _LEAVES_A_MESSAGE):
            self._hear(topic, leaf, None if retained else arrived)

    def _take_config(self, topic: str, payload: bytes) -> None:
        self._entity_count -= len(self._configs.pop(topic, ()))
        wanted = [
            entity
            for entity in read_entities(topic, payload)
            if any(matches(each, entity.state_topic) for each in self._filters)
        ]
        if kept := wanted[: MAX_SERIES - self._entity_count]:
            self._configs[topic] = kept
            self._entity_count += len(kept)

    def _hear(self, topic: str, leaf: Leaf, arrived: float | None) -> None:
        is_chunk = isinstance(leaf.value, list)
        number = to_number(leaf.value[-1] if is_chunk else leaf.value)
        key = (topic, leaf.field, leaf.match)
        if number is None or (key not in self.series and len(self.series) >= MAX_SERIES):
            return
        series = self.series.setdefault(key, ObservedSeries(*key))
        series.chunk = len(leaf.value) if is_chunk else 0
        if math.isfinite(number):
            is_word = isinstance(leaf.value, str) and plain(leaf.value) in WORDS
            series.switches = is_word or isinstance(leaf.value, bool)
            series.falls += number < series.value
            series.value = number
        if arrived is not None:
            series.first = series.first if series.count else arrived
            series.last, series.count = arrived, series.count + 1
