"""`snap` from a photo and a map to depth: `snap.levels` and `snap.inference`.

It departs in three ways. Holes are filled from a pyramid, the whole photo judges whether the map
was averaged, and the photos of a batch share the sizes on the way up.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.export import sizes
from crispdepth.models.graphs import GRAPHS
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.graph import Graph, blank_photos
from crispdepth.snap import inference, levels

_MOST_CLIMBS, _PYRAMID = 2, 12


class WholeSnap(Graph):
    AXES = ("NHW.", "Nhw")

    def __init__(self, is_disparity: bool) -> None:
        super().__init__()
        self.choose, self.sign = GRAPHS["snap"](WEIGHTS / "snap"), -1 if is_disparity else 1

    def example(self) -> tuple[Tensor, ...]:
        return blank_photos(52, 68), torch.arange(1.0, 2 * 13 * 17 + 1).reshape(2, 13, 17)

    def forward(self, image: Tensor, coarse: Tensor) -> tuple[Tensor]:
        photo, values = image.permute(0, 3, 1, 2).float(), coarse[:, None]
        known = (values.abs() < 1e38) & (values > (0 if self.sign > 0 else -1e38))
        low = torch.where(known, values, 1e38).amin((2, 3), keepdim=True)
        high = torch.where(known, values, -1e38).amax((2, 3), keepdim=True)
        values = torch.where(known, values, low)
        if self.sign > 0:
            middle = sizes.masked_median(values, known)
            level = (values / middle).log()
            inner = level.clamp(-levels.PLAIN, levels.PLAIN)
            level = self._climbed(
                photo, inner + level.sign() * (level - inner).abs().log1p(), known
            )
            inner = level.clamp(-levels.PLAIN, levels.PLAIN)
            found = (inner + level.sign() * (level - inner).abs().expm1()).exp() * middle
        else:
            span = (high - low).clamp(min=1e-30)
            level = self._climbed(photo, -((values - low) / span + levels.FAR).log(), known)
            found = ((-level).exp() - levels.FAR) * span + low
        kept = sizes.nearest(known.float(), sizes.size_of(photo)) > 0
        return (torch.where(kept, found.maximum(low).minimum(high), torch.nan).flatten(0, 1),)

    def _climbed(self, photo: Tensor, level: Tensor, known: Tensor) -> Tensor:
        size, own, level = sizes.size_of(photo), sizes.size_of(level), _filled(level, known)
        softness = _step_width(level) * (sizes.area(size) / sizes.area(own)).sqrt()
        shrink = (
            (sizes.area(size) / inference.LEAST_PIXELS).sqrt().minimum(softness / inference.SOFTEST)
        )
        climbs = (shrink > inference.WORTH_A_PASS).double() + (shrink > inference.CLIMB).double()

        def reached(done: int) -> sizes.Size:
            left = (climbs - done).clamp(min=0) / climbs.clamp(min=1)
            return (size / (shrink.log() * left).exp()).round().long().clamp(min=1)

        first = reached(0)
        own = torch.where(sizes.area(own) > sizes.area(first), first, own)
        level, holes = (sizes.nearest(each, own) for each in (level, 1 - known.float()))
        plain = torch.zeros_like(level[..., :1, :1])
        _, logit = self._pass(photo, level, holes, first, plain)
        is_averaged = (logit > 0) & (sizes.area(own) < sizes.area(first))
        level, _ = self._pass(photo, level, holes, first, is_averaged.float())
        for done in range(1, _MOST_CLIMBS + 1):  # one that is not needed runs on a few pixels
            run = torch.where(climbs >= done, reached(done), 16)
            found, _ = self._pass(photo, level, plain, run, plain)
            found, level = (sizes.nearest(each, reached(done)) for each in (found, level))
            level = torch.where(climbs >= done, found, level)
        return level

    def _pass(
        self, photo: Tensor, level: Tensor, holes: Tensor, size: sizes.Size, averaged: Tensor
    ) -> tuple[Tensor, Tensor]:
        smooth = self.sign * sizes.interpolated((self.sign * level).exp(), size).log()
        ringing = sizes.interpolated(level, size, "bicubic") - sizes.interpolated(level, size)
        ones, ratio = torch.ones_like(smooth), sizes.size_of(level).float() / size.float()
        cells = torch.cat([(ones.cumsum(2 + at) - 0.5) * ratio[at] for at in (0, 1)], 1)
        zero = torch.zeros_like(averaged)
        about = torch.cat([zero - (ratio[0] * ratio[1]).log2() / 2, zero + self.sign], 1)
        blocks, holes = (sizes.nearest(each, size) for each in (level, holes))
        pixels, *maps = (
            sizes.window(each, sizes.rounded_up(size, levels.STRIDE))
            for each in (sizes.resized_photo(photo, size), smooth, blocks, ringing, holes, cells)
        )
        found, logit = self.choose(pixels.permute(0, 2, 3, 1), *maps, about, averaged)
        limit = inference.LEEWAY * _departure_from_plane(smooth)
        return sizes.window(found, size).maximum(smooth - limit).minimum(smooth + limit), logit


def _step_width(level: Tensor) -> Tensor:
    """The mean over the batch. The wide window has a fixed radius in a resized map."""
    size, slope = sizes.size_of(level), sizes.spread(level, 3)
    small = (size * 200 // size.max()).clamp(min=1)
    heights = sizes.nearest(sizes.spread(sizes.nearest(level, small), 17), size)
    least = slope.flatten(1).sort(1, descending=True).values[:, size.max() - 1]
    steepest = slope >= least[:, None, None, None]
    return sizes.masked_median(2 * heights / (slope + 1e-6), steepest).mean().double()


def _filled(level: Tensor, known: Tensor) -> Tensor:
    pyramid = [torch.cat([level * known.float(), known.float()], 1)]
    for _ in range(_PYRAMID):
        even = sizes.rounded_up(sizes.size_of(pyramid[-1]), 2)
        pyramid.append(F.avg_pool2d(sizes.window(pyramid[-1], even), 2))
    level = pyramid[-1][:, :1]
    for each in reversed(pyramid):
        total, share = each[:, :1], each[:, 1:]
        wider = sizes.interpolated(level, sizes.size_of(each))
        level = torch.where(share > 0, total / share.clamp(min=1e-20), wider)
    return level


def _departure_from_plane(level: Tensor) -> Tensor:
    radius, side = inference.PLANE_RADIUS, 2 * inference.PLANE_RADIUS + 1
    values = mean = torch.cat([level, -level], 1).exp()
    for axis, kernel in ((2, (side, 1)), (3, (1, side))):
        last = sizes.size_of(level)[axis - 2] - 1
        places = torch.arange(last + side) - radius  # type: ignore[call-overload]
        edge = places.clamp(min=0).minimum(last)
        mirrored = (2 * edge - places).clamp(min=0).minimum(last)
        mean = F.avg_pool2d(
            2 * mean.index_select(axis, edge) - mean.index_select(axis, mirrored), kernel, 1
        )
    return sizes.dilated((mean / values - 1).abs(), side).amin(1, keepdim=True)
