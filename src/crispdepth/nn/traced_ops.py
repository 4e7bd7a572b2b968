"""`ops.Ops` on N×C×H×W tensors, whose sizes are known only when an exported file runs.

A size is a tensor of rows and columns, as int64.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.ops import Ops, Size

_ROUNDS, _JUMPS, _PYRAMID = 5, 10, 12


class TracedOps(Ops):
    """Each method does what `Ops` says."""

    xp = torch

    def size(self, values: Tensor) -> Size:
        return torch.stack([torch.as_tensor(length) for length in values.shape[2:]])

    def area(self, size: Size) -> Tensor:
        return size[0].double() * size[1].double()

    def floats(self, values: Tensor) -> Tensor:
        return values.float()

    def resize(self, values: Tensor, size: Size, mode: str = "bilinear") -> Tensor:
        if mode == "area":
            return _area_means(values, size)
        if mode != "nearest":
            return F.interpolate(values, (size[0], size[1]), mode=mode)
        for axis in (2, 3):
            length = size[axis - 2]
            places = (2 * torch.arange(length) + 1) * values.shape[axis] // (2 * length)
            values = values.index_select(axis, places)
        return values

    def source_positions(self, values: Tensor, size: Size) -> Tensor:
        ones = torch.ones_like(self.resize(values, size, "nearest"))
        ratio = self.size(values).float() / size.float()
        return torch.cat([(ones.cumsum(2 + axis) - 0.5) * ratio[axis] for axis in (0, 1)], 1)

    def put(self, values: Tensor, new: Tensor, mask: Tensor) -> Tensor:
        if values.dtype == torch.bool:  # ONNX Runtime cannot choose between masks
            return (new & mask) | (values & ~mask)
        return torch.where(mask, new.to(values.dtype), values)

    def exp(self, values: Tensor) -> Tensor:
        return values.exp()

    def dilate(self, values: Tensor, radius: int) -> Tensor:
        values = F.max_pool2d(values, (2 * radius + 1, 1), 1, (radius, 0))
        return F.max_pool2d(values, (1, 2 * radius + 1), 1, (0, radius))

    def local_range(self, values: Tensor, radius: int) -> Tensor:
        return self.dilate(values, radius) + self.dilate(-values, radius)

    def wide_range(self, values: Tensor) -> Tensor:
        """A window's size is fixed in the file, so the map is resized instead."""
        size = self.size(values)
        small = self.resize(values, (size * 200 // size.max()).clamp(min=1), "nearest")
        return self.resize(self.local_range(small, 8), size, "nearest")

    def box_mean(self, values: Tensor) -> Tensor:
        return F.avg_pool2d(window(values, self.size(values), 1), 3, 1)

    def planar_mean(self, values: Tensor, radius: int) -> Tensor:
        width = 2 * radius + 1
        for axis, kernel in ((2, (width, 1)), (3, (1, width))):
            last = self.size(values)[axis - 2] - 1
            places = torch.arange(last + width) - radius
            edge = places.clamp(min=0).minimum(last)
            mirrored = (2 * edge - places).clamp(min=0).minimum(last)
            padded = 2 * values.index_select(axis, edge) - values.index_select(axis, mirrored)
            values = F.avg_pool2d(padded, kernel, 1)
        return values

    def extremes(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        low, high = (self.maximum(torch.where(mask, sign * values, -1e38)) for sign in (-1, 1))
        return -low, high

    def maximum(self, values: Tensor) -> Tensor:
        return values.amax((2, 3), keepdim=True)

    def median(self, values: Tensor, mask: Tensor, default: float) -> Tensor:
        ordered = torch.where(mask, values, 1e30).flatten(1).sort(1).values
        count = mask.flatten(1).long().sum(1, keepdim=True)
        middle = ordered.gather(1, (count - 1).clamp(min=0) // 2)
        return torch.where(count > 0, middle, default)[..., None, None]

    def largest(self, values: Tensor) -> Tensor:
        ordered = values.flatten(1).sort(1, descending=True).values
        return values >= ordered[:, self.size(values).max() - 1][:, None, None, None]

    def patch_means(self, values: Tensor, mask: Tensor) -> Tensor:
        root, flat = _patches(mask), values.flatten(1)
        sums, counts = (
            torch.zeros_like(flat).scatter_add(1, root, terms).gather(1, root)
            for terms in (flat, torch.ones_like(flat))
        )
        return (sums / counts).reshape_as(values)


TRACED = TracedOps()


def resized_photo(photo: Tensor, size: Size) -> Tensor:
    """As `grid.resize_photo`, for floats from 0 to 255."""
    shrinks = TRACED.area(size) < TRACED.area(TRACED.size(photo))
    smaller, larger = (TRACED.resize(photo, size, mode) for mode in ("area", "bicubic"))
    return torch.where(shrinks, smaller, larger).round().clamp(0, 255)


def _area_means(maps: Tensor, size: Size) -> Tensor:
    """Means over areas, from running sums."""
    for axis, shape in ((2, (-1, 1)), (3, (-1,))):
        old, new = maps.shape[axis], size[axis - 2]
        step = old / new.double()
        borders = torch.arange(new + 1).double() * step
        cells = borders.floor().long().minimum(TRACED.size(maps)[axis - 2] - 1)
        beyond = (cells + 1 - borders).float().reshape(shape)
        sums = maps.cumsum(axis).index_select(axis, cells) - beyond * maps.index_select(axis, cells)
        maps = (sums[:, :, 1:] - sums[:, :, :-1]) if axis == 2 else (sums[..., 1:] - sums[..., :-1])
        maps = maps / step.float()
    return maps


def window(maps: Tensor, size: Size, margin: int = 0) -> Tensor:
    """The top left part, with a margin all round. Beyond the map, its border repeats."""
    for axis in (2, 3):
        places = torch.arange(size[axis - 2] + 2 * margin) - margin
        maps = maps.index_select(axis, places.clamp(min=0).minimum(TRACED.size(maps)[axis - 2] - 1))
    return maps


def rounded_up(size: Size, unit: int) -> Size:
    """To a multiple of `unit`."""
    return (size + unit - 1) // unit * unit


def filled(log_depth: Tensor, known: Tensor) -> Tensor:
    """N×1×H×W, with what is not `known` filled from a pyramid of what is."""
    pyramid = [torch.cat([log_depth * known.float(), known.float()], 1)]
    for _ in range(_PYRAMID):
        even = rounded_up(TRACED.size(pyramid[-1]), 2)
        pyramid.append(F.avg_pool2d(window(pyramid[-1], even), 2))
    log_depth = pyramid[-1][:, :1]
    for level in reversed(pyramid):
        total, share = level[:, :1], level[:, 1:]
        wider = TRACED.resize(log_depth, TRACED.size(level))
        log_depth = torch.where(share > 0, total / share.clamp(min=1e-20), wider)
    return log_depth


def _patches(mask: Tensor) -> Tensor:
    """N×HW: for each pixel, the last pixel of its connected patch (Shiloach and Vishkin 1982)."""
    inside = mask.flatten(1)
    root = torch.ones_like(inside, dtype=torch.long).cumsum(1) - 1
    for _ in range(_ROUNDS):
        around = TRACED.dilate(torch.where(inside, root, 0).float().reshape_as(mask), 1).flatten(1)
        root = root.scatter_reduce(1, root, torch.where(inside, around.long(), 0), "amax")
        for _ in range(_JUMPS):
            root = root.gather(1, root)
    return root
