"""Upsample a sharp map so that its straight and smoothly curved edges stay so.

Where a photo is grainy or cluttered, a choice made pixel by pixel wanders about the true
outline. Here each pixel beside a depth edge takes the median along the edge. A median picks a value
that is there, so no pixel flies, and a thin thing keeps its length.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from crispdepth.nn.grid import local_range
from crispdepth.nn.ops import ARRAYS, Size
from crispdepth.nn.sparse import rescaled, sample, update

_SURE = 10.0
_STEP = 0.01
"""The least jump in log depth that counts as an edge."""
_SAMPLES, _STRIDE, _WINDOW = 6, 1.5, 3.0
"""Samples to each side, the pixels between them, and the σ over which an edge's direction is judged
at half size."""


def straightened(sharp: np.ndarray, foreground: np.ndarray, size: Size) -> np.ndarray:
    """h×w log depth at `size`, which is up to about twice as large. `foreground` is the logit that
    chose its near surface, and places an edge between two of its pixels."""
    result, directions = ARRAYS.resize(sharp, size), _directions(sharp)
    near, far = -ARRAYS.dilate(-sharp, 1), ARRAYS.dilate(sharp, 1)
    bend = np.abs(cv2.Laplacian(sharp, -1, borderType=cv2.BORDER_REPLICATE))
    band = ARRAYS.dilate(((bend > _STEP) & (far - near > _STEP)).view(np.uint8), 2)
    logit, has_sides = (
        foreground.clip(-_SURE, _SURE),
        local_range((foreground > 0).view(np.uint8), 1),
    )

    def along_edges(places: np.ndarray) -> np.ndarray:
        path = list(_path(directions, rescaled(places, size, sharp.shape)))
        values = np.stack([sample(sharp, point, cv2.INTER_NEAREST) for point in path], -1)
        median = np.sort(values)[..., _SAMPLES]
        is_near = sum(sample(logit, point) for point in path) > 0
        low, high, is_between = (
            sample(plane, path[0], cv2.INTER_NEAREST) for plane in (near, far, has_sides)
        )
        is_wrong = (is_between > 0) & (is_near != (2 * median < low + high))
        return np.where(is_wrong, np.where(is_near, low, high), median)

    update(result, ARRAYS.resize(band, size, "nearest").view(bool), along_edges)
    return result


def _directions(sharp: np.ndarray) -> np.ndarray:
    """At half size, x and y along the nearest edge. It is short where edges meet or turn."""
    small = cv2.pyrDown(sharp)
    across, down = (cv2.Scharr(small, -1, *order) for order in ((1, 0), (0, 1)))
    weight = 1 / (cv2.magnitude(across, down) + 0.1)
    moments = cv2.merge([across * across, down * down, 2 * across * down]) * weight[..., None]
    xx, yy, xy = cv2.split(cv2.GaussianBlur(moments, (0, 0), _WINDOW))
    strength, angle = cv2.cartToPolar(xx - yy, xy)
    length = ((strength / (xx + yy + 1e-6) - 0.4) / 0.5).clip(0.04, 1)
    return cv2.merge(cv2.polarToCart(length, angle / 2 + np.float32(np.pi / 2)))


def _path(directions: np.ndarray, origin: np.ndarray) -> Iterator[np.ndarray]:
    """The places `origin`, and those reached by following `directions` both ways from them. Within,
    a place or a direction is the complex number x + iy."""

    def pairs(places: np.ndarray) -> np.ndarray:
        return places[..., None].view(np.float32)

    def direction(places: np.ndarray) -> np.ndarray:
        return sample(directions, pairs(places * 0.5), cv2.INTER_NEAREST).view(np.complex64)[..., 0]

    yield origin
    start = origin.view(np.complex64)[..., 0]
    for heading in (first := direction(start), -first):
        places = start
        for _ in range(_SAMPLES):
            ahead = direction(places + _STRIDE / 2 * heading)
            heading = ahead * np.copysign(np.float32(1), (ahead * heading.conj()).real)
            places = places + _STRIDE * heading
            yield pairs(places)
