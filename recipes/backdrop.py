"""Put another photo in a sky's place, so that real trees and roofs stand before a busy background.

A sky is smooth, so what stands against it can be cut out to the pixel.
"""

import cv2
import numpy as np
from label import blurred

from crispdepth.data.pair import Pair
from crispdepth.data.scenes.materials import to_light
from crispdepth.depth import Depth
from crispdepth.metrics.boundary import widened

LEAST_CONTRAST = 35
"""Between the land's colour and the sky's, in 8-bit levels."""


def spread(values: np.ndarray, known: np.ndarray, sigma: float) -> np.ndarray:
    """The mean of the known values nearby, or else of all."""
    weight = known.astype(np.float32).reshape(*known.shape, *[1] * (values.ndim - 2)) + 1e-9
    filled = np.where(weight > 0.5, values, values[known].mean(0))
    return blurred(filled, np.broadcast_to(weight, values.shape), sigma)


def land_cover(pixels: np.ndarray, sky: np.ndarray) -> np.ndarray | None:
    """The land's share in each pixel, by how far its colour is from the sky's. It is finer than
    the teacher's outline. None where the two are too much alike."""
    open_sky, core = ~widened(~sky, 3), ~widened(sky, 2)
    if not open_sky.any() or not core.any():
        return None
    colours, outline = pixels.astype(np.float32), widened(sky, 1) & ~sky
    distance = np.linalg.norm(colours - spread(colours, open_sky, 6), axis=2)
    full = spread(distance, core, 3)
    if np.quantile(full[outline], 0.2) < LEAST_CONTRAST:
        return None
    cover = ((distance - 8) / (0.85 * full.clip(LEAST_CONTRAST) - 8)).clip(0, 1)
    cover = np.where(distance > 2 * LEAST_CONTRAST, cover, cover * ~open_sky)
    return np.where(widened(sky, 3), cover, np.float32(1))


def before_backdrop(
    pair: Pair, backdrop: Pair, rng: np.random.Generator
) -> tuple[np.ndarray, Depth] | None:
    """Light and depth, with the top of another photo in the sky's place. None where there is
    little sky, or the skyline is too far for anything to be behind it."""
    photo, depth = pair.read()
    pixels, own, known = photo.pixels, depth.inverse, depth.valid & ~depth.sky
    gone = depth.sky | ~depth.valid & widened(depth.sky, 4)
    outline = widened(gone, 2) & known
    if gone.mean() < 0.08 or not outline.any():
        return None
    skyline = np.quantile(own[outline], 0.1)
    if skyline < 0.15 * np.median(own[known]) or (cover := land_cover(pixels, gone)) is None:
        return None
    photo, behind = backdrop.read()
    zoom = max(1, *np.divide(own.shape, behind.values.shape))
    grown = np.ceil(zoom * np.array(behind.values.shape[::-1])).astype(int).tolist()
    light, far, sky = (
        cv2.resize(plane, grown, interpolation=method)[: own.shape[0], : own.shape[1]]
        for plane, method in (
            (to_light(photo.pixels), cv2.INTER_LINEAR),
            (behind.inverse, cv2.INTER_NEAREST_EXACT),
            (behind.sky.view(np.uint8), cv2.INTER_NEAREST_EXACT),
        )
    )
    is_land = cover > 0.5
    far *= skyline * rng.uniform(0.35, 0.75) / np.nanquantile(far[~is_land], 0.97)
    solid, front = cover > 0.95, to_light(pixels)
    front = np.where(solid[..., None], front, spread(front, solid, 1.5))
    own = np.where(gone, spread(own, known, 2), own)
    light += cover[..., None] * (front - light)
    label = depth.values_of(np.where(is_land, own, far))
    return light, Depth(label, depth.kind, sky=(sky > 0) & ~is_land)
