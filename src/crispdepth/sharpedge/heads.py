"""Small heads beside the depth: uncertainty, normals, saliency, and outlines in large photos."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.hub import SHIPPED_WIDTH
from crispdepth.nn.layers import (
    Head,
    Residual,
    Standardise,
    asinh,
    conv,
    join,
    shuffle,
    unshuffle,
    upsample,
)
from crispdepth.sharpedge.boundary import slopes
from crispdepth.sharpedge.postprocess import subject_map

_UNCERTAINTY_WIDTH, _USUAL_ERROR = 32, 0.08


def _shape(depth: Tensor) -> list[Tensor]:
    """How far log depth rises and falls around each cell."""
    return [asinh(20 * (F.max_pool2d(signed, 5, 1, 2) - signed)) for signed in (depth, -depth)]


class UncertaintyHead(nn.Module):
    """The log of the mean error in log depth, once its scale and range are fitted."""

    def __init__(self, deep: int, shallow: int, branches: int) -> None:
        super().__init__()
        self.deep, self.place = (
            conv(deep, _UNCERTAINTY_WIDTH, 1),
            conv(4 + branches, _UNCERTAINTY_WIDTH),
        )
        self.wide = nn.Sequential(
            Residual(_UNCERTAINTY_WIDTH),
            Residual(_UNCERTAINTY_WIDTH, 2),
            nn.ReLU(),
            Head(_UNCERTAINTY_WIDTH, 1, 1),
        )
        self.fine = nn.Sequential(conv(shallow + 3, 16, 1), nn.ReLU(), Head(16, 1, 1))

    def coarse(self, features: Tensor, depths: Tensor) -> Tensor:
        """At stride 16, from each branch's log depth. What is far from the mean errs most."""
        depths = depths.detach()
        depth = depths.mean(1, keepdim=True)
        place = 2 * (depth - depth.mean((2, 3), keepdim=True))
        cues = join(place, place.abs(), *_shape(depth), asinh(30 * (depths - depth)).abs())
        return self.wide(self.deep(features.detach()) + self.place(cues)) + math.log(_USUAL_ERROR)

    def detail(self, features: Tensor, depth: Tensor, uncertainty: Tensor) -> Tensor:
        """At stride 4, from the layout's `uncertainty`."""
        uncertainty = upsample(uncertainty.detach(), 4)
        cues = torch.cat([*_shape(depth.detach()), uncertainty - math.log(_USUAL_ERROR)], 1)
        return uncertainty + self.fine(join(features.detach(), cues.to(features.dtype)))


_DEEP, _FINE = 64, 32


class NormalHead(nn.Module):
    """Directions come from the deep features, and creases from the full-size stage's."""

    def __init__(self, deep: int, shallow: int) -> None:
        super().__init__()
        self.deep = nn.Sequential(conv(deep, _DEEP, 1), Residual(_DEEP), Residual(_DEEP, 2))
        self.narrow, self.shallow = conv(_DEEP, _FINE, 1), conv(shallow, _FINE, 1)
        self.slope = conv(2, _FINE)
        self.fine = nn.Sequential(Residual(_FINE, 2), Residual(_FINE), nn.ReLU())
        self.head, self.crease = Head(_FINE, 3, 1), nn.Linear(32, 3)
        nn.init.zeros_(self.crease.weight)

    def forward(self, deep: Tensor, shallow: Tensor, depth: Tensor, half: Tensor | None) -> Tensor:
        """N×3 unit vectors at stride 2, from features at strides 16, 4 and 2, and log depth."""
        maps = upsample(self.narrow(self.deep(deep).relu()), 4) + self.shallow(shallow)
        maps = self.fine(maps + self.slope(asinh(150 * slopes(depth.detach()))))
        normals = upsample(self.head(maps) + torch.tensor([0, 0, 1.0]).to(depth)[:, None, None], 2)
        if half is not None:
            normals = normals + 0.25 * self.crease(half.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return normals * (normals.square().sum(1, keepdim=True) + 1e-8).rsqrt()


class SaliencyPredictor(nn.Module):
    """A small head on the frozen trunk, so a photo with cached features costs little to label."""

    def __init__(self, trunk_width: int = SHIPPED_WIDTH) -> None:
        super().__init__()
        self.norm = Standardise(4 * trunk_width)
        self.layers = nn.Sequential(
            nn.Dropout2d(0.2),
            conv(4 * trunk_width, 48, 1),
            Residual(48),
            Residual(48, 3),
            nn.ReLU(),
            conv(48, 16),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """N×h×w×4C tokens to N×1×4h×4w logits."""
        return shuffle(self.layers(self.norm(tokens).permute(0, 3, 1, 2)), 4)

    def subject(self, tokens: Tensor) -> np.ndarray:
        """One photo's 4h×4w map from 0 to 1."""
        return subject_map(self(tokens)[0, 0].cpu().numpy())


_SURE = 6.0


class OutlineUpsampler(nn.Module):
    """Carries the foreground logit to a photo of up to twice the size. It sees no depth, so one set
    of weights serves every model."""

    def __init__(self) -> None:
        super().__init__()
        self.colour, self.belief = conv(3, 32, 2, 2), conv(4, 32)
        self.mix = conv(32, 32)
        self.down, self.agreement = conv(32, 64, 2, 2), conv(32, 64, 1)
        self.quarter = nn.Sequential(Residual(64), Residual(64, 2), nn.ReLU())
        self.up, self.lean = conv(64, 4 * 32, 1), conv(64, 32, 1)
        self.half_size = nn.Sequential(Residual(32), Residual(32), nn.ReLU())
        self.head = Head(32, 4, 1)

    def forward(self, photo: Tensor, foreground: Tensor) -> Tensor:
        """A better logit of the near side, from an enlarged one. Four divides both sizes.

        Two products do the work: how each colour goes with the side nearby, and that times the
        pixel's own colour.
        """
        foreground = unshuffle(foreground.clamp(-_SURE, _SURE), 2)
        colour = self.colour(photo)
        detail = colour - upsample(F.avg_pool2d(colour, 6, 2, 2, count_include_pad=False), 2)
        detail = 2 * detail / (detail.abs() + 0.15)
        belief = self.belief(foreground / 3).tanh()
        half = belief + self.mix(detail)
        agreement = 3 * F.avg_pool2d(detail * belief, 4, 2, 1)
        quarter = self.quarter(self.down(half.relu()) + self.agreement(agreement))
        half = half + shuffle(self.up(quarter), 2) + detail * upsample(self.lean(quarter), 2)
        return shuffle(foreground + 4 * self.head(self.half_size(half)), 2)
