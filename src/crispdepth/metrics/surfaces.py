"""How clean depth is away from the true edges. The truth must be exact, and the depth aligned."""

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.metrics.boundary import widened
from crispdepth.normals import angles, normals_from_depth, unit_vectors

_DRAWN, _TRUE, _SLACK = 0.02, 0.01, 3
_MARGIN, _BLUR, _FLAT = 5, 6, 0.99
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _log_span(depth: np.ndarray) -> np.ndarray:
    """The greatest less the least log depth in a 3×3 cross, of the values that are known."""
    log_depth = np.log(depth).astype(np.float32)
    high = cv2.dilate(np.nan_to_num(log_depth, nan=-1e3), _CROSS)
    return high - cv2.erode(np.nan_to_num(log_depth, nan=1e3), _CROSS)


def _near_edges(truth: np.ndarray, radius: int) -> np.ndarray:
    return widened(np.isnan(truth) | (_log_span(truth) > _TRUE), radius)


def stray_edges(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Of the predicted edge pixels, the share with no true edge and no hole within 3 px.

    >>> flat, square = np.ones((20, 20)), np.pad(np.ones((4, 4)), 8, constant_values=2)
    >>> stray_edges(square, flat), stray_edges(square, square)
    (1.0, 0.0)
    """
    drawn = _log_span(predicted) > _DRAWN
    return float(np.mean(~_near_edges(truth, _SLACK)[drawn])) if drawn.any() else 0.0


def smooth_pixels(truth: np.ndarray) -> np.ndarray:
    """Where normals are judged: over 5 px from any hole, border or true step of 1%."""
    inside = np.zeros(truth.shape, bool)
    inside[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = True
    return inside & ~_near_edges(truth, _MARGIN)


def normal_error(normals: np.ndarray, true_normals: np.ndarray, judged: np.ndarray) -> float:
    """The mean angle in degrees on the `judged` pixels. NaN if there are none."""
    errors = angles(normals[judged], true_normals[judged])
    errors = errors[~np.isnan(errors)]
    return float(errors.mean()) if errors.size else np.nan


def ripple(normals: np.ndarray, true_normals: np.ndarray, judged: np.ndarray) -> float:
    """Where the truth is flat, the mean angle in degrees between normals and their own blur."""
    blurred, true_blurred = (
        cv2.GaussianBlur(np.nan_to_num(vectors), (0, 0), _BLUR)
        for vectors in (normals, true_normals)
    )
    is_flat = np.linalg.norm(true_blurred, axis=2) > _FLAT
    return normal_error(normals, unit_vectors(blurred), judged & is_flat)


def surface_errors(
    predicted: np.ndarray, truth: np.ndarray, camera: Camera | None, normals: np.ndarray | None
) -> dict[str, float]:
    """Stray edges, the error and ripple of the depth's own normals, and the error of `normals`.
    Those that lack the `camera` or `normals` are NaN."""
    errors = dict.fromkeys(("normal_error", "ripple", "predicted_normal_error"), np.nan)
    if camera is not None:
        own, true = (normals_from_depth(depth, camera) for depth in (predicted, truth))
        judged = smooth_pixels(truth)
        errors["normal_error"] = normal_error(own, true, judged)
        errors["ripple"] = ripple(own, true, judged)
        if normals is not None:
            errors["predicted_normal_error"] = normal_error(normals, true, judged)
    return {"stray_edges": stray_edges(predicted, truth), **errors}
