"""`sharpedge.sky` for N×1×H×W maps."""

import torch
from torch import Tensor

from crispdepth.export.sizes import dilated, masked_median, spread
from crispdepth.sharpedge.sky import BAND, STEP

_ROUNDS, _JUMPS = 5, 10


def patches(mask: Tensor) -> Tensor:
    """N×HW: for each pixel, the last pixel of its connected patch (Shiloach and Vishkin 1982)."""
    inside = mask.flatten(1)
    root = torch.ones_like(inside, dtype=torch.long).cumsum(1) - 1
    for _ in range(_ROUNDS):
        around = dilated(torch.where(inside, root, 0).float().reshape_as(mask), 3).flatten(1)
        root = root.scatter_reduce(1, root, torch.where(inside, around.long(), 0), "amax")
        for _ in range(_JUMPS):
            root = root.gather(1, root)
    return root


def settle_sky(sky: Tensor, side: Tensor, near: Tensor, far: Tensor) -> tuple[Tensor, Tensor]:
    mask, depth = sky > 0, torch.where(side > 0, near, far)
    root, land = patches(mask), masked_median(depth, ~mask)
    beyond = (depth - torch.where(land < 1e29, land, depth)).flatten(1)
    is_wall = torch.zeros_like(beyond).scatter_add(1, root, beyond).gather(1, root) < 0
    sky = torch.where(mask & is_wall.reshape_as(mask), -sky, sky)
    rim = (spread((sky > 0).float(), BAND) > 0) & (far - near > STEP)
    return torch.where(rim, -1.0, sky), torch.where(rim, 1.0, sky)
