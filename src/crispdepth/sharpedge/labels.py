"""Training labels made from a depth map.

They start from a *level* map, larger where farther and NaN where missing: log depth, or for
disparity a negated copy scaled to about the spread that log depth has.
"""

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth
from crispdepth.normals import normals_from_depth

_STEP = 0.03
_SKY_BEYOND = 0.4
_SNAP_PIXELS, _WIDE = 4, 20


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)


def _extremes(log_depth: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest known level within `radius`."""
    low = cv2.erode(np.nan_to_num(log_depth, nan=1e3), _square(radius))
    return low, cv2.dilate(np.nan_to_num(log_depth, nan=-1e3), _square(radius))


def horizon(inverse: np.ndarray) -> float:
    """The level that an inverse depth of 0 has, where a map is compared as disparity."""
    mean, stretch = _mean_and_stretch(inverse)
    return float(mean * stretch)


def _mean_and_stretch(inverse: np.ndarray) -> tuple[np.floating, np.float32]:
    mean = np.nanmean(inverse)
    return mean, np.float32(0.25 / (np.nanmean(np.abs(mean - inverse)) + 1e-12))


def log_depth_map(depth: Depth) -> np.ndarray:
    """Sky without a depth of its own is put behind everything else."""
    if not depth.valid.any():
        return depth.values
    if depth.has_shift:
        mean, stretch = _mean_and_stretch(inverse := depth.inverse)
        log_depth = (mean - inverse) * stretch
    else:
        log_depth = np.log(depth.values)
    if depth.sky is not None:
        log_depth[depth.sky & ~depth.valid] = np.nanquantile(log_depth, 0.995) + _SKY_BEYOND
    return log_depth


def gradient_label(log_depth: np.ndarray, photo: np.ndarray, exact: bool) -> np.ndarray:
    """Section 3.5.1: Canny edges of the depth. Holes make none.

    Unless the depth is `exact`, each moves onto the nearest of the photo's Canny edges, and is
    dropped if none is close.
    """
    filled = np.nan_to_num(log_depth)
    dx, dy = (
        (cv2.Sobel(filled, cv2.CV_32F, *axis) * 1000).clip(-16000, 16000).astype(np.int16)
        for axis in ((1, 0), (0, 1))
    )
    edges = cv2.Canny(dx, dy, 100, 200, L2gradient=True) > 0
    edges &= cv2.dilate(np.isnan(log_depth).astype(np.uint8), _square(1)) == 0
    if exact:
        return edges
    outlines = cv2.Canny(photo, 50, 120)
    moved = np.zeros_like(edges)
    if outlines.any():
        distance, nearest = cv2.distanceTransformWithLabels(
            255 - outlines, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        moved = np.isin(nearest, nearest[edges & (distance <= _SNAP_PIXELS)]) & (outlines > 0)
    return moved


def edge_heights(log_depth: np.ndarray) -> np.ndarray:
    """For exact depth: the height of the step beside each pixel, or zero."""
    jump = np.zeros(log_depth.shape, np.float32)
    for values, sizes in ((log_depth, jump), (log_depth.T, jump.T)):
        change = np.abs(np.diff(values, axis=0, prepend=values[:1], append=values[-1:]))
        change = np.nan_to_num(change, nan=0)
        sharp = change[1:-1] - np.minimum(change[:-2], change[2:])  # a steep slope is no step
        sharp *= sharp > _STEP
        np.maximum(sizes[1:], sharp, out=sizes[1:])
        np.maximum(sizes[:-1], sharp, out=sizes[:-1])
    return jump


def foreground_label(
    log_depth: np.ndarray, heights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For exact depth: whether each pixel is on the near side of a step, and how much that counts.

    The weight is zero away from the `edge_heights`, and greatest right beside a large one.
    """
    size = ((edge_heights(log_depth) if heights is None else heights) / 0.12).clip(0, 1)
    weight = 0.25 * cv2.dilate(size, _square(4)) + 0.35 * cv2.dilate(size, _square(1)) + 0.4 * size
    low, high = _extremes(log_depth, 5)
    return log_depth < (low + high) / 2, weight * ~np.isnan(log_depth)


def wide_foreground_label(
    log_depth: np.ndarray, heights: np.ndarray, is_near: np.ndarray
) -> np.ndarray:
    """1 for near and 0 for far as far out as the two surfaces differ, so that the side does not
    flip there and draw a second outline. It is −1 elsewhere, and between two steps."""
    if not heights.any():
        return np.full_like(log_depth, -1)
    to_near, to_far = (
        cv2.distanceTransform((~((heights > 0) & side)).view(np.uint8), cv2.DIST_L2, 3)
        for side in (is_near, ~is_near)
    )
    is_clear = (np.minimum(to_near, to_far) < _WIDE) & ~np.isnan(log_depth)
    is_clear &= cv2.dilate(np.isnan(log_depth).view(np.uint8), _square(3)) == 0
    label = (to_near < to_far).astype(np.float32)
    flips = cv2.morphologyEx(label, cv2.MORPH_GRADIENT, _square(3)) > 0
    return np.where(is_clear & ~flips, label, np.float32(-1))


def height_label(log_depth: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """For exact depth: the highest step within a pixel, so that a step drawn a little off is not
    taught to be low. It is −1 beside a hole, which may hide one."""
    height = cv2.dilate(heights, _square(1))
    height[(cv2.dilate(np.isnan(log_depth).view(np.uint8), _square(2)) > 0) & (height == 0)] = -1
    return height


def away_from_edges(log_depth: np.ndarray) -> np.ndarray:
    """For sensor depth: the pixels to trust. Its edges are soft and misplaced, and teach blur."""
    low, high = _extremes(log_depth, 2)
    return cv2.dilate((high - low > 0.08).astype(np.uint8), _square(2)) == 0


def without_terraces(log_depth: np.ndarray, blur: int = 2) -> np.ndarray:
    """Smooth out the steps that rounding leaves in sensor depth. Holes stay, and do not spread."""
    known = ~np.isnan(log_depth)
    total, share = (
        cv2.GaussianBlur(maps, (4 * blur + 1,) * 2, blur)
        for maps in (np.nan_to_num(log_depth), known.astype(np.float32))
    )
    return np.where(known, total / share.clip(1e-6), log_depth)


def sky_label(depth: Depth, exact: bool) -> np.ndarray:
    """1 for sky, 0 for anything else, and −1 where unknown.

    Without a mask, a pixel with a measured distance is not sky; one with a disparity may be.
    """
    if depth.sky is None:
        return np.where(depth.valid & (not depth.has_shift), 0, -1).astype(np.int8)
    label = depth.sky.astype(np.int8)
    if not exact:
        label[cv2.morphologyEx(label.view(np.uint8), cv2.MORPH_GRADIENT, _square(4)) > 0] = -1
    label[~depth.valid & ~depth.sky] = -1
    return label


def normal_label(log_depth: np.ndarray, camera: Camera, exact: bool) -> np.ndarray:
    """H×W×3 normals of log depth, and NaN near its edges. A sensor's depth is smoothed first."""
    reach = 1 if exact else 3
    normals = normals_from_depth(
        np.exp(log_depth if exact else without_terraces(log_depth, 3)), camera, reach
    )
    low, high = _extremes(log_depth, 1)
    normals[cv2.dilate(high - low, _square(1 if exact else 7)) > 0.07] = np.nan
    return normals
