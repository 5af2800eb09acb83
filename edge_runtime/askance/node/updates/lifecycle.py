"""The life of a release on a device: one state, and one table of the ways it can change.

    new -> downloading -> staged -> probation -> live -> retired

A release can fail in each of the three middle phases, and is then retired. Several releases can
be under way at once: one may download while another is on probation.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from askance.protocol.messages import Rejection, Release, Request

# damaged: it should be live, but its file is corrupt, so it may be downloaded again.
Phase = Literal["new", "downloading", "staged", "probation", "live", "damaged", "retired"]
# attempted: it is about to be loaded. loaded: it passed its self-test, and is scoring.
Step = Literal["offered", "withdrawn", "downloaded", "attempted", "loaded", "passed", "failed"]

_REJECTIONS_KEPT = 4  # for their reasons; it is `accepted` that keeps any of them from coming back


@dataclass(frozen=True, kw_only=True)
class UpdateState:
    """Where retraining and every release stand. `StateStore` holds the current value."""

    wish: str | None = None  # a reason to retrain that is not yet a request
    request: Request | None = None  # sent with every report until the trainer answers
    accepted: int = 0  # the highest release number ever taken; it never falls
    configured: str | None = None  # the config's model, when it was last seen
    staged: Release | None = None  # downloaded, and not yet through its self-test
    active: Release | None = None  # None: the config's model, or none
    probation: bool = False  # whether `active` is still being compared with the old model
    previous: Release | None = None  # what a rollback makes active
    starts: int = 0  # times that the staged or probationary release ran without a clean stop
    rejections: tuple[Rejection, ...] = ()

    # These are not stored. A restart works them out again.
    incoming: Release | None = None  # being downloaded
    running: Release | None = None  # scoring now: `active`, unless that could not be loaded
    fallback: Release | None = None  # scoring beside it during probation
    damaged: Release | None = None

    @property
    def busy(self) -> bool:
        return bool(self.incoming or self.staged or self.probation)

    def phase_of(self, release: Release) -> Phase:
        if release == self.incoming:
            return "downloading"
        if release == self.staged:
            return "staged"
        if release == self.active and self.probation:
            return "probation"
        if release == self.damaged:
            return "damaged"
        if release == self.active:
            return "live"
        return "new" if release.number > self.accepted else "retired"

    def allows(self, release: Release, step: Step) -> bool:
        return (self.phase_of(release), step) in TRANSITIONS

    def after(self, release: Release, step: Step) -> "UpdateState":
        return TRANSITIONS[self.phase_of(release), step].change(self, release)

    def after_failure(self, release: Release, reason: str) -> "UpdateState":
        """The step "failed", with the reason that the trainer will be told."""
        rejections = (*self.rejections, Rejection(release.number, reason))
        return replace(self.after(release, "failed"), rejections=rejections[-_REJECTIONS_KEPT:])


class Transition(NamedTuple):
    """`to` has one exception: a damaged release stays active if its new download ends early."""

    to: Phase
    change: Callable[[UpdateState, Release], UpdateState]


def _start_download(state: UpdateState, release: Release) -> UpdateState:
    return replace(state, incoming=release)


def _cancel_download(state: UpdateState, release: Release) -> UpdateState:
    return replace(state, incoming=None)


def _stage(state: UpdateState, release: Release) -> UpdateState:
    accepted = max(state.accepted, release.number)
    return replace(state, incoming=None, damaged=None, accepted=accepted, staged=release, starts=0)


def _count_start(state: UpdateState, release: Release) -> UpdateState:
    return replace(state, starts=state.starts + 1)


def _start_probation(state: UpdateState, release: Release) -> UpdateState:
    # A model that has not finished its own probation is not one to fall back on.
    fallback = state.fallback if state.probation else state.running
    return replace(
        state,
        staged=None,
        active=release,
        running=release,
        probation=True,
        fallback=fallback,
        previous=fallback if fallback and fallback.number else None,  # 0 is the config's model
        wish=None,
        request=None,
    )


def _resume_probation(state: UpdateState, release: Release) -> UpdateState:
    return replace(state, running=release)


def _commit(state: UpdateState, release: Release) -> UpdateState:
    return replace(state, probation=False, starts=0)


def _refuse(state: UpdateState, release: Release) -> UpdateState:
    return replace(state, accepted=max(state.accepted, release.number), staged=None, starts=0)


def _refuse_download(state: UpdateState, release: Release) -> UpdateState:
    return replace(_refuse(state, release), incoming=None, damaged=None)


def _roll_back(state: UpdateState, release: Release) -> UpdateState:
    return replace(
        state,
        active=state.previous,
        running=state.fallback,
        previous=None,
        probation=False,
        starts=0,
    )


TRANSITIONS: dict[tuple[Phase, Step], Transition] = {
    ("new", "offered"): Transition("downloading", _start_download),
    ("damaged", "offered"): Transition("downloading", _start_download),
    ("downloading", "withdrawn"): Transition("new", _cancel_download),
    ("downloading", "downloaded"): Transition("staged", _stage),
    ("downloading", "failed"): Transition("retired", _refuse_download),
    ("staged", "attempted"): Transition("staged", _count_start),
    ("staged", "loaded"): Transition("probation", _start_probation),
    ("staged", "failed"): Transition("retired", _refuse),
    # The next two follow a restart during probation.
    ("probation", "attempted"): Transition("probation", _count_start),
    ("probation", "loaded"): Transition("probation", _resume_probation),
    ("probation", "passed"): Transition("live", _commit),
    ("probation", "failed"): Transition("retired", _roll_back),
}
