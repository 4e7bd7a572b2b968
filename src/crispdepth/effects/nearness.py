"""Inverse depth on a scale that suits an effect, whatever the depth's kind and units."""

import numpy as np

from crispdepth.depth import Depth, check_usable
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.snap.levels import without_holes


def photo_of(photo: PhotoLike, depth: Depth) -> np.ndarray:
    """The pixels, once the depth is known to fit them."""
    pixels = read_photo(photo).pixels
    check_usable(depth)
    if depth.values.shape != pixels.shape[:2]:
        raise CrispdepthError("the depth is not the size of the photo; refine it first")
    return pixels


def nearness(depth: Depth) -> np.ndarray:
    """About 0 at the scene's far end and 1 at its near end, with holes filled.

    A scene whose depths differ by less than a factor of two spans less, so a wall stays flat.
    """
    inverse = depth.inverse
    if depth.sky is not None:
        inverse = np.where(depth.sky & ~depth.valid, min(0, np.nanmin(inverse)), inverse)
    inverse = without_holes(inverse)
    low, high = np.quantile(inverse.ravel()[:: max(1, inverse.size // 500_000)], [0.002, 0.998])
    span = high - low if depth.has_shift else max(high - low, high / 2)
    return ((inverse - np.float32(low)) / np.float32(span or 1)).clip(-0.25, 1.5)


def check_amount(name: str, percent: float, most: float) -> None:
    if not 0 <= percent <= most:
        raise CrispdepthError(f"{name} is from 0 to {most:g}, not {percent:g}")
