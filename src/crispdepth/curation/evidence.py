"""Bring a pair to a working size, and measure what the networks judge it by."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.depth import Depth
from crispdepth.nn.grid import fill_holes, resize_photo, token_grid
from crispdepth.sharpedge.labels import log_depth_map

REACH = 20
"""The greatest offset that is looked for, in working pixels."""


class Edges(NamedTuple):
    """H×W×2 vectors at twice each edge's angle, so that an edge's two polarities are alike."""

    photo: np.ndarray
    depth: np.ndarray


def gradient(values: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """The change per pixel of an H×W map, across and down, after a blur of `sigma` pixels."""
    smooth = cv2.GaussianBlur(values, (0, 0), sigma)
    return cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8)


def slope(values: np.ndarray, sigma: float) -> np.ndarray:
    """The length of `gradient`."""
    return cv2.magnitude(*gradient(values, sigma))


def length(vectors: np.ndarray) -> np.ndarray:
    """H×W×2 vectors to their H×W lengths."""
    return cv2.magnitude(*cv2.split(vectors))


def find_edges(pixels: np.ndarray, log_depth: np.ndarray, support: np.ndarray) -> Edges:
    """`log_depth` has no holes, and `support` falls from 1 to 0 where it was filled in."""
    x, y = gradient(cv2.sqrt(pixels.astype(np.float32)), 1)
    photo = cv2.merge([cv2.transform(term, np.ones((1, 3))) for term in (x * x - y * y, 2 * x * y)])
    size = cv2.sqrt(length(photo))
    photo = photo / ((size + 1e-4) * (size + 2 * cv2.blur(size, (21, 21)) + 0.05))[..., None]
    # A slope is taken out, or a floor would be one wide edge.
    x, y = (
        derivative - cv2.blur(derivative.clip(-0.01, 0.01), (15, 15))
        for derivative in gradient(log_depth, 1.2)
    )
    size = cv2.magnitude(x, y)
    depth = cv2.merge([x * x - y * y, 2 * x * y])
    return Edges(photo, depth * (support / (size**2 + 0.012**2))[..., None])


def agreement(edges: Edges) -> np.ndarray:
    """The correlation of the two sets of edges, for each move of the depth up to `REACH`.

    The middle of the square is no move; its rows are moves down, and its columns moves right.
    """
    photo, depth = (
        cv2.resize(vectors, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for vectors in edges
    )
    photo = photo - cv2.blur(photo, (15, 15))
    border = (REACH // 2,) * 2
    padded = np.pad(photo, (border, border, (0, 0)))
    sizes = cv2.norm(photo) * cv2.norm(depth) + 1
    correlations = cv2.matchTemplate(padded, depth, cv2.TM_CCORR).astype(np.float32) / sizes
    doubled = np.diag([2.0, 2.0, 1.0])[:2]
    return cv2.warpAffine(
        correlations,
        doubled,
        (2 * REACH + 1,) * 2,
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )


def best_move(surface: np.ndarray) -> np.ndarray:
    """Right and down, in working pixels."""
    return np.array(np.unravel_index(surface.argmax(), surface.shape))[::-1] - REACH


def gradient_correlation(pixels: np.ndarray, log_depth: np.ndarray) -> float:
    """The baseline: Pearson's correlation of the sizes of the two gradients."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return correlation(slope(grey, 1.5), slope(log_depth, 1.5))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Zero if either is flat."""
    first, second = first - first.mean(), second - second.mean()
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-4))


_TOKENS, _FINE, _POOL = 192, 32, 4
"""Edges are found at 32 pixels a token, and the networks see a quarter of that."""
INPUT_MAPS, MAPS, FIGURES = 8, 11, 10
"""The first `INPUT_MAPS` of the maps need no predicted depth."""
HOLES = 7


@dataclass(frozen=True)
class WorkingPair:
    """A photo and its log depth at 32 pixels a token, with their edges."""

    pixels: np.ndarray
    log_depth: np.ndarray
    """With its holes filled, and a median of zero."""
    support: np.ndarray
    """1 where depth was measured close by, falling to 0 inside large holes."""
    is_disparity: bool
    edges: Edges
    agreement: np.ndarray

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of tokens."""
        return len(self.log_depth) // _FINE, self.log_depth.shape[1] // _FINE


def at_working_size(pixels: np.ndarray, depth: Depth) -> WorkingPair:
    """The depth has the photo's size, and some valid pixel."""
    rows, columns = np.multiply(token_grid(len(pixels), pixels.shape[1], _TOKENS, 4), _FINE)
    log_depth = log_depth_map(depth)
    total, share = (
        cv2.resize(maps, (columns, rows), interpolation=cv2.INTER_AREA)
        for maps in (np.nan_to_num(log_depth), np.isfinite(log_depth).astype(np.float32))
    )
    known = share >= min(1e-3, share.max())
    log_depth = fill_holes(np.where(known, total / share.clip(1e-9), np.float32(np.nan)))
    distance = cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L2, 3)
    support = (2 - distance / 4).clip(0, 1)
    log_depth -= np.median(log_depth[::4, ::4])
    pixels = resize_photo(pixels, rows, columns)
    edges = find_edges(pixels, log_depth, support)
    return WorkingPair(
        pixels, log_depth, support, depth.kind == "disparity", edges, agreement(edges)
    )


def pooled(values: np.ndarray) -> np.ndarray:
    """At a quarter of the size."""
    return cv2.resize(values, None, fx=1 / _POOL, fy=1 / _POOL, interpolation=cv2.INTER_AREA)


def evidence(pair: WorkingPair, coarse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`MAPS` maps and `FIGURES` figures. `coarse` is log depth predicted from the photo alone."""
    photo, depth = pair.edges
    steps, along = length(depth), cv2.transform(photo * depth, np.ones((1, 2)))
    close = cv2.transform(cv2.blur(photo, (7, 7)) * depth, np.ones((1, 2)))
    log_depth, support = pooled(pair.log_depth), pooled(pair.support)
    sharp, soft = pooled(slope(pair.log_depth, 0.8)), slope(log_depth, 1.2) / _POOL
    expected = _fitted(coarse, log_depth, support, pair.is_disparity)
    error, spread = (log_depth - expected) * support, _spread(log_depth, support) + 0.05
    maps = [
        pooled(cv2.cvtColor(pair.pixels, cv2.COLOR_RGB2GRAY)) / np.float32(128) - 1,
        3 * pooled(length(photo)),
        2 * pooled(steps),
        4 * pooled(along),
        6 * pooled(close),
        2 * np.tanh((sharp - soft) / (soft + 0.005)) * support,
        np.tanh(log_depth / (3 * spread)) * 2,
        1 - support,
        np.tanh(expected / (3 * spread)) * 2,
        np.tanh(error / (spread + 0.1)) * 2,
        np.tanh(20 * slope(expected, 1)) * 2,
    ]
    here, peak = pair.agreement[REACH, REACH], pair.agreement.max()
    figures = [
        8 * here,
        8 * peak,
        2 * here / (peak + 0.01),
        np.linalg.norm(best_move(pair.agreement)) / 8,
        peak / (4 * pair.agreement.std() + 0.004),
        np.log((np.sum(sharp**2 * support) + 0.01) / (np.sum(soft**2 * support) + 0.01)),
        2 * correlation(log_depth * support, expected * support),
        3 * correlation(np.tanh(80 * soft) * support, maps[-1] * support),
        4 * np.mean(np.abs(maps[-2])) / (support.mean() + 0.01) - 1,
        support.mean(),
    ]
    return np.stack(maps, dtype=np.float32), np.array(figures, np.float32)


def _spread(values: np.ndarray, weight: np.ndarray) -> float:
    weight = weight + 1e-6
    return float(np.average(np.abs(values - np.average(values, weights=weight)), weights=weight))


def _fitted(
    coarse: np.ndarray, log_depth: np.ndarray, support: np.ndarray, is_disparity: bool
) -> np.ndarray:
    """The prediction with the level's spread and offset, fitted past any wrong patches."""
    predicted = cv2.resize(-np.exp(-coarse) if is_disparity else coarse, log_depth.shape[::-1])
    weight = support + 1e-6
    for _ in range(3):
        scale = _spread(log_depth, weight) / (_spread(predicted, weight) + 1e-6)
        fitted = predicted * (scale if is_disparity else min(max(scale, 0.3), 2))
        fitted += np.average(log_depth - fitted, weights=weight)
        weight = (support + 1e-6) / (1 + ((log_depth - fitted) / 0.1) ** 2)
    return fitted
