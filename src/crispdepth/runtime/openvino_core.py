"""Import OpenVINO with its telemetry off, and lower a model's precision as far as it bears."""

import math
import os
import re
import sys
from functools import cache
from importlib import import_module
from typing import Any

from crispdepth.runtime.spec import Precision

_CONVERTER = "openvino.tools.ovc"


@cache
def openvino() -> Any:
    """The package without its converter, which sends telemetry as it is imported."""
    is_new = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if is_new:
            del sys.modules[_CONVERTER]
    if "convert_model" not in vars(openvino):
        vars(openvino).setdefault("__getattr__", _converter_on_demand)
    return openvino


def _converter_on_demand(name: str) -> Any:
    """The caller's own code may still ask for it."""
    if name != "convert_model":
        raise AttributeError(f"module 'openvino' has no attribute {name!r}")
    return import_module(_CONVERTER).convert_model


@cache
def core() -> Any:
    """The process's one OpenVINO core."""
    return openvino().Core()


_LAYERS = ("Convolution", "GroupConvolution", "MatMul")
_LEAST_WEIGHTS = 256
_HINT = "INFERENCE_PRECISION_HINT"


def has_bfloat16() -> bool:
    """oneDNN's variable can hold the processor back, which OpenVINO does not report."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", ""))
    is_held = re.fullmatch(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", limit.upper())
    return not is_held and core().get_property("CPU", _HINT) == openvino().Type.bf16


def lower_precision(model: Any, precision: Precision) -> dict[str, Any]:
    """Change the model, and return the settings to compile it with.

    Left to itself OpenVINO rounds everything to bfloat16's eight bits, which would cut depth into
    terraces.
    """
    if precision == "float32" or not has_bfloat16():
        return {_HINT: "f32"}
    if precision == "mixed":
        _mix(model)
    return {_HINT: "dynamic" if precision == "mixed" else "bf16"}


def _mix(model: Any) -> None:
    """float32 starts at a float input or at a cast to it, as in a `Head`, and spreads to all that
    follows. It ends at a learned layer, unless the cast comes right before that."""
    ov = openvino()
    low, high = ov.Type.bf16, ov.Type.f32
    fixed, exact = set[str](), set[str]()
    for node in model.get_ordered_ops():
        kind, name, sources = node.get_type_name(), node.get_name(), node.input_values()
        parents = [source.get_node().get_name() for source in sources]
        floats = [
            index
            for index, source in enumerate(sources)
            if source.get_element_type() in (low, high)
        ]
        if kind != "Parameter" and (kind == "ShapeOf" or fixed.issuperset(parents)):
            fixed.add(name)
            continue
        if kind in _LAYERS and parents[1] in fixed and _is_large(sources[1]):
            is_exact = _is_cast(sources[0].get_node())
        else:
            is_exact = kind in ("Parameter", "Result") or any(
                parents[index] in exact for index in floats
            )
        if is_exact or _is_cast(node):
            exact.add(name)
        wanted = high if is_exact else low
        for index in floats[:1] if kind == "Interpolate" else floats:
            if kind != "Convert" and sources[index].get_element_type() != wanted:
                converted = ov.opset13.convert(sources[index], wanted)
                node.input(index).replace_source_output(converted.output(0))
        node.validate_and_infer_types()


def _is_large(weights: Any) -> bool:
    is_static = weights.get_partial_shape().is_static
    return bool(is_static and math.prod(weights.get_shape()) >= _LEAST_WEIGHTS)


def _is_cast(node: Any) -> bool:
    return bool(node.get_type_name() == "Convert" and node.get_input_element_type(0).is_real())
