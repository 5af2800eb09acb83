"""GPU providers, played by real CPU sessions that claim their names and fail as they can."""

import os
import socket
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from askance.adapters import gpu
from askance.adapters.models import load_model
from askance.core.errors import AskanceError
from askance.protocol.self_test import SelfTest
from support import toy

TENSORRT, CUDA, CPU = (f"{name}ExecutionProvider" for name in ("Tensorrt", "CUDA", "CPU"))
NO_KERNEL = "CUDA error cudaErrorNoKernelImageForDevice"
ROWS = {"values": np.arange(600, dtype=np.float32)}


class Board:
    """`faults` gives a provider's fault: "load", "run", "wrong", or "absent"."""

    def __init__(self):
        self.faults, self.options, self.batches = {}, {}, []


@pytest.fixture
def board(monkeypatch):
    board = Board()

    class FakeSession(onnxruntime.InferenceSession):
        def __init__(self, graph, settings, providers, options, **more):
            board.options |= dict(zip(providers, options, strict=True))
            if board.faults.get(providers[0]) == "load":
                raise Fail(NO_KERNEL)
            super().__init__(graph, settings, [CPU], **more)
            self.claimed = [name for name in providers if board.faults.get(name) != "absent"]

        def get_providers(self):
            return self.claimed

        def run(self, names, inputs):
            fault = board.faults.get(self.claimed[0])
            if fault == "run":
                raise Fail(NO_KERNEL)
            board.batches.append(len(inputs["values"]))
            return [output + (fault == "wrong") for output in super().run(names, inputs)]

    monkeypatch.setattr(onnxruntime, "InferenceSession", FakeSession)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    return board


@pytest.mark.parametrize("fault", ["load", "run", "wrong"])
@pytest.mark.parametrize(
    ("asked", "broken", "used"),
    [
        ("auto", [CUDA], "cpu"),
        ("cuda", [CUDA], "cpu"),
        ("tensorrt", [TENSORRT], "cuda"),
        ("tensorrt", [TENSORRT, CUDA], "cpu"),
    ],
)
def test_a_provider_that_fails_gives_way_to_the_next(board, caplog, fault, asked, broken, used):
    board.faults = dict.fromkeys(broken, fault)
    network = load_model(toy.model(2.0), asked).network
    assert network.provider == used and f"using {used}" in caplog.text
    assert ("differs" if fault == "wrong" else NO_KERNEL) in caplog.text
    np.testing.assert_equal(network.run(ROWS), [2 * ROWS["values"]])


def test_a_gpu_that_does_not_start_is_not_reported(board):
    board.faults = {CUDA: "absent"}
    assert load_model(toy.model(), "cuda").network.provider == "cpu"


def test_a_gpu_that_fails_later_loses_no_row_and_is_no_longer_reported(board):
    network = load_model(toy.model(2.0)).network
    inputs = {"values": np.ones(1, np.float32)}
    call, outputs = network.bind(inputs)
    assert network.provider == "cuda"
    board.faults, inputs["values"][0] = {CUDA: "run"}, 4
    call()
    assert (outputs[0][0], network.provider) == (8, "cpu")


def test_neither_a_bad_input_nor_a_bad_model_is_blamed_on_the_gpu(board, caplog):
    network = load_model(toy.model()).network
    with pytest.raises(Exception, match="Unexpected input data type"):
        network.run({"values": np.ones(1, np.int64)})
    with pytest.raises(AskanceError, match="differs from the trainer's"):
        load_model(toy.model(graph=toy.graph(2.0)))
    assert (network.provider, caplog.text) == ("cuda", "")


@pytest.mark.parametrize(("version", "options"), [("1.16.3", {}), ("1.18.0", {"use_tf32": 0})])
def test_tf32_is_off_in_the_way_that_each_version_takes(board, monkeypatch, version, options):
    monkeypatch.setattr(onnxruntime, "__version__", version)
    load_model(toy.model(), "cpu")
    assert "NVIDIA_TF32_OVERRIDE" not in os.environ
    load_model(toy.model(), "tensorrt")
    assert (board.options[CUDA], os.environ["NVIDIA_TF32_OVERRIDE"]) == (options, "0")


def test_tensorrt_is_given_no_batch_outside_its_profile(board):
    network = load_model(toy.model(2.0), "tensorrt").network
    np.testing.assert_equal(network.run(ROWS), [2 * ROWS["values"]])
    profile = [board.options[TENSORRT][f"trt_profile_{end}_shapes"] for end in ("min", "max")]
    assert (profile, board.batches[1:]) == (["values:1", "values:256"], [256, 256, 88])
    several = gpu.tensorrt_options({"a": np.ones((4, 3, 18)), "b": np.ones((4, 2))}, None)
    assert several["trt_profile_max_shapes"] == "a:256x3x18,b:256x2"


def test_an_engine_is_reused_only_for_the_same_weights_and_libraries(board, monkeypatch, tmp_path):
    def folder(gain=1.0):
        load_model(toy.model(gain), "tensorrt", tmp_path)
        return Path(board.options[TENSORRT]["trt_engine_cache_path"])

    folders = [folder(), folder(), folder(1.5)]
    monkeypatch.setattr(onnxruntime, "__version__", "1.99.0")
    folders.append(folder())
    monkeypatch.setattr(gpu, "tensorrt_version", lambda: 990000)
    folders.append(folder())
    assert folders[0] == folders[1] and len(set(folders)) == 4 and folders[-1].is_dir()
    board.faults = {TENSORRT: "load"}
    assert not folder().exists()  # so that the next start builds it afresh


def test_systemd_is_asked_to_wait_while_an_engine_is_built(board):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # any free abstract address
        os.environ |= {"NOTIFY_SOCKET": f"@{systemd.getsockname()[1:].decode()}"}
        os.environ |= {"WATCHDOG_USEC": "120000000"}
        load_model(toy.model(), "cuda"), load_model(toy.model(), "tensorrt")
        assert [systemd.recv(64, socket.MSG_DONTWAIT) for _ in range(3)] == [
            b"EXTEND_TIMEOUT_USEC=1800000000",
            b"WATCHDOG_USEC=1800000000",
            b"WATCHDOG_USEC=120000000\nWATCHDOG=1",
        ]


def test_a_cache_that_cannot_be_written_does_not_refuse_the_model(board, tmp_path):
    (tmp_path / "engines").touch()
    assert load_model(toy.model(), "tensorrt", tmp_path / "engines").network.provider == "cuda"


def as_tf32(array):
    bits = array.astype(np.float32).view(np.uint32)
    return ((bits + 0x1000) & 0xFFFFE000).view(np.float32)


@given(st.integers(0, 999), st.sampled_from([1e-6, 1e-3, 1, 1e3, 1e6]))
def test_in_any_unit_the_self_test_passes_rounding_and_fails_other_weights(seed, unit):
    random = np.random.default_rng(seed)
    rows = random.normal(size=20) + 0.1 * random.normal(size=(4, 20))  # consecutive frames
    weights = unit * random.normal(size=(20, 20)) * 10 ** random.uniform(-1, 1, 20)
    test = SelfTest({"rows": rows}, {"expected": rows @ weights, "seen": np.ones(4) * unit})

    def outputs(rows, weights):
        return lambda _: [rows @ weights, np.ones(4) * unit]

    test.check(outputs(as_tf32(rows), as_tf32(weights)))
    with pytest.raises(AskanceError, match="expected differs"):
        test.check(outputs(rows, weights * random.normal(1, 0.1, weights.shape)))


def test_each_output_is_held_to_its_own_scale():
    watts, share = np.full((4, 2), 1e4), np.full(4, 0.5)
    test = SelfTest({}, {"watts": watts, "share": share, "zero": np.zeros(4)})
    test.check(lambda _: [watts + 100, share, np.full(4, 1e-7)])
    with pytest.raises(AskanceError, match="share differs"):
        test.check(lambda _: [watts, share + 0.05, np.zeros(4)])
