"""Trap attention, after Ning and Gan 2023: fixed periodic masks stand in for an attention map."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import ChannelNorm, Head, conv, shuffle, upsample
from crispdepth.sharpedge.decoders.base import CoarseOutput, Decoder
from crispdepth.sharpedge.design import Widths


def trap_interpolation(maps: Tensor) -> Tensor:
    """Twice the size. Each value is copied to four cells, and each one's trap keeps or drops it."""
    sine, cosine = maps.detach().sin().abs(), maps.detach().cos().abs()
    traps = sine, 2 * sine * cosine, cosine, sine**2
    return shuffle(torch.cat([maps * (trap > 0.5) for trap in traps], 1), 2)


class TrapBlock(nn.Module):
    """A wide depth-wise convolution, the traps over 2×2 cells, and an MLP."""

    def __init__(self, width: int, outputs: int, traps: bool = True) -> None:
        super().__init__()
        self.wide = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.gather = (
            nn.Sequential(
                ChannelNorm(4 * width), nn.Conv2d(4 * width, width, 3, 1, 1, groups=width)
            )
            if traps
            else None
        )
        self.mlp = nn.Sequential(
            ChannelNorm(width), conv(width, 2 * width, 1), nn.GELU(), conv(2 * width, outputs, 1)
        )

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps + self.wide(maps)
        if self.gather is not None:
            maps = maps + self.gather(trap_interpolation(F.pixel_unshuffle(maps, 2)))
        mixed = self.mlp(maps)
        return mixed + maps if mixed.shape == maps.shape else mixed


class TrapDecoder(Decoder):
    """Each block's output is enlarged by the traps and added to the next level. A last block joins
    all sizes."""

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths)
        outputs = (widths[1], widths[1], widths[3], widths[3])
        self.blocks = nn.ModuleList(map(TrapBlock, widths, outputs, (False, True, True, True)))
        self.narrow = conv(widths[1], widths[2], 1)
        self.norm = ChannelNorm(widths[1])
        self.joined = nn.Sequential(ChannelNorm(widths[2]), conv(widths[2], widths[3], 1))
        self.last = nn.Sequential(TrapBlock(widths[3], widths[3]), ChannelNorm(widths[3]))
        self.detail_head = Head(widths[3], 1)

    def coarse(self, levels: list[Tensor]) -> CoarseOutput:
        deep = self.blocks[0](levels[0])
        features = self.norm(
            self.blocks[1](levels[1] + trap_interpolation(deep)) + upsample(deep, 2)
        )
        return CoarseOutput(features, *self.coarse_head(features).chunk(2, 1))

    def detail(self, levels: list[Tensor], coarse: CoarseOutput) -> tuple[Tensor, Tensor]:
        deep = self.narrow(coarse.features)
        eighth = self.blocks[2](levels[0] + trap_interpolation(deep))
        quarter = self.blocks[3](levels[1] + trap_interpolation(eighth))
        features = self.last(quarter + upsample(eighth, 2) + upsample(self.joined(deep), 4))
        return features, upsample(coarse.depth, 4) + 0.25 * self.detail_head(features)
