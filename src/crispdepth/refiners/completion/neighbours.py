"""Describe pixels and known points alike, find each pixel's points, and weed out wrong ones."""

from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.refiners.completion.fitting import Fit

COLUMNS = ("y", "x", "log_depth", "edge", "red", "green", "blue", "correction", "misfit")
"""Of a row. Places are in shares of the photo's mean side, and colours from 0 to 1. `log_depth` is
the fitted prediction's, `edge` its range nearby, and `correction` what a known point adds to it.
`misfit` is how far the points beside predicted edges stray, which is large for a sensor whose edges
are not the photo's."""
_SEARCHES = ((5, 0.0, 1), (6, 0.5, 1), (3, 0.25, 12))
"""How many points each search gives, how much log depth counts beside the place, and by how much
it thins the points: the last one reaches across a hole."""
NEIGHBOURS = sum(count for count, _, _ in _SEARCHES)
_CELLS, _JUDGES = 13_000, 8
_LEAST_FAULT, _SUPPORT, _REACH, _FEW = 0.12, 0.12, 0.035, 0.06


class Points(NamedTuple):
    """Known depths at pixels of the photo."""

    rows: np.ndarray
    columns: np.ndarray
    depths: np.ndarray

    def where(self, chosen: np.ndarray) -> "Points":
        """Those under a mask, or at these indices."""
        return Points(*(values[chosen] for values in self))


def cell_size(shape: tuple[int, ...]) -> int:
    """The pixels between those at which the correction is found. A large photo has more cells."""
    pixels = shape[0] * shape[1]
    return max(1, round((pixels / max(_CELLS, 20 * pixels**0.5)) ** 0.5))


def thinned(known: np.ndarray, shape: tuple[int, ...]) -> Points:
    """The values of an h×w map that are not NaN, as points of a photo of `shape`. Of many, each
    cell keeps one."""
    valid, step = ~np.isnan(known), max(1, round(cell_size(shape) * len(known) / shape[0]))
    if np.count_nonzero(valid) <= _CELLS // 2 or step == 1:
        rows, columns = np.nonzero(valid)
    else:
        padded = np.pad(valid, [(0, -length % step) for length in valid.shape])
        blocks = padded.reshape(len(padded) // step, step, -1, step).swapaxes(1, 2)
        cells = blocks.reshape(*blocks.shape[:2], -1)
        middle = step // 2 * (step + 1)
        down, across = np.nonzero(cells.any(2))
        inner = np.where(cells[..., middle], middle, cells.argmax(2))[down, across]
        rows, columns = down * step + inner // step, across * step + inner % step
    places = (
        ((indices + 0.5) * new / old).astype(int)
        for indices, new, old in zip((rows, columns), shape, known.shape, strict=False)
    )
    return Points(next(places), next(places), known[rows, columns])


class Guide:
    """A prediction, as H×W `Depth.inverse` with no holes, and its photo if there is one."""

    def __init__(self, inverse: np.ndarray, pixels: np.ndarray | None) -> None:
        self.inverse, self.pixels = inverse, pixels
        self.step = max(1, round(inverse.size**0.5 / 550))
        small, square = inverse[:: self.step, :: self.step], np.ones((7, 7), np.uint8)
        self.extremes = cv2.erode(small, square), cv2.dilate(small, square)

    def describe(self, rows: np.ndarray, columns: np.ndarray, fit: Fit) -> np.ndarray:
        """N×C float32, with a correction of zero."""
        table = np.zeros((len(rows), len(COLUMNS)), np.float32)
        table[:, 0], table[:, 1] = np.divide([rows, columns], self.inverse.size**0.5)
        table[:, 2] = fit(self.inverse[rows, columns])
        table[:, 3] = np.subtract(*self._range(rows, columns, fit))
        if self.pixels is not None:
            table[:, 4:7] = self.pixels[rows, columns] / 255
        return table

    def _range(self, rows: np.ndarray, columns: np.ndarray, fit: Fit) -> list[np.ndarray]:
        return [fit(values[rows // self.step, columns // self.step]) for values in self.extremes]

    def judge(self, points: Points, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The points' rows, and the mask of the sound ones.

        A point is suspect if its correction is far from those of the sound points around it. It
        stays if a surface of the prediction close by has its depth, or if other points bear it out.
        """
        table, known = self.describe(points.rows, points.columns, fit), np.log(points.depths)
        table[:, 7] = correction = known - table[:, 2]
        if len(table) < 4:
            return table, np.ones(len(table), bool)
        farthest, nearest = self._range(points.rows, points.columns, fit)
        close, is_seconded = _borne_out(table, known)
        own = np.abs(correction - np.median(correction))
        is_sound = own <= np.quantile(own, 0.7)
        for _ in range(2):
            around = correction[is_sound][_nearest(table, table[is_sound], _JUDGES, 0.15)]
            usual = np.median(around, 1)
            own, spread = np.abs(correction - usual), np.abs(around - usual[:, None]).mean(1)
            limit = np.maximum(_LEAST_FAULT, 4 * spread + 4 * np.median(own))
            is_sound = (known - usual > nearest - limit) & (known - usual < farthest + limit)
            is_sound |= is_seconded
        if np.mean(~is_sound) < _FEW:  # the prediction is likelier to have missed a thing
            low, high = known[close].min(1) - _LEAST_FAULT, known[close].max(1) + _LEAST_FAULT
            is_sound |= (known > low) & (known < high)
        beside_edge = table[:, 3].clip(max=0.3)
        table[:, 8] = (own.clip(max=0.5) * beside_edge).sum() / (beside_edge.sum() + 0.3)
        return table, is_sound


def _borne_out(table: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest others, and whether they agree with it: two that are very close, or
    three of the four on its surface."""
    correction = table[:, 7]
    close = _nearest(table, table, min(2 * _JUDGES + 1, len(table)), 0)[:, 1:]
    is_close = np.abs(table[close, :2] - table[:, None, :2]).max(2) < _REACH
    gaps = (
        np.abs(known[close] - known[:, None]) + np.abs(correction[close] - correction[:, None]) / 2
    )
    alike = _nearest(table, table, min(5, len(table)), 0.3)[:, 1:]
    agreeing = (np.abs(correction[alike] - correction[:, None]) < _LEAST_FAULT).sum(1)
    return close, ((is_close & (gaps < _SUPPORT)).sum(1) > 1) | (agreeing > 2)


def _nearest(pixels: np.ndarray, points: np.ndarray, count: int, depth_weight: float) -> np.ndarray:
    """Q×count indices of `points`. Where there are too few, they repeat."""
    from scipy.spatial import KDTree  # it takes long to import

    weights = np.array([1, 1, depth_weight])[: 3 if depth_weight else 2]
    tree = KDTree(points[:, : len(weights)] * weights, balanced_tree=False, compact_nodes=False)
    ranks = np.arange(count) % len(points) + 1
    return tree.query(pixels[:, : len(weights)] * weights, ranks.tolist(), workers=-1)[1]


def gather(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For Q×C `pixels`, their Q×K×C points."""
    chosen = []
    for count, depth_weight, thinning in _SEARCHES:
        some = np.random.default_rng(0).permutation(len(points))
        some = some[: max(len(points) // thinning, 60)]
        chosen.append(some[_nearest(pixels, points[some], count, depth_weight)])
    return points.take(np.hstack(chosen), 0)
