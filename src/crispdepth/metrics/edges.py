"""Errors along detected edges."""

import cv2
import numpy as np
from skimage.feature import canny

_REACH = 10


def photo_edges(pixels: np.ndarray) -> np.ndarray:
    """The Canny edges of an RGB photo, over which EcSR is taken."""
    return cv2.Canny(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 100, 200) > 0


def edge_sq_rel(predicted: np.ndarray, truth: np.ndarray, edges: np.ndarray) -> float:
    """SqRel over the scored pixels among `edges`. NaN if there are none."""
    on = edges & ~np.isnan(truth)
    return float(np.mean((predicted[on] - truth[on]) ** 2 / truth[on])) if on.any() else np.nan


def depth_boundary_errors(predicted: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """DBE accuracy and completeness in pixels, after iBims-1 (Koch et al. 2018).

    Both are NaN if the truth has no edge. With no predicted edge to measure, an error is 10.
    """
    valid = ~np.isnan(truth)
    guess, true = _depth_edges(predicted, valid), _depth_edges(truth, valid)
    if not true.any():
        return np.nan, np.nan
    if not guess.any():
        return _REACH, _REACH
    errors = _distance_to(true)[guess]
    close = errors[errors < _REACH]
    return float(close.mean()) if close.size else _REACH, float(_distance_to(guess)[true].mean())


def _depth_edges(depth: np.ndarray, valid: np.ndarray) -> np.ndarray:
    low, high = depth[valid].min(), depth[valid].max()
    unit = np.where(valid, (depth - low) / max(high - low, 1e-6 * high), 0)
    return canny(unit, np.sqrt(2), 0.1, 0.2, mask=valid)


def _distance_to(edges: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~edges).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
