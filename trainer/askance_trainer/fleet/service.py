"""The trainer service as a state machine: messages in, messages out, one transaction a step."""

import logging
from collections.abc import Callable, Iterable

from askance.core.errors import AskanceError
from askance.node.actions import Now, Publish
from askance.protocol.keys import Identity
from askance.protocol.messages import Chunk, Entries, Orders, Pull, Report, Stored
from askance.protocol.session import is_greeting
from askance.protocol.topics import ROLL_CALL, device_of, topic
from askance.protocol.transfer import chunks
from askance_trainer.fleet import commands, entries, jobs, releases, rollouts
from askance_trainer.fleet.dispatch import Dispatcher
from askance_trainer.fleet.open_alerts import OpenAlertCheck
from askance_trainer.fleet.sessions import Sessions
from askance_trainer.fleet.store.fleet_store import DatabaseError, FleetStore
from askance_trainer.fleet.task import Workers
from askance_trainer.fleet.uploads import Uploads

SUBSCRIPTIONS = [topic("+", "to-trainer")]

log = logging.getLogger(__name__)


class Service:
    def __init__(
        self, identity: Identity, store: FleetStore, workers: Workers, wake: Callable[[], None]
    ) -> None:
        self._store = store
        self._sessions, self._uploads = Sessions(identity, store), Uploads(store)
        self._dispatcher = Dispatcher(store, workers, wake)
        self._open_alerts = OpenAlertCheck(store)
        self._reports: dict[str, Report] = {}
        self._orders: dict[str, Orders] = {}  # as last sent
        self._changed: set[str] = set()  # devices whose orders may differ from those
        self._approved = self._approved_keys()
        self._data_version: int | None = None
        self.refused_messages = 0

    def connected(self) -> list[Publish]:
        return [Publish(ROLL_CALL, b"")]

    def step(self, messages: Iterable[tuple[str, bytes]], now: Now) -> list[Publish]:
        """Nothing is acknowledged before it is on the disk: a step that fails sends nothing."""
        try:
            with self._store.transaction():
                sends = self._apply_operator_changes()
                for received, payload in messages:
                    sends += self._receive(received, payload, now)
                return sends + self._work(now)
        except (DatabaseError, OSError) as error:
            log.error("cannot use the state folder: %s", error)
            self._open_alerts.start_again()
            return []

    def stop(self) -> None:
        self._dispatcher.stop()

    def _receive(self, received: str, payload: bytes, now: Now) -> list[Publish]:
        try:
            device = device_of(received, "to-trainer")
            if device is None:
                raise AskanceError("it is not a device's topic")
            if is_greeting(payload):
                return [self._sessions.welcome(device, payload, now.wall)]
            return self._serve(device, payload, now)
        except AskanceError as error:
            self.refused_messages += 1
            log.info("refused a message on %r: %r", received[:100], str(error))
            return []

    def _serve(self, device: str, payload: bytes, now: Now) -> list[Publish]:
        message = self._sessions.open(device, payload)
        if isinstance(message, Report):
            self._take_report(device, message, now.wall)
            self._open_alerts.apply_report(device, message, now)
        elif isinstance(message, Entries):
            self._open_alerts.entries_came(device)
            if not message.entries:  # which begins every session
                self._uploads.retry_now(device)
            position = entries.append(self._store, device, message.entries)
            return self._sessions.send(device, Stored(position))
        elif isinstance(message, Chunk):
            self._uploads.take(device, message, now.monotonic)
        elif isinstance(message, Pull):
            return self._send_chunks(device, message)
        else:
            raise AskanceError("a device does not send that")
        return []

    def _take_report(self, device: str, report: Report, wall: float) -> None:
        store = self._store
        store.devices.set_reported(device, report.status, report.accepted, wall)
        for outcome in report.outcomes:
            store.commands.set_outcome(device, outcome)
        jobs.apply_request(store, device, report.request, wall)
        for rejected in releases.apply_report(store, device, report, wall):
            if rollouts.halt(store, rejected):
                self._changed.update(self._reports)
        waiting = releases.wanted(store, device)
        if waiting and waiting.number > report.accepted:
            # A model trained from the one in use would take that release's place.
            jobs.cancel(store, device, f"release {waiting.number} is already on its way")
        self._reports[device] = report
        self._orders.pop(device, None)  # every report is answered
        self._review(device)

    def _send_chunks(self, device: str, pull: Pull) -> list[Publish]:
        release = releases.wanted(self._store, device)
        if release is None or release.model.name != pull.name:
            return []
        try:
            answers = chunks(pull, release.model, self._store.files(device).read)
        except OSError as error:
            log.error("%s: cannot send release %d: %s", device, release.number, error)
            return []
        return [send for chunk in answers for send in self._sessions.send(device, chunk)]

    def _work(self, now: Now) -> list[Publish]:
        sends, ended = [], True
        while ended:  # an upload that ends makes room for the next
            pulls, finished = self._uploads.step(now.monotonic)
            for device, pull in pulls.items():
                sends += self._sessions.send(device, pull)
            for device in finished:
                self._review(device)
            ended = bool(finished)
        for device in self._dispatcher.step(now):
            self._review(device)
        for device in self._changed & self._reports.keys():
            sends += self._send_orders(device, self._reports[device])
        self._changed.clear()
        return sends

    def _review(self, device: str) -> None:
        self._changed.add(device)
        if device in self._reports:
            self._uploads.review(device, self._reports[device].model)
        needed = jobs.blobs_needed(self._store, device)
        releases.prune_files(self._store, device, {blob.name for blob in needed})

    def _send_orders(self, device: str, report: Report) -> list[Publish]:
        orders = Orders(
            seen=report.serial,
            release=releases.wanted(self._store, device),
            answer=jobs.answer(self._store, device, report.request),
            commands=commands.waiting(self._store, device),
        )
        if orders == self._orders.get(device):
            return []
        self._orders[device] = orders
        return self._sessions.send(device, orders)

    def _apply_operator_changes(self) -> list[Publish]:
        """Acts on whatever `askance fleet` has written since the last step."""
        data_version = self._store.data_version()
        if data_version == self._data_version:
            return []
        self._data_version, approved = data_version, self._approved_keys()
        self._changed.update(self._reports)
        ended = self._sessions.end_unapproved()
        for device in ended:
            self._reports.pop(device, None)
            self._uploads.forget(device)
        news = ended | {device for device, _ in approved - self._approved}
        self._approved = approved
        return [Publish(ROLL_CALL, device.encode()) for device in news]

    def _approved_keys(self) -> set[tuple[str, str]]:
        return {(row.name, row.fingerprint) for row in self._store.devices.all() if row.approved}
