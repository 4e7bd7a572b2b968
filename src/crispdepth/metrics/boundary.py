"""How sharp and how well placed depth steps are. All depend on ratios, so align a shift first."""

import cv2
import numpy as np

_THRESHOLDS = np.linspace(1.05, 1.25, 10)
_EDGE_STEP, _EDGE_RADIUS, _FLYING_GAP = 1.1, 4, 1.03


def _ratios(depth: np.ndarray) -> list[np.ndarray]:
    """Each pixel over its neighbour, in the four directions."""
    across, down = (depth[:, 1:], depth[:, :-1]), (depth[1:], depth[:-1])
    return [a / b for pair in (across, down) for a, b in (pair, pair[::-1])]


def widened(edges: np.ndarray, radius: int) -> np.ndarray:
    """The pixels within `radius` of a mask, along both axes."""
    if radius == 0 or edges.size == 0:
        return edges
    return cv2.dilate(edges.astype(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)) > 0


def boundary_f1(predicted: np.ndarray, truth: np.ndarray, slack: int = 0) -> float:
    """Depth Pro's scale-invariant boundary F1 (Bochkovskii et al. 2024).

    With `slack`, an edge matches one of its own direction within that many pixels.

    >>> square = np.pad(np.ones((2, 2)), 2, constant_values=2)
    >>> round(boundary_f1(square + 5, square), 6)
    0.576812
    """
    true_ratios = _ratios(truth)
    guessed_ratios = [
        np.where(np.isnan(true), 1, guess)
        for guess, true in zip(_ratios(predicted), true_ratios, strict=True)
    ]

    def found(edges: np.ndarray, among: np.ndarray) -> float:
        return float(
            np.count_nonzero(edges & widened(among, slack)) / (np.count_nonzero(edges) or 1)
        )

    scores = []
    for threshold in _THRESHOLDS:
        edges = [
            (a > threshold, b > threshold) for a, b in zip(guessed_ratios, true_ratios, strict=True)
        ]
        precision = np.mean([found(guess, true) for guess, true in edges])
        recall = np.mean([found(true, guess) for guess, true in edges])
        scores.append(2 * precision * recall / (precision + recall) if precision + recall else 0)
    return float(np.average(scores, weights=_THRESHOLDS))


def step_pixels(depth: np.ndarray) -> np.ndarray:
    """Both pixels of each neighbouring pair that differs by 10% or more."""
    right, left, below, above = (ratio >= _EDGE_STEP for ratio in _ratios(depth))
    steps = np.zeros(depth.shape, bool)
    for marks, pairs in ((steps, below | above), (steps.T, (right | left).T)):
        marks[1:] |= pairs
        marks[:-1] |= pairs
    return steps


def edge_abs_rel(predicted: np.ndarray, truth: np.ndarray) -> float:
    """AbsRel within 4 px, along both axes, of a true step. NaN if the truth has no step."""
    band = widened(step_pixels(truth), _EDGE_RADIUS) & ~np.isnan(truth)
    return float(np.mean(np.abs(predicted[band] / truth[band] - 1))) if band.any() else np.nan


def flying_pixels(depth: np.ndarray) -> np.ndarray:
    """The pixels that lie between their two neighbours in a row or column, over 3% from each."""
    flying = np.zeros(depth.shape, bool)
    for values, marks in ((depth, flying), (depth.T, flying.T)):
        low, high = np.minimum(values[:-2], values[2:]), np.maximum(values[:-2], values[2:])
        marks[1:-1] |= (values[1:-1] > low * _FLYING_GAP) & (high > values[1:-1] * _FLYING_GAP)
    return flying
