"""Write a graph as ONNX.

torch's tracing exporter does it in seconds with free sizes, which a first prediction can wait for.
"""

import io
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from crispdepth.nn.graph import Graph

OPSET = 18
_ONE_AT_A_TIME = threading.Lock()


def _expm1(graph: Any, values: Any) -> Any:
    return graph.op("Sub", graph.op("Exp", values), graph.op("Constant", value_t=torch.tensor(1.0)))


def _scatter_max(graph: Any, values: Any, _axis: Any, places: Any, new: Any, *_: Any) -> Any:
    """The one use of `scatter_reduce`. torch's own form makes ONNX Runtime print warnings."""
    return graph.op("ScatterElements", values, places, new, axis_i=1, reduction_s="max")


torch.onnx.register_custom_op_symbolic("aten::expm1", _expm1, OPSET)
torch.onnx.register_custom_op_symbolic("aten::scatter_reduce", _scatter_max, OPSET)


def to_onnx(
    graph: Graph, inputs: Sequence[str] = (), outputs: Mapping[str, str] | None = None
) -> bytes:
    """`outputs` has each one's name and axes, as in `Graph.AXES`."""
    inputs, outputs = inputs or [f"input{at}" for at in range(len(graph.AXES))], outputs or {}
    axes = {
        name: {at: letter for at, letter in enumerate(letters) if letter != "."}
        for name, letters in (*zip(inputs, graph.AXES, strict=True), *outputs.items())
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
            input_names=inputs,
            output_names=list(outputs),
            dynamic_axes=axes,
        )
    return file.getvalue()
