"""The full-size stage, which the paper lacks: each pixel chooses the near or the far surface.

Enlarging a coarse map, or regressing at full size, spreads a step over several pixels. Here two
smooth surfaces are predicted, and a sharp boundary between them. Both surfaces are mixtures of the
coarse map's own values nearby, so neither can overshoot it.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.colour import colour_vote
from crispdepth.nn.layers import (
    Head,
    Residual,
    asinh,
    box_means,
    conv,
    enlarge,
    enlarge_rows,
    from_rows,
    join,
    shuffle,
    unshuffle,
)

_GROWTH = (1, 1, 2)  # windows of radius 1, 2 and 4 coarse cells


class Surfaces(NamedTuple):
    near: Tensor
    """Log depth at stride 4."""
    far: Tensor
    side: Tensor
    """A full-size logit, positive where the pixel belongs to the near surface."""
    first_side: Tensor
    """The estimate that `side` refines."""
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
        return enlarge(self.far, 4).lerp(enlarge(self.near, 4), is_near)


def without_steps(depth: Tensor, sky: Tensor) -> Surfaces:
    """For a network that lacks this stage: both surfaces are the coarse map."""
    sky = enlarge(sky, 4)
    return Surfaces(depth, depth, torch.zeros_like(sky), torch.zeros_like(sky), sky)


def _running_maxima(depth: Tensor) -> Tensor:
    maxima = [depth]
    for radius in _GROWTH:
        maxima.append(F.max_pool2d(maxima[-1], 2 * radius + 1, 1, radius))
    return torch.cat(maxima[1:], 1)


class StepStage(nn.Module):
    """Full-size maps are handled as 2×2 blocks at half size, which costs far less."""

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
        return -_running_maxima(-depth) - depth, _running_maxima(depth) - depth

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
            shape = join(
                *(asinh(20 * each) for each in (lower, higher, 4 * bend)), 4 * nearness - 2
            )
            colours = photo.flatten(2)
            cues = [
                asinh(8 * (colours - enlarge_rows(box_means(photo, 3, 4, 4), 4))),
                colour_vote(photo, enlarge_rows(nearness[:, 1:2], 4), 4, 2).flatten(2),
                colours.mean(1, keepdim=True),
                colours[:, :1] - colours[:, 2:],
            ]
            pixels = unshuffle(from_rows(torch.cat(cues, 1), photo), 2)

        half = self.photo(pixels)
        quarter = self.quarter(self.down(half.relu()) + self.features(features) + self.shape(shape))
        lean = depth.new_tensor(reach)[:, None, None]
        to_near, to_far = (
            (each + lean).softmax(1)[:, 1:] for each in self.mixtures(quarter).chunk(2, 1)
        )
        near = depth + (to_near * lower).sum(1, keepdim=True)
        far = depth + (to_far * higher).sum(1, keepdim=True)

        half = self.half_size(half + shuffle(self.up(quarter), 2))
        first = self.first_head(half)
        first, belief = (shuffle(each, 2).flatten(2) for each in (first, first.detach().sigmoid()))
        cues = [colour_vote(photo, belief, 2, 2).flatten(2), 2 * belief - 1]
        votes = unshuffle(from_rows(torch.cat(cues, 1), photo), 2)
        half = self.second(half + self.votes(votes))
        change = shuffle(2 * self.head(half), 2).flatten(2)
        side, sky = first + change[:, :1], enlarge_rows(sky, 4) + change[:, 1:]
        side, first, sky = (from_rows(each, photo) for each in (side, first, sky))
        return Surfaces(near, far, side, first, sky, (quarter, half))
