"""Run a `transformers` depth network on the tuned runtime, where that agrees with torch."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.errors import CrispdepthError
from crispdepth.models.checkpoint import Checkpoint
from crispdepth.models.specs import LazySession
from crispdepth.runtime.backend import Backend
from crispdepth.runtime.openvino_session import fingerprint, graph_cache
from crispdepth.runtime.spec import GraphSpec, Precision, Session
from crispdepth.runtime.torch_session import Graph, TorchSession

_MOST_WEIGHTS = 500_000_000
"""An ONNX graph holds 2 GB."""
_MOST_ERROR = 0.02
log = logging.getLogger("crispdepth")


class ForeignGraph(Graph):
    """N×3×H×W normalised photos, to N×h×w "depth" and, from some networks, N "fov" in degrees."""

    INPUTS: ClassVar = {"pixel_values": "n.HW"}

    def __init__(self, network: Any, sample: Callable[[], np.ndarray]) -> None:
        super().__init__()
        self.network, self.sample = network, sample
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
        for layer in (layer for layer in layers if layer.out_channels == 1):
            layer.forward = _in_float32(layer.forward)  # type: ignore[method-assign]
        if network.config.model_type == "depth_anything":
            _free_the_size(network.head)

    def forward(self, pixel_values: Tensor) -> dict[str, Tensor]:
        output = self.network(pixel_values=pixel_values)
        maps = {"depth": output.predicted_depth, "fov": getattr(output, "field_of_view", None)}
        return {name: values for name, values in maps.items() if values is not None}

    def example(self) -> tuple[Tensor, ...]:
        return (torch.from_numpy(self.sample()),)


def _in_float32(forward: Callable[[Tensor], Tensor]) -> Any:
    """For a layer that gives depth, which half precision would cut into terraces."""

    def exact(maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            return forward(maps.to(torch.float32, copy=torch.jit.is_tracing()))

    return exact


def _free_the_size(head: Any) -> None:
    """Depth Anything's head turns its output size into plain numbers, which a trace would keep.
    Its features have 8 pixels a patch."""
    features: list[Tensor] = []

    def keep(_: object, __: object, maps: Tensor) -> None:
        features.extend([maps] * torch.jit.is_tracing())

    def resized_again(*_: object) -> Tensor | None:
        if not torch.jit.is_tracing():
            return None
        maps = features.pop()
        size = [length // 8 * head.patch_size for length in maps.shape[2:]]
        return F.interpolate(maps, size, mode="bilinear", align_corners=True)

    head.conv1.register_forward_hook(keep)
    head.conv2.register_forward_pre_hook(resized_again)


def _or_torch(tuned: Session, spec: GraphSpec) -> Session:
    """A trace holds one path through the network, and an odd size may need another."""
    plain = LazySession(partial(Backend("cpu", False).open, spec))

    def run(**inputs: np.ndarray) -> dict[str, np.ndarray]:
        with suppress(CrispdepthError):
            return tuned(**inputs)
        return plain(**inputs)

    return run


def open_foreign(
    checkpoint: Checkpoint,
    class_name: str,
    precision: Precision,
    backend: Backend,
    prepare: Callable[[np.ndarray, float], np.ndarray],
) -> Session:
    """`prepare` makes the network's input from a photo and a factor on its resolution.

    On a CPU the network is traced at one size and checked at another. If that fails it stays in
    torch. The graph and the verdict are both cached.
    """

    def build() -> ForeignGraph:
        return ForeignGraph(checkpoint.network(class_name), lambda: prepare(_pattern(96, 128), 0.5))

    spec = GraphSpec("foreign", checkpoint.files, build, precision)
    if backend != Backend("cpu", True):
        return backend.open(spec)
    name = f"verdict-{fingerprint(spec)}.facts"
    if (verdict := graph_cache().get(name)) is not None:
        tuned = backend.open(spec) if verdict["agrees"].all() else None
    else:
        checked = replace(spec, build=cache(build))
        checked.built()  # a damaged file gets its one line first
        log.warning("%s: is compiled for this processor, which is done once", checkpoint.name)
        tuned = _if_it_agrees(checked, backend, prepare(_pattern(160, 120), 1))
        with suppress(OSError):
            graph_cache().put(name, {"agrees": np.array(tuned is not None)})
        if tuned is None:
            log.warning("%s: does not suit the tuned runtime, so it runs in torch", checkpoint.name)
    return Backend("cpu", False).open(spec) if tuned is None else _or_torch(tuned, spec)


def _if_it_agrees(spec: GraphSpec, backend: Backend, pixel_values: np.ndarray) -> Session | None:
    graph = spec.built()
    if sum(weight.numel() for weight in graph.parameters()) > _MOST_WEIGHTS:
        return None
    expected = TorchSession(graph, "cpu")(pixel_values=pixel_values)
    with suppress(CrispdepthError, RuntimeError):
        session = backend.open(spec)
        outputs = session(pixel_values=pixel_values)
        if all(
            outputs[name].shape == values.shape
            and np.abs(outputs[name] - values).mean() <= _MOST_ERROR * np.abs(values).mean()
            for name, values in expected.items()
        ):
            return session
    return None


def _pattern(rows: int, columns: int) -> np.ndarray:
    """Coloured discs over a gradient, to which a depth model gives a firm answer."""
    rng = np.random.default_rng(0)
    pixels = cv2.resize(rng.integers(256, size=(2, 1, 3), dtype=np.uint8), (columns, rows))
    for x, y, radius, *colour in rng.integers(
        [columns, rows, 30, 256, 256, 256], size=(8, 6)
    ).tolist():
        cv2.circle(pixels, (x, y), radius, colour, -1)
    return pixels
