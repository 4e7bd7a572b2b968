"""Structured masking (section 3.4.2), a task that only training has.

A second encoder-decoder rebuilds hidden depth. It reads true depth, so features flow only from a
branch into it, and the branch learns through the gradients that flow back.
"""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import Residual, conv, join, upsample
from crispdepth.nn.losses import weighted_mean
from crispdepth.sharpedge.decoders import DECODERS
from crispdepth.sharpedge.design import Design

MASKINGS = ("none", "structured", "random")
_RADIUS, _BLOCK, _RANDOM_SHARE = 6, 16, 0.15


def structured_mask(saliency: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """What is salient and close to a depth edge."""
    square = np.ones((2 * _RADIUS + 1,) * 2, np.uint8)
    return (cv2.dilate(edges.astype(np.uint8), square) > 0) & (saliency > 0.5)


def random_mask(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Blocks, as a masked autoencoder hides them."""
    blocks = rng.random([side // _BLOCK for side in shape]) < _RANDOM_SHARE
    return blocks.repeat(_BLOCK, 0).repeat(_BLOCK, 1)


class Reconstructor(nn.Module):
    """It has a branch's four levels and its decoder. Each level is joined with the branch's own."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        widths = design.widths[::-1]
        self.stages = nn.ModuleList(
            nn.Sequential(conv(inputs, width, stride, stride), Residual(width))
            for inputs, width, stride in zip((2, *widths), widths, (4, 2, 2, 2), strict=False)
        )
        self.links = nn.ModuleList(conv(2 * width, width, 1) for width in widths)
        self.decoder = DECODERS[design.decoder](design.widths)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, log_depth: Tensor, shown: Tensor, branch: list[Tensor]) -> Tensor:
        """The whole level map, from the part that is `shown` and a branch's levels."""
        middle = weighted_mean(log_depth, shown)
        seen = (log_depth - middle) * shown
        total, share = F.avg_pool2d(F.avg_pool2d(join(seen, shown), 4), 7, 1, 3).chunk(2, 1)
        maps, levels = join(4 * seen, 1 - shown), []
        for stage, link, other in zip(self.stages, self.links, branch[::-1], strict=True):
            maps = link(join(stage(maps), other))
            levels.append(maps)
        coarse = self.decoder.coarse([levels[3], levels[2]])
        change = self.decoder.detail([levels[1], levels[0]], coarse)[1]
        return middle + upsample(total / (share + 0.01) + change, 4)


def reconstruction_loss(
    reconstructor: nn.Module, branch: list[Tensor], log_depth: Tensor, known: Tensor, hidden: Tensor
) -> Tensor:
    """Eq. 2: the mean squared error on the hidden pixels."""
    error = reconstructor(log_depth, known * (1 - hidden), branch) - log_depth
    return weighted_mean(error**2, known * hidden).mean()
