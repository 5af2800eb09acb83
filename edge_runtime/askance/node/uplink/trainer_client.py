"""The messages of a session with the trainer: reports up, orders down, and files both ways."""

from collections.abc import Callable

from askance.core.errors import AskanceError
from askance.node.actions import Publish
from askance.node.storage.state_store import StateStore
from askance.node.updates.model_store import ModelStore
from askance.node.updates.retraining import RetrainingRequests
from askance.node.updates.updater import Updater
from askance.node.uplink.connection import TrainerConnection
from askance.node.uplink.log_uploader import LogUploader
from askance.node.uplink.throttle import StatusThrottle
from askance.protocol.messages import (
    Chunk,
    Command,
    Orders,
    Outcome,
    Pull,
    Report,
    Stored,
    truncate,
)
from askance.protocol.retry import Retry
from askance.protocol.session import is_greeting
from askance.protocol.status import Status
from askance.protocol.transfer import chunks

_UNANSWERED_REPORTS = 3
_OUTCOMES_KEPT = 64  # so that a trainer restored from a backup has no command run twice


class TrainerClient:
    def __init__(
        self,
        connection: TrainerConnection,
        state: StateStore,
        models: ModelStore,
        updater: Updater,
        requests: RetrainingRequests,
        uploader: LogUploader,
        run_command: Callable[[Command], None],
    ) -> None:
        self.connection, self._state, self._models = connection, state, models
        self._updater, self._requests, self._uploader, self._run_command = (
            updater,
            requests,
            uploader,
            run_command,
        )
        self._throttle, self._retry = StatusThrottle(), Retry()
        self._serial = self._seen = 0
        self._outcomes: tuple[Outcome, ...] = ()

    def receive(self, payload: bytes, now_s: float) -> list[Publish]:
        """Raises `AskanceError` for a message that must be refused."""
        if is_greeting(payload):
            if self.connection.welcomed(payload):
                self._throttle.restart()
                self._retry.reset()
                self._uploader.restart()
                if self._updater.download:
                    self._updater.download.retry_now()
            return []
        message = self.connection.open(payload)
        if isinstance(message, Orders):
            self._apply_orders(message, now_s)
        elif isinstance(message, Stored):
            self._uploader.stored(message.position)
        elif isinstance(message, Chunk):
            self._updater.take(message, now_s)
        elif isinstance(message, Pull):
            return self._serve(message)
        else:
            raise AskanceError("a trainer does not send that")
        return []

    def fetch(self, now_s: float) -> list[Publish]:
        return self.connection.send(self._updater.pull(now_s))

    def send_updates(self, status: Status, now_s: float) -> list[Publish]:
        """Called once what the commands did is on the disk, so they can be marked as done."""
        known = self._state.outcomes
        if new := [outcome for outcome in self._outcomes if outcome not in known]:
            self._state.set_outcomes((*known, *new)[-_OUTCOMES_KEPT:])
        sends = self.connection.send(self._report(status, now_s))
        return sends + self.connection.send(self._uploader.step(now_s))

    def _report(self, status: Status, now_s: float) -> Report | None:
        updates, in_use = self._state.updates, self._state.updates.running
        urgent = (status.phase, in_use, updates.accepted, updates.rejections, updates.request)
        open_alerts = self._uploader.open_alerts()
        news = self._throttle.due(
            (*urgent, self._outcomes), (status.without_counters(), open_alerts), now_s
        )
        overdue = (news or self._seen < self._serial) and self._retry.due(now_s)
        if overdue and self._retry.tries > _UNANSWERED_REPORTS:
            self.connection.end_session()
            self.connection.reconnect()
        if not (news or overdue):
            return None
        self._serial += 1
        return Report(
            serial=self._serial,
            status=status,
            model=in_use.model if in_use else None,
            accepted=updates.accepted,
            rejections=updates.rejections,
            request=updates.request,
            outcomes=self._outcomes,
            open_alerts=open_alerts,
        )

    def _apply_orders(self, orders: Orders, now_s: float) -> None:
        self._seen = orders.seen
        self._retry.reset()
        if self._seen < self._serial:  # the answer to a later report may be on its way
            self._retry.due(now_s)
        if self._updater.download:
            self._updater.download.heard()
        self._updater.offer(orders.release)
        self._requests.answered(orders.answer)
        known = {outcome.command: outcome for outcome in self._state.outcomes}
        self._outcomes = tuple(known.get(c.id) or self._carry_out(c) for c in orders.commands)

    def _carry_out(self, command: Command) -> Outcome:
        try:
            self._run_command(command)
        except AskanceError as error:
            return Outcome(command.id, truncate(error))
        return Outcome(command.id, None)

    def _serve(self, pull: Pull) -> list[Publish]:
        request, in_use = self._state.updates.request, self._state.updates.running
        requested = request.blobs if request else []
        offered = {blob.name: blob for blob in (*requested, in_use and in_use.model) if blob}
        if pull.name not in offered:
            return []
        try:
            answers = chunks(pull, offered[pull.name], self._models.read)
        except OSError:
            if offered[pull.name] in requested:
                self._requests.start_again()
            return []
        return [send for chunk in answers for send in self.connection.send(chunk)]
