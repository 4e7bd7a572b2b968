"""From the trunk's tokens to depth at the photo's own size."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.trunk import CELL, normalise_photo, resize_photo
from crispdepth.sharpedge.network import SharpEdge
from crispdepth.sharpedge.sky import flatten_sky

STEP_RANGE = (1.0, 1.5)
"""The step stage runs at the photo's size, kept within these multiples of its training size."""


def full_size_depth(
    network: SharpEdge, tokens: Tensor, summary: Tensor, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Depth and the sky mask for one H×W×3 photo.

    The two surfaces and the boundary between them are resized apart, and only then is one surface
    chosen, so a step is one pixel wide at any size.
    """
    height, width = pixels.shape[:2]

    def photo(size: tuple[int, ...]) -> Tensor:
        return normalise_photo(
            torch.from_numpy(resize_photo(pixels, *size))[None].to(tokens.device)
        )

    def enlarged(maps: Tensor) -> np.ndarray:
        return cv2.resize(maps[0, 0].cpu().numpy(), (width, height))

    working = tokens.shape[1] * CELL, tokens.shape[2] * CELL
    coarse = network(tokens, summary, photo(working))
    size = tuple(
        4 * round(np.clip(side, STEP_RANGE[0] * base, STEP_RANGE[1] * base) / 4)
        for side, base in zip((height, width), working, strict=True)
    )
    maps = (
        F.interpolate(each, (size[0] // 4, size[1] // 4), mode="bilinear")
        for each in (coarse.depth, coarse.features, coarse.sky)
    )
    surfaces = network.steps(photo(size), *maps)
    depth = enlarged(surfaces.far.exp())
    np.copyto(depth, enlarged(surfaces.near.exp()), where=enlarged(surfaces.side) > 0)
    return flatten_sky(depth, enlarged(surfaces.sky) > 0)
