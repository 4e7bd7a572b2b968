"""Run the network on a photo and a map of any size."""

import math

import cv2
import numpy as np

from crispdepth.depth import Depth
from crispdepth.io.encodings import value_range
from crispdepth.nn.arrays import Run
from crispdepth.nn.grid import resize_photo
from crispdepth.nn.nearby import local_range, tiles
from crispdepth.snap.levels import STRIDE, enlarged, to_levels, without_holes

_TILE, _MARGIN, _PROBE = 768, 64, 320
SOFTEST, LEAST_PIXELS, CLIMB = 12, 350_000, 4
"""A large photo is first refined at a size where the map's steps are this many pixels wide, but no
smaller than so many pixels, and then at sizes that grow by at most this factor."""
WORTH_A_PASS = 1.4
PLANE_RADIUS, LEEWAY = 15, 8


def snap(network: Run, pixels: np.ndarray, depth: Depth) -> np.ndarray:
    """The depth's values at the photo's size, with its holes filled."""
    low, high = value_range(depth.values)
    if low == high:
        return np.full(pixels.shape[:2], low, np.float32)
    level, to_values = to_levels(depth)
    level, holes, is_input = without_holes(level), ~depth.valid, True
    for rows, columns in _sizes(level, pixels.shape[:2]):
        if level.size > rows * columns:
            level, holes = (
                cv2.resize(each, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
                for each in (level, holes.astype(np.uint8))
            )
        photo = resize_photo(pixels, rows, columns)
        maps = enlarged(level, holes, (rows, columns), depth.has_shift)
        averaged = is_input and level.size < rows * columns and _is_averaged(network, photo, maps)
        level = _in_tiles(network, photo, maps, averaged)
        holes, is_input = np.zeros((1, 1), bool), False
    return to_values(level).clip(low, high)


def _step_width(level: np.ndarray) -> float:
    """How many pixels a step takes, judged on about one outline's worth of the steepest."""
    slope = local_range(level, 1)
    steepest = slope >= np.quantile(slope[::2, ::2], 1 - 1 / min(level.shape))
    heights = local_range(level, max(3, max(level.shape) // 25))[steepest]
    return float(np.median(2 * heights / (slope[steepest] + 1e-6)))


def _sizes(level: np.ndarray, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    shrink = min(math.sqrt(shape[0] * shape[1] / LEAST_PIXELS), min(shape))
    if shrink > WORTH_A_PASS:
        softness = _step_width(level) * math.sqrt(shape[0] * shape[1] / level.size)
        shrink = min(shrink, softness / SOFTEST)
    climbs = math.ceil(math.log(shrink, CLIMB)) if shrink > WORTH_A_PASS else 0
    factors = np.geomspace(1, max(shrink, 1), climbs + 1)[::-1]
    return [(round(shape[0] / each), round(shape[1] / each)) for each in factors]


def _is_averaged(network: Run, photo: np.ndarray, maps: list[np.ndarray]) -> bool:
    """Whether the map's values are true means over their cells, judged where it has most steps.

    Such a value tells how much of its cell is near, which the network may then rely on.
    """
    *planes, about = maps
    steps = (local_range(planes[0][0, ::4, ::4], 1) / 0.1).clip(0, 1) ** 2
    density = cv2.blur(steps, (_PROBE // 4,) * 2, borderType=cv2.BORDER_CONSTANT)
    centre = 4 * np.array(np.unravel_index(density.argmax(), density.shape))
    part = tuple(slice(at, at + _PROBE) for at in (centre - _PROBE // 2).clip(0))
    return _run(network, photo[part], [each[:, *part] for each in planes], about, False)[1]


def _in_tiles(
    network: Run, photo: np.ndarray, maps: list[np.ndarray], averaged: bool
) -> np.ndarray:
    *planes, about = maps
    result = np.empty(photo.shape[:2], np.float32)
    for outer, inner in tiles(photo.shape, _TILE, _MARGIN):
        level = planes[0][0][outer]
        maps = [each[:, *outer] for each in planes]
        found, _ = _run(network, photo[outer], maps, about, averaged)
        limit = LEEWAY * _departure_from_plane(level)
        result[outer][inner] = found.clip(level - limit, level + limit)[inner]
    return result


def _run(
    network: Run, photo: np.ndarray, planes: list[np.ndarray], about: np.ndarray, averaged: bool
) -> tuple[np.ndarray, bool]:
    """The chosen level, and whether the input seems averaged."""
    rows, columns = photo.shape[:2]
    padding = [(0, -side % STRIDE) for side in (rows, columns)]
    maps = [np.pad(each, [(0, 0), *padding], "edge") for each in planes]
    given = (
        np.pad(photo, [*padding, (0, 0)], "edge"),
        *maps,
        about,
        np.full((1, 1, 1), averaged, np.float32),
    )
    level, logit = network(*(each[None] for each in given))
    return level[0, 0, :rows, :columns], bool(logit.item() > 0)


def _departure_from_plane(level: np.ndarray) -> np.ndarray:
    """How far the map strays, near each pixel, from a ramp in depth or in its inverse. A pixel may
    move only in proportion, so no texture can enter a plane."""
    radius, side = PLANE_RADIUS, 2 * PLANE_RADIUS + 1
    departures = []
    for values in (np.exp(level), np.exp(-level)):
        mean = cv2.blur(np.pad(values, radius, "reflect", reflect_type="odd"), (side, side))
        gap = np.abs(mean[radius:-radius, radius:-radius] / values - 1)
        departures.append(cv2.dilate(gap, np.ones((side, side), np.uint8)))
    return np.minimum(*departures)
