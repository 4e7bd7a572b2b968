"""Sharpen a depth map that is already there."""

import numpy as np

from crispdepth.depth import Depth, check_usable, same_aspect
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.models.stored import shipped
from crispdepth.runtime.target import Target, find_target
from crispdepth.snap.inference import snap


def refine(
    photo: PhotoLike,
    depth: Depth,
    fill: bool = False,
    device: str = "auto",
    runtime: str | None = None,
) -> Depth:
    """Depth at the photo's size, with its steps on the photo's edges and its own kind and units.

    The map may have any size, in the photo's aspect. Its holes stay unless `fill` is set. `device`
    and `runtime` are those of `load`.
    """
    check_usable(depth)
    opened = read_photo(photo)
    pixels = opened.pixels
    shape, own = pixels.shape[:2], depth.values.shape
    if not same_aspect(own, shape):
        turned = "; is one of them turned?" if same_aspect(own[::-1], shape) else ""
        raise CrispdepthError(
            f"the depth is {own[1]}×{own[0]}, "
            f"which is not the aspect of the upright {shape[1]}×{shape[0]} photo{turned}"
        )
    return with_snap(pixels, depth, fill, find_target(device, runtime)).shown_by(opened)


def with_snap(pixels: np.ndarray, depth: Depth, fill: bool, target: Target) -> Depth:
    plain = depth.resized(*pixels.shape[:2])
    values = snap(shipped(target, "snap"), pixels, depth)
    sharp = plain.with_values(values if fill else np.where(plain.valid, values, np.nan))
    if depth.sky is not None:
        sky, land = (depth.inverse[each & depth.valid] for each in (depth.sky, ~depth.sky))
        if sky.size and land.size and sky.max() < land.min():  # the mask follows the new outline
            sharp.sky = sharp.inverse < (sky.max() + land.min()) / 2
            sharp.values[sharp.sky] = np.median(depth.values[depth.sky & depth.valid])
    return sharp
