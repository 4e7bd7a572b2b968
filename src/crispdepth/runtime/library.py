"""Import the two runtimes with their telemetry off."""

import os
import sys
from functools import cache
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
    return openvino


@cache
def core() -> Any:
    return openvino().Core()


def onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
