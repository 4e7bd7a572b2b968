"""The colours in front of and behind a soft outline."""

from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.effects.outline import CLEAR, SOLID, STRAND_REACH, square
from crispdepth.metrics.boundary import widened
from crispdepth.nn.grid import fill_holes, local_range, tiles, within
from crispdepth.nn.ops import ARRAYS

_TILE, _MARGIN, _BEHIND_PIXELS = 256, 48, 1_000_000
_BACKDROP_BLURS = (5, 1), (15, 0.03), (61, 0.001)
"""Each width and its weight."""


def front_colours(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """H×W×3 uint8, with the background taken out."""
    colours = pixels.copy()
    for outer, inner in tiles(alpha.shape, _TILE, _MARGIN):
        if np.ptp(alpha[outer][inner]) > CLEAR:
            front, _ = unmixed(pixels[outer] / np.float32(255), alpha[outer])
            colours[outer][inner] = np.rint(255 * front[inner])
    return colours


def unmixed(signal: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """H×W×3 colours from 0 to 1, split into the front's and the back's by blur fusion (Forte and
    Pitié 2021). Only the pixels that are mixed are worked out."""
    size = [-(-length // 4) for length in alpha.shape]
    mixed = np.flatnonzero(widened((alpha > 0) & (alpha < 1), 3) | (local_range(alpha, 3) > 0))
    seen, share = signal.reshape(-1, 3)[mixed], alpha.reshape(-1, 1)[mixed]
    small, sides = ARRAYS.resize(signal, size, "area"), [signal.copy(), signal.copy()]
    covers = (alpha, 1 - alpha)

    def fuse(means: list[np.ndarray]) -> None:
        front, back = (mean.reshape(-1, 3)[mixed] for mean in means)
        rest = (seen - back - share * (front - back)) / (share**2 + (1 - share) ** 2)
        for side, colours, cover in zip(sides, (front, back), (share, 1 - share), strict=True):
            side.reshape(-1, 3)[mixed] = (colours + rest * cover * cover * cover).clip(0, 1)

    purities = (np.square(np.square(ARRAYS.resize(cover, size, "area"))) for cover in covers)
    fuse([ARRAYS.resize(_mean(small, purity, 15), alpha.shape) for purity in purities])
    fuse([_mean(side, cover, 7) for side, cover in zip(sides, covers, strict=True)])
    return sides[0], sides[1]


def _mean(colours: np.ndarray, weight: np.ndarray, width: int) -> np.ndarray:
    weight = weight + np.float32(1e-4)
    total, share = (
        cv2.blur(colours * cv2.merge([weight] * 3), (width, width)),
        cv2.blur(weight, (width, width)),
    )
    return total / cv2.merge([share] * 3)


class Backdrop(NamedTuple):
    """A scene in which a subject's soft outline has given way to what is behind it."""

    light: np.ndarray
    near: np.ndarray
    band: np.ndarray
    """From 0 to 1: where it has."""


def backdrop(
    light: np.ndarray, near: np.ndarray, alpha: np.ndarray, mask: np.ndarray, is_edge: np.ndarray
) -> Backdrop:
    """`alpha` was made from `mask`, and has the size of `near`. Only the outline near `is_edge` is
    taken out."""
    mask, is_edge = (
        ARRAYS.resize(plane.view(np.uint8), near.shape, "nearest") > 0 for plane in (mask, is_edge)
    )
    is_touched = widened((alpha > CLEAR) | mask, 1)

    is_band = is_touched & widened(alpha < SOLID, 2) & widened(is_edge, 3 * STRAND_REACH // 2)
    if not is_band.any() or is_touched.all():
        return Backdrop(light, near, np.zeros_like(near))
    behind = cv2.erode(np.where(is_touched, np.float32(9), near), square(2))
    behind = ARRAYS.resize(behind, within(near.shape, _BEHIND_PIXELS), "nearest")
    behind = fill_holes(np.where(behind < 9, behind, np.nan)) if behind.min() < 9 else behind
    behind = ARRAYS.resize(behind, near.shape, "nearest")
    strands = cv2.dilate((4 * alpha).clip(max=1) * ~widened(mask, 1), square(2))
    clearness = 1 - np.maximum(strands, cv2.dilate(alpha, square(1)))
    weight = (np.square(np.square(clearness)) + np.float32(1e-6))[..., None]
    mixed = np.nonzero(is_band & (clearness < 1 - CLEAR))
    total, share = (
        np.add.reduce(
            [gain * cv2.blur(plane, (width, width))[mixed] for width, gain in _BACKDROP_BLURS]
        )
        for plane in (light * weight, weight)
    )
    light, near = light.copy(), np.where(is_band, np.minimum(near, behind), near)
    light[mixed] = total / share[:, None]
    return Backdrop(light, near, widened(is_band, 2).astype(np.float32))
