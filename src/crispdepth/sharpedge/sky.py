"""Settle which pixels are sky, and give them one far depth."""

import cv2
import numpy as np

_BAND, _STEP, _BEYOND = np.ones((5, 5), np.uint8), 0.1, 1.5


def settle_sky(sky: np.ndarray, side: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Correct the sky's logit by the other outputs: the side's logit, and log depths of its size.

    A patch nearer than most of the scene is a bright wall or a reflection. And at a step the sky
    ends where the near surface does, or the pixels between the two outlines would form a rim.
    """
    mask = sky > 0
    if mask.all() or not mask.any():
        return sky
    depth = np.where(side > 0, near, far)
    _, patches = cv2.connectedComponents(mask.astype(np.uint8))
    means = np.bincount(patches.ravel(), depth.ravel()) / np.bincount(patches.ravel())
    sky = np.where(mask & (means < np.median(depth[~mask]))[patches], -sky, sky)
    outline = cv2.morphologyEx((sky > 0).astype(np.uint8), cv2.MORPH_GRADIENT, _BAND) > 0
    return np.where(outline & (far - near > _STEP), -side, sky)


def flatten_sky(depth: np.ndarray, sky: np.ndarray) -> np.ndarray:
    return np.where(sky, _BEYOND * depth.max(), depth)
