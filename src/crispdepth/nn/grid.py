"""Sizes, tiles and neighbourhoods of photos and maps. It needs no torch."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import cv2
import numpy as np

from crispdepth.io.threads import in_threads

PATCH = 14
CELL = 16
"""Pixels of the working photo to a token, so that the heads can use strides of 2."""
LEAST_SIDE = 20
"""The fewest tokens along a side: training cuts squares of this size."""
MAX_ASPECT = 8


def token_grid(height: int, width: int, tokens: int, least: int = LEAST_SIDE) -> tuple[int, int]:
    """Even rows and columns in the photo's aspect, about `tokens` in all; more if very wide.

    >>> token_grid(480, 640, 768)
    (24, 32)
    """
    rows, columns = grid_for(np.array([height, width], float), tokens, least)
    return int(rows), int(columns)


def grid_for(size: Any, tokens: int, least: int = LEAST_SIDE) -> Any:
    """`token_grid` for a height and a width in an array or a tensor of 64-bit floats."""
    aspect = (size.max() / size.min()).clip(max=MAX_ASPECT)
    short = 2 * (((tokens / aspect) ** 0.5).clip(min=min(least, tokens**0.5)) / 2).round()
    long = 2 * (short * aspect / 2).round()
    return short + (long - short) * (size == size.max())


def resize_photo(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """H×W×3 uint8, by area means if it shrinks and else bicubically."""
    shrinks = height * width < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)


Tile = tuple[tuple[slice, ...], tuple[slice, ...]]
"""A tile with its margin, and its own part within that."""


def tiles(shape: tuple[int, ...], size: int, margin: int) -> Iterator[Tile]:
    """Cover `shape` in squares of `size` pixels."""
    for corner in product(*(range(0, side, size) for side in shape[:2])):
        yield (
            tuple(slice(max(index - margin, 0), index + size + margin) for index in corner),
            tuple(slice(min(index, margin), min(index, margin) + size) for index in corner),
        )


def local_range(values: np.ndarray, radius: int) -> np.ndarray:
    """The maximum less the minimum of an H×W map, in a square of this radius."""
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((2 * radius + 1,) * 2, np.uint8))


def domain_transform(guide: np.ndarray, maps: np.ndarray, space: float, value: float) -> np.ndarray:
    """Blur H×W×C maps by `space` pixels, but not across changes of `value` in the H×W guide.

    It is the recursive filter of Gastal and Oliveira 2011, in two rounds.
    """
    planes = [np.array(maps[..., channel], np.float32) for channel in range(maps.shape[2])]
    guides = cv2.transpose(guide), guide
    distances = [1 + space / value * np.abs(np.diff(lines_of, axis=0)) for lines_of in guides]
    for sigma in space * np.sqrt([0.8, 0.2]):
        for distance in distances:
            links = np.exp(np.maximum(distance * np.float32(-np.sqrt(2) / sigma), -30))
            lines = np.stack([cv2.transpose(plane) for plane in planes], 1)
            for index, link in enumerate(links):
                lines[index + 1] += link * (lines[index] - lines[index + 1])
            for index in reversed(range(len(links))):
                lines[index] += links[index] * (lines[index + 1] - lines[index])
            planes = list(lines.swapaxes(0, 1))
    return np.dstack(planes)


def fill_holes(log_depth: np.ndarray) -> np.ndarray:
    """Each NaN takes the nearest value, smoothed the more the farther that is."""
    holes = np.isnan(log_depth)
    if not holes.any():
        return log_depth
    distance, nearest = cv2.distanceTransformWithLabels(
        holes.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    filled = log_depth[~holes][nearest - 1]
    for power in range(1, math.ceil(math.log2(distance.max() + 1))):
        smooth = cv2.blur(filled, (2 ** (power + 1) + 1,) * 2)
        filled += (distance / 2**power - 1).clip(0, 1) * (smooth - filled)
    return filled


LEEWAY = 1.1
"""An enlargement by less than this needs no guided upsampling."""

_BATCH_PIXELS = 2**17


def pyramid(pixels: np.ndarray, working: float) -> list[np.ndarray]:
    """The photo and its halvings that are larger than the `working` pixels, smallest first."""
    factor = math.sqrt(pixels.shape[0] * pixels.shape[1] / working)
    levels: list[np.ndarray] = []
    for _ in range(math.ceil(math.log2(factor / LEEWAY))):
        if levels:
            pixels = resize_photo(pixels, (pixels.shape[0] + 1) // 2, (pixels.shape[1] + 1) // 2)
        levels.insert(0, pixels)
    return levels


def upsampled_in_tiles(
    run: Callable[[np.ndarray, np.ndarray], np.ndarray],
    photo: np.ndarray,
    values: np.ndarray,
    matters: np.ndarray,
    size: int,
    margin: int,
) -> np.ndarray:
    """Bring h×w `values` to the photo's size, and `run` a network on the tiles that the h×w mask
    `matters` touches. It takes equal batches of the photo's and the map's tiles, and gives the
    map's."""
    shape = photo.shape[:2]
    busy = np.zeros([-(-length // size) for length in shape], bool)
    places = zip(np.nonzero(matters), shape, values.shape, strict=True)
    busy[
        tuple(((indices + 0.5) * new / old).astype(int) // size for indices, new, old in places)
    ] = True
    corners, values = (np.argwhere(busy) * size).tolist(), cv2.resize(values, shape[::-1])
    count = max(1, _BATCH_PIXELS // (size + 2 * margin) ** 2)

    def run_batch(start: int) -> np.ndarray:
        batch = (corners[start:][:count] * count)[:count]  # the last one is filled up
        pixels, maps = (
            np.stack([_tile(plane, corner, size, margin) for corner in batch])
            for plane in (photo, values)
        )
        return run(pixels, maps)

    batches = in_threads(run_batch, range(0, len(corners), count))
    results = [tile for batch in batches for tile in batch]
    for (top, left), tile in zip(corners, results, strict=False):
        inner = values[top : top + size, left : left + size]
        inner[:] = tile[margin:, margin:][: inner.shape[0], : inner.shape[1]]
    return values


def within(shape: tuple[int, ...], pixels: float) -> tuple[int, int]:
    """Rows and columns in this aspect, with no more than about so many pixels."""
    share = min(1, math.sqrt(pixels / (shape[0] * shape[1])))
    return max(1, round(shape[0] * share)), max(1, round(shape[1] * share))


def _tile(values: np.ndarray, corner: list[int], size: int, margin: int) -> np.ndarray:
    """With its margin. Beyond the photo, the border repeats."""
    top, left, side = corner[0] - margin, corner[1] - margin, size + 2 * margin
    part = values[max(top, 0) : top + side, max(left, 0) : left + side]
    if part.shape[:2] == (side, side):
        return part
    top, left = max(-top, 0), max(-left, 0)
    bottom, right = side - top - part.shape[0], side - left - part.shape[1]
    return cv2.copyMakeBorder(part, top, bottom, left, right, cv2.BORDER_REPLICATE)
