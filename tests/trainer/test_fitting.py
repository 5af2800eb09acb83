import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from torch import nn

from askance.core.errors import AskanceError
from askance_trainer.fitting.fit import fit, fit_autoencoder
from askance_trainer.fitting.optimiser import Adam
from askance_trainer.fitting.precision import bfloat16_products, recurrent_layers_in_float32
from askance_trainer.fitting.settings import Schedule, TrainingSettings
from askance_trainer.models.build import build, weights_of
from askance_trainer.models.shapes import SaeShape, VraeShape

VALUES = np.random.default_rng(0).normal(size=(70, 1, 1)).astype(np.float32).repeat(6, axis=1)
SCHEDULE = Schedule(epochs=24, batch=32)
SHAPES = [SaeShape(hidden=(6, 2)), VraeShape(units=8, patch=3)]
both = pytest.mark.parametrize("shape", SHAPES, ids=["sae", "vrae"])
on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def trained(shape=SHAPES[1], schedule=SCHEDULE, seed=0, values=VALUES, **more):
    network = build(shape, 6, 1, seed)
    losses = fit_autoencoder(network, values, np.ones_like(values), schedule, seed, **more)
    return weights_of(network), losses


def stop_at_epoch_15(_stage, done, _total):
    if done == 15:
        raise KeyboardInterrupt


def test_the_seed_decides_the_result_and_the_callers_random_state_is_left_alone():
    state = torch.get_rng_state()
    np.testing.assert_equal(trained(), trained())
    assert trained(seed=1)[1] != trained()[1]
    assert torch.equal(state, torch.get_rng_state())


def test_it_stops_when_held_out_rows_stop_gaining_and_keeps_the_best_epoch():
    """Training pulls the number toward 10; the held-out rows want 1."""
    module, calls = nn.ParameterList([torch.zeros(())]), []
    targets = np.array([10.0] * 9 + [1.0])
    schedule = Schedule(100, learning_rate=0.25, decay=False, patience=3)

    def loss(batch, _done):
        return (module[0] - batch[0]).square().mean()

    losses = fit(module, loss, [targets], schedule, 0, lambda *call: calls.append(call))
    assert len(losses) == 7
    assert module[0].item() == pytest.approx(1, abs=0.01)
    assert calls[-2:] == [("training", 6, 100), ("training", 100, 100)]


@both
def test_a_warm_start_begins_where_the_last_model_ended(shape):
    weights, cold = trained(shape)
    _, warm = trained(shape, replace(SCHEDULE, epochs=1, learning_rate=1e-7), start=weights)
    assert warm[0] == pytest.approx(min(cold), abs=1e-3)


@both
def test_a_stopped_run_resumes_to_exactly_the_same_model(shape, tmp_path):
    saving, epochs = replace(SCHEDULE, checkpoint=str(tmp_path / "runs")), []
    with pytest.raises(KeyboardInterrupt):
        trained(shape, saving, progress=stop_at_epoch_15)
    resumed = trained(shape, saving, progress=lambda _, done, __: epochs.append(done))
    assert epochs[0] == 11
    np.testing.assert_equal(resumed, trained(shape))


def test_a_checkpoint_is_not_taken_for_other_data_or_settings(tmp_path):
    brief = replace(SCHEDULE, epochs=2)
    saving = replace(brief, checkpoint=str(tmp_path))
    trained(schedule=saving)
    for change in ({"values": VALUES + 1}, {"shape": replace(SHAPES[1], noise=1)}):
        assert trained(schedule=saving, **change)[1] == trained(schedule=brief, **change)[1]


def test_a_damaged_checkpoint_is_named(tmp_path):
    saving = replace(SCHEDULE, epochs=1, checkpoint=str(tmp_path))
    trained(schedule=saving)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(AskanceError, match=f"{file.name} is damaged"):
        trained(schedule=saving)


def test_divergence_is_an_error_and_not_a_model():
    with pytest.raises(AskanceError, match="diverged"):
        trained(values=VALUES * 1e30)


@pytest.mark.parametrize("amsgrad", [False, True])
def test_a_step_is_torchs_adam_with_gradients_clipped_by_value(amsgrad):
    ours, batch = build(SHAPES[0], 6, 1, 0).eval(), (torch.tensor(VALUES), torch.ones(70, 6, 1))
    theirs, done = copy.deepcopy(ours), torch.ones(())
    adam = Adam(list(ours.parameters()), Schedule(amsgrad=amsgrad, clip=0.05))
    reference = torch.optim.Adam(theirs.parameters(), 0.1, amsgrad=amsgrad)
    for _ in range(30):
        adam.step(ours.loss(batch, done), torch.tensor(0.1))
        reference.zero_grad()
        theirs.loss(batch, done).backward()
        nn.utils.clip_grad_value_(theirs.parameters(), 0.05)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


def test_training_does_not_import_torchs_compiler():
    script = """
import sys, numpy
from askance_trainer.fitting.fit import Schedule, fit_autoencoder
from askance_trainer.models.build import SaeShape, build
ones = numpy.ones((20, 1, 3), "f4")
fit_autoencoder(build(SaeShape(), 1, 3, 0), ones, ones, Schedule(2), 0)
sys.exit("torch._dynamo" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_gpu_that_is_counted_but_not_available_leaves_training_on_the_cpu(monkeypatch):
    def too_old(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    without = trained()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", too_old)
    np.testing.assert_equal(trained(), without)


def test_every_setting_reaches_a_shape_or_the_schedule():
    known = {name for part in (SaeShape, VraeShape, Schedule) for name in part.__struct_fields__}
    assert set(TrainingSettings.__struct_fields__) - known == {"model", "seed", "detector", "clean"}
    laid = TrainingSettings(noise=0, epochs=3).over(SaeShape(hidden=(5,), noise=1))
    assert laid == SaeShape(hidden=(5,), noise=0)


@both
def test_bfloat16_learns_as_well(shape):
    exact, rounded = (trained(shape, replace(SCHEDULE, bfloat16=on))[1] for on in (False, True))
    assert rounded != exact
    assert min(rounded) < min(exact) + 0.2 * (exact[0] - min(exact))


def types_within(context, network, device):
    """The type of what each layer gives, in one step of training."""
    types = {}
    for name, layer in network.named_children():
        layer.register_forward_hook(
            lambda layer, _, out, name=name: types.update(
                {name: (out[0] if isinstance(layer, nn.LSTM) else out).dtype}
            )
        )
    values = torch.tensor(VALUES, device=device)
    with context:
        loss = network.loss((values, torch.ones_like(values)), torch.ones((), device=device))
    assert all(grad.any() for grad in torch.autograd.grad(loss, [*network.encoder.parameters()]))
    return types


MIXED = {
    **dict.fromkeys(("encoder", "decoder"), torch.float32),
    **dict.fromkeys(("posterior", "likelihood"), torch.bfloat16),
}


def test_recurrent_layers_can_be_kept_out_of_autocast():
    network = build(SHAPES[1], 6, 1, 0)
    with torch.autocast("cpu", torch.bfloat16):
        assert types_within(recurrent_layers_in_float32(network, "cpu"), network, "cpu") == MIXED
    assert network.decoder(torch.ones(2, 1, network.shape.latent))[0].dtype == torch.float32
    assert not torch.is_autocast_enabled("cpu")


@on_a_gpu
def test_bfloat16_on_a_gpu_runs_nothing_in_float16():
    network = build(SHAPES[1], 6, 1, 0).cuda()
    assert types_within(bfloat16_products(network, "cuda"), network, "cuda") == MIXED


@on_a_gpu
@both
def test_cuda_graphs_learn_as_well(shape):
    eager, graphed = (trained(shape, replace(SCHEDULE, cuda_graphs=on))[1] for on in (False, True))
    assert min(graphed) < min(eager) + 0.2 * (eager[0] - min(eager))


@on_a_gpu
@both
def test_a_step_never_waits_for_the_host(shape):
    network = build(shape, 6, 1, 0).cuda()
    batch = torch.tensor(VALUES).cuda(), torch.ones(70, 6, 1).cuda()
    adam, small = Adam(list(network.parameters()), Schedule(clip=5)), torch.tensor(0.01).cuda()
    adam.step(network.loss(batch, small), small)
    before = [weight.clone() for weight in network.parameters()]
    torch.cuda.set_sync_debug_mode("error")
    try:
        adam.step(network.loss(batch, small), small)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not all(map(torch.equal, before, network.parameters()))
