"""Put a sensor's depth edges on the photo's edges, so that real photos teach edges too.

A network that sees sharp labels only on rendered scenes learns to be soft on real photos.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from crispdepth.depth import Depth
from crispdepth.models.sharpen import refine
from crispdepth.nn.grid import resize_photo
from crispdepth.training.store import Arrays

_MOST_PIXELS, _BLUR = 1e6, 2


def is_dense(depth: Depth) -> bool:
    """Scattered points, as from a lidar, have no edges to move."""
    inner = cv2.erode(depth.valid.view(np.uint8), np.ones((5, 5), np.uint8))
    return bool(2 * np.count_nonzero(inner) > np.count_nonzero(depth.valid))


def sharpened(pixels: np.ndarray, depth: Depth, device: str) -> Arrays:
    """The `values` and any `sky`, at a megapixel or less."""
    shrink = min(1, math.sqrt(_MOST_PIXELS / depth.values.size))
    shape = [round(side * shrink) for side in depth.values.shape]
    depth = depth.resized(*shape)
    soft = depth if depth.has_shift else _blurred(depth)
    sharp = refine(resize_photo(pixels, *shape), soft, device=device)
    return {"values": sharp.values} | ({} if sharp.sky is None else {"sky": sharp.sky})


def with_maps(depth: Depth, maps: Arrays) -> Depth:
    """`depth` with the maps of `sharpened`, at its own size."""
    values, sky = (
        cv2.resize(each, depth.values.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for each in (maps["values"], maps.get("sky", np.zeros((1, 1), bool)).view(np.uint8))
    )
    return Depth(values, depth.kind, depth.camera, sky > 0 if "sky" in maps else None)


def _blurred(depth: Depth) -> Depth:
    """A sensor's depth has terraces, and it sits beside the camera, so its edges must move farther
    than a stereo match's."""
    total, share = (
        cv2.GaussianBlur(each.astype(np.float32), (0, 0), _BLUR)
        for each in (np.nan_to_num(depth.inverse), depth.valid)
    )
    return replace(depth, values=np.where(depth.valid, share / total.clip(1e-30), np.nan))
