"""Back-project depth into coloured points, or a mesh that is cut at its steps."""

import math

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth, photo_of
from crispdepth.errors import CrispdepthError
from crispdepth.io.clouds import Cloud
from crispdepth.io.photo import Photo, PhotoLike, read_photo, srgb

MOST_POINTS = 4_000_000
_CUT, _ENDLESS = 1.05, 1e4


def point_cloud(
    photo: PhotoLike,
    depth: Depth,
    camera: Camera | None = None,
    mesh: bool = False,
    ratio: float | None = None,
    most_points: int = MOST_POINTS,
) -> Cloud:
    """x is right and y is up, and the camera at the origin looks down −z.

    Disparity needs the `ratio` of the farthest distance to the nearest. A photo with more pixels
    than `most_points` gives every second or third of them. A mesh has the depth's normals.
    """
    opened = read_photo(photo)
    pixels = photo_of(srgb(opened), depth)
    rows, columns = depth.values.shape
    camera = camera or own_camera(opened, depth)
    z = _distances(depth.shown_by(opened), ratio)
    stride = math.ceil(math.sqrt(z.size / max(1, most_points)))
    kept = ~np.isnan(z[::stride, ::stride])
    if not kept.any():
        raise CrispdepthError("all of the photo is sky or has no depth")
    faces = None
    if mesh:
        faces = _faces(z, stride)
        if not len(faces):
            raise CrispdepthError("the depth is too sparse for a mesh; write points")
        kept[:] = False
        kept.put(faces, True)
        faces = (np.cumsum(kept, dtype=np.int32) - 1)[faces]

    def at_points(values: np.ndarray) -> np.ndarray:
        return values[::stride, ::stride].reshape(kept.size, -1).compress(kept.ravel(), 0)

    v, u = (indices.astype(np.float32) * stride for indices in np.nonzero(kept))
    places = np.stack([(u + 0.5) / columns, 1 - (v + 0.5) / rows], 1)
    points = (camera.rays(v, u, z.shape) * at_points(z)).astype(np.float32, copy=False)
    normals = at_points(depth.normals) if mesh and depth.normals is not None else None
    return Cloud(points, at_points(pixels), faces, places, pixels, normals)


def own_camera(photo: Photo, depth: Depth) -> Camera:
    """The depth's camera, else EXIF's, else an assumed one."""
    if depth.camera is None and photo.is_panorama:
        return Camera.panorama(depth.values.shape[1])
    return depth.camera or Camera.from_exif(photo.focal) or Camera.assumed(depth.values.shape)


def _distances(depth: Depth, ratio: float | None) -> np.ndarray:
    z = depth.values if depth.sky is None else np.where(depth.sky, np.nan, depth.values)
    if not depth.has_shift:
        if ratio is not None:
            raise CrispdepthError(
                f"--ratio is for disparity and affine depth, but this depth is {depth.kind}"
            )
        known = z[~np.isnan(z)][:: 1 + z.size // 1_000_000]  # renderers put their sky at 1e10
        return np.where(z < _ENDLESS * np.quantile(known, 0.02), z, np.nan) if known.size else z
    if ratio is None or not 1 < ratio < _ENDLESS:
        raise CrispdepthError(
            f"depth of kind {depth.kind} has no true shape; give --ratio, the farthest distance "
            "over the nearest, such as 5"
        )
    low, high = np.nanmin(depth.values), np.nanmax(depth.values)
    spread = 1 + (ratio - 1) * (z - low) / (high - low or 1)
    return spread if depth.kind == "affine" else ratio / spread


def _faces(z: np.ndarray, stride: int) -> np.ndarray:
    """Two triangles for each cell, facing the camera, unless a step or a hole is under them."""
    log_depth = np.log(z)
    sampled = log_depth[::stride, ::stride]
    a, b, c, d = _corners(sampled)
    low, high = np.minimum(b, c), np.maximum(b, c)
    spans = [np.maximum(high, corner) - np.minimum(low, corner) for corner in (a, d)]
    is_whole = np.dstack([span < math.log(_CUT) for span in spans])
    if stride > 1:  # a thin thing may lie between the samples
        cell = np.ones((stride + 1,) * 2, np.uint8)
        spread = cv2.morphologyEx(
            np.nan_to_num(log_depth, nan=1e3), cv2.MORPH_GRADIENT, cell, anchor=(0, 0)
        )
        is_whole &= spread[::stride, ::stride, None][:-1, :-1] < math.log(_CUT)
    a, b, c, d = _corners(np.arange(sampled.size, dtype=np.int32).reshape(sampled.shape))
    return np.stack([a, c, b, b, c, d], 2).reshape(-1, 3).compress(is_whole.ravel(), 0)


def _corners(grid: np.ndarray) -> tuple[np.ndarray, ...]:
    return grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
