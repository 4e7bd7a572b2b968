"""Read an EXR file's channels."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.size import check_size

HUSH = threading.Lock()
"""Held while the process's stderr leads nowhere. Another thread takes it to be heard."""


@contextmanager
def _hushed() -> Iterator[None]:
    """OpenEXR prints its own lines about a damaged file, from C and from Python."""
    with HUSH, open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@_hushed()
def read_exr(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The first part's channels over its display window, with RGB joined, and its header."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"v/1\x01":
                raise CrispdepthError(f"{path}: is not an EXR file")
        with OpenEXR.File(str(path), header_only=True) as exr:
            data, shown = (
                np.array(exr.header()[each], int) for each in ("dataWindow", "displayWindow")
            )
        for low, high in (data, shown):
            check_size(int(high[0] - low[0] + 1), int(high[1] - low[1] + 1), path)
        with OpenEXR.File(str(path)) as exr:
            if not exr.parts:
                raise CrispdepthError(f"{path}: is damaged or cut off")
            channels = {
                name: _shown(each.pixels, data, shown) for name, each in exr.channels().items()
            }
            return channels, dict(exr.header())
    except (OSError, RuntimeError) as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error


def _shown(pixels: np.ndarray, data: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Overscan is cut, and what a bounding box leaves out is zero."""
    if np.array_equal(data, shown):
        return pixels
    found = np.zeros((*(shown[1] - shown[0] + 1)[::-1], *pixels.shape[2:]), pixels.dtype)
    low, high = np.maximum(data[0], shown[0]), np.minimum(data[1], shown[1]) + 1
    if (high > low).all():
        inner, outer = (
            tuple(map(slice, (low - each[0])[::-1], (high - each[0])[::-1]))
            for each in (data, shown)
        )
        found[outer] = pixels[inner]
    return found
