"""The depth consistency module (section 3.4)."""

import torch
from torch import Tensor, nn

from crispdepth.ecfnet.maps import with_relief
from crispdepth.nn.layers import Head, conv, join

_WIDTH = 16


class _InstanceNorm(nn.Module):
    """torch's own is several times slower in the channels-last layout."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, maps: Tensor) -> Tensor:
        centred = maps.permute(0, 2, 3, 1)
        centred = centred - centred.mean((1, 2), keepdim=True)
        gain = self.weight * ((centred * centred).mean((1, 2), keepdim=True) + 1e-5).rsqrt()
        return (centred * gain.to(maps.dtype) + self.bias.to(maps.dtype)).permute(0, 3, 1, 2)


def _normed(layer: nn.Module, width: int) -> nn.Sequential:
    return nn.Sequential(layer, _InstanceNorm(width), nn.ReLU())


class Consistency(nn.Module):
    """Two strided convolutions, five residual blocks, and two transposed ones with skips."""

    def __init__(self) -> None:
        super().__init__()
        self.to_half = _normed(conv(4, _WIDTH, 4, 2), _WIDTH)
        self.to_quarter = _normed(conv(_WIDTH, 2 * _WIDTH, 4, 2), 2 * _WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                _normed(conv(2 * _WIDTH, 2 * _WIDTH, dilation=gap), 2 * _WIDTH),
                conv(2 * _WIDTH, 2 * _WIDTH),
            )
            for gap in (1, 2, 4, 2, 1)
        )
        self.from_quarter = _normed(nn.ConvTranspose2d(4 * _WIDTH, _WIDTH, 4, 2, 1), _WIDTH)
        self.from_half = nn.Sequential(nn.ConvTranspose2d(2 * _WIDTH, 8, 4, 2, 1), nn.ReLU())
        self.head = Head(8, 2, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, depth: Tensor, reference: Tensor) -> Tensor:
        """Eq. 1: `depth` plus a residual that brings it to the layout of `reference`."""
        gap = reference - depth
        half = self.to_half(join(with_relief(depth), with_relief(4 * gap)))
        running = quarter = self.to_quarter(half)
        for block in self.blocks:
            running = running + block(running)
        full = self.from_half(join(self.from_quarter(join(running, quarter)), half))
        offset, share = self.head(full).chunk(2, 1)
        return depth + (0.1 * offset + share * gap).tanh()
