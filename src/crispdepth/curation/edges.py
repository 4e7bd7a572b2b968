"""How well a depth map's steps lie on its photo's edges, and what move would put them there."""

from typing import NamedTuple

import cv2
import numpy as np

REACH = 20
"""The greatest offset that is looked for, in working pixels."""


class Edges(NamedTuple):
    """H×W×2 vectors at twice each edge's angle, so that an edge's two polarities are alike."""

    photo: np.ndarray
    depth: np.ndarray


def gradient(values: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    smooth = cv2.GaussianBlur(values, (0, 0), sigma)
    return cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8)


def slope(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.magnitude(*gradient(values, sigma))


def length(vectors: np.ndarray) -> np.ndarray:
    return cv2.magnitude(*cv2.split(vectors))


def find_edges(pixels: np.ndarray, log_depth: np.ndarray, support: np.ndarray) -> Edges:
    """`log_depth` has no holes, and `support` falls from 1 to 0 where it was filled in."""
    x, y = gradient(cv2.sqrt(pixels.astype(np.float32)), 1)
    photo = cv2.merge([cv2.transform(each, np.ones((1, 3))) for each in (x * x - y * y, 2 * x * y)])
    size = cv2.sqrt(length(photo))
    photo = photo / ((size + 1e-4) * (size + 2 * cv2.blur(size, (21, 21)) + 0.05))[..., None]
    # A slope is taken out, or a floor would be one wide edge.
    x, y = (each - cv2.blur(each.clip(-0.01, 0.01), (15, 15)) for each in gradient(log_depth, 1.2))
    size = cv2.magnitude(x, y)
    depth = cv2.merge([x * x - y * y, 2 * x * y])
    return Edges(photo, depth * (support / (size**2 + 0.012**2))[..., None])


def agreement(edges: Edges) -> np.ndarray:
    """The correlation of the two sets of edges, for each move of the depth up to `REACH`.

    The middle of the square is no move; its rows are moves down, and its columns moves right.
    """
    photo, depth = (
        cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in edges
    )
    photo = photo - cv2.blur(photo, (15, 15))
    border = (REACH // 2,) * 2
    padded = np.pad(photo, (border, border, (0, 0)))
    sizes = cv2.norm(photo) * cv2.norm(depth) + 1
    found = cv2.matchTemplate(padded, depth, cv2.TM_CCORR).astype(np.float32) / sizes
    doubled = np.diag([2.0, 2.0, 1.0])[:2]
    return cv2.warpAffine(
        found, doubled, (2 * REACH + 1,) * 2, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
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
