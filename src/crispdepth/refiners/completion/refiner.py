"""Bend a predicted map so that it passes through known depths."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.depth import BEYOND, HALF_SURE, Depth, as_distances
from crispdepth.errors import CrispdepthError
from crispdepth.nn.grid import fill_holes, local_range
from crispdepth.nn.ops import ARRAYS
from crispdepth.refiners import Predict
from crispdepth.refiners.completion.fitting import Fit, fit_globally
from crispdepth.refiners.completion.neighbours import Guide, Points, cell_size, gather, thinned
from crispdepth.runtime.spec import Session

_BATCH, _BAND_PIXELS, _FOLDS = 2048, 1_000_000, 5
_SAME_SURFACE, _MOST_REST = 0.03, 0.03


class Completion(NamedTuple):
    """A prediction that passes through known points."""

    log_depth: np.ndarray
    """H×W."""
    log_error: np.ndarray
    """The log of its expected error, with a value for each cell."""
    rejected: Points


@dataclass(frozen=True)
class CompletionRefiner:
    """Fills a map's holes from the photo's predicted depth. Known values stay, but for outliers."""

    network: Session

    def __call__(self, pixels: np.ndarray, depth: Depth, predict: Predict | None = None) -> Depth:
        assert predict is not None
        shape, prior = pixels.shape[:2], predict(pixels, 1)
        if not prior.valid.any():
            raise CrispdepthError("the model gave no value at any pixel")
        distances, to_values = as_distances(depth)
        points = thinned(distances, shape)
        sky = _unmeasured_sky(prior.sky, points)
        completion = self.through(points, prior, pixels)
        log_depth = completion.log_depth
        known = np.log(ARRAYS.resize(distances, shape, "nearest"))
        if depth.values.size < known.size:  # a value is not to be repeated
            known[:] = np.nan
        known[points[:2]] = np.log(points.depths)
        known[completion.rejected[:2]] = np.nan
        meet(log_depth, known)
        is_known = ~np.isnan(known)
        values = np.exp(log_depth, out=log_depth)
        if sky is not None:
            sky &= ~is_known
            values[sky] = BEYOND * values.max(initial=0, where=~sky)
        values = to_values(values)
        if depth.values.shape == shape:
            np.copyto(values, depth.values, where=is_known)
        camera = depth.camera and depth.camera.scaled(*np.divide(shape, depth.values.shape))
        sure = partial(_confidence, completion.log_error, np.packbits(is_known), shape, sky)
        return Depth(values, depth.kind, camera or prior.camera, sky, sure)

    def through(self, points: Points, prior: Depth, pixels: np.ndarray | None) -> Completion:
        """Fit `prior` to the points as a whole, and then spread what is left at each point over
        its own surface."""
        guide, step = Guide(fill_holes(prior.inverse), pixels), cell_size(prior.values.shape)
        fit, table, is_sound = anchored(guide, points, prior)
        centres = [np.arange(0, length, step) + step // 2 for length in guide.inverse.shape]
        centres = [
            places.clip(max=length - 1)
            for places, length in zip(centres, guide.inverse.shape, strict=True)
        ]
        rows, columns = np.meshgrid(*centres, indexing="ij")
        cells = guide.describe(rows.ravel(), columns.ravel(), fit)
        change, log_error = (
            values.reshape(rows.shape) for values in self._interpolated(cells, table[is_sound])
        )
        log_depth = fit(guide.inverse).astype(np.float32, copy=False)
        _add_by_surface(log_depth, change, cells[:, 2].reshape(rows.shape), step)
        return Completion(log_depth, log_error, points.where(~is_sound))

    def left_out_errors(
        self, points: Points, prior: Depth, pixels: np.ndarray | None
    ) -> np.ndarray:
        """Each point's relative error, when a fifth of the points at a time is left out."""
        guide, errors = Guide(fill_holes(prior.inverse), pixels), []
        folds = np.random.default_rng(0).permutation(len(points.depths)) % _FOLDS
        for fold in np.unique(folds):
            fit, table, is_sound = anchored(guide, points.where(folds != fold), prior)
            left_out = points.where(folds == fold)
            cells = guide.describe(left_out.rows, left_out.columns, fit)
            change, _ = self._interpolated(cells, table[is_sound])
            errors.append(np.abs(np.exp(cells[:, 2] + change) / left_out.depths - 1))
        return np.concatenate(errors)

    def _interpolated(self, cells: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = gather(cells, table)
        outputs = [
            self.network(
                pixels=cells[start : start + _BATCH], points=points[start : start + _BATCH]
            )
            for start in range(0, len(cells), _BATCH)
        ]
        change, log_error = (
            np.concatenate([part[name] for part in outputs]) for name in ("change", "log_error")
        )
        return change, log_error


def anchored(guide: Guide, points: Points, prior: Depth) -> tuple[Fit, np.ndarray, np.ndarray]:
    """The global fit, the points' rows, and the mask of the sound ones."""
    on_land = points
    if prior.sky is not None and not prior.sky[points[:2]].all():
        on_land = points.where(~prior.sky[points[:2]])
    fit = fit_globally(guide.inverse[on_land[:2]], on_land.depths, prior.kind)
    table, is_sound = guide.judge(points, fit)
    return fit, table, is_sound if is_sound.any() else ~is_sound


def _unmeasured_sky(sky: np.ndarray | None, points: Points) -> np.ndarray | None:
    """A patch of predicted sky that holds its share of known points is a wall."""
    if sky is None or not sky[points[:2]].any():
        return None if sky is None else sky.copy()
    count, labels, facts, _ = cv2.connectedComponentsWithStats(sky.view(np.uint8))
    patches = np.asarray(labels, np.int32)
    expected = facts[:, cv2.CC_STAT_AREA] * len(points.depths) / sky.size
    return sky & (np.bincount(patches[points[:2]], minlength=count) < 0.1 * expected)[patches]


def _add_by_surface(
    log_depth: np.ndarray, change: np.ndarray, centres: np.ndarray, step: int
) -> None:
    """Upsample the cells' `change` and add it in place. Beside a depth edge, a pixel takes it from
    the cells whose `centres` are on its own surface."""
    (height, width), square = log_depth.shape, np.ones((3, 3), np.uint8)
    is_edge = (local_range(centres, 1) > _SAME_SURFACE) & (local_range(change, 1) > 0.004)
    near_edge = cv2.dilate(is_edge.view(np.uint8), square[:2, :2])
    across = ((np.arange(width) - step // 2) / step).clip(0, change.shape[1] - 1).astype(np.float32)
    band = max(1, _BAND_PIXELS // width)
    for top in range(0, height, band):
        part = log_depth[top : top + band]
        down = ((np.arange(top, top + len(part)) - step // 2) / step).clip(0, len(change) - 1)
        y, x = np.meshgrid(down.astype(np.float32), across, indexing="ij")
        smooth = cv2.remap(change, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        chosen = np.flatnonzero(cv2.remap(near_edge, x, y, cv2.INTER_NEAREST))
        y, x, own = y.ravel()[chosen], x.ravel()[chosen], part.ravel()[chosen]
        total, weights = np.zeros_like(own), np.zeros_like(own)
        for row, column in product((np.floor(y), np.ceil(y)), (np.floor(x), np.ceil(x))):
            cell = row.astype(np.int32) * change.shape[1] + column.astype(np.int32)
            likeness = 1 / (1 + ((own - centres.take(cell)) / _SAME_SURFACE) ** 2) ** 2
            weight = (1.02 - np.abs(y - row)) * (1.02 - np.abs(x - column)) * likeness
            total += weight * change.take(cell)
            weights += weight
        smooth.flat[chosen] = total / weights
        part += smooth


def meet(log_depth: np.ndarray, known: np.ndarray) -> None:
    """Put the `known` values in, in place. What little they add fades out over a few pixels."""
    rest = known - log_depth
    weight = (np.abs(rest) < _MOST_REST).astype(np.float32)
    rest[weight == 0] = 0
    width = (cell_size(known.shape) | 1,) * 2
    weight = cv2.blur(cv2.blur(weight, width), width)
    weight += 0.2 / width[0] ** 2
    log_depth += cv2.blur(cv2.blur(rest, width), width) / weight
    np.copyto(log_depth, known, where=~np.isnan(known))


def _confidence(
    log_error: np.ndarray, known: np.ndarray, shape: tuple[int, ...], sky: np.ndarray | None
) -> np.ndarray:
    sure = ARRAYS.resize(HALF_SURE / (HALF_SURE + np.exp(log_error)), shape)
    sure[np.unpackbits(known, count=sure.size).reshape(shape) > 0] = 1
    return sure if sky is None else np.where(sky, np.float32(0), sure)
