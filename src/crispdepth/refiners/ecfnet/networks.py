"""ECFNet's networks: the edge detector, layered fusion (LFM) and depth consistency (DCM)."""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import Head, Residual, conv, join, resize_like, shuffle, upsample
from crispdepth.nn.trunk import normalise_photo
from crispdepth.runtime.torch_session import Graph, blank_photos


def with_relief(maps: Tensor) -> Tensor:
    """N×C×H×W, and beside them their detail, which bfloat16 would lose in the maps."""
    return join(maps / 2, 8 * (maps - upsample(F.avg_pool2d(maps, 8), 8)))


_WIDTHS = (16, 32, 48, 64)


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
        for base_layer, detail_layer in zip(self.layout, self.detail, strict=True):
            first, second = base_layer(first), detail_layer(second)
            levels.append((first, second))
        running = self.decoder[0](join(*levels.pop()))
        for layer in self.decoder[1:]:
            running = layer(join(resize_like(running, levels[-1][0]), *levels.pop()))
        change = shuffle(self.head(running), 2)
        return layout + 0.1 * change[:, :1] + (change[:, 1:] * gaps).sum(1, keepdim=True)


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


class Modules(nn.Module):
    """All that ECFNet's weights hold."""

    def __init__(self) -> None:
        super().__init__()
        self.fusion, self.consistency = Fusion(), Consistency()


_EDGE_WIDTHS = (3, 16, 32, 48, 64)


class EdgeDetector(nn.Module):
    """Stands in for BDCN: each of four scales adds its own correction to the deeper ones' edges."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(conv(inputs, width, 4, 2), Residual(width), Residual(width, 2), nn.ReLU())
            for inputs, width in pairwise(_EDGE_WIDTHS)
        )
        self.carries = nn.ModuleList(
            conv(deep, width, 1) for width, deep in pairwise(_EDGE_WIDTHS[1:])
        )
        self.heads = nn.ModuleList(Head(width, 1, 1) for width in _EDGE_WIDTHS[1:])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, photo: Tensor) -> list[Tensor]:
        """Logits at strides 16, 8, 4 and 2, for a normalised photo."""
        levels = []
        for stage in self.stages:
            levels.append(photo := stage(photo))
        running = levels[-1]
        logits = [self.heads[-1](running) - 2]
        for index in (2, 1, 0):
            running = (
                levels[index] + resize_like(self.carries[index](running), levels[index])
            ).relu()
            logits.append(resize_like(logits[-1], running) + self.heads[index](running))
        return logits


class EdgeGraph(Graph):
    """N×H×W×3 uint8, with sides that 16 divides, to N×1×H×W edge strengths from 0 to 1."""

    INPUTS: ClassVar = {"pixels": "nHW."}

    def __init__(self, network: EdgeDetector) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        return {"edges": upsample(self.network(normalise_photo(pixels))[-1].sigmoid(), 2)}

    def example(self) -> tuple[Tensor, ...]:
        return (blank_photos(48, 64),)
