"""A SharpEdge model from photos to depth: `sharpedge.inference` and `sharpedge.full_size`."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.export import sizes
from crispdepth.export.sky import settle_sky
from crispdepth.models.builtin import Effort
from crispdepth.models.folder import read_model, read_trunk
from crispdepth.models.graphs import GRAPHS
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.graph import Graph, blank_photos
from crispdepth.nn.grid import CELL
from crispdepth.sharpedge.full_size import GAP_RATE, GENTLE, LEEWAY, SMALL_GAP, STEEP
from crispdepth.sharpedge.graphs import EXAMPLE_GRID, Decode, Encode, Lay
from crispdepth.sharpedge.sky import BEYOND

_MOST_CLIMBS = 5


class WholeModel(Graph):
    AXES = ("NHW.",)

    def __init__(self, folder: Path, quality: str) -> None:
        super().__init__()
        config, network = read_model(folder)
        self.effort = Effort.of(config, quality)
        self.encode = Encode(read_trunk(folder, config))
        self.decode, self.lay = (each(network, config.trunk_width) for each in (Decode, Lay))
        self.climb = GRAPHS["outline"](WEIGHTS / "outline")

    def example(self) -> tuple[Tensor, ...]:
        return (blank_photos(*(8 * side for side in EXAMPLE_GRID)),)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        photo = image.permute(0, 3, 1, 2).float()
        size = sizes.size_of(photo)
        near, far, side, sky = self._look(photo, sizes.token_grid(size, self.effort.tokens))
        near, far = (sizes.interpolated(each, sizes.size_of(side)) for each in (near, far))
        share = self._near_share(photo, side, far - near)
        depth = (sizes.interpolated(far, size) + share * sizes.interpolated(near - far, size)).exp()
        if_near, if_far = (
            sizes.interpolated(each, size) for each in settle_sky(sky, side, near, far)
        )
        is_sky = torch.where(share > 0.5, if_near, if_far) > 0
        depth = torch.where(is_sky, BEYOND * depth.amax((2, 3), keepdim=True), depth)
        return (depth.flatten(0, 1),)

    def _look(self, photo: Tensor, grid: sizes.Size) -> tuple[Tensor, ...]:
        whole, working = (
            sizes.resized_photo(photo, grid * pixels).permute(0, 2, 3, 1)
            for pixels in (self.encode.trunk.patch, CELL)
        )
        found = self.decode(*self.encode(whole), working)
        layout, near, far, side, sky = (each[:, None] for each in found[:5])
        if self.effort.mirror:
            change = (self.lay(*self.encode(whole.flip(2)))[0][:, None].flip(3) - layout) / 2
            change = F.avg_pool2d(sizes.window(change, grid, 1), 3, 1)
            near, far = (each + sizes.interpolated(change, 4 * grid) for each in (near, far))
        return near, far, side, sky

    def _near_share(self, photo: Tensor, first: Tensor, gap: Tensor) -> Tensor:
        """A file has no branches. A climb that is not needed runs on a few pixels, to no effect."""
        size, working = sizes.size_of(photo), sizes.size_of(first)
        if not self.effort.climbs:
            return (sizes.interpolated(first, size) > 0).float()
        factor = (sizes.area(size) / sizes.area(working)).sqrt() / LEEWAY
        levels, side = [photo], first
        for _ in range(_MOST_CLIMBS - 1):
            halved = (sizes.size_of(levels[-1]) + 1) // 2
            levels.append(sizes.averaged(levels[-1], halved).round())
        for at in reversed(range(_MOST_CLIMBS)):
            is_needed = factor > 2**at
            reached = torch.where(is_needed, sizes.size_of(levels[at]), working)
            side = sizes.interpolated(side, reached)
            run = torch.where(is_needed, sizes.rounded_up(reached, 4), 16)
            pixels = sizes.window(levels[at], run, 4).permute(0, 2, 3, 1)
            (found,) = self.climb(pixels, sizes.window(side, run, 4).flatten(0, 1))
            side = torch.where(is_needed, sizes.window(found[:, None, 4:, 4:], reached), side)
        side = sizes.interpolated(side, size)
        share = sizes.interpolated(sizes.averaged(side, working) / GENTLE + 0.5, size).clamp(0, 1)
        small = (GAP_RATE * LEEWAY * factor).clamp(max=SMALL_GAP).float()
        doubt = ((sizes.spread(first, 3) < GENTLE) & (gap < small)).float()
        share = torch.where(sizes.interpolated(doubt, size) > 0.5, share, (share > 0.5).float())
        is_steep = (sizes.spread(side, 5) > STEEP) | (factor <= 1)
        return torch.where(is_steep, (side > 0).float(), share)
