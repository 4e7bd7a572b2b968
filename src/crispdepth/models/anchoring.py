"""Metres from a few known points."""

import numpy as np

from crispdepth.data.points import PointsLike, read_points
from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError

_MOST_POINTS, _TRIALS = 4000, 500
_SHAPE_POINTS, _SHAPE_SPREAD = 8, 1.3
"""Depth's shape is corrected too, given this many points whose quartiles differ by this ratio."""
_BEYOND = 100
"""Disparity that the fit sends to infinity stops at this multiple of the farthest point."""


def to_metres(depth: Depth, points: PointsLike, scale: float | None = None) -> Depth:
    """Fit any depth to known distances. Of five or more, a fifth may be wrong.

    `points` is rows of x, y and metres, or a sparse metric map, each in memory or in a file. Its
    distances are divided by `scale`. The kinds with a shift need two points, and the others one.

    >>> to_metres(Depth([[5, 3, 2]], "disparity"), [(0, 0, 1), (1, 0, 2)]).values
    array([[1., 2., 4.]], dtype=float32)
    """
    known = read_points(points, depth.values.shape, scale)
    rows, columns = (
        np.rint(known[:, axis]).astype(int).clip(0, side - 1)
        for axis, side in zip((1, 0), depth.values.shape, strict=True)
    )
    usable = (depth.valid if depth.sky is None else depth.valid & ~depth.sky)[rows, columns]
    if not usable.any():
        raise CrispdepthError("every point is on the sky or on missing depth")
    kept = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:_MOST_POINTS]
    if depth.kind == "affine":
        return _affine_in_metres(depth, depth.values[rows[kept], columns[kept]], known[kept, 2])
    dense = depth.inverse
    inverse, target = (dense[rows[kept], columns[kept]].astype(np.float64), 1 / known[kept, 2])

    line = None
    near, far = np.percentile(inverse, [75, 25])
    if depth.kind == "disparity" or (len(kept) >= _SHAPE_POINTS and near > _SHAPE_SPREAD * far):
        line = _robust_line(inverse, target)
    if depth.kind != "disparity" and line is None:
        return depth.with_values(depth.values * np.median(inverse / target), "metric")
    if line is None:
        raise CrispdepthError(
            "disparity needs two points at different distances, in the order that it shows"
        )
    fitted = line[0] * dense + line[1]
    if depth.kind != "disparity":  # past the farthest point a shift is a guess, so only scale
        last = inverse.min()
        edge = max(line[0] * last + line[1], target.min() / 2)
        fitted = np.where(dense < last, dense * (edge / last), fitted.clip(edge))
    return depth.with_values(1 / fitted.clip(target.min() / _BEYOND), "metric")


def _affine_in_metres(depth: Depth, values: np.ndarray, metres: np.ndarray) -> Depth:
    if (line := _robust_line(values.astype(np.float64), metres)) is None:
        raise CrispdepthError(
            "affine depth needs two points at different distances, in the order that it shows"
        )
    fitted = line[0] * depth.values + line[1]
    return depth.with_values(fitted.clip(metres.min() / _BEYOND), "metric")


def _robust_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float] | None:
    """A rising line with the least trimmed relative error, refitted to the points near it."""
    first, second = np.random.default_rng(0).integers(len(x), size=(2, _TRIALS))
    rising = (x[first] - x[second]) * (y[first] - y[second]) > 0
    if not rising.any():
        return None
    first, second = first[rising], second[rising]
    slopes = (y[first] - y[second]) / (x[first] - x[second])
    errors = np.abs((slopes[:, None] * (x - x[first, None]) + y[first, None]) / y - 1)
    most = np.sort(errors, 1)[:, : max(3, round(0.6 * len(x)))]
    best = most.mean(1).argmin()
    close = errors[best] <= max(3 * most[best, -1], 0.05)
    design = np.stack([x[close], np.ones(close.sum())], 1) / y[close, None]
    slope, shift = np.linalg.lstsq(design, np.ones(close.sum()))[0]
    return (float(slope), float(shift)) if slope > 0 else None
