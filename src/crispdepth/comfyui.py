"""ComfyUI nodes. An IMAGE is N×H×W×C and a MASK is N×H×W, both floats from 0 to 1. A CRISP_DEPTH is
a list of `Depth`, which keeps the units, the sky and the normals that a picture would lose."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from crispdepth import effects
from crispdepth.depth import Depth
from crispdepth.effects.bokeh import DEFAULT_APERTURE, MOST_APERTURE
from crispdepth.errors import CrispdepthError
from crispdepth.io.encodings import normalise, value_range
from crispdepth.io.photo import Photo, read_photo
from crispdepth.models import load, refine
from crispdepth.models.presets import PRESETS, QUALITIES
from crispdepth.video import steadied

_open = lru_cache(1)(load)
_SCENE = {"image": ("IMAGE",), "depth": ("CRISP_DEPTH",)}
_FOCUS = {
    f"focus_{axis}": (
        "INT",
        {"default": -1, "min": -1, "max": 65535, "tooltip": "−1 is the subject"},
    )
    for axis in "xy"
}


def _photos(image: Tensor) -> list[Photo]:
    return [read_photo(frame.float().clamp(0, 1).cpu().numpy()) for frame in image]


def _pairs(image: Tensor, others: Sequence[Any]) -> list[tuple[Photo, Any]]:
    """A batch of one goes with every item of the other."""
    photos = _photos(image)
    if len(photos) != len(others) and 1 not in (len(photos), len(others)):
        raise CrispdepthError(f"there are {len(photos)} images and {len(others)} depth maps")
    count = max(len(photos), len(others))
    return [(photos[index % len(photos)], others[index % len(others)]) for index in range(count)]


def _batch(arrays: Iterable[np.ndarray], most: float = 1) -> Tensor:
    return torch.from_numpy(np.stack(list(arrays))).float().nan_to_num() / most


def _pictures(depths: list[Depth], is_clip: bool = False) -> Tensor:
    """White is near. The frames of a clip share one range."""
    spans = np.array([value_range(depth.inverse) for depth in depths])
    if is_clip:
        spans[:] = spans[:, 0].min(), spans[:, 1].max()
    greys = (
        normalise(depth.inverse, *span) for depth, span in zip(depths, spans.tolist(), strict=True)
    )
    return _batch(greys).clamp(0, 1)[..., None].repeat(1, 1, 1, 3)


def _focus(x: int, y: int) -> tuple[int, int] | None:
    return None if min(x, y) < 0 else (x, y)


class _Node:
    CATEGORY, FUNCTION = "crispdepth", "run"
    INPUTS: ClassVar[dict[str, Any]]
    RETURN_TYPES: tuple[str, ...] = ("IMAGE",)

    def __init_subclass__(cls) -> None:
        cls.DESCRIPTION = cls.__doc__  # type: ignore[attr-defined]

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        """As ComfyUI asks for them."""
        return {"required": cls.INPUTS}


class DepthNode(_Node):
    """Depth with sharp edges. The image is white near, as ControlNet takes it."""

    INPUTS: ClassVar = {
        "image": ("IMAGE",),
        "model": (
            "STRING",
            {"default": "general", "tooltip": f"{', '.join(PRESETS)}, a folder or a hub name"},
        ),
        "quality": (list(QUALITIES), {"default": "balanced"}),
        "is_video": ("BOOLEAN", {"default": False, "tooltip": "Steady the batch as one clip"}),
    }
    RETURN_TYPES, RETURN_NAMES = ("IMAGE", "CRISP_DEPTH"), ("image", "depth")

    def run(
        self, image: Tensor, model: str, quality: str, is_video: bool
    ) -> tuple[Tensor, list[Depth]]:
        """One depth for each image."""
        photos = _photos(image)
        depths = list(_open(model.strip(), quality=quality).for_clip().predict_batch(photos))
        if is_video:
            depths = [depth for depth, _ in steadied(zip(photos, depths, strict=True))]
        return _pictures(depths, is_video), depths


class RefineNode(_Node):
    """Move the edges of any depth picture onto the image's edges. It keeps its own greys."""

    INPUTS: ClassVar = {
        "image": ("IMAGE",),
        "depth_image": ("IMAGE",),
        "white_is_near": ("BOOLEAN", {"default": True}),
    }
    RETURN_TYPES, RETURN_NAMES = DepthNode.RETURN_TYPES, DepthNode.RETURN_NAMES

    def run(
        self, image: Tensor, depth_image: Tensor, white_is_near: bool
    ) -> tuple[Tensor, list[Depth]]:
        """At the image's size."""
        colours = depth_image[..., :3].float().cpu()
        if (colours.amax(3) - colours.amin(3)).mean() > 0.02:
            raise CrispdepthError("depth_image is coloured; give the grey map")
        maps = [
            Depth(grey, "disparity" if white_is_near else "affine")
            for grey in colours.mean(3).numpy()
        ]
        depths = [refine(photo, depth) for photo, depth in _pairs(image, maps)]
        return _batch(depth.values for depth in depths)[..., None].repeat(1, 1, 1, 3), depths


class NormalsNode(_Node):
    """The normals that a preset predicted. ControlNet 1.1 has red to the left."""

    INPUTS: ClassVar = {"depth": ("CRISP_DEPTH",), "convention": (["controlnet", "opengl"],)}

    def run(self, depth: list[Depth], convention: str) -> tuple[Tensor]:
        """As colours."""
        normals = [frame.normals for frame in depth if frame.normals is not None]
        if len(normals) < len(depth):
            raise CrispdepthError("this depth has no normals; predict it with a preset")
        signs = torch.tensor([-1 if convention == "controlnet" else 1, 1, 1])
        return (((_batch(normals) * signs + 1) / 2).clamp(0, 1),)


class MatteNode(_Node):
    """A mask that is 1 on the subject, with its hair, and the subject cut out as RGBA."""

    INPUTS: ClassVar = _SCENE | _FOCUS
    RETURN_TYPES, RETURN_NAMES = ("MASK", "IMAGE"), ("mask", "cutout")

    def run(
        self, image: Tensor, depth: list[Depth], focus_x: int, focus_y: int
    ) -> tuple[Tensor, Tensor]:
        """Both at the image's size."""
        focus = _focus(focus_x, focus_y)
        cut = _batch((effects.cut_out(*pair, focus) for pair in _pairs(image, depth)), 255)
        return cut[..., 3].clone(), cut


class BokehNode(_Node):
    """Lens blur that keeps hair and leaves no halo."""

    INPUTS: ClassVar = (
        _SCENE
        | _FOCUS
        | {
            "aperture": (
                "FLOAT",
                {"default": DEFAULT_APERTURE, "min": 0, "max": MOST_APERTURE, "step": 0.1},
            ),
            "highlights": ("FLOAT", {"default": 0, "min": 0, "max": 8, "step": 0.5}),
        }
    )

    def run(
        self,
        image: Tensor,
        depth: list[Depth],
        focus_x: int,
        focus_y: int,
        aperture: float,
        highlights: float,
    ) -> tuple[Tensor]:
        """At the image's size."""
        focus = _focus(focus_x, focus_y)
        blurred = (
            effects.bokeh(*pair, focus, aperture, highlights) for pair in _pairs(image, depth)
        )
        return (_batch(blurred, 255),)


NODE_CLASS_MAPPINGS = {
    f"Crispdepth{node.__name__.removesuffix('Node')}": node for node in _Node.__subclasses__()
}
NODE_DISPLAY_NAME_MAPPINGS = {
    name: f"{name.removeprefix('Crispdepth')} (crispdepth)" for name in NODE_CLASS_MAPPINGS
}
