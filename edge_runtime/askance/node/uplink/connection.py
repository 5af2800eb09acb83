"""The device's side of the handshake: it checks the trainer's key, and opens a session."""

import math

from askance.core.errors import AskanceError
from askance.node.actions import Publish
from askance.node.event_queue import EventQueue
from askance.node.storage.state_store import StateStore
from askance.protocol.keys import Identity, descends
from askance.protocol.messages import Message
from askance.protocol.names import fingerprint, parse_fingerprint
from askance.protocol.retry import Retry
from askance.protocol.session import Session, read_greeting
from askance.protocol.status import ConnectionState
from askance.protocol.topics import topic

_HELLO_GAP_S = 1.0  # a roll call is unsigned, so anyone may send a flood of them
_HELLOS_BEFORE_ALARM = 4


class TrainerConnection:
    def __init__(
        self,
        device: str,
        identity: Identity,
        configured: str | None,
        store: StateStore,
        events: EventQueue,
    ) -> None:
        self._device, self._identity = device, identity
        self._store, self._events = store, events
        self._configured = configured and parse_fingerprint(configured)
        self.state: ConnectionState = "unreachable" if configured else "unpaired"
        self._session: Session | None = None
        self._offer: Session | None = None
        self._retry = Retry()
        self._hello_at = -math.inf

    def reconnect(self) -> None:
        """Offer a new session. The present one serves until the offer is taken up."""
        if self._configured:
            self._offer = self._offer or Session(self._identity, self._device)
            self._retry.reset()

    def end_session(self) -> None:
        self._session = None
        if self.state == "connected":
            self.state = "unreachable"

    def hello(self, now_s: float) -> list[Publish]:
        if not self._offer or now_s - self._hello_at < _HELLO_GAP_S or not self._retry.due(now_s):
            return []
        self._hello_at = now_s
        if self._retry.tries == _HELLOS_BEFORE_ALARM and self.state == "unreachable":
            self._events.problem(
                "silence",
                "no trainer answers: check that `askance serve` runs on this broker, and that its "
                f"ACL allows {topic(self._device, 'to-trainer')} and "
                f"{topic(self._device, 'from-trainer')}",
            )
        return [Publish(topic(self._device, "to-trainer"), self._offer.greeting())]

    def welcomed(self, payload: bytes) -> bool:
        """Whether this greeting began a session."""
        greeting = read_greeting(payload, self._device)
        if not (self._configured and self._offer and greeting.answers == self._offer.key):
            raise AskanceError("it answers no open hello of this device")
        root, trusted = self._store.trainer or (None, self._configured)
        trusted = trusted if root == self._configured else self._configured
        if not descends(greeting.key, greeting.lineage, trusted):
            # Naming the stranger's fingerprint here would invite someone to copy it in.
            self._events.problem(
                "stranger",
                f"a trainer answered that is not the trusted one ({trusted}): "
                "compare trainer.fingerprint with what `askance keys` prints on the trainer",
            )
            raise AskanceError("it is from an unknown key")
        self._store.set_trainer(self._configured, fingerprint(greeting.key))
        self._events.solved("silence")
        self._events.solved("stranger")
        if greeting.refusal is not None:
            self._session, self.state = None, "refused"
            self._events.problem("refused", f"the trainer refuses: {greeting.refusal}")
            return False
        self._offer.meet(greeting)
        self._session, self._offer, self.state = self._offer, None, "connected"
        self._events.solved("refused")
        return True

    def open(self, payload: bytes) -> Message:
        if self._session is None:
            raise AskanceError("there is no session")
        return self._session.open(payload)

    def send(self, message: Message | None) -> list[Publish]:
        if self._session is None or message is None:
            return []
        return [Publish(topic(self._device, "to-trainer"), self._session.seal(message))]
