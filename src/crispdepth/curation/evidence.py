"""Bring a pair to a working size, and measure what the networks judge it by."""

from dataclasses import dataclass

import cv2
import numpy as np

from crispdepth.curation.edges import (
    REACH,
    Edges,
    agreement,
    best_move,
    correlation,
    find_edges,
    length,
    slope,
)
from crispdepth.depth import Depth
from crispdepth.nn.grid import fill_holes, resize_photo, token_grid
from crispdepth.sharpedge.labels import log_depth_map

_TOKENS, _FINE, _POOL = 192, 32, 4
"""Edges are found at 32 pixels a token, and the networks see a quarter of that."""
INPUT_MAPS, MAPS, FIGURES = 8, 11, 10
"""The first `INPUT_MAPS` of the maps need no predicted depth."""
HOLES = 7


@dataclass(frozen=True)
class WorkingPair:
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
        return len(self.log_depth) // _FINE, self.log_depth.shape[1] // _FINE


def at_working_size(pixels: np.ndarray, depth: Depth) -> WorkingPair:
    """The depth has the photo's size, and some valid pixel."""
    rows, columns = np.multiply(token_grid(len(pixels), pixels.shape[1], _TOKENS, 4), _FINE)
    log_depth = log_depth_map(depth)
    total, share = (
        cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA)
        for each in (np.nan_to_num(log_depth), np.isfinite(log_depth).astype(np.float32))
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
    found = cv2.resize(-np.exp(-coarse) if is_disparity else coarse, log_depth.shape[::-1])
    weight = support + 1e-6
    for _ in range(3):
        scale = _spread(log_depth, weight) / (_spread(found, weight) + 1e-6)
        fitted = found * (scale if is_disparity else min(max(scale, 0.3), 2))
        fitted += np.average(log_depth - fitted, weights=weight)
        weight = (support + 1e-6) / (1 + ((log_depth - fitted) / 0.1) ** 2)
    return fitted
