import pytest

from askance.node.updates.lifecycle import TRANSITIONS, UpdateState
from askance.protocol.messages import BlobRef, Release

OLD, NEW, NEWER = (Release(n, BlobRef.of(bytes([n]), "model")) for n in (1, 2, 3))
RUNNING_OLD = UpdateState(accepted=1, active=OLD, running=OLD)
WAY_TO = {
    "new": [],
    "downloading": ["offered"],
    "staged": ["offered", "downloaded"],
    "probation": ["offered", "downloaded", "attempted", "loaded"],
}


def after(state, release, steps):
    for step in steps:
        state = state.after(release, step)
    return state


@pytest.mark.parametrize(("phase", "step"), TRANSITIONS)
def test_each_step_leads_to_the_phase_that_the_table_names(phase, step):
    if phase == "damaged":
        state = UpdateState(accepted=2, active=NEW, damaged=NEW)
    else:
        state = after(RUNNING_OLD, NEW, WAY_TO[phase])
    assert state.phase_of(NEW) == phase
    assert state.after(NEW, step).phase_of(NEW) == TRANSITIONS[phase, step].to


@pytest.mark.parametrize("phase", ["downloading", "staged", "probation"])
def test_a_failure_leaves_the_old_model_running_and_the_release_is_never_taken_again(phase):
    state = after(RUNNING_OLD, NEW, WAY_TO[phase]).after_failure(NEW, "why")
    assert (state.active, state.running, state.busy) == (OLD, OLD, False)
    assert [(each.number, each.reason) for each in state.rejections] == [(2, "why")]
    assert not state.allows(NEW, "offered")


def test_a_rollback_skips_a_model_that_never_finished_its_probation():
    state = after(after(RUNNING_OLD, NEW, WAY_TO["probation"]), NEWER, WAY_TO["probation"])
    assert state.running == NEWER
    assert state.after_failure(NEWER, "why").running == OLD
