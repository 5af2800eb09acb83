"""Does the work that moves a release through `lifecycle.TRANSITIONS`: download, load and switch.

Each step is one write of the state, so after a crash the device runs a whole old model or a whole
new one, and takes the step again.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from askance.core.errors import AskanceError
from askance.core.model import Model
from askance.node.event_queue import EventQueue
from askance.node.scoring.runner import ModelRunner
from askance.node.storage.state_store import StateStore
from askance.node.updates.lifecycle import Step, UpdateState
from askance.node.updates.model_store import ModelStore
from askance.protocol.messages import Chunk, Pull, Release, truncate
from askance.protocol.transfer import Download

MAX_STARTS = 3
_FULL_DISK_PAUSE_S = 300.0
_CRASHES = f"the device stopped without warning {MAX_STARTS} times while trying it"


class Updater:
    def __init__(
        self, models: ModelStore, state: StateStore, runner: ModelRunner, events: EventQueue
    ) -> None:
        self._models, self._state = models, state
        self._runner, self._events = runner, events
        self._resume_at = -math.inf
        self.download: Download | None = None

    def files_needed(self) -> set[str]:
        updates = self._state.updates
        releases = (updates.active, updates.previous, updates.staged, updates.incoming)
        return {release.model.name for release in releases if release}

    def start(self, begin: Callable[[Model | None], None]) -> None:
        """Calls `begin` with the best model that loads, then resumes any probation."""
        self._adopt_configured()
        updates = self._state.updates
        running = self._begin(begin, updates.previous if updates.probation else updates.active)
        self._state.set_updates(replace(self._state.updates, running=running, fallback=running))
        if updates.probation and updates.active:
            self._load_and_switch(updates.active)

    def offer(self, release: Release | None) -> None:
        """What the trainer wants this device to run."""
        incoming = self._state.updates.incoming
        if release == incoming:
            return
        if incoming:
            self.download = None
            self._advance(incoming, "withdrawn")
        if release and self._state.updates.allows(release, "offered"):
            self._advance(release, "offered")

    def take(self, chunk: Chunk, now_s: float) -> None:
        if self.download:
            try:
                self.download.take(chunk, now_s)
            except OSError as error:
                self._cannot_store(error, now_s)

    def pull(self, now_s: float) -> Pull | None:
        incoming = self._state.updates.incoming
        if incoming is None or now_s < self._resume_at:
            return None
        try:
            return self._fetch(incoming, now_s)
        except AskanceError as error:
            self.download = None
            self._reject(incoming, str(error))
        except OSError as error:
            self._cannot_store(error, now_s)
        return None

    def step(self) -> None:
        updates, probation = self._state.updates, self._runner.probation
        if probation and probation.failure and updates.active:
            self._reject(updates.active, probation.failure)
            self._runner.end_probation()
        elif probation and probation.passed and updates.active:
            self._advance(updates.active, "passed")
            self._runner.end_probation()
            self._events.notice("committed", f"release {updates.active.number} passed probation")
        # A model that crashes the process must find its attempt on the disk afterwards.
        if updates.staged and self._state.saved:
            self._load_and_switch(updates.staged)

    def stop(self) -> None:
        self._state.set_updates(replace(self._state.updates, starts=0))

    def _advance(self, release: Release, step: Step) -> None:
        self._state.set_updates(self._state.updates.after(release, step))

    def _adopt_configured(self) -> None:
        """A model newly put in the config overrides every release."""
        configured, updates = self._models.configured, self._state.updates
        if configured is None or configured.model.name == updates.configured:
            return
        if updates.active is not None:
            try:
                self._models.load(configured)
            except AskanceError as error:
                self._models.config_error = error
                return
        self._state.set_updates(
            UpdateState(
                configured=configured.model.name,
                accepted=updates.accepted,
                rejections=updates.rejections,
            )
        )

    def _begin(self, begin: Callable[[Model | None], None], best: Release | None) -> Release | None:
        updates, models = self._state.updates, self._models
        if models.config_error:
            self._events.problem("config", f"the config's model is unusable: {models.config_error}")
        for release in filter(None, dict.fromkeys([best, updates.previous, models.configured])):
            try:
                model = models.load(release)
            except AskanceError as error:
                if release is models.configured:
                    raise
                self._events.problem("model", f"release {release.number} is unusable: {error}")
                if release == updates.active and not models.is_whole(release.model):
                    self._state.set_updates(replace(updates, damaged=release))
            else:
                begin(model)
                return release
        if models.config_error and not updates.active:
            raise models.config_error
        begin(None)
        return None

    def _fetch(self, release: Release, now_s: float) -> Pull | None:
        if self.download is None and not self._models.is_whole(release.model):
            self.download = Download(release.model, self._models.files)
        if self.download:
            pull = self.download.pull(now_s)
            if self.download.trouble:
                self._events.problem("chunks", self.download.trouble)
            if not self.download.done:
                return pull
        self.download = None
        self._events.solved("chunks")
        self._events.solved("download")
        self._advance(release, "downloaded")
        return None

    def _load_and_switch(self, release: Release) -> None:
        if self._state.updates.starts >= MAX_STARTS:
            self._reject(release, _CRASHES)
            return
        is_first_run = self._state.updates.phase_of(release) == "staged"
        self._advance(release, "attempted")
        try:
            model = self._models.load(release)
            self._runner.switch(model)
        except Exception as error:  # a signed model may still hold anything
            self._reject(release, str(error) if isinstance(error, AskanceError) else repr(error))
            return
        self._events.solved("model")
        self._advance(release, "loaded")
        if is_first_run:
            self._events.notice("model", f"release {release.number} is live: model {model.id}")

    def _reject(self, release: Release, reason: str) -> None:
        updates = self._state.updates
        what = "was rolled back" if updates.phase_of(release) == "probation" else "was refused"
        self._state.set_updates(updates.after_failure(release, truncate(reason)))
        self._events.notice("rejected", f"release {release.number} {what}: {reason}")

    def _cannot_store(self, error: OSError, now_s: float) -> None:
        self.download, self._resume_at = None, now_s + _FULL_DISK_PAUSE_S
        self._events.problem("download", f"cannot store the new model: {error}")
