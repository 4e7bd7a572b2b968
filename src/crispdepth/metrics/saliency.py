"""The structure measure of Fan et al. 2017."""

import numpy as np

_TINY = np.spacing(1)


def s_measure(predicted: np.ndarray, truth: np.ndarray) -> float:
    """How well a map from 0 to 1 matches a mask: half by object, half by region.

    >>> truth = np.pad(np.ones((2, 2), bool), 1)
    >>> round(s_measure(np.full((4, 4), 0.5), truth), 5)
    0.61875
    """
    predicted, truth = predicted.astype(np.float64), truth.astype(bool)
    share = truth.mean()
    if share in (0, 1):
        return float(1 - np.abs(predicted - truth).mean())
    objects = share * _evenness(predicted[truth]) + (1 - share) * _evenness(1 - predicted[~truth])
    row, column = np.argwhere(truth).mean(0).round().astype(int) + 1
    blocks = [
        (rows, columns)
        for rows in (slice(row), slice(row, None))
        for columns in (slice(column), slice(column, None))
    ]
    regions = sum(
        truth[block].size * _similarity(predicted[block], truth[block])
        for block in blocks
        if truth[block].size
    )
    return float(max(0, (objects + regions / truth.size) / 2))


def _evenness(values: np.ndarray) -> float:
    deviation = values.std(ddof=1) if values.size > 1 else 0
    return float(2 * values.mean() / (values.mean() ** 2 + 1 + deviation + _TINY))


def _similarity(first: np.ndarray, second: np.ndarray) -> float:
    x, y = first.mean(), second.mean()
    shared = 4 * x * y * np.mean((first - x) * (second - y))
    total = (x**2 + y**2) * (first.var() + second.var())
    return float(shared / total if shared else total == 0)
