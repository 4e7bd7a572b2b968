"""Read an EXR file's channels."""

from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from crispdepth.errors import CrispdepthError, check_size, first_line, silenced


@silenced()
def read_exr(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Every part's channels over its display window, by their full names, and the first header."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"v/1\x01":
                raise CrispdepthError(f"{path}: is not an EXR file")
        with OpenEXR.File(str(path), header_only=True) as exr:
            windows = [
                [np.array(part.header[name], int) for name in ("dataWindow", "displayWindow")]
                for part in exr.parts
            ]
        for low, high in (window for pair in windows for window in pair):
            check_size(int(high[0] - low[0] + 1), int(high[1] - low[1] + 1), path)
        with OpenEXR.File(str(path), separate_channels=True) as exr:
            if not exr.parts or len(exr.parts) != len(windows):
                raise CrispdepthError(f"{path}: is damaged or cut off")
            channels = {}
            for number, part in enumerate(exr.parts):
                for name, channel in part.channels.items():
                    is_whole = name.startswith(f"{part.name()}.") or len(exr.parts) == 1
                    is_whole |= number == 0 and part.name().lower() in ("", "rgb", "rgba")
                    full = name if is_whole else f"{part.name()}.{name}"
                    if channel.pixels.dtype != object:  # deep samples are no picture
                        channels[full] = _shown(channel.pixels, *windows[number])
            return channels, dict(exr.header())
    except (OSError, RuntimeError) as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error


def _shown(pixels: np.ndarray, data: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Overscan is cut, and what a bounding box leaves out is zero."""
    if np.array_equal(data, shown):
        return pixels
    framed = np.zeros((*(shown[1] - shown[0] + 1)[::-1], *pixels.shape[2:]), pixels.dtype)
    low, high = np.maximum(data[0], shown[0]), np.minimum(data[1], shown[1]) + 1
    if (high > low).all():
        inner, outer = (
            tuple(map(slice, (low - box[0])[::-1], (high - box[0])[::-1])) for box in (data, shown)
        )
        framed[outer] = pixels[inner]
    return framed
