"""Predict the depth's error, which the paper does not. No gradient goes back into the network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import Head, Residual, asinh, conv, enlarge, join

_WIDTH, _USUAL = 32, 0.08


def _shape(depth: Tensor) -> list[Tensor]:
    """How far log depth rises and falls around each cell."""
    return [asinh(20 * (F.max_pool2d(each, 5, 1, 2) - each)) for each in (depth, -depth)]


class Doubt(nn.Module):
    """The log of the mean error in log depth, once its scale and range are fitted."""

    def __init__(self, deep: int, shallow: int, branches: int) -> None:
        super().__init__()
        self.deep, self.place = conv(deep, _WIDTH, 1), conv(4 + branches, _WIDTH)
        self.wide = nn.Sequential(
            Residual(_WIDTH), Residual(_WIDTH, 2), nn.ReLU(), Head(_WIDTH, 1, 1)
        )
        self.fine = nn.Sequential(conv(shallow + 3, 16, 1), nn.ReLU(), Head(16, 1, 1))

    def layout(self, features: Tensor, depths: Tensor) -> Tensor:
        """At stride 16, from each branch's log depth. What is far from the mean errs most."""
        depths = depths.detach()
        depth = depths.mean(1, keepdim=True)
        place = 2 * (depth - depth.mean((2, 3), keepdim=True))
        cues = join(place, place.abs(), *_shape(depth), asinh(30 * (depths - depth)).abs())
        return self.wide(self.deep(features.detach()) + self.place(cues)) + math.log(_USUAL)

    def detail(self, features: Tensor, depth: Tensor, doubt: Tensor) -> Tensor:
        """At stride 4, from the layout's `doubt`."""
        doubt = enlarge(doubt.detach(), 4)
        cues = torch.cat([*_shape(depth.detach()), doubt - math.log(_USUAL)], 1)
        return doubt + self.fine(join(features.detach(), cues.to(features.dtype)))
