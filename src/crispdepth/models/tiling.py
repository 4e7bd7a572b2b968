"""More detail from any model: a higher resolution and four tiles, on the whole photo's layout."""

from itertools import product

import cv2
import numpy as np

from crispdepth.depth import Depth
from crispdepth.nn.grid import fill_holes, within
from crispdepth.nn.ops import ARRAYS
from crispdepth.refiners import Predict

_TILE_SHARE, _RESOLUTION, _LEAST_PIXELS = 0.6, 1.5, 200_000
"""A smaller photo's tiles would lose context and gain no detail."""
_LAYOUT_BLUR, _WHOLE_IN_LAYOUT = 0.02, 0.4


def with_detail(
    whole: Depth, pixels: np.ndarray, predict: Predict, has_one_resolution: bool
) -> Depth:
    """`whole` is what `predict` gave for the H×W×3 `pixels`. The result has its kind and range."""
    if min(whole.values.shape) < 16 or not whole.valid.any():
        return whole
    inverse = fill_holes(whole.inverse)
    larger = inverse if has_one_resolution else _fitted(predict(pixels, _RESOLUTION), inverse)
    tiled = _tiled(inverse, pixels, predict) if inverse.size > _LEAST_PIXELS else inverse
    detailed = (larger + tiled) / 2
    detailed += _WHOLE_IN_LAYOUT * _low_pass(inverse - detailed)
    detailed = detailed.clip(inverse.min(), inverse.max())
    return whole.with_values(np.where(whole.valid, whole.values_of(detailed), np.nan))


def _tiled(inverse: np.ndarray, pixels: np.ndarray, predict: Predict) -> np.ndarray:
    height, width = inverse.shape
    size = round(height * _TILE_SHARE), round(width * _TILE_SHARE)
    total, weights = np.zeros_like(inverse), np.zeros_like(inverse)
    for top, left in product((0, height - size[0]), (0, width - size[1])):
        box = np.s_[top : top + size[0], left : left + size[1]]
        weight = np.outer(_fade(size[0], height, top), _fade(size[1], width, left))
        total[box] += weight * _fitted(predict(np.ascontiguousarray(pixels[box]), 1), inverse[box])
        weights[box] += weight
    return total / weights


def _fitted(depth: Depth, target: np.ndarray) -> np.ndarray:
    """Its inverse, with the target's mean and spread. A map that disagrees is left out."""
    tile = fill_holes(depth.inverse) if depth.valid.any() else target
    step = max(1, min(tile.shape) // 200)
    first, second = tile[::step, ::step].ravel(), target[::step, ::step].ravel()
    if not first.std() or not second.std() or np.corrcoef(first, second)[0, 1] < 0.5:
        return target
    return (tile - first.mean()) * (second.std() / first.std()) + second.mean()


def _fade(size: int, length: int, start: int) -> np.ndarray:
    """From 1 to nearly 0 across the overlap."""
    ramp = (np.arange(1, size + 1, dtype=np.float32) / (2 * size - length + 1)).clip(max=1)
    ramp = ramp * ramp * (3 - 2 * ramp)
    return ramp if start else ramp[::-1]


def _low_pass(values: np.ndarray) -> np.ndarray:
    small = ARRAYS.resize(values, within(values.shape, 40_000), "area")
    return ARRAYS.resize(
        cv2.GaussianBlur(small, (0, 0), _LAYOUT_BLUR * max(small.shape)), values.shape
    )
