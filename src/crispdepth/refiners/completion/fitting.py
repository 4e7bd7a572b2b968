"""One scale, or a scale and a shift, that takes a predicted map to known depths."""

from collections.abc import Callable

import numpy as np

from crispdepth.depth import SHIFTED_KINDS, Kind
from crispdepth.errors import CrispdepthError

_MOST_POINTS, _TRIALS = 4000, 500


_SHAPE_POINTS, _SHAPE_SPREAD = 8, 1.3
"""Depth's shape is corrected too, given this many points whose quartiles differ by this ratio."""


_BEYOND = 100
"""Disparity that the fit sends to infinity stops at this multiple of the farthest point."""


Fit = Callable[[np.ndarray], np.ndarray]
"""From `Depth.inverse` of the prediction to log depth in the known points' units."""


def fit_globally(inverse: np.ndarray, known: np.ndarray, kind: Kind) -> Fit:
    """From a prediction's `inverse` at N points of `known` depth. A fifth of them may be wrong."""
    kept = np.random.default_rng(0).permutation(len(known))[:_MOST_POINTS]
    inverse, known = inverse[kept].astype(np.float64), known[kept].astype(np.float64)
    target = known if kind == "affine" else 1 / known
    near, far = np.percentile(inverse, [75, 25])
    line = None
    if kind in SHIFTED_KINDS or (len(kept) >= _SHAPE_POINTS and near > _SHAPE_SPREAD * far):
        line = _robust_line(-inverse if kind == "affine" else inverse, target)
    if line is None:
        if kind in SHIFTED_KINDS:
            raise CrispdepthError(
                f"{kind} needs two points at different distances, in the order that it shows"
            )
        scale = float(np.median(inverse * known))
        return lambda values: np.log(scale / values)
    (slope, shift), least = line, float(target.min())
    if kind == "affine":
        return lambda values: np.log((shift - slope * values).clip(least / _BEYOND))
    if kind == "disparity":
        return lambda values: -np.log((slope * values + shift).clip(least / _BEYOND))
    last = float(inverse.min())  # past the farthest point a shift is a guess, so only scale
    edge = max(slope * last + shift, least / 2)
    return lambda values: (
        -np.log(
            np.where(values < last, values * (edge / last), (slope * values + shift).clip(edge))
        )
    )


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
