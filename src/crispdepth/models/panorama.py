"""Depth for a 360° panorama, merged from twelve overlapping perspective views of it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import BEYOND, Depth, as_distances, check_usable
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import Photo
from crispdepth.nn.grid import fill_holes, resize_photo, within
from crispdepth.nn.ops import ARRAYS
from crispdepth.normals import unit_vectors

_FOV, _LEAST_SIDE, _MOST_SIDE = 95, 512, 1536
_DIRECTIONS = [(yaw, 0) for yaw in range(0, 360, 60)] + [
    (yaw + 30 * (1 + np.sign(pitch)), pitch) for yaw in (30, 150, 270) for pitch in (-58, 58)
]
"""Yaw and pitch in degrees."""
_COARSE, _SMALL, _BAND_PIXELS = (96, 192), 64, 1_000_000


class _View(NamedTuple):
    turn: np.ndarray
    """From its axes to the panorama's."""
    camera: Camera
    log_range: np.ndarray
    """The log of the distance along each ray."""
    depth: Depth


def is_panorama(photo: Photo, camera: Camera | None) -> bool:
    """A camera that the caller gives overrules the photo's tag."""
    return photo.is_panorama if camera is None else camera.source == "panorama"


def predict_panorama(photo: Photo, predict: Callable[[np.ndarray, Camera], Depth]) -> Depth:
    """H×W distances along each pixel's ray, of the kind that `predict` gives."""
    height, width = shape = photo.pixels.shape[:2]
    if abs(width / height - 2) > 0.02:
        raise CrispdepthError(f"{photo.name}: is {width}×{height}, but a whole panorama is 2:1")
    side = int(np.clip(width * 0.35, _LEAST_SIDE, _MOST_SIDE))
    source = resize_photo(photo.pixels, *within(shape, 8 * side**2))
    views = _agreeing([_predicted(source, side, yaw, pitch, predict) for yaw, pitch in _DIRECTIONS])

    kind, extras = views[0].depth.kind, sorted(views[0].depth.extras)
    values, sky = np.empty(shape, np.float32), np.zeros(shape, bool)
    for rows, samples in _bands(views, shape):
        total, weights, open_sky = np.zeros((3, *values[rows].shape), np.float32)
        for view, places, weight in samples:
            total += weight * _sampled(view.log_range, places)
            weights += weight
            if view.depth.sky is not None:
                open_sky += weight * _sampled(view.depth.sky.view(np.uint8), places)
        values[rows], sky[rows] = np.exp(total / weights), 2 * open_sky > weights
    if sky.any() and not sky.all():
        values[sky] = BEYOND * values[~sky].max()
    maps = {name: partial(_merged_extra, views, name, sky) for name in extras}
    has_sky = views[0].depth.sky is not None
    if kind == "disparity":
        np.reciprocal(values, out=values)
    return Depth(values, kind, Camera.panorama(width), sky if has_sky else None, **maps)


def _predicted(
    pixels: np.ndarray,
    side: int,
    yaw: float,
    pitch: float,
    predict: Callable[[np.ndarray, Camera], Depth],
) -> _View:
    about_y, about_x = (
        cv2.Rodrigues(np.radians(axis))[0] for axis in ([0.0, -yaw, 0], [pitch, 0.0, 0])
    )
    turn, camera = (about_y @ about_x).astype(np.float32), Camera.from_fov(_FOV, side)
    rows, columns = np.indices((side, side), np.float32)
    rays = camera.rays(rows, columns, (side, side))
    lengths, (x, y, z) = np.linalg.norm(rays, axis=2), np.moveaxis(rays @ turn.T, 2, 0)
    across = (np.arctan2(x, -z) / (2 * np.pi) + 0.5) * pixels.shape[1] - 0.5
    down = ((0.5 - np.arcsin((y / lengths).clip(-1, 1)) / np.pi) * len(pixels) - 0.5).clip(
        0, len(pixels) - 1
    )
    depth = predict(
        cv2.remap(pixels, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP), camera
    )
    check_usable(depth)
    return _View(turn, camera, np.log(fill_holes(as_distances(depth)[0]) * lengths), depth)


def _bands(views: list[_View], shape: tuple[int, ...]) -> Iterator[tuple[slice, Iterator[Any]]]:
    """Bands of rows, each with every view's places and weights there. The weights are narrow, so
    that an edge is drawn by one view."""
    step = max(1, _BAND_PIXELS // shape[1])
    for top in range(0, shape[0], step):
        rows, columns = np.indices((min(step, shape[0] - top), shape[1]), np.float32)
        rays = Camera.panorama().rays(rows + top, columns, shape)
        yield slice(top, top + step), (_seen_by(view, rays, 40) for view in views)


def _seen_by(view: _View, rays: np.ndarray, power: float) -> tuple[_View, np.ndarray, np.ndarray]:
    """Where each ray falls in the view, and a weight that falls to zero at the view's border."""
    x, y, z = np.moveaxis(rays @ view.turn, 2, 0)
    ahead, half = (-z).clip(1e-3), (len(view.log_range) - 1) / 2
    places = np.dstack([x, -y]) * (np.float32(view.camera.fx) / ahead)[..., None]
    inside = (5 * (1 - np.abs(places).max(2) / half)).clip(0, 1)
    return view, places.clip(-half, half) + half, inside * ahead.clip(0.3) ** power


def _sampled(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(values, places[..., 0], places[..., 1], cv2.INTER_NEAREST)


def _agreeing(views: list[_View]) -> list[_View]:
    """Each view takes the scale that fits its neighbours best, and then their smooth shape."""
    rows, columns = np.indices(_COARSE, np.float32)
    rays = Camera.panorama().rays(rows, columns, _COARSE)
    logs, weights = np.empty((2, len(views), *_COARSE), np.float32)
    for index, view in enumerate(views):
        _, places, weights[index] = _seen_by(view, rays, 2)
        logs[index] = _sampled(view.log_range, places)
        if view.depth.sky is not None:
            weights[index] *= 1 - _sampled(view.depth.sky.view(np.uint8), places)
    equations, gaps = [1e-2 * np.eye(len(views))], [0.0] * len(views)
    for first, second in combinations(range(len(views)), 2):
        if (shared := (weights[first] > 0) & (weights[second] > 0)).any():
            equations.append(
                np.subtract(*np.eye(len(views))[[first, second]])[None] * shared.mean() ** 0.5
            )
            gaps.append(
                float(np.median((logs[second] - logs[first])[shared])) * shared.mean() ** 0.5
            )
    offsets = np.linalg.lstsq(np.vstack(equations), np.array(gaps))[0].astype(np.float32)
    logs += offsets[:, None, None]
    blend = (weights * logs).sum(0) / (weights.sum(0) + 1e-9)
    return [
        view._replace(log_range=view.log_range + offset + _towards(view, rays, blend - own, weight))
        for view, offset, own, weight in zip(views, offsets, logs, weights, strict=True)
    ]


def _towards(view: _View, rays: np.ndarray, change: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The smooth part of a `change` on the coarse sphere, in the view's own pixels."""
    cells = (_seen_by(view, rays, 0)[1] * (_SMALL / len(view.log_range))).astype(int)
    index, is_seen = (cells[..., 1] * _SMALL + cells[..., 0]).ravel(), weight.ravel() > 0
    total, count = (
        cv2.GaussianBlur(np.bincount(index, terms, _SMALL**2).reshape(_SMALL, -1), (0, 0), 2.5)
        for terms in (change.ravel() * is_seen, is_seen)
    )
    return ARRAYS.resize(np.float32(total / (count + 0.01)), view.log_range.shape)


def _merged_extra(views: list[_View], name: str, sky: np.ndarray) -> np.ndarray:
    """Normals are turned into the panorama's axes. The sky's face the camera."""
    shape = sky.shape
    merged = np.empty((*shape, 3 if name == "normals" else 1), np.float32)
    for rows, samples in _bands(views, shape):
        total, weights = np.zeros_like(merged[rows]), np.zeros_like(merged[rows][..., :1])
        for view, places, weight in samples:
            values = _sampled(getattr(view.depth, name), places)
            total += weight[..., None] * (
                values @ view.turn.T if name == "normals" else values[..., None]
            )
            weights += weight[..., None]
        merged[rows] = total / weights
    if name != "normals":
        return merged[..., 0]
    down, across = np.nonzero(sky)
    merged[sky] = -Camera.panorama().rays(down, across, shape)
    return unit_vectors(merged)
