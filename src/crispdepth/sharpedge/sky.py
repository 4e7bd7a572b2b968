"""Settle which pixels are sky."""

import cv2
import numpy as np

from crispdepth.nn.nearby import local_range

BAND, STEP = 5, 0.1
BEYOND = 1.5
"""All sky is this many times as far as the farthest other point."""


def settle_sky(
    sky: np.ndarray, side: np.ndarray, near: np.ndarray, far: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sky's logit for a pixel on the near side, and for one on the far side. It is corrected by
    the other outputs: the side's logit, and log depths of its size.

    A patch nearer than most of the scene is a bright wall or a reflection. And at a step the sky
    ends where the near surface does, or the pixels between the two outlines would form a rim.
    """
    mask = sky > 0
    if mask.all() or not mask.any():
        return sky, sky
    depth = np.where(side > 0, near, far)
    _, patches = cv2.connectedComponents(mask.astype(np.uint8))
    means = np.bincount(patches.ravel(), depth.ravel()) / np.bincount(patches.ravel())
    sky = np.where(mask & (means < np.median(depth[~mask]))[patches], -sky, sky)
    outline = local_range((sky > 0).astype(np.uint8), BAND // 2) > 0
    rim = outline & (far - near > STEP)
    return np.where(rim, -1, sky), np.where(rim, 1, sky)
