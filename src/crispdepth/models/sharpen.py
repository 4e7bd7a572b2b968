"""Sharpen a depth map that is already there."""

from crispdepth.depth import Depth, same_aspect
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo


def refine(photo: PhotoLike, depth: Depth, fill: bool = False, device: str = "auto") -> Depth:
    """Depth at the photo's size, with its steps on the photo's edges and its own kind and units.

    The map may have any size, in the photo's aspect. Its holes stay unless `fill` is set.
    """
    if not isinstance(depth, Depth):
        raise CrispdepthError(
            f"depth is a crispdepth.Depth, not {type(depth).__name__}; "
            "use read_depth(path, kind=...) or Depth(array, kind=...)"
        )
    pixels = read_photo(photo).pixels
    shape, own = pixels.shape[:2], depth.values.shape
    if not same_aspect(own, shape):
        turned = "; is one of them turned?" if same_aspect(own[::-1], shape) else ""
        raise CrispdepthError(
            f"the depth is {own[1]}×{own[0]}, "
            f"which is not the aspect of the upright {shape[1]}×{shape[0]} photo{turned}"
        )
    if not depth.valid.any():
        raise CrispdepthError("the depth has no value at any pixel; check --missing")
    from crispdepth.models.refiners import with_snap

    return with_snap(pixels, depth, fill, device)
