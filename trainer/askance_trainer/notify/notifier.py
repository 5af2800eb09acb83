"""A thread for each receiver, so that a slow endpoint holds up neither the service nor the rest."""

import hashlib
import logging
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from zoneinfo import ZoneInfo

from askance.adapters.clock import read_clock
from askance.adapters.folder import Folder
from askance.adapters.notify_config import ReceiverSettings
from askance.adapters.zone import system_zone
from askance.core.errors import AskanceError
from askance.node.actions import Now
from askance_trainer.fleet.store.fleet_store import FleetStore, open_store
from askance_trainer.notify.endpoint import DeliveryError, Endpoint
from askance_trainer.notify.incidents import IncidentTracker
from askance_trainer.notify.record import Record, RecordFile
from askance_trainer.notify.schedule import Schedule
from askance_trainer.notify.wording import compose

FIRST_RETRY_S = 5.0  # doubled after each failure
LONGEST_RETRY_S = 300.0

_TICK_S = 1.0
_STOP_S = 5.0  # for messages on their way, which would otherwise be sent again at the next start

log = logging.getLogger(__name__)


class Notifier:
    """Serves one receiver. A message counts as told only once the endpoint has taken it."""

    def __init__(
        self, settings: ReceiverSettings, endpoint: Endpoint, file: RecordFile, store: FleetStore
    ) -> None:
        self._endpoint, self._file = endpoint, file
        self._zone = settings.timezone or ZoneInfo(system_zone())
        self._record = file.load() or Record(unfollowed={row.name for row in store.devices.all()})
        self._tracker = IncidentTracker(settings, self._record)
        self._schedule = Schedule(settings, self._zone, self._record)
        self._retry_s = self._retry_at = 0.0

    def read(self, store: FleetStore, now: Now) -> None:
        self._tracker.update(store, now)
        self._file.save(self._record)

    def send(self, now: Now) -> None:
        if now.monotonic < self._retry_at or not (items := self._schedule.due(now.wall)):
            return
        notification = compose(items, self._record.overflow, self._zone)
        try:
            self._endpoint.send(notification)
        except DeliveryError as error:
            self._retry_s = min(2 * self._retry_s or FIRST_RETRY_S, LONGEST_RETRY_S)
            self._retry_at = now.monotonic + self._retry_s
            log.warning("%s; trying again in %d s", error, self._retry_s)
            return
        self._retry_s = 0.0
        self._schedule.mark_told(items, now.wall)
        self._file.save(self._record)
        log.info("%s was sent: %s", self._endpoint.label, notification.title)


def make_notifiers(
    receivers: Sequence[ReceiverSettings], store: FleetStore, now: Now
) -> list[Notifier]:
    """A record follows its URL, so that entries can be reordered and their filters changed."""
    folder, notifiers = Folder(store.folder / "notified"), []
    uses = Counter[str]()
    for number, settings in enumerate(receivers, 1):
        endpoint = Endpoint(number, settings)
        _warn_of_unknown_names(endpoint.label, settings, store)
        digest = hashlib.sha256(endpoint.url.encode()).hexdigest()[:16]
        uses[digest] += 1
        file = RecordFile(folder, f"{digest}-{uses[digest]}.json")
        notifiers.append(Notifier(settings, endpoint, file, store))
        notifiers[-1].read(store, now)  # fixes a new receiver's start before any entry arrives
    return notifiers


@contextmanager
def notifying(receivers: Sequence[ReceiverSettings], store: FleetStore) -> Iterator[None]:
    stop = threading.Event()

    def run(notifier: Notifier) -> None:
        while not stop.wait(_TICK_S):
            try:
                with open_store(store.folder, read_only=True) as own_store:
                    notifier.read(own_store, read_clock())
                notifier.send(read_clock())
            except (AskanceError, OSError) as error:
                log.error("cannot notify: %s", error)
            except Exception as error:  # the thread must live on, and the text might hold a URL
                log.error("cannot notify, because of an unexpected %s", type(error).__name__)

    threads = [
        threading.Thread(target=run, args=[notifier], daemon=True)
        for notifier in make_notifiers(receivers, store, read_clock())
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = read_clock().monotonic + _STOP_S
        for thread in threads:
            thread.join(deadline - read_clock().monotonic)


def _warn_of_unknown_names(label: str, settings: ReceiverSettings, store: FleetStore) -> None:
    """A misspelt name would silence the receiver. It is no error: the device may come later."""
    rows = store.devices.all()
    if set(settings.devices) - {row.name for row in rows}:
        log.warning("%s: one of its devices has not been approved", label)
    if set(settings.groups) - {row.group for row in rows}:
        log.warning("%s: one of its groups has no device", label)
