"""Run a graph in OpenVINO. It is compiled once, and then read from a cache."""

import hashlib
import io
import json
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.cache import DiskCache, digest
from crispdepth.runtime import forks
from crispdepth.runtime.openvino_core import core, has_bfloat16, lower_precision, openvino
from crispdepth.runtime.spec import GraphSpec

CACHE_BYTES = 6e9
WEIGHT_PREFIX = "weight:"
"""What a shipped graph's input has before a weight's stored name."""
_SETTINGS = {"ENABLE_CPU_PINNING": False}
"""Pinned threads of two processes would share the same cores."""
_FOOTER, _SMALL_FILE = 256, 32_000_000


class OpenVinoSession:
    """It loads in the background, beside the other networks and the photo, unless torch has to
    trace it first."""

    def __init__(self, spec: GraphSpec) -> None:
        name = f"{spec.name}-{fingerprint(spec)}.graph"
        self.lock, self.request = threading.Lock(), Future[Any]()
        if _is_shipped(spec) or os.path.isfile(graph_cache().folder / name):
            pool = ThreadPoolExecutor(1)
            forks.begin_work()
            self.request = pool.submit(_request, spec, name)
            self.request.add_done_callback(lambda _: forks.end_work())
            pool.shutdown(wait=False)
        else:
            self.request.set_result(_request(spec, name))

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        request, _ = self.request.result()
        used = {name for port in request.model_inputs for name in port.names} & inputs.keys()
        arrays = {name: np.ascontiguousarray(inputs[name]) for name in used}
        try:
            with forks.no_fork(), self.lock:
                results = request.infer(arrays, share_inputs=True)
        except RuntimeError as error:
            raise _failed(error) from error
        if not all(array.size for array in results.values()):  # on one thread it says no more
            raise _failed("it gave nothing")
        return {name: array for port, array in results.items() for name in port.names}


def graph_cache() -> DiskCache:
    """Where compiled graphs are kept between runs."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("CRISPDEPTH_CACHE") or Path(home, "crispdepth"))
    return DiskCache(root / "graphs", CACHE_BYTES)


def _is_shipped(spec: GraphSpec) -> bool:
    return spec.onnx is not None and spec.onnx.is_file()


def fingerprint(spec: GraphSpec) -> str:
    """A large file is known by its place, size, time and a part, since all would take long."""
    properties = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    processor = [has_bfloat16(), *(core().get_property("CPU", name) for name in properties)]
    facts: list[object] = [_code_digest(), spec.precision, openvino().__version__, processor]
    facts.append(spec.shapes)
    for path in filter(None, (*spec.files, spec.onnx)):
        with suppress(OSError), path.open("rb") as file:  # reading the model says what is wrong
            status = path.stat()
            is_large = status.st_size > _SMALL_FILE
            if is_large:  # whole seconds, which a copy into a container keeps
                facts += [path.resolve(), status.st_size, int(status.st_mtime)]
                file.seek(status.st_size // 2)
            facts.append(hashlib.sha256(file.read(_SMALL_FILE // 32 if is_large else -1)).digest())
    return digest(*facts)


@cache
def _code_digest() -> bytes:
    package = Path(__file__).parents[1]
    parts = ("nn", "sharpedge", "refiners", "runtime", "models")
    sources = sorted(path for part in parts for path in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _request(spec: GraphSpec, name: str) -> tuple[Any, np.ndarray]:
    if (content := graph_cache().read(name)) is not None:
        with suppress(RuntimeError, ValueError):
            return _imported(content)
    try:
        content = _compiled(spec)
        request = _imported(content)
    except RuntimeError as error:
        raise _failed(error) from error
    with suppress(OSError):  # where nothing can be written, nothing is kept
        graph_cache().write(name, content.data)
    return request


def _read_model(spec: GraphSpec) -> Any:
    if _is_shipped(spec):
        model = core().read_model(spec.onnx)
        with suppress(KeyError):  # another version of `transformers` may have named them otherwise
            return _with_weights(model, spec.files[0])
    graph = spec.built()
    from crispdepth.runtime.torch_session import to_onnx

    return core().read_model(to_onnx(graph))


def _with_weights(model: Any, path: Path) -> Any:
    try:
        weights = load_file(path)
        for parameter in model.get_parameters():
            if (name := parameter.get_friendly_name()).startswith(WEIGHT_PREFIX):
                weight = weights[name.removeprefix(WEIGHT_PREFIX)].astype(np.float32)
                weight = weight.reshape(tuple(parameter.get_shape()))
                parameter.output(0).replace(openvino().opset13.constant(weight).output(0))
                model.remove_parameter(parameter)
    except (OSError, SafetensorError, ValueError) as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error
    return model


def _compiled(spec: GraphSpec) -> np.ndarray:
    """The compiled model, and then its settings, which it does not keep itself."""
    model = _read_model(spec)
    if spec.shapes:
        model.reshape({name: list(shape) for name, shape in spec.shapes})
    settings = lower_precision(model, spec.precision) | _SETTINGS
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
