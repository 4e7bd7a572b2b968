"""Give the sky one far depth."""

import numpy as np


def flatten_sky(depth: np.ndarray, sky: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if sky.any():
        depth[sky] = 1.5 * depth.max()
    return depth, sky
