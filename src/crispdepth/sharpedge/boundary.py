"""The full-size stage, which the paper lacks: each pixel chooses the near or the far surface.

Enlarging a coarse map, or regressing at full size, spreads a step over several pixels. Here two
smooth surfaces are predicted, and a sharp boundary between them. Both surfaces are mixtures of the
coarse map's own values nearby, so neither can overshoot it.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import (
    Head,
    Residual,
    asinh,
    box_means,
    colour_vote,
    conv,
    join,
    local_extremes,
    shuffle,
    unflatten_like,
    unshuffle,
    upsample,
    upsample_flat,
)

_GROWTH = (1, 1, 2)  # windows of radius 1, 2 and 4 coarse cells


class Surfaces(NamedTuple):
    """The boundary head's N×1 maps."""

    near: Tensor
    """Log depth at stride 4."""
    far: Tensor
    foreground: Tensor
    """A full-size logit, positive where the pixel belongs to the near surface."""
    first_logit: Tensor
    """The estimate that `foreground` refines."""
    sky: Tensor
    """A full-size logit."""
    features: tuple[Tensor, ...] = ()
    """The stage's own, at strides 4 and 2."""
    apart: tuple[Tensor, Tensor] | None = None
    """The two surfaces before they merge, in a head that merges them."""
    edge: Tensor | None = None
    """The logit, at stride 4, that a step drawn there is a true one."""

    def compose(self, is_near: Tensor) -> Tensor:
        """Full-size log depth. `is_near` is 0 or 1."""
        return upsample(self.far, 4).lerp(upsample(self.near, 4), is_near)


def without_boundaries(depth: Tensor, sky: Tensor) -> Surfaces:
    """For a network that lacks this stage: both surfaces are the coarse map."""
    sky = upsample(sky, 4)
    return Surfaces(depth, depth, torch.zeros_like(sky), torch.zeros_like(sky), sky)


class BoundaryHead(nn.Module):
    """Two surfaces and the boundary between them. It works in 2×2 blocks at half size, for
    speed."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.photo = conv(24, 32)
        self.down = conv(32, 48, 2, 2)
        self.features, self.shape = conv(features, 48, 1), conv(10, 48)
        self.quarter = nn.Sequential(Residual(48), Residual(48, 2), Residual(48), nn.ReLU())
        self.mixtures = Head(48, 2 * (1 + len(_GROWTH)), 1)
        self.up = conv(48, 4 * 32, 1)
        self.half_size = nn.Sequential(Residual(32), nn.ReLU())
        self.first_head = conv(32, 4, 1)
        self.votes = conv(8, 32)
        self.second = nn.Sequential(Residual(32), nn.ReLU())
        self.head = Head(32, 8, 1)

    def extremes(self, depth: Tensor) -> tuple[Tensor, Tensor]:
        """How far log depth falls and rises within each window: N×3×H×W, twice."""
        return local_extremes(depth, _GROWTH)

    def forward(
        self,
        photo: Tensor,
        depth: Tensor,
        features: Tensor,
        sky: Tensor,
        reach: tuple[float, ...] = (0.0,),
    ) -> Surfaces:
        """The photo is N×3×H×W. Log depth, features and the sky's logit are at stride 4.

        `reach` is added to the mixtures' logits: for the cell itself, then each wider window.
        """
        lower, higher = self.extremes(depth)
        with torch.no_grad():
            nearness = (higher + 0.003) / (higher - lower + 0.006)
            bend = F.avg_pool2d(F.pad(depth, (1, 1, 1, 1), "replicate"), 3, 1) - depth
            shape = join(*(asinh(20 * cue) for cue in (lower, higher, 4 * bend)), 4 * nearness - 2)
            colours = photo.flatten(2)
            cues = [
                asinh(8 * (colours - upsample_flat(box_means(photo, 3, 4, 4), 4))),
                colour_vote(photo, upsample_flat(nearness[:, 1:2], 4), 4, 2).flatten(2),
                colours.mean(1, keepdim=True),
                colours[:, :1] - colours[:, 2:],
            ]
            pixels = unshuffle(unflatten_like(torch.cat(cues, 1), photo), 2)

        half = self.photo(pixels)
        quarter = self.quarter(self.down(half.relu()) + self.features(features) + self.shape(shape))
        lean = depth.new_tensor(reach)[:, None, None]
        to_near, to_far = (
            (mixture + lean).softmax(1)[:, 1:] for mixture in self.mixtures(quarter).chunk(2, 1)
        )
        near = depth + (to_near * lower).sum(1, keepdim=True)
        far = depth + (to_far * higher).sum(1, keepdim=True)

        half = self.half_size(half + shuffle(self.up(quarter), 2))
        first = self.first_head(half)
        first, belief = (
            shuffle(blocks, 2).flatten(2) for blocks in (first, first.detach().sigmoid())
        )
        cues = [colour_vote(photo, belief, 2, 2).flatten(2), 2 * belief - 1]
        votes = unshuffle(unflatten_like(torch.cat(cues, 1), photo), 2)
        half = self.second(half + self.votes(votes))
        change = shuffle(2 * self.head(half), 2).flatten(2)
        foreground, sky = first + change[:, :1], upsample_flat(sky, 4) + change[:, 1:]
        foreground, first, sky = (unflatten_like(flat, photo) for flat in (foreground, first, sky))
        return Surfaces(near, far, foreground, first, sky, (quarter, half))


_AXES = ((0, 1), (1, 0), (1, 1), (1, -1))
_RING = (*_AXES, *((-down, -across) for down, across in _AXES))
_RADII = (1, 2, 4)
_PLANE_CELLS, _GENTLE_SLOPE = 13, 0.01
_USUAL_BUMP, _OUTSIDE = 0.01, 100.0
EDGE_BELIEF = (0.2, 0.4)
"""The probabilities of a true edge between which a low step opens, from none to its full height."""
TALL_STEP = (0.08, 0.18)
"""The gaps in log depth between which a step opens anyway, since a ramp would fly."""


def _kernels(taps: list[dict[tuple[int, int], float]], like: Tensor) -> Tensor:
    """One 3×3 kernel for each set of weights by offset."""
    offsets = (-1, 0, 1)
    return like.new_tensor(
        [[[[kernel.get((y, x), 0) for x in offsets] for y in offsets]] for kernel in taps]
    )


def _padded(maps: Tensor, cells: int) -> Tensor:
    return F.pad(maps, (cells,) * 4, "replicate")


def slopes(depth: Tensor) -> Tensor:
    """N×1×H×W to its change per cell, down and across: N×2×H×W."""
    taps = [{(y, x): 0.5, (-y, -x): -0.5} for y, x in ((1, 0), (0, 1))]
    with torch.autocast(depth.device.type, enabled=False):
        return F.conv2d(_padded(depth, 1), _kernels(taps, depth))


def planar_extremes(depth: Tensor) -> tuple[Tensor, Tensor]:
    """How far log depth falls below the local plane, and rises above it, within each radius.

    The plane's slope is a mean that favours gentle slopes, so a step does not tilt it.
    """
    with torch.no_grad():
        slope = slopes(depth)
        weight = 1 / (1 + (slope / _GENTLE_SLOPE).square().sum(1, keepdim=True))
        means = box_means(torch.cat([slope * weight, weight], 1), 3, _PLANE_CELLS, 1)
        rise = F.conv2d(means[:, :2] / means[:, 2:], depth.new_tensor(_RING)[..., None, None])
    differences = _kernels([{offset: 1, (0, 0): -1} for offset in _RING], depth)
    lower, higher = [torch.zeros_like(depth)], [torch.zeros_like(depth)]
    for radius in _RADII:
        ring = F.conv2d(_padded(depth, radius), differences, dilation=radius) - radius * rise
        lower.append(lower[-1].minimum(ring.amin(1, keepdim=True)))
        higher.append(higher[-1].maximum(ring.amax(1, keepdim=True)))
    return torch.cat(lower[1:], 1), torch.cat(higher[1:], 1)


def flatten_bumps(surface: Tensor, bumps: Tensor) -> Tensor:
    """Diffuse second differences that are smaller than `bumps`, which has a map for each radius.

    A plane has none, and those across a step or the border are too large to count.
    """
    bends = _kernels([{(y, x): 1, (-y, -x): 1, (0, 0): -2} for y, x in _AXES], surface)
    for radius, bump in zip(_RADII[::-1], bumps.chunk(len(_RADII), 1), strict=True):
        bend = F.conv2d(F.pad(surface, (radius,) * 4, value=_OUTSIDE), bends, dilation=radius)
        surface = surface + (bend / (1 + (bend / bump).square())).mean(1, keepdim=True) / 3
    return surface


def _ramp(values: Tensor, ends: tuple[float, float]) -> Tensor:
    return (values - ends[0]) / (ends[1] - ends[0])


class PlanarBoundaryHead(BoundaryHead):
    """The boundary head of format version 2. It adds four things.

    - The surfaces are extremes about a local plane, so a slope opens no gap between them.
    - They may leave the coarse map's range, for a thin thing or a hole that the map lacks.
    - They are smoothed in a way that leaves planes and steps as they are.
    - A low step is drawn only where the network believes in it. Elsewhere the surfaces merge.
    """

    def __init__(self, features: int) -> None:
        super().__init__(features)
        self.surface_head = Head(48, 2 + len(_RADII), 1)
        self.edge_features, self.edge_detail = conv(48, 16, 1), conv(32, 16, 2, 2)
        self.edge_cues = conv(3, 16)
        self.edge_head = nn.Sequential(nn.ReLU(), conv(16, 16), nn.ReLU(), Head(16, 1, 1))

    def extremes(self, depth: Tensor) -> tuple[Tensor, Tensor]:
        """About a local plane."""
        with torch.autocast(depth.device.type, enabled=False):
            return planar_extremes(depth)

    def forward(
        self,
        photo: Tensor,
        depth: Tensor,
        features: Tensor,
        sky: Tensor,
        reach: tuple[float, ...] = (0.0,),
    ) -> Surfaces:
        """`reach` is not used: this head predicts as it trains."""
        first = super().forward(photo, depth, features, sky)
        quarter, half = first.features
        settings = self.surface_head(quarter)
        beyond = 0.5 * F.softplus(2 * settings[:, :2] - 5)
        bumps = _USUAL_BUMP * (3 * settings[:, 2:].tanh()).exp()
        with torch.autocast(depth.device.type, enabled=False):
            near = flatten_bumps(first.near - beyond[:, :1], bumps)
            far = flatten_bumps(first.far + beyond[:, 1:], bumps)
            gap, cells = (far - near).detach(), unshuffle(first.foreground.detach(), 4).sigmoid()
            share = cells.mean(1, keepdim=True)
            cues = join(
                2 * share - 1, 8 * (cells * (1 - cells)).mean(1, keepdim=True), asinh(20 * gap)
            )
            share = box_means(_padded(share, 1), 1, 3, 1)[..., 1:-1, 1:-1]
        edge = self.edge_head(
            self.edge_features(quarter) + self.edge_detail(half) + self.edge_cues(cues)
        )
        belief = _ramp(edge.detach().sigmoid(), EDGE_BELIEF)
        opened = belief.maximum(_ramp(gap, TALL_STEP)).clamp(0, 1)
        merged = far + share * (near - far)
        return first._replace(
            near=merged + opened * (near - merged),
            far=merged + opened * (far - merged),
            apart=(near, far),
            edge=edge,
        )
