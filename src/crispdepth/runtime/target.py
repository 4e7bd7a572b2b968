"""Choose where and how a network runs, without importing torch where it has no part."""

import ctypes
import os
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from crispdepth.errors import CrispdepthError
from crispdepth.nn.arrays import Run
from crispdepth.runtime import forks

if TYPE_CHECKING:
    from crispdepth.nn.graph import Graph

RUNTIMES = ("tuned", "torch")
_GPU_BATCH = 8


@dataclass(frozen=True)
class Target:
    device: str
    is_tuned: bool
    """False is plain float32 torch."""

    @property
    def batch(self) -> int:
        """How many photos are worth running together."""
        return 1 if self.device == "cpu" else _GPU_BATCH

    def open(self, name: str, files: Sequence[Path], build: "Callable[[], Graph]") -> Run:
        """`files` are all that `build` reads. Where it is cached, `build` is not called."""
        if self.is_tuned and self.device == "cpu":
            from crispdepth.runtime.compiled import Compiled

            return Compiled(name, files, build)
        from crispdepth.runtime.eager import Eager

        return Eager(build(), self.device, self.is_tuned)


def find_target(device: str = "auto", runtime: str | None = None) -> Target:
    forks.guard()
    runtime = runtime or os.environ.get("CRISPDEPTH_RUNTIME") or RUNTIMES[0]
    if runtime not in RUNTIMES:
        raise CrispdepthError(f"runtime is {' or '.join(RUNTIMES)}, not {runtime!r}")
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return Target("cpu", runtime == "tuned")
    import torch

    from crispdepth.nn.device import find_device

    if device == "auto" and torch.backends.mps.is_available():
        device = "mps"
    found = find_device(device)
    return Target("cpu" if found.type == "cpu" else str(found), runtime == "tuned")


def _may_have_gpu() -> bool:
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's driver, which torch also calls cuda
    return bool(driver)
