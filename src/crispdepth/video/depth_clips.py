"""Read depth for a clip: a grey video, a numbered sequence, or one array of frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from crispdepth.depth import Depth, check_scale, decode_depth, read_depth
from crispdepth.errors import CrispdepthError, check_size, first_line
from crispdepth.io import tags
from crispdepth.io.clips import VIDEO_SUFFIXES, decoded
from crispdepth.io.depth_files import Stored
from crispdepth.io.sequences import frames_of, is_pattern

_MOST_COLOUR = 6
"""Compression leaves this much in a grey video."""


def read_depth_clip(
    path: Path,
    kind: str | None = None,
    scale: float | None = None,
    missing: float | None = None,
    channel: str | None = None,
) -> Iterator[Depth]:
    """The options are those of `read_depth`."""
    check_scale(scale)
    path = Path(path)
    if is_pattern(path):
        if not (files := frames_of(path)):
            raise CrispdepthError(f"{path}: matches no file")
        return (read_depth(file, kind, scale, missing, channel) for file in files.values())
    if channel is not None:
        raise CrispdepthError(f"{path}: has no channels; --channel is for a sequence of files")
    if path.suffix.lower() == ".npy":
        tag, arrays = {}, _stacked(path)
    elif path.suffix.lower() in VIDEO_SUFFIXES:
        tag = tags.of_video(path)
        tags.check_readable(tag, path)
        arrays = (array for array, _ in decoded(path, lambda frame: _grey(frame, path)))
    else:
        raise CrispdepthError(
            f"{path}: is one map; a clip needs a video, an NPY of frames, or z.####.exr"
        )
    return (decode_depth(Stored(array, tag), path, kind, scale, missing) for array in arrays)


def _stacked(path: Path) -> Iterator[np.ndarray]:
    """Mapped anew for each frame, so that the pages already read are let go."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error
    if array.ndim != 3 or array.dtype.kind not in "uif":
        raise CrispdepthError(
            f"{path}: has shape {array.shape}, but a clip's is frames×H×W numbers"
        )
    check_size(array.shape[2], array.shape[1], path)
    return (np.lib.format.open_memmap(path, mode="r")[index] for index in range(len(array)))


def _grey(frame: Any, path: Path) -> np.ndarray:
    layout = frame.format
    if len(layout.components) > 2:
        glance = frame.to_ndarray(format="rgb24", width=64, height=64)
        if np.ptp(glance, axis=2).mean() > _MOST_COLOUR:
            raise CrispdepthError(f"{path}: is a colour video, not depth; use the grey one")
    return frame.to_ndarray(format="gray16le" if layout.components[0].bits > 8 else "gray")
