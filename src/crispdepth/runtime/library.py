"""Import the two runtimes with their telemetry off."""

import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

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
    return openvino().Core()


def onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
