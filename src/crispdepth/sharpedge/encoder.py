"""A branch's encoder (section 3.4.1): four levels, from the shared trunk or from its own Swin."""

from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.grid import CELL
from crispdepth.nn.layers import conv, shuffle, stored_as
from crispdepth.nn.trunk import Swin, SwinShape
from crispdepth.sharpedge.design import Widths


class Stem(nn.Module):
    """The photo at strides 8 and 4: a token alone cannot say where in its patch an edge lies."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.quarter = nn.Sequential(conv(3, 32, 6, 4), nn.ReLU(), conv(32, widths[3]))
        self.eighth = nn.Sequential(nn.ReLU(), conv(widths[3], widths[2], 4, 2))

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        quarter = self.quarter(photo)
        return self.eighth(quarter), quarter


class Adapter(nn.Module):
    """Tokens are N×4C×h×w: four trunk layers, shallow to deep."""

    def __init__(self, trunk_width: int, widths: Widths) -> None:
        super().__init__()
        stored_as(self, cls_projection="summary")
        self.width = trunk_width
        self.cls_projection = nn.Linear(trunk_width, widths[0])
        self.to_32 = conv(2 * trunk_width, widths[0], 1)
        self.to_16 = conv(4 * trunk_width, widths[1], 1)
        self.narrow = conv(3 * trunk_width, 128, 1)
        self.to_8 = conv(128, 4 * widths[2], 1)
        self.to_4 = conv(128, 16 * widths[3], 1)
        self.mix = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1, groups=width) for width in widths)

    def deep(self, tokens: Tensor, cls_token: Tensor) -> list[Tensor]:
        """Strides 32 and 16. `cls_token` is the last layer's class token."""
        pooled = self.to_32(F.avg_pool2d(tokens, 2)[:, 2 * self.width :])
        levels = pooled + self.cls_projection(cls_token)[..., None, None], self.to_16(tokens)
        return [self._mixed(index, level) for index, level in enumerate(levels)]

    def shallow(self, tokens: Tensor, stem: tuple[Tensor, Tensor]) -> list[Tensor]:
        """Strides 8 and 4."""
        narrow = self.narrow(tokens[:, : 3 * self.width])
        levels = shuffle(self.to_8(narrow), 2) + stem[0], shuffle(self.to_4(narrow), 4) + stem[1]
        return [self._mixed(index, level) for index, level in enumerate(levels, 2)]

    def _mixed(self, index: int, level: Tensor) -> Tensor:
        return level + self.mix[index](F.relu(level))


class SwinEncoder(nn.Module):
    """The paper's encoder. Its tokens are those of `Cells`, which hold the photo's own pixels."""

    def __init__(self, shape: SwinShape, widths: Widths) -> None:
        super().__init__()
        self.swin = Swin(shape)
        self.narrow = nn.ModuleList(map(conv, self.swin.widths[::-1], widths, (1, 1, 1, 1)))

    def forward(self, tokens: Tensor) -> list[Tensor]:
        levels = self.swin(shuffle(tokens.permute(0, 3, 1, 2), CELL))[::-1]
        return [layer(level) for layer, level in zip(self.narrow, levels, strict=True)]
