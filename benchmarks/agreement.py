"""How far a disparity map agrees with a model-labelled reference of the same size."""

from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.metrics.boundary import widened

_PAIRS, _LEAST_SPECK = 50_000, 6


class Agreement(NamedTuple):
    """Shares, but for the specks, which are per megapixel."""

    disorder: float
    stray_edges: float
    specks: float
    edges_found: float
    thin_things: float

    def cells(self) -> list[str]:
        return list(map(format, self, (".2%", ".1%", ".0f", ".1%", ".1%")))


HEADER = ["Disorder", "Stray edges", "Specks/MP", "Edges found", "Thin things"]


def fitted(disparity: np.ndarray, reference: np.ndarray) -> np.ndarray:
    slope, offset = np.polyfit(disparity[::4, ::4].ravel(), reference[::4, ::4].ravel(), 1)
    return (slope * disparity + offset).astype(np.float32)


def _filtered(values: np.ndarray, operation: int, side: int) -> np.ndarray:
    return cv2.morphologyEx(values, operation, np.ones((side, side), np.uint8))


def _share(marks: np.ndarray, among: np.ndarray) -> float:
    return float(marks[among].mean()) if among.any() else np.nan


def edges_and_strays(ours: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = _filtered(ours, cv2.MORPH_GRADIENT, 3) > 0.04
    return edges, edges & ~widened(_filtered(reference, cv2.MORPH_GRADIENT, 5) > 0.025, 3)


def agreement(ours: np.ndarray, reference: np.ndarray) -> Agreement:
    """The reference's 1st to 99th percentile is 0 to 1, and `ours` is `fitted` to it."""
    first, second = np.random.default_rng(0).integers(ours.size, size=(2, _PAIRS))
    gap, true_gap = (values.ravel()[first] - values.ravel()[second] for values in (ours, reference))
    edges, strays = edges_and_strays(ours, reference)
    areas = cv2.connectedComponentsWithStats(strays.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    thin, true_thin = (_filtered(values, cv2.MORPH_TOPHAT, 11) for values in (ours, reference))
    return Agreement(
        _share(gap * true_gap < 0, np.abs(true_gap) > 0.05),
        _share(strays, edges),
        np.count_nonzero(areas >= _LEAST_SPECK) * 1e6 / ours.size,
        _share(widened(edges, 2), _filtered(reference, cv2.MORPH_GRADIENT, 3) > 0.08),
        _share(widened(thin > 0.05, 1), true_thin > 0.1),
    )
