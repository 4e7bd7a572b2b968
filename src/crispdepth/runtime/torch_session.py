"""A network with its pre-processing as a torch module: run it, or trace it to ONNX."""

import io
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from crispdepth.errors import CrispdepthError, is_out_of_memory

OPSET = 18
_ONE_AT_A_TIME = threading.Lock()


def _expm1(graph: Any, values: Any) -> Any:
    return graph.op("Sub", graph.op("Exp", values), graph.op("Constant", value_t=torch.tensor(1.0)))


def _scatter_max(graph: Any, values: Any, _axis: Any, places: Any, new: Any, *_: Any) -> Any:
    """The one use of `scatter_reduce`. torch's own form makes ONNX Runtime print warnings."""
    return graph.op("ScatterElements", values, places, new, axis_i=1, reduction_s="max")


torch.onnx.register_custom_op_symbolic("aten::expm1", _expm1, OPSET)
torch.onnx.register_custom_op_symbolic("aten::scatter_reduce", _scatter_max, OPSET)


class Graph(nn.Module, ABC):
    """`forward` takes tensors of any size, and returns tensors by name."""

    INPUTS: ClassVar[dict[str, str]]
    """Each argument of `forward`, with a letter for each free axis and a dot for a fixed one."""

    @abstractmethod
    def example(self) -> tuple[Tensor, ...]:
        """Small inputs to trace with."""


def blank_photos(rows: int, columns: int) -> Tensor:
    """2×rows×columns×3 uint8. Two, since a tracer takes an axis of one for a constant."""
    return torch.zeros(2, rows, columns, 3, dtype=torch.uint8)


def to_onnx(
    graph: Graph, with_weights: bool = True, output_axes: Mapping[str, str] | None = None
) -> bytes:
    """Trace `graph`. Without its weights, they become inputs, named as in its state dict."""
    axes = {
        name: {axis: letter for axis, letter in enumerate(letters) if letter != "."}
        for name, letters in {**graph.INPUTS, **(output_axes or {})}.items()
    }
    file = io.BytesIO()
    with _ONE_AT_A_TIME, torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            graph.eval(),
            graph.example(),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            export_params=with_weights,
            do_constant_folding=with_weights,
            input_names=list(graph.INPUTS),
            output_names=list(output_axes or graph(*graph.example())),
            dynamic_axes=axes,
        )
    return file.getvalue()


class TorchSession:
    """In half precision if `is_half`, until that overflows; from then on in float32."""

    def __init__(self, graph: Graph, device: str, is_half: bool = False) -> None:
        self.graph, self.device, self.is_half = graph.to(device).eval(), device, is_half

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        half = torch.autocast(torch.device(self.device).type, torch.float16, self.is_half)
        try:
            with torch.inference_mode(), half:
                tensors = self.graph(**{name: self._tensor(inputs[name]) for name in inputs})
        except RuntimeError as error:
            if not (isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error)):
                raise
            tensors = None
        if tensors is None:  # outside the handler, whose traceback holds the memory
            return self._in_halves(inputs)
        outputs = {name: tensor.float().cpu().numpy() for name, tensor in tensors.items()}
        if self.is_half and not all(np.isfinite(array).all() for array in outputs.values()):
            self.is_half = False
            return self(**inputs)
        return outputs

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self.device)

    def _in_halves(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        count = len(next(iter(inputs.values())))
        if count == 1:
            raise CrispdepthError(f"{self.device} is out of memory; use --device cpu")
        first, second = (
            self(**{name: array[part] for name, array in inputs.items()})
            for part in (slice(count // 2), slice(count // 2, None))
        )
        return {name: np.concatenate([first[name], second[name]]) for name in first}
