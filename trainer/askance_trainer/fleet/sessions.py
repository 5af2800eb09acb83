"""The service's side of each device's session."""

import logging

from askance.core.errors import AskanceError
from askance.node.actions import Publish
from askance.protocol.keys import Identity
from askance.protocol.messages import Message
from askance.protocol.names import fingerprint
from askance.protocol.session import Session, read_greeting
from askance.protocol.topics import topic
from askance_trainer.fleet import devices
from askance_trainer.fleet.store.fleet_store import FleetStore

log = logging.getLogger(__name__)


class Sessions:
    """A hello may be a recording, so a new session replaces the old only once it has been used."""

    def __init__(self, identity: Identity, store: FleetStore) -> None:
        self._identity, self._store = identity, store
        self._live: dict[str, Session] = {}
        self._offered: dict[str, Session] = {}

    def welcome(self, device: str, payload: bytes, wall: float) -> Publish:
        hello = read_greeting(payload, device)
        if hello.answers is not None:
            raise AskanceError("it is a welcome, not a hello")
        session = self._offered.get(device)
        if session is None or session.peer != hello:
            session = Session(self._identity, device)
            session.meet(hello)
        refusal = devices.admit(self._store, device, hello, wall)
        if refusal is None:
            self._offered[device] = session
            if device in self._live and self._live[device].peer.key != hello.key:
                del self._live[device]
        else:
            log.warning("refused %s with the key %s", device, fingerprint(hello.key))
        return Publish(topic(device, "from-trainer"), session.greeting(hello.session_key, refusal))

    def open(self, device: str, payload: bytes) -> Message:
        try:
            if device not in self._live:
                raise AskanceError("it has no session")
            return self._live[device].open(payload)
        except AskanceError:
            if device not in self._offered:
                raise
        message = self._offered[device].open(payload)
        self._live[device] = self._offered.pop(device)
        return message

    def send(self, device: str, message: Message) -> list[Publish]:
        if device not in self._live:
            return []
        return [Publish(topic(device, "from-trainer"), self._live[device].seal(message))]

    def end_unapproved(self) -> set[str]:
        ended = set()
        for sessions in (self._live, self._offered):
            for device, session in list(sessions.items()):
                if devices.refusal_for(self._store, device, session.peer):
                    del sessions[device]
                    ended.add(device)
        return ended
