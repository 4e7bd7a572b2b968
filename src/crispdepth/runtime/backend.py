"""Choose where and how a network runs, without importing torch where it has no part."""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from crispdepth.errors import CrispdepthError, needs_extra
from crispdepth.runtime import forks
from crispdepth.runtime.spec import GraphSpec, Session, Shapes

RUNTIMES = ("tuned", "torch")
_GPU_BATCH, _SHAPES_HELD = 8, 3
_OPENING = threading.RLock()


@contextmanager
def opening() -> Iterator[None]:
    """One thread at a time opens a network, since the runtimes' imports are not safe in two."""
    with forks.no_fork(), _OPENING:
        yield


@dataclass(frozen=True)
class Backend:
    """A device, and the runtime to use on it."""

    device: str
    is_tuned: bool
    """False is plain float32 torch."""

    @property
    def batch(self) -> int:
        """How many photos are worth running together."""
        return 1 if self.device == "cpu" else _GPU_BATCH

    def open(self, spec: GraphSpec) -> Session:
        """Make the network ready to run here."""
        with opening():
            return self._open(spec)

    def open_by_shape(
        self, spec: GraphSpec, is_usual: Callable[[Shapes], bool] = lambda _: True
    ) -> Session:
        """As `open`, but only when it is first run. OpenVINO fuses more layers if it knows the
        shapes, so it compiles the network again for each usual one."""

        @lru_cache(_SHAPES_HELD)
        def session_for(shapes: Shapes) -> Session:
            return self._open(replace(spec, shapes=shapes))

        def run(**inputs: np.ndarray) -> dict[str, np.ndarray]:
            shapes = tuple((name, array.shape) for name, array in inputs.items())
            with opening():
                session = session_for(shapes if self._is_compiled and is_usual(shapes) else ())
            return session(**inputs)

        return run

    @property
    def _is_compiled(self) -> bool:
        return self.is_tuned and self.device == "cpu"

    def _open(self, spec: GraphSpec) -> Session:
        if self._is_compiled:
            from crispdepth.runtime.openvino_session import OpenVinoSession

            return OpenVinoSession(spec)
        graph = spec.built()
        from crispdepth.runtime.torch_session import TorchSession

        return TorchSession(graph, self.device, self.is_tuned and spec.precision != "float32")


def find_backend(device: str = "auto", runtime: str | None = None) -> Backend:
    """Resolve the `device` and `runtime` of `load`. Without torch, "auto" is the CPU."""
    forks.guard()
    runtime = runtime or os.environ.get("CRISPDEPTH_RUNTIME") or RUNTIMES[0]
    if runtime not in RUNTIMES:
        raise CrispdepthError(f"runtime is {' or '.join(RUNTIMES)}, not {runtime!r}")
    if device == "cpu" or (device == "auto" and not (_may_have_gpu() and find_spec("torch"))):
        return Backend("cpu", runtime == "tuned")
    with needs_extra("torch", f"the device {device}"):
        import torch

        from crispdepth.nn.device import find_device

    if device == "auto" and torch.backends.mps.is_available():
        device = "mps"
    resolved = find_device(device)
    return Backend("cpu" if resolved.type == "cpu" else str(resolved), runtime == "tuned")


def _may_have_gpu() -> bool:
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if platform.system() == "Windows" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's driver, which torch also calls cuda
    return bool(driver)
