"""Resize N×C×H×W maps as OpenCV does, to sizes that are known only when the file runs."""

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.grid import LEAST_SIDE, MAX_ASPECT

Size = Tensor
"""Rows and columns, as int64."""


def size_of(maps: Tensor) -> Size:
    return torch.stack([torch.as_tensor(each) for each in maps.shape[2:]])


def area(size: Size) -> Tensor:
    return size[0].double() * size[1].double()


def token_grid(size: Size, tokens: int) -> Size:
    """As `grid.token_grid`."""
    aspect = (size.max().double() / size.min().double()).clamp(max=MAX_ASPECT)
    short = 2 * ((tokens / aspect).sqrt().clamp(min=min(LEAST_SIDE, tokens**0.5)) / 2).round()
    long = 2 * (short * aspect / 2).round()
    return torch.where(size == size.max(), long.long(), short.long())


def interpolated(maps: Tensor, size: Size, mode: str = "bilinear") -> Tensor:
    return F.interpolate(maps, (size[0], size[1]), mode=mode)  # type: ignore[arg-type]


def nearest(maps: Tensor, size: Size) -> Tensor:
    for axis in (2, 3):
        length = size[axis - 2]
        places = (2 * torch.arange(length) + 1) * maps.shape[axis] // (2 * length)  # type: ignore[call-overload]
        maps = maps.index_select(axis, places)
    return maps


def averaged(maps: Tensor, size: Size) -> Tensor:
    """Means over areas, from running sums."""
    for axis, shape in ((2, (-1, 1)), (3, (-1,))):
        old, new = maps.shape[axis], size[axis - 2]
        step = old / new.double()
        borders = torch.arange(new + 1).double() * step  # type: ignore[call-overload]
        cells = borders.floor().long().minimum(size_of(maps)[axis - 2] - 1)
        beyond = (cells + 1 - borders).float().reshape(shape)
        sums = maps.cumsum(axis).index_select(axis, cells) - beyond * maps.index_select(axis, cells)
        maps = (sums[:, :, 1:] - sums[:, :, :-1]) if axis == 2 else (sums[..., 1:] - sums[..., :-1])
        maps = maps / step.float()
    return maps


def resized_photo(photo: Tensor, size: Size) -> Tensor:
    """As `grid.resize_photo`, for floats from 0 to 255."""
    shrinks = area(size) < area(size_of(photo))
    found = torch.where(shrinks, averaged(photo, size), interpolated(photo, size, "bicubic"))
    return found.round().clamp(0, 255)


def window(maps: Tensor, size: Size, margin: int = 0) -> Tensor:
    """The top left part, with a margin all round. Beyond the map, its border repeats."""
    for axis in (2, 3):
        places = torch.arange(size[axis - 2] + 2 * margin) - margin  # type: ignore[call-overload]
        maps = maps.index_select(axis, places.clamp(min=0).minimum(size_of(maps)[axis - 2] - 1))
    return maps


def rounded_up(size: Size, unit: int) -> Size:
    return (size + unit - 1) // unit * unit


def dilated(maps: Tensor, side: int) -> Tensor:
    maps = F.max_pool2d(maps, (side, 1), 1, (side // 2, 0))
    return F.max_pool2d(maps, (1, side), 1, (0, side // 2))


def spread(maps: Tensor, side: int) -> Tensor:
    return dilated(maps, side) + dilated(-maps, side)


def masked_median(maps: Tensor, mask: Tensor) -> Tensor:
    """N×1×1×1, of one channel."""
    ordered = torch.where(mask, maps, 1e30).flatten(1).sort(1).values
    count = mask.flatten(1).long().sum(1, keepdim=True)
    return ordered.gather(1, (count - 1).clamp(min=0) // 2)[..., None, None]
