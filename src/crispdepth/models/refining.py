"""Open the refiners with their weights, and sharpen a depth map that is already there."""

from pathlib import Path

import numpy as np

from crispdepth.depth import Depth, check_usable, same_aspect
from crispdepth.errors import CrispdepthError, needs_extra
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.models.presets import RefinerName
from crispdepth.models.specs import EDGES, SNAP, shared_session
from crispdepth.refiners import Refiner
from crispdepth.refiners.snap.refiner import SnapRefiner
from crispdepth.runtime.backend import Backend, find_backend
from crispdepth.runtime.spec import Session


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
    snap = SnapRefiner(shared_session(find_backend(device, runtime), SNAP), fill)
    return snap(pixels, depth).shown_by(opened)


def edge_detector(device: str) -> Session:
    """ECFNet's edge detector, in torch."""
    return shared_session(find_backend(device, "torch"), EDGES)


def open_refiner(
    name: RefinerName, backend: Backend, stages: dict[str, np.ndarray] | None = None
) -> Refiner | None:
    """None for "none". ECFNet puts a picture of each of its stages into `stages`."""
    if not isinstance(name, Path):
        return SnapRefiner(shared_session(backend, SNAP)) if name == "snap" else None
    with needs_extra("torch", "ECFNet"):
        from crispdepth.models.builders import ecfnet_modules
        from crispdepth.refiners.ecfnet.pipeline import EcfnetRefiner
    device = backend.device
    return EcfnetRefiner(ecfnet_modules(name, device), edge_detector(device), stages)
