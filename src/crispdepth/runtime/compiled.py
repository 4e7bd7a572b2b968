"""Run a graph in OpenVINO. It is exported and compiled once, and then read from the cache."""

import io
import json
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crispdepth.errors import CrispdepthError
from crispdepth.runtime import cache, forks
from crispdepth.runtime.library import core, openvino
from crispdepth.runtime.precision import has_bfloat16, lower_precision

if TYPE_CHECKING:
    from crispdepth.nn.graph import Graph

_SETTINGS = {"ENABLE_CPU_PINNING": False}
"""Pinned threads of two processes would share the same cores."""
_FOOTER = 256


class Compiled:
    """A cached graph loads in the background, beside the other graphs and the photo."""

    def __init__(self, name: str, files: Sequence[Path], build: "Callable[[], Graph]") -> None:
        path = cache.entry(name, files, openvino().__version__, _processor())
        self.lock, self.request = threading.Lock(), Future[Any]()
        if os.path.isfile(path):
            pool = ThreadPoolExecutor(1)
            forks.begin_work()
            self.request = pool.submit(_request, path, build)
            self.request.add_done_callback(lambda _: forks.end_work())
            pool.shutdown(wait=False)
        else:
            self.request.set_result(_request(path, build))

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        request, _ = self.request.result()
        read = {name for each in request.model_inputs for name in each.names}  # some are dropped
        inputs = {
            name: np.ascontiguousarray(each)
            for at, each in enumerate(arrays)
            if (name := f"input{at}") in read
        }
        try:
            with forks.no_fork(), self.lock:
                found = list(request.infer(inputs, share_inputs=True).values())
        except RuntimeError as error:
            raise _failed(error) from error
        if not all(each.size for each in found):  # on one thread, that is all that it says
            raise _failed("it gave nothing")
        return found


def _request(path: Path, build: "Callable[[], Graph]") -> Any:
    if (content := cache.read(path)) is not None:
        with suppress(RuntimeError, ValueError):
            return _imported(content)
    try:
        content = _compiled(build())
        request = _imported(content)
    except RuntimeError as error:
        raise _failed(error) from error
    cache.write(path, content)
    return request


def _processor() -> list[object]:
    named = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    return [has_bfloat16(), *(core().get_property("CPU", each) for each in named)]


def _compiled(graph: "Graph") -> np.ndarray:
    """The compiled model, and then its settings, which it does not keep itself."""
    from crispdepth.runtime.tracing import to_onnx

    model = core().read_model(to_onnx(graph))
    settings = lower_precision(model, graph.HOLDS_DEPTH) | _SETTINGS
    file = core().compile_model(model, "CPU", settings).export_model()
    file.seek(0, io.SEEK_END)
    file.write(json.dumps(settings).ljust(_FOOTER).encode())
    return np.frombuffer(file.getbuffer(), np.uint8)


def _imported(content: np.ndarray) -> tuple[Any, np.ndarray]:
    """The request reads its weights from `content`, which has to be kept with it."""
    file = openvino().Tensor(content[:-_FOOTER], shared_memory=True)
    settings = json.loads(content[-_FOOTER:].tobytes())
    return core().import_model(file, "CPU", settings).create_infer_request(), content


def _failed(error: object) -> CrispdepthError:
    cause = str(error).strip().splitlines()[-1][:200]
    return CrispdepthError(f"the tuned runtime failed ({cause}); use --runtime torch")
