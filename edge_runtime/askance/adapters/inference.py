"""Graphs on ONNX Runtime. This is the only module that imports it."""

import functools
import logging
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np

from askance.adapters import gpu
from askance.adapters.systemd import Supervisor
from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.protocol.self_test import SelfTest

Provider = Literal["auto", "cpu", "cuda", "tensorrt"]

_CPU, _CUDA, _TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))
_NAMES = {_CPU: "cpu", _CUDA: "cuda", _TENSORRT: "tensorrt"}
_PREFERENCE = {
    "auto": (_CUDA, _CPU),
    "cpu": (_CPU,),
    "cuda": (_CUDA, _CPU),
    "tensorrt": (_TENSORRT, _CUDA, _CPU),
}

log = logging.getLogger(__name__)


class OnnxNetwork:
    """One graph, on the first of the preferred providers that can run it.

    A GPU is given up if it cannot load the graph, fails the self-test, or later fails on rows that
    the CPU can score. ONNX Runtime's own fallback covers only some of its errors.
    """

    def __init__(
        self,
        graph: bytes,
        provider: Provider = "auto",
        cache_dir: Path | None = None,
        self_test: SelfTest | None = None,
    ) -> None:
        if provider not in _PREFERENCE:
            raise AskanceError(f"no provider {provider!r}; there are {', '.join(_PREFERENCE)}")
        self._graph, self._self_test = graph, self_test
        built = _runtime().get_available_providers()
        wanted, failures = [name for name in _PREFERENCE[provider] if name in built], []
        for first, name in enumerate(wanted):
            try:
                self._session = self._open(wanted[first:], cache_dir)
                break
            except AskanceError as error:
                if name == _CPU:
                    raise
                failures.append(f"on {_NAMES[name]}, {error}")
        self._outputs = [output.name for output in self._session.get_outputs()]
        if failures:
            log.warning("%s; using %s", "; ".join(failures), self.provider)
        elif provider not in ("auto", self.provider):
            log.warning("%s was asked for but %s; using %s", provider, _why_not(), self.provider)

    @property
    def provider(self) -> str:
        # A GPU build lists CUDA even where it cannot start; only the session tells the truth.
        return _NAMES[self._session.get_providers()[0]]

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        try:
            return _run(self._session, self._outputs, inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class
            if self.provider == "cpu":
                raise
            session = self._open([_CPU], None)
            outputs = _run(session, self._outputs, inputs)  # if this fails too, the GPU stays
            log.warning("the model failed on %s: %s; using cpu", self.provider, error)
            self._session = session
            return outputs

    def bind(self, inputs: Mapping[str, Array]) -> tuple[Callable[[], None], list[Array]]:
        outputs = [np.array(output) for output in self.run(inputs)]
        if self.provider != "cpu":
            # A binding would copy the inputs to the GPU once, and never see them change.
            return functools.partial(self._run_into, inputs, outputs), outputs
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        for name, array in zip(self._outputs, outputs, strict=True):
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        run = self._session.run_with_iobinding

        # The binding holds bare addresses, so the call keeps the buffers alive.
        def call(_buffers: object = (*inputs.values(), *outputs)) -> None:
            run(binding)

        return call, outputs

    def _open(self, providers: list[str], cache_dir: Path | None) -> Any:
        """A session that has passed the self-test. Later providers take what the first cannot."""
        runtime, options = _runtime(), {}
        if providers[0] != _CPU:
            options[_CUDA] = gpu.cuda_options(runtime.__version__)
        builds = providers[0] == _TENSORRT
        allowance = Supervisor().allowing(gpu.ENGINE_BUILD_S) if builds else nullcontext()
        with allowance, ExitStack() as on_failure:
            try:
                if builds:
                    engines = cache_dir and gpu.engine_folder(
                        cache_dir, self._graph, runtime.__version__
                    )
                    if engines:  # one that is cut short, or for another GPU, would never load
                        on_failure.callback(shutil.rmtree, engines, ignore_errors=True)
                    examples = self._self_test.inputs if self._self_test else {}
                    options[_TENSORRT] = gpu.tensorrt_options(examples, engines)
                session = _new_session(self._graph, {p: options.get(p, {}) for p in providers})
            except Exception as error:  # ONNX Runtime's errors share no base class
                raise AskanceError(
                    f"ONNX Runtime cannot load the model's graph: {error}"
                ) from error
            if self._self_test:
                self._self_test.check(functools.partial(_run, session, None))
            on_failure.pop_all()
        return session

    def _run_into(self, inputs: Mapping[str, Array], outputs: list[Array]) -> None:
        for buffer, output in zip(outputs, self.run(inputs), strict=True):
            buffer[...] = output


def available_providers() -> list[Provider]:
    """The providers that this ONNX Runtime was built with. A GPU one may still fail to start."""
    built = _runtime().get_available_providers()
    return [name for name in ("cpu", "cuda", "tensorrt") if _PREFERENCE[name][0] in built]


def _runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ModuleNotFoundError as error:
        raise AskanceError(
            "ONNX Runtime is not installed: install askance with the [cpu] or the [gpu] extra"
        ) from error
    return onnxruntime


def _new_session(graph: bytes, providers: Mapping[str, Mapping[str, object]]) -> Any:
    """On one thread: more threads spin between frames and score no faster."""
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Its own fallback would print to standard output, and drop the providers' options.
    return runtime.InferenceSession(
        graph, options, list(providers), list(providers.values()), enable_fallback=0
    )


def _run(session: Any, outputs: list[str] | None, inputs: Mapping[str, Array]) -> list[Array]:
    if session.get_providers()[0] != _TENSORRT:
        return session.run(outputs, inputs)
    rows, size = len(next(iter(inputs.values()))), gpu.TENSORRT_ROWS
    parts = [
        session.run(outputs, {name: array[at : at + size] for name, array in inputs.items()})
        for at in range(0, max(rows, 1), size)
    ]
    return [np.concatenate(output) for output in zip(*parts, strict=True)]


def _why_not() -> str:
    from importlib.metadata import packages_distributions

    if len(set(packages_distributions().get("onnxruntime", ()))) > 1:
        return (
            "onnxruntime and onnxruntime-gpu are both installed and overwrite each other "
            "(uninstall both, then install onnxruntime-gpu)"
        )
    return "this ONNX Runtime or this machine does not have it"
