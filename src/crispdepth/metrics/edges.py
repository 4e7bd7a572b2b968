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


def depth_boundary_errors(
    predicted: np.ndarray, truth: np.ndarray, true_edges: np.ndarray | None = None
) -> tuple[float, float]:
    """iBims-1's DBE accuracy and completeness in pixels (Koch et al. 2018).

    Without a data set's own `true_edges`, those of the truth are detected as the prediction's are.
    Both errors are NaN if there are none, and 10 if no predicted edge is within 10 px of one.
    """
    valid = ~np.isnan(truth)
    guess = _depth_edges(predicted, valid)
    true = _depth_edges(truth, valid) if true_edges is None else true_edges
    if not true.any():
        return np.nan, np.nan
    errors = _distance_to(true)[guess]
    if not (errors < _REACH).any():
        return _REACH, _REACH
    both_ways = np.concatenate([errors, _distance_to(guess)[true]])
    return float(errors[errors < _REACH].mean()), float(both_ways.clip(max=_REACH).mean())


def _depth_edges(depth: np.ndarray, valid: np.ndarray) -> np.ndarray:
    low, high = depth[valid].min(), depth[valid].max()
    unit = np.where(valid, (depth - low) / max(high - low, 1e-6 * high), 0)
    return canny(unit, np.sqrt(2), 0.15, 0.3, mask=valid)


def _distance_to(edges: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~edges).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
