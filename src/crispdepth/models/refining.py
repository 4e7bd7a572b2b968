"""Improve a depth map that is already there: sharpen it, fill it, or bring it to metres."""

import os
from contextlib import suppress
from functools import lru_cache

import numpy as np

from crispdepth.data.points import PointsLike, read_points
from crispdepth.depth import BEYOND, Depth, check_usable, is_dense, photo_of, same_aspect
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.models.base import Model
from crispdepth.models.loading import load
from crispdepth.models.presets import DEFAULT_MODEL, PRESETS
from crispdepth.models.specs import COMPLETION, SNAP, shared_session
from crispdepth.refiners.completion.neighbours import thinned
from crispdepth.refiners.completion.refiner import CompletionRefiner, meet
from crispdepth.refiners.snap.refiner import SnapRefiner
from crispdepth.runtime.backend import Backend, find_backend


def refine(
    photo: PhotoLike,
    depth: Depth,
    fill: bool = False,
    device: str = "auto",
    runtime: str | None = None,
    model: str | os.PathLike[str] | Model = DEFAULT_MODEL,
) -> Depth:
    """Depth at the photo's size, with its edges on the photo's edges and its own kind and units.

    The map may have any size, in the photo's aspect. Its holes stay, unless `fill` is set: then
    they take the shape that `model` predicts, so a few points are enough, and the result has a
    confidence. `device` and `runtime` are those of `load`.
    """
    check_usable(depth)
    opened, backend = read_photo(photo), find_backend(device, runtime)
    pixels = opened.pixels
    shape, own = pixels.shape[:2], depth.values.shape
    if not same_aspect(own, shape):
        turned = "; is one of them turned?" if same_aspect(own[::-1], shape) else ""
        raise CrispdepthError(
            f"the depth is {own[1]}×{own[0]}, "
            f"which is not the aspect of the upright {shape[1]}×{shape[0]} photo{turned}"
        )
    if not fill or depth.valid.all() or (own != shape and is_dense(depth)):
        depth = SnapRefiner(shared_session(backend, SNAP))(pixels, depth)
    if fill and depth.valid.all():
        depth.confidence = np.ones(shape, np.float32)
    elif fill:
        prior = model if isinstance(model, Model) else _prior(model, backend)
        complete = CompletionRefiner(shared_session(backend, COMPLETION))
        depth = complete(pixels, depth, lambda *_: prior.predict(opened))
    return depth.shown_by(opened)


def _prior(model: str | os.PathLike[str], backend: Backend) -> Model:
    """A preset stays open for the next call. A folder may have changed by then."""
    runtime = "tuned" if backend.is_tuned else "torch"
    opener = _open_preset if model in PRESETS else load
    return opener(os.fspath(model), backend.device, runtime=runtime, force=True)


_open_preset = lru_cache(1)(load)


def to_metres(
    depth: Depth, points: PointsLike, scale: float | None = None, photo: PhotoLike | None = None
) -> Depth:
    """Bend any depth so that it passes through known distances. Of five or more, a fifth may be
    wrong.

    `points` is rows of x, y and metres, or a sparse metric map, each in memory or in a file. Its
    distances are divided by `scale`. The kinds with a shift need two points, and the others one.
    The `photo` helps to tell which surface a point is on.

    >>> to_metres(Depth([[5, 3, 2]], "disparity"), [(0, 0, 1), (1, 0, 2)]).values.round(3)
    array([[1., 2., 4.]], dtype=float32)
    """
    known, pixels = _usable(depth, points, scale), _pixels(photo, depth)
    completion = _completer().through(thinned(known, known.shape), depth, pixels)
    known[completion.rejected[:2]] = np.nan
    meet(completion.log_depth, np.log(known))
    metres = np.where(depth.valid, np.exp(completion.log_depth), np.nan)
    if depth.sky is not None and depth.has_flat_sky:
        metres[depth.sky] = BEYOND * np.nanmax(metres[~depth.sky])
    return depth.with_values(metres, "metric")


def left_out_error(
    depth: Depth, points: PointsLike, photo: PhotoLike | None = None
) -> float | None:
    """The median relative error of `to_metres` at points that are left out of its fit. None if
    there are too few to leave any out."""
    known = _usable(depth, points, None)
    with suppress(CrispdepthError):
        if np.count_nonzero(~np.isnan(known)) > 1:
            chosen, pixels = thinned(known, known.shape), _pixels(photo, depth)
            return float(np.median(_completer().left_out_errors(chosen, depth, pixels)))
    return None


def _completer() -> CompletionRefiner:
    return CompletionRefiner(shared_session(find_backend("cpu"), COMPLETION))


def _pixels(photo: PhotoLike | None, depth: Depth) -> np.ndarray | None:
    return None if photo is None else photo_of(photo, depth)


def _usable(depth: Depth, points: PointsLike, scale: float | None) -> np.ndarray:
    """The points as an H×W map of metres, but for those on the sky or on missing depth."""
    x, y, metres = read_points(points, depth.values.shape, scale).T
    known = np.full(depth.values.shape, np.nan, np.float32)
    rows, columns = (
        np.rint(places).astype(int).clip(0, length - 1)
        for places, length in zip((y, x), depth.values.shape, strict=True)
    )
    known[rows, columns] = metres
    known[~depth.valid if depth.sky is None else ~depth.valid | depth.sky] = np.nan
    if np.isnan(known).all():
        raise CrispdepthError("every point is on the sky or on missing depth")
    return known
