"""The layered fusion module (section 3.3): a guided filter, then a two-stream U-Net."""

from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from crispdepth.ecfnet.maps import with_relief
from crispdepth.nn.layers import Head, conv, join, resize_like, shuffle

_WIDTHS = (16, 32, 48, 64)


def guided_filter(guide: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The guide's detail on the source's layout. The radius is a twelfth of the width, and ε is
    1e-12, which needs float64."""
    side = 2 * max(1, guide.shape[1] // 12) + 1

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (side, side))

    guide, source = guide.astype(np.float64), source.astype(np.float64)
    centre, level = mean(guide), mean(source)
    slope = (mean(guide * source) - centre * level) / ((mean(guide**2) - centre**2).clip(0) + 1e-12)
    return (mean(slope) * guide + mean(level - slope * centre)).astype(np.float32)


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        conv(inputs, outputs, 2 + stride, stride), nn.GroupNorm(4, outputs), nn.LeakyReLU(0.1)
    )


class Fusion(nn.Module):
    """One stream reads the map with the better layout, and one the maps with finer edges."""

    def __init__(self) -> None:
        super().__init__()
        self.layout, self.detail = (
            nn.ModuleList(_layer(inputs, width, 2) for inputs, width in pairwise((first, *_WIDTHS)))
            for first in (2, 4)
        )
        self.decoder = nn.ModuleList(
            _layer(deeper + 2 * width, width)
            for width, deeper in reversed(list(pairwise((*_WIDTHS, 0))))
        )
        self.head = Head(_WIDTHS[0], 4 * 3)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, layout: Tensor, detail: Tensor) -> Tensor:
        """Normalised maps whose sides 16 divides: one, and two that may hold finer edges. The
        result takes a share of each one's difference, and a small offset."""
        gaps = detail - layout
        first, second, levels = with_relief(layout), with_relief(4 * gaps), []
        for of_layout, of_detail in zip(self.layout, self.detail, strict=True):
            first, second = of_layout(first), of_detail(second)
            levels.append((first, second))
        running = self.decoder[0](join(*levels.pop()))
        for layer in self.decoder[1:]:
            running = layer(join(resize_like(running, levels[-1][0]), *levels.pop()))
        change = shuffle(self.head(running), 2)
        return layout + 0.1 * change[:, :1] + (change[:, 1:] * gaps).sum(1, keepdim=True)
