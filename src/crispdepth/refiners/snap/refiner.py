"""Run the `snap` network on a photo and a map of any size."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from crispdepth.depth import SHIFTED_KINDS, Depth, Kind, inverted
from crispdepth.io.cache import Arrays
from crispdepth.io.encodings import value_range
from crispdepth.io.threads import in_threads
from crispdepth.nn.grid import Tile, fill_holes, local_range, resize_photo, tiles
from crispdepth.nn.ops import ARRAYS, Map, Ops, Size
from crispdepth.nn.sparse import LARGE_PHOTO, is_large
from crispdepth.refiners import Predict
from crispdepth.refiners.snap.straighten import straightened
from crispdepth.runtime.spec import Session

STRIDE = 8
"""The network takes sides that this divides."""
FAR = 0.25
"""Disparity has no true ratios. It is read as if its farthest point were five times its nearest."""
PLAIN = 3
"""Log depth farther than this from the median is compressed: renderers put their sky at 1e10."""


def to_log_depth(
    values: Map, known: Map, kind: Kind, ops: Ops = ARRAYS
) -> tuple[Map, Callable[[Map], Map]]:
    """Log depth or its stand-in, from the `known` values of this kind, and the way back."""
    xp = ops.xp
    if kind not in SHIFTED_KINDS:
        middle = ops.median(values[..., ::4, ::4], known[..., ::4, ::4], 1)
        log_depth = _beyond(xp.log(values) - xp.log(middle), xp.log1p, xp)
        return log_depth, lambda sharp: xp.exp(_beyond(sharp, xp.expm1, xp)) * middle
    inverse = inverted(values, kind)
    low, high = ops.extremes(inverse, known)
    span = (high - low).clip(min=1e-30)
    log_depth = -xp.log((inverse - low) / span + FAR)
    return log_depth, lambda sharp: inverted((xp.exp(-sharp) - FAR) * span + low, kind)


def _beyond(log_depth: Map, curve: Callable[[Map], Map], xp: Any) -> Map:
    inner = log_depth.clip(-PLAIN, PLAIN)
    return inner + xp.sign(log_depth) * curve(abs(log_depth - inner))


def upsampled_inputs(
    log_depth: Map, holes: Map, size: Size, is_disparity: bool, ops: Ops = ARRAYS
) -> dict[str, Map]:
    """The maps of `SnapInput` at `size`, from log depth with no NaN and the mask of its holes."""
    sign = -1 if is_disparity else 1
    return {
        "log_depth": sign * ops.xp.log(ops.resize(ops.xp.exp(sign * log_depth), size)),
        "blocks": ops.resize(ops.floats(log_depth), size, "nearest"),
        "ringing": ops.resize(log_depth, size, "bicubic") - ops.resize(log_depth, size),
        "holes": ops.resize(ops.floats(holes), size, "nearest"),
        "cells": ops.source_positions(log_depth, size),
    }


def describe_input(log_depth: np.ndarray, size: Size, is_disparity: bool) -> np.ndarray:
    """`SnapInput.about` for one map: 2×1×1."""
    doublings = math.log2(size[0] * size[1] / log_depth.size) / 2
    return np.array([doublings, -1 if is_disparity else 1], np.float32)[:, None, None]


_TILE, _MARGIN, _PROBE = 512, 40, 320
SOFTEST, LEAST_PIXELS, MAX_UPSAMPLING = 12, 350_000, 4
"""A large photo is first refined at a size where the map's edges are this many pixels wide, but no
smaller than so many pixels, and then at sizes that grow by at most this factor."""
WORTH_A_PASS = 1.4
_MOST_SHRINK, _CRISPEST = 2.5, 2.2
"""A large photo's last pass runs at a smaller size, as long as the map's edges are still so
many pixels wide there."""
_PLANE_RADIUS, _LEEWAY = 15, 8


@dataclass(frozen=True)
class SnapRefiner:
    """Moves each depth edge onto the photo's edge. Holes stay holes."""

    network: Session

    def __call__(self, pixels: np.ndarray, depth: Depth, predict: Predict | None = None) -> Depth:
        plain, values = depth.resized(*pixels.shape[:2]), self._sharp_values(pixels, depth)
        sharp = plain.with_values(np.where(plain.valid, values, np.nan))
        if depth.sky is not None:
            sky, land = (depth.inverse[mask & depth.valid] for mask in (depth.sky, ~depth.sky))
            if sky.size and land.size and sky.max() < land.min():  # it follows the new outline
                sharp.sky = sharp.inverse < (sky.max() + land.min()) / 2
                sharp.values[sharp.sky] = np.median(depth.values[depth.sky & depth.valid])
        return sharp

    def _sharp_values(self, pixels: np.ndarray, depth: Depth) -> np.ndarray:
        low, high = value_range(depth.values)
        if low == high:
            return np.full(pixels.shape[:2], low, np.float32)
        log_depth, to_values = to_log_depth(depth.values, depth.valid, depth.kind)
        log_depth, holes = fill_holes(log_depth), ~depth.valid
        sizes = _sizes(log_depth, pixels.shape[:2])
        ends_small = sizes[-1] != pixels.shape[:2]
        for index, size in enumerate(sizes):
            if log_depth.size > size[0] * size[1]:
                log_depth = ARRAYS.resize(log_depth, size, "bilinear" if ends_small else "nearest")
                holes = ARRAYS.resize(holes.astype(np.uint8), size, "nearest")
            photo = resize_photo(pixels, *size)
            maps = upsampled_inputs(log_depth, holes, size, depth.has_shift)
            about = describe_input(log_depth, size, depth.has_shift)
            is_small_input = index == 0 and log_depth.size < size[0] * size[1]
            averaged = is_small_input and self._is_averaged(photo, maps, about)
            log_depth, foreground = self._in_tiles(photo, maps, about, averaged)
            holes = np.zeros((1, 1), bool)
        if ends_small:
            log_depth = straightened(log_depth, foreground, pixels.shape[:2])
        return to_values(log_depth).clip(low, high)

    def _in_tiles(
        self, photo: np.ndarray, maps: Arrays, about: np.ndarray, averaged: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        log_depth, foreground = np.empty((2, *photo.shape[:2]), np.float32)

        def run(tile: Tile) -> None:
            (outer, inner), soft = tile, maps["log_depth"][tile[0]]
            sharp, logit, _ = self._run(photo, maps, about, averaged, outer)
            foreground[outer][inner] = logit[inner]
            log_depth[outer][inner] = held_to_planes(sharp, soft)[inner]

        size = _TILE if is_large(photo.shape) else 2 * _TILE
        list(in_threads(run, tiles(photo.shape, size, _MARGIN)))
        return log_depth, foreground

    def _is_averaged(self, photo: np.ndarray, maps: Arrays, about: np.ndarray) -> bool:
        """Whether the map's values are true means over their cells, judged where it has most edges.

        Such a value tells how much of its cell is near, which the network may then rely on.
        """
        edges = (local_range(maps["log_depth"][::4, ::4], 1) / 0.1).clip(0, 1) ** 2
        density = cv2.blur(edges, (_PROBE // 4,) * 2, borderType=cv2.BORDER_CONSTANT)
        centre = 4 * np.array(np.unravel_index(density.argmax(), density.shape))
        box = tuple(slice(start, start + _PROBE) for start in (centre - _PROBE // 2).clip(0))
        return self._run(photo, maps, about, False, box)[2]

    def _run(
        self,
        photo: np.ndarray,
        maps: Arrays,
        about: np.ndarray,
        averaged: bool,
        box: tuple[slice, ...],
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """Within `box`: the chosen log depth, its logit, and whether the input seems averaged."""
        size = photo[box].shape[:2]
        padding = [(0, int(-length % STRIDE)) for length in size]
        planes = {
            name: np.pad(
                plane[..., box[0], box[1]].reshape(1, -1, *size), [(0, 0), (0, 0), *padding], "edge"
            )
            for name, plane in maps.items()
        }
        outputs = self.network(
            photo=np.pad(photo[box], [*padding, (0, 0)], "edge")[None],
            about=about[None],
            averaged=np.full((1, 1, 1, 1), averaged, np.float32),
            **planes,
        )
        sharp, logit = (
            outputs[name][0, 0, : size[0], : size[1]] for name in ("sharp", "foreground")
        )
        return sharp, logit, bool(outputs["is_averaged"].item() > 0)


def edge_width(log_depth: Map, ops: Ops = ARRAYS) -> Any:
    """How many pixels a depth edge takes, judged on about one outline's worth of the steepest."""
    slope = ops.local_range(log_depth, 1)
    return ops.median(2 * ops.wide_range(log_depth) / (slope + 1e-6), ops.largest(slope), 0)


def _sizes(log_depth: np.ndarray, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    area, last = shape[0] * shape[1], 1.0
    shrink = min(math.sqrt(area / LEAST_PIXELS), min(shape))
    if shrink > WORTH_A_PASS:
        softness = float(edge_width(log_depth)) * math.sqrt(area / log_depth.size)
        if is_large(shape):
            last = max(1, min(_MOST_SHRINK, math.sqrt(area / LARGE_PHOTO), softness / _CRISPEST))
        shrink = min(shrink, softness / SOFTEST)
    shrink /= last
    passes = math.ceil(math.log(shrink, MAX_UPSAMPLING)) if shrink > WORTH_A_PASS else 0
    factors = last * np.geomspace(1, max(shrink, 1), passes + 1)[::-1]
    return [(round(shape[0] / factor), round(shape[1] / factor)) for factor in factors]


def held_to_planes(sharp: Map, log_depth: Map, ops: Ops = ARRAYS) -> Map:
    """A pixel may move from `log_depth` only in proportion to how far that strays nearby from a
    ramp in depth or in its inverse, so no texture can enter a plane."""
    departures = [
        ops.dilate(abs(ops.planar_mean(values, _PLANE_RADIUS) / values - 1), _PLANE_RADIUS)
        for values in (ops.xp.exp(log_depth), ops.xp.exp(-log_depth))
    ]
    limit = _LEEWAY * ops.xp.minimum(*departures)
    return ops.xp.minimum(ops.xp.maximum(sharp, log_depth - limit), log_depth + limit)
