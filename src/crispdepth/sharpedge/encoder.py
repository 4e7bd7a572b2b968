"""A branch's encoder (section 3.4.1): an adapter from the frozen trunk to four levels."""

from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import conv, shuffle

WIDTHS = (160, 128, 64, 32)
"""Channels at strides 32, 16, 8 and 4."""


class Stem(nn.Module):
    """The photo at strides 8 and 4: a token alone cannot say where in its patch an edge lies."""

    def __init__(self) -> None:
        super().__init__()
        self.quarter = nn.Sequential(conv(3, 32, 6, 4), nn.ReLU(), conv(32, WIDTHS[3]))
        self.eighth = nn.Sequential(nn.ReLU(), conv(WIDTHS[3], WIDTHS[2], 4, 2))

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        quarter = self.quarter(photo)
        return self.eighth(quarter), quarter


class Adapter(nn.Module):
    """Tokens are N×4C×h×w: four trunk layers, shallow to deep."""

    def __init__(self, trunk_width: int) -> None:
        super().__init__()
        self.width = trunk_width
        self.summary = nn.Linear(trunk_width, WIDTHS[0])
        self.to_32 = conv(2 * trunk_width, WIDTHS[0], 1)
        self.to_16 = conv(4 * trunk_width, WIDTHS[1], 1)
        self.narrow = conv(3 * trunk_width, 128, 1)
        self.to_8 = conv(128, 4 * WIDTHS[2], 1)
        self.to_4 = conv(128, 16 * WIDTHS[3], 1)
        self.mix = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1, groups=width) for width in WIDTHS)

    def deep(self, tokens: Tensor, summary: Tensor) -> list[Tensor]:
        """Strides 32 and 16. `summary` is the last layer's class token."""
        pooled = self.to_32(F.avg_pool2d(tokens, 2)[:, 2 * self.width :])
        levels = pooled + self.summary(summary)[..., None, None], self.to_16(tokens)
        return [self._mixed(at, level) for at, level in enumerate(levels)]

    def shallow(self, tokens: Tensor, stem: tuple[Tensor, Tensor]) -> list[Tensor]:
        """Strides 8 and 4."""
        narrow = self.narrow(tokens[:, : 3 * self.width])
        levels = shuffle(self.to_8(narrow), 2) + stem[0], shuffle(self.to_4(narrow), 4) + stem[1]
        return [self._mixed(at, level) for at, level in enumerate(levels, 2)]

    def _mixed(self, at: int, level: Tensor) -> Tensor:
        return level + self.mix[at](F.relu(level))
