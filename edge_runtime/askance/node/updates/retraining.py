"""Asks for a new model: notes the reason, then offers a copy of the memory until it is answered."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from askance.node.event_queue import EventQueue
from askance.node.scoring.runner import ModelRunner
from askance.node.storage.state_store import StateStore
from askance.node.updates.model_store import ModelStore
from askance.protocol.formats import write_packed
from askance.protocol.messages import (
    SAME_SENSORS_UPLOAD_VERSION,
    UPLOAD_VERSION,
    Answer,
    BlobRef,
    Request,
    Upload,
    truncate,
)
from askance.protocol.retry import Retry


class RetrainingRequests:
    def __init__(
        self,
        models: ModelStore,
        state: StateStore,
        runner: ModelRunner,
        events: EventQueue,
        training: Mapping[str, Any],
        run: str,
    ) -> None:
        self._models, self._state = models, state
        self._runner, self._events, self._training = runner, events, dict(training)
        self._ids = (f"{run}-{number}" for number in count(1))
        self._retry = Retry()

    @property
    def pending(self) -> bool:
        return bool(self._state.updates.wish or self._state.updates.request)

    def want(self, reason: str | None) -> None:
        """Notes a reason to retrain, unless a request is already under way."""
        if reason and not self.pending:
            self._set(wish=truncate(reason))
            self._events.notice("retraining", f"asking for a new model: {reason}")

    def send_if_wanted(self, base: BlobRef | None, now_s: float) -> None:
        """Called with a trainer in reach, so that the copy is of the memory as it is now."""
        reason = self._state.updates.wish
        if reason is None or not self._retry.due(now_s):
            return
        try:
            memory = self._copy_memory()
        except Exception as error:  # a full disk, or a watcher with nothing to give
            self._events.problem("upload", f"cannot set the memory aside for training: {error}")
            return
        self._retry.reset()
        self._events.solved("upload")
        base = base if base and self._models.is_whole(base) else None
        self._set(request=Request(next(self._ids), reason, memory, base))

    def answered(self, answer: Answer | None) -> None:
        request = self._state.updates.request
        if answer and request and answer.request == request.id:
            self._set()
            if answer.refusal is not None:
                self._events.notice("declined", f"the trainer sent no model: {answer.refusal}")

    def start_again(self) -> None:
        """For when a file that the request names is gone."""
        if request := self._state.updates.request:
            self._set(wish=request.reason)

    def _set(self, wish: str | None = None, request: Request | None = None) -> None:
        self._state.set_updates(replace(self._state.updates, wish=wish, request=request))

    def _copy_memory(self) -> BlobRef:
        live = self._runner.live
        upload = Upload(
            stream=live.stream,
            examples=live.watcher.examples(),
            settings=self._runner.config.settings.plain(),
            training=self._training,
        )
        model = live.watcher.model
        is_table = live.stream.descriptor.is_table
        has_changed = is_table and model and model.card.stream.sensors != live.stream.sensors
        data = write_packed(upload, UPLOAD_VERSION if has_changed else SAME_SENSORS_UPLOAD_VERSION)
        blob = BlobRef.of(data, "memory")
        self._models.files.write(blob.name, data)
        return blob
