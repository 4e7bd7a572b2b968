"""Bring depth of any kind and size to the network, and back."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from crispdepth.depth import Depth

STRIDE = 8
"""The network takes sides that this divides."""
FAR = 0.25
"""Disparity has no true ratios. It is read as if its farthest point were five times its nearest."""
PLAIN = 3
"""Log depth farther than this from the median is compressed: renderers put their sky at 1e10."""


def to_levels(depth: Depth) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Log depth, or its stand-in, and the way back. The map must not be flat."""
    if not depth.has_shift:
        middle = np.nanmedian(depth.values[::4, ::4]) if depth.valid[::4, ::4].any() else 1
        level = np.log(depth.values) - np.log(middle)
        return _beyond(level, np.log1p), lambda level: np.exp(_beyond(level, np.expm1)) * middle
    inverse = depth.inverse
    low = np.nanmin(inverse)
    span = np.nanmax(inverse) - low
    level = -np.log((inverse - low) / span + FAR)
    return level, lambda level: depth.values_of((np.exp(-level) - FAR) * span + low)


def _beyond(level: np.ndarray, curve: np.ufunc) -> np.ndarray:
    inner = level.clip(-PLAIN, PLAIN)
    return inner + np.copysign(curve(np.abs(level - inner)), level)


def without_holes(level: np.ndarray) -> np.ndarray:
    """Each NaN takes the nearest value, smoothed the more the farther that is."""
    holes = np.isnan(level)
    if not holes.any():
        return level
    distance, nearest = cv2.distanceTransformWithLabels(
        holes.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    filled = level[~holes][nearest - 1]
    for power in range(1, math.ceil(math.log2(distance.max() + 1))):
        smooth = cv2.blur(filled, (2 ** (power + 1) + 1,) * 2)
        filled += (distance / 2**power - 1).clip(0, 1) * (smooth - filled)
    return filled


def enlarged(
    level: np.ndarray, holes: np.ndarray, shape: tuple[int, ...], is_disparity: bool
) -> list[np.ndarray]:
    """The fields of `Given` that follow the photo, each C×H×W, from a map with no NaN."""
    size, sign = (shape[1], shape[0]), -1 if is_disparity else 1
    blocks, holes = (
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for each in (level, holes)
    )
    cells = np.indices(shape, np.float32) + 0.5
    cells *= np.divide(level.shape, shape, dtype=np.float32)[:, None, None]
    smooth = sign * np.log(cv2.resize(np.exp(sign * level), size))
    ringing = cv2.resize(level, size, interpolation=cv2.INTER_CUBIC) - cv2.resize(level, size)
    about = np.array([math.log2(shape[0] * shape[1] / level.size) / 2, sign], np.float32)
    return [
        smooth[None],
        blocks[None],
        ringing[None],
        holes[None],
        cells,
        about[:, None, None],
    ]
