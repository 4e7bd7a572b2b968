"""From a rough mask to the alpha of its outline, by the matting network."""

import cv2
import numpy as np

from crispdepth.metrics.boundary import widened
from crispdepth.models.specs import MATTING, tile_session
from crispdepth.nn.grid import local_range, pyramid, upsampled_in_tiles
from crispdepth.nn.ops import ARRAYS
from crispdepth.runtime.backend import find_backend

_INWARD = 16
"""How far the network may cut into the mask."""
_TILE, _MARGIN = 128, 16
STRAND_REACH = 28
"""How far from the outline of the mask a strand may be, in its pixels."""


_LEAST_MISFIT = 0.025


CLEAR, SOLID = 0.02, 0.98


def soft_outline(
    pixels: np.ndarray, mask: np.ndarray, where: np.ndarray | None = None
) -> np.ndarray:
    """H×W alpha from a smaller `mask`. The matting network runs at the mask's size and at each
    doubling, along the outline alone, and there only near the pixels of `where`."""
    network = tile_session(find_backend("cpu"), MATTING)

    def run(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return network(pixels=pixels, mask=mask)["alpha"]

    alpha = mask.astype(np.float32)
    band = widened(
        local_range(mask.view(np.uint8), 1) > 0 if where is None else where, STRAND_REACH
    )
    band = cv2.blur(widened(band, STRAND_REACH // 2).astype(np.float32), (STRAND_REACH // 2,) * 2)
    solid = _solid(mask)
    for photo in pyramid(pixels, mask.size / 4) or [pixels]:
        if alpha.size == mask.size:
            alpha = (ARRAYS.resize(alpha, photo.shape) > 0.5).astype(np.float32)
        matters = (local_range(alpha, 4) > 4 * CLEAR) & (ARRAYS.resize(band, alpha.shape) > 0)
        before = alpha
        alpha = upsampled_in_tiles(run, photo, alpha, matters, _TILE, _MARGIN)
        np.maximum(alpha, ARRAYS.resize(solid, alpha.shape), out=alpha)
        if photo is not pixels or before.shape == alpha.shape:
            before = ARRAYS.resize(before, alpha.shape)
            alpha = before + ARRAYS.resize(band, alpha.shape) * (alpha - before)
    alpha *= ARRAYS.resize(_plausible(ARRAYS.resize(alpha, mask.shape, "area"), mask), alpha.shape)
    alpha -= CLEAR
    alpha /= SOLID - CLEAR
    return alpha.clip(0, 1, out=alpha)


def _solid(mask: np.ndarray) -> np.ndarray:
    """From 0 to 1: what the network may not cut away. That is the inside, and a pole's core."""
    inset = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).clip(max=_INWARD)
    deepest = cv2.dilate(inset, square(_INWARD)).clip(5)
    return (2 * inset / deepest - 1).clip(0, 1)


def _plausible(alpha: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """From 0 to 1: where strands are believed. The background has lines too, so they must touch the
    subject, at a soft part of its outline."""
    _, patches = cv2.connectedComponents((widened(alpha > 2 * CLEAR, 1) | mask).view(np.uint8))
    is_joined = widened(np.isin(patches, np.unique(patches[mask])), 1)
    return np.maximum(softness(alpha, mask) * is_joined, widened(mask, 2), dtype=np.float32)


def softness(alpha: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """From 0, where the mask's outline is hard and exact for a long way, to 1. It has the mask's
    size."""
    wide, narrow = (local_range(mask.view(np.uint8), radius) for radius in (4, 1))
    ring, width = (wide > narrow).astype(np.float32), max(STRAND_REACH * 3, max(mask.shape) // 5)
    error = np.abs(ARRAYS.resize(alpha, mask.shape, "area") - mask) * ring
    misfit = cv2.blur(error, (width, width)) / (cv2.blur(ring, (width, width)) + 1e-6)
    return (misfit / _LEAST_MISFIT - 1).clip(0, 1)


def square(radius: int) -> np.ndarray:
    """A kernel for dilation and erosion."""
    return np.ones((2 * radius + 1,) * 2, np.uint8)
