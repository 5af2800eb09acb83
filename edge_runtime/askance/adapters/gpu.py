"""The options of ONNX Runtime's CUDA and TensorRT providers."""

import ctypes
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from askance.core.arrays import Array

TENSORRT_ROWS = 256  # the largest batch that an engine is built for
ENGINE_BUILD_S = 1800.0  # how long systemd is asked to wait for one


def cuda_options(runtime_version: str) -> dict[str, object]:
    """Turns TF32 off. Its products keep three digits, and thresholds were calibrated on seven."""
    # TensorRT has no option for it, nor has CUDA before ONNX Runtime 1.18.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    major, minor = map(int, runtime_version.split(".")[:2])
    return {"use_tf32": 0} if (major, minor) >= (1, 18) else {}


def tensorrt_options(examples: Mapping[str, Array], engines: Path | None) -> dict[str, object]:
    """One engine for every batch. With no profile, each new size would build another."""

    def shapes(rows: int) -> str:
        return ",".join(
            f"{name}:{'x'.join(map(str, (rows, *example.shape[1:])))}"
            for name, example in examples.items()
        )

    options: dict[str, object] = {
        "trt_profile_min_shapes": shapes(1),
        "trt_profile_opt_shapes": shapes(1),
        "trt_profile_max_shapes": shapes(TENSORRT_ROWS),
    }
    if engines:
        engines.mkdir(parents=True, exist_ok=True)
        options |= {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}
    return options


def engine_folder(cache_dir: Path, graph: bytes, runtime_version: str) -> Path:
    """An engine holds the weights, and loads only in the libraries that built it.

    ONNX Runtime's own key ignores the weights, and in older releases the installed libraries too.
    """
    built_with = (runtime_version, tensorrt_version(), os.getenv("NVIDIA_TF32_OVERRIDE"))
    digest = hashlib.sha256(graph)
    digest.update(repr((*built_with, TENSORRT_ROWS)).encode())
    return cache_dir / digest.hexdigest()[:16]


def tensorrt_version() -> int | None:
    """None if TensorRT is not on the linker's path."""
    from ctypes.util import find_library

    library = find_library("nvinfer")
    return ctypes.CDLL(library).getInferLibVersion() if library else None
