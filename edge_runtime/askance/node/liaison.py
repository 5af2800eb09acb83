"""The device's conversation with its trainer: reports up, orders down, files both ways."""

from collections.abc import Callable

from askance.core.errors import AskanceError
from askance.node.actions import Publish
from askance.node.contact import Contact
from askance.node.pacer import Pacer
from askance.node.record import Ledger
from askance.node.requests import Requests
from askance.node.senders import Courier
from askance.node.shelf import Shelf
from askance.node.updates import Updates
from askance.protocol.messages import (
    Chunk,
    Command,
    Orders,
    Outcome,
    Pull,
    Report,
    Stored,
    brief,
)
from askance.protocol.retry import Retry
from askance.protocol.session import is_greeting
from askance.protocol.status import Status
from askance.protocol.transfer import chunks

_UNANSWERED_REPORTS = 3
_OUTCOMES_KEPT = 64  # so that a trainer restored from a backup has no command obeyed twice


class Liaison:
    def __init__(
        self,
        contact: Contact,
        ledger: Ledger,
        shelf: Shelf,
        updates: Updates,
        requests: Requests,
        courier: Courier,
        obey: Callable[[Command], None],
    ) -> None:
        self.contact, self._ledger, self._shelf = contact, ledger, shelf
        self._updates, self._requests, self._courier, self._obey = updates, requests, courier, obey
        self._pacer, self._retry = Pacer(), Retry()
        self._serial = self._seen = 0
        self._outcomes: tuple[Outcome, ...] = ()

    def receive(self, payload: bytes, now_s: float) -> list[Publish]:
        """Raises `AskanceError` for a message that must be refused."""
        if is_greeting(payload):
            if self.contact.welcomed(payload):
                self._pacer.restart()
                self._retry.reset()
                self._courier.restart()
                if self._updates.download:
                    self._updates.download.hurry()
            return []
        message = self.contact.open(payload)
        if isinstance(message, Orders):
            self._follow(message, now_s)
        elif isinstance(message, Stored):
            self._courier.stored(message.position)
        elif isinstance(message, Chunk):
            self._updates.take(message, now_s)
        elif isinstance(message, Pull):
            return self._serve(message)
        else:
            raise AskanceError("a trainer does not send that")
        return []

    def fetch(self, now_s: float) -> list[Publish]:
        return self.contact.send(self._updates.pull(now_s))

    def tell(self, status: Status, now_s: float) -> list[Publish]:
        """Called once what the commands did is on the disk, so they can be marked as done."""
        known = self._ledger.record.outcomes
        if new := [outcome for outcome in self._outcomes if outcome not in known]:
            self._ledger.change(outcomes=(*known, *new)[-_OUTCOMES_KEPT:])
        sends = self.contact.send(self._report(status, now_s))
        return sends + self.contact.send(self._courier.step(now_s))

    def _report(self, status: Status, now_s: float) -> Report | None:
        record, in_use = self._ledger.record, self._updates.in_use
        urgent = (status.phase, in_use, record.accepted, record.rejections, record.request)
        open_alerts = self._courier.open_alerts()
        news = self._pacer.due((*urgent, self._outcomes), (status.gist(), open_alerts), now_s)
        overdue = (news or self._seen < self._serial) and self._retry.due(now_s)
        if overdue and self._retry.tries > _UNANSWERED_REPORTS:
            self.contact.hang_up()
            self.contact.call_again()
        if not (news or overdue):
            return None
        self._serial += 1
        return Report(
            serial=self._serial,
            status=status,
            model=in_use.model if in_use else None,
            accepted=record.accepted,
            rejections=record.rejections,
            request=record.request,
            outcomes=self._outcomes,
            open_alerts=open_alerts,
        )

    def _follow(self, orders: Orders, now_s: float) -> None:
        self._seen = orders.seen
        self._retry.reset()
        if self._seen < self._serial:  # the answer to a later report may be on its way
            self._retry.due(now_s)
        if self._updates.download:
            self._updates.download.heard()
        self._updates.offer(orders.release)
        self._requests.answered(orders.answer)
        known = {outcome.command: outcome for outcome in self._ledger.record.outcomes}
        self._outcomes = tuple(known.get(c.id) or self._carry_out(c) for c in orders.commands)

    def _carry_out(self, command: Command) -> Outcome:
        try:
            self._obey(command)
        except AskanceError as error:
            return Outcome(command.id, brief(error))
        return Outcome(command.id, None)

    def _serve(self, pull: Pull) -> list[Publish]:
        request, in_use = self._ledger.record.request, self._updates.in_use
        requested = [request.memory, request.base] if request else []
        offered = {p.name: p for p in (*requested, in_use and in_use.model) if p}
        if pull.name not in offered:
            return []
        try:
            answers = chunks(pull, offered[pull.name], self._shelf.read)
        except OSError:
            if offered[pull.name] in requested:
                self._requests.start_again()
            return []
        return [send for chunk in answers for send in self.contact.send(chunk)]
