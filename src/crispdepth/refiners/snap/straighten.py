"""Upsample a sharp map so that its straight and smoothly curved edges stay so.

Where a photo is grainy or cluttered, a choice made pixel by pixel wanders about the true
outline. Here each pixel beside a depth edge takes the median along the edge. A median picks a value
that is there, so no pixel flies, and a thin thing keeps its length.
"""

import cv2
import numpy as np

from crispdepth.nn.grid import local_range
from crispdepth.nn.ops import ARRAYS, Size
from crispdepth.nn.sparse import rescaled, sample, update

_STEP = 0.01
"""The least jump in log depth that counts as an edge."""
_SAMPLES, _STRIDE, _WINDOW = 6, 3.0, 3.0
"""Samples to each side, the pixels between them, and the σ over which an edge's direction is judged
at half size."""


def straightened(sharp: np.ndarray, size: Size) -> np.ndarray:
    """h×w log depth at `size`, which is up to about twice as large."""
    result = ARRAYS.resize(sharp, size)
    bend = np.abs(cv2.Laplacian(sharp, -1, borderType=cv2.BORDER_REPLICATE))
    band = ARRAYS.dilate(((bend > _STEP) & (local_range(sharp, 1) > _STEP)).view(np.uint8), 2)
    directions = _directions(sharp)
    update(
        result,
        ARRAYS.resize(band, size, "nearest").view(bool),
        lambda places: _median_along(sharp, directions, rescaled(places, size, sharp.shape)),
    )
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


def _median_along(sharp: np.ndarray, directions: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The median on the path that follows `directions` both ways from each place. Here a place or
    a direction is the complex number x + iy."""

    def read(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        return sample(values, places[..., None].view(np.float32), cv2.INTER_NEAREST)

    def direction(places: np.ndarray) -> np.ndarray:
        return read(directions, places * 0.5).view(np.complex64)[..., 0]

    start = origin.view(np.complex64)[..., 0]
    samples, first = [read(sharp, start)], direction(start)
    for heading in (first, -first):
        places = start
        for _ in range(_SAMPLES):
            ahead = direction(places + _STRIDE / 2 * heading)
            heading = ahead * np.copysign(np.float32(1), (ahead * heading.conj()).real)
            places = places + _STRIDE * heading
            samples.append(read(sharp, places))
    return np.sort(np.stack(samples, -1))[..., _SAMPLES]
