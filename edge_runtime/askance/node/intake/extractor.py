"""Hands each message to the sensors that read its topic."""

import functools
from collections.abc import Mapping
from datetime import tzinfo

from askance.core.payloads.documents import Unreadable, availability, read_documents
from askance.core.payloads.topics import has_wildcard, matches
from askance.node.intake.settings import SensorSettings
from askance.node.intake.sources import Batch, Source, make_sources
from askance.node.intake.stats import IntakeStats, shown

_TOPICS_REMEMBERED = 4096
# A source, and whether the topic is the one that tells of its availability.
Route = tuple[Source, bool]


class Extractor:
    """Collects readings in `batch`. No payload makes it raise."""

    def __init__(
        self, sensors: Mapping[str, SensorSettings], zone: tzinfo, wall_lead_s: float
    ) -> None:
        self.batch = Batch([sensor.scale for sensor in sensors.values()])
        self.stats = IntakeStats()
        self._filters: dict[str, list[Route]] = {}
        for source in make_sources(sensors, zone, wall_lead_s, self.batch, self.stats):
            sensor = source.fields[0].sensor
            for topic, of_availability in ((sensor.topic, False), (sensor.availability, True)):
                if topic:
                    self._filters.setdefault(topic, []).append((source, of_availability))
        self._wild = list(filter(has_wildcard, self._filters))
        self._routes = functools.lru_cache(_TOPICS_REMEMBERED)(self._find_routes)

    @property
    def subscriptions(self) -> list[str]:
        return list(self._filters)

    def readers_of(self, topic: str) -> list[str]:
        """The sensors whose readings come on this topic."""
        sources = [source for source, of_availability in self._routes(topic) if not of_availability]
        return [field.name for source in sources for field in source.fields]

    def receive(self, topic: str, payload: bytes, retained: bool, arrived: float) -> None:
        routes = self._routes(topic)
        if not routes:
            self.stats.flaws["foreign"] += 1
            return
        try:
            documents = read_documents(topic, payload)
        except Unreadable as why:
            name = routes[0][0].fields[0].name
            self.stats.note("unreadable", name, f"a message on {shown(topic)} {why}")
            return
        for source, of_availability in routes:
            for document in documents:
                if of_availability:
                    if document is False or availability(document) is False:
                        source.go_offline(arrived)
                elif source.takes_retained or not retained:
                    source.read(document, retained, arrived)

    def _find_routes(self, topic: str) -> list[Route]:
        filters = dict.fromkeys([topic, *(wild for wild in self._wild if matches(wild, topic))])
        return [route for each in filters for route in self._filters.get(each, ())]
