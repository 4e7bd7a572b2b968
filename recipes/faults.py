"""Imitate depth sensors on a level map, and the faults that `curate` looks for.

Sizes are in pixels of a map about 640 wide.
"""

from collections.abc import Callable

import cv2
import numpy as np

Rng = np.random.Generator
Move = Callable[[np.ndarray], np.ndarray]
"""Does to any map of the pair what a fault did to its depth."""


def _noise(shape: tuple[int, ...], grain: float, rng: Rng) -> np.ndarray:
    cells = rng.standard_normal([round(side / grain) + 2 for side in shape], np.float32)
    return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _warp(shape: tuple[int, ...], distance: float, turn: float, border: int, rng: Rng) -> Move:
    centre, angle = (shape[1] / 2, shape[0] / 2), rng.uniform(0, 2 * np.pi)
    angle = angle if rng.random() < 0.6 else np.pi / 2 * rng.integers(4)
    matrix = cv2.getRotationMatrix2D(centre, turn * rng.normal(), 1 + turn * rng.normal() / 60)
    matrix[:, 2] += distance * np.array([np.cos(angle), np.sin(angle)])
    return lambda values: cv2.warpAffine(
        values, matrix, shape[::-1], flags=cv2.INTER_NEAREST, borderMode=border, borderValue=np.nan
    )


def sensed(log_depth: np.ndarray, is_exact: bool, rng: Rng) -> np.ndarray:
    """As a sound sensor gives it: exact depth becomes fat, ragged, coarse and noisy."""
    if is_exact and rng.random() < 0.7:
        holes = np.isnan(log_depth)
        log_depth = cv2.erode(np.nan_to_num(log_depth, nan=9), np.ones((rng.integers(1, 6),) * 2))
        y, x = np.indices(log_depth.shape, np.float32)
        y, x = (axis + _noise(log_depth.shape, 9, rng) * rng.uniform(0, 1.5) for axis in (y, x))
        log_depth = cv2.remap(log_depth, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        log_depth = np.where(holes | (log_depth > 8), np.nan, log_depth)
        log_depth = _warp(log_depth.shape, rng.uniform(0, 3), 0, cv2.BORDER_REPLICATE, rng)(
            log_depth
        )
    if is_exact and rng.random() < 0.3:
        factor = 1 / rng.uniform(1.3, 3.5)
        small = cv2.resize(log_depth, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        log_depth = cv2.resize(small, log_depth.shape[::-1], interpolation=int(rng.choice([1, 6])))
    if rng.random() < 0.3:
        log_depth = log_depth + _noise(log_depth.shape, rng.uniform(1, 8), rng) * rng.uniform(
            0, 0.01
        )
    return log_depth


def measured(log_depth: np.ndarray, rng: Rng) -> np.ndarray:
    """Where a sensor has a value: everywhere, outside holes, or on a laser's scan lines."""
    known, (y, x) = np.ones(log_depth.shape, bool), np.indices(log_depth.shape, np.float32)
    if rng.random() < 0.35:
        steps = (
            cv2.morphologyEx(np.nan_to_num(log_depth), cv2.MORPH_GRADIENT, np.ones((3, 7))) > 0.08
        )
        chance = _noise(log_depth.shape, rng.uniform(8, 90), rng) + rng.uniform(0, 2.5) * steps
        known &= chance < rng.uniform(0.6, 2.2)
    if rng.random() < 0.2:
        lines = (y + rng.uniform(0, 12) * np.sin(x / 200)) % rng.uniform(2, 7) < 1
        known &= lines & (rng.random(log_depth.shape) < rng.uniform(0.3, 1))
        known &= y + 20 * _noise(log_depth.shape, 60, rng) > rng.uniform(0, 0.45) * len(log_depth)
    if rng.random() < 0.35:
        top, left, bottom, right = rng.integers(-30, 45, 4)
        known &= (y >= top) & (y < len(log_depth) - bottom) & (x >= left) & (x <= x.max() - right)
    return known


def shifted(shape: tuple[int, ...], rng: Rng) -> Move:
    border = int(rng.choice([cv2.BORDER_REPLICATE, cv2.BORDER_WRAP, cv2.BORDER_CONSTANT]))
    return _warp(shape, 9 * 7 ** rng.random() ** 1.6, float(rng.random() < 0.2), border, rng)


def flipped(rng: Rng) -> Move:
    axis = int(rng.choice([1, 0, -1], p=[0.8, 0.1, 0.1]))
    return lambda values: cv2.flip(values, axis)


def blurred(rng: Rng) -> Move:
    """Holes stay, and spread nothing."""
    sigma, is_box = 4 * 6 ** rng.random() ** 1.3, rng.random() < 0.25

    def blur(values: np.ndarray) -> np.ndarray:
        if is_box:
            return cv2.blur(values, (round(3.5 * sigma) | 1,) * 2)
        return cv2.GaussianBlur(values, (0, 0), sigma)

    def move(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values).astype(np.float32)
        return np.where(known, blur(np.nan_to_num(values)) / blur(known).clip(1e-6), np.nan)

    return move


def patched(log_depth: np.ndarray, other: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """The level with wrong patches, and where they are. `other` is another frame's."""
    log_depth, wrong, count = log_depth.copy(), np.zeros(log_depth.shape, bool), rng.integers(1, 6)
    for _ in range(count):
        area = log_depth.size * 0.05 * 7 ** rng.random() / count**0.7
        half = np.sqrt(area * 2 ** (np.array([1, -1]) * rng.uniform(-1, 1))) / 2
        centre = rng.uniform(0.6 * half, log_depth.shape - 0.6 * half)
        y, x = np.abs(np.indices(log_depth.shape) - centre[:, None, None]) / half[:, None, None]
        rough = rng.uniform(0, 0.3) * _noise(log_depth.shape, 40, rng)
        patch = np.maximum(y, x) < 1 if rng.random() < 0.55 else np.hypot(y, x) + rough < 1.1
        change = rng.choice([-1, 1]) * 0.25 * 5 ** rng.random()
        fills = (
            log_depth + change,
            np.nanmedian(log_depth[::8, ::8]) + rng.normal(0, 0.6),
            other + change,
        )
        fill = fills[rng.choice(3, p=[0.45, 0.4, 0.15])]
        fill = fill + (rng.random() < 0.1) * 0.2 * _noise(log_depth.shape, rng.uniform(1, 20), rng)
        log_depth, wrong = np.where(patch, fill, log_depth).astype(np.float32), wrong | patch
    return log_depth, wrong
