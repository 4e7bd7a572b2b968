"""Neural window CRFs (Yuan et al. 2022): the paper's decoder (section 3.5.1), and our hybrid."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import Head, box_means, conv, join, resize_like, shuffle, upsample
from crispdepth.sharpedge.decoders.base import CoarseOutput, Decoder
from crispdepth.sharpedge.design import Widths

WINDOW = 7


def relative_positions() -> Tensor:
    """49×49: for each pair of cells in a window, the index of their offset, of 13×13."""
    y, x = torch.arange(WINDOW**2) // WINDOW, torch.arange(WINDOW**2) % WINDOW
    return (y[:, None] - y + WINDOW - 1) * (2 * WINDOW - 1) + x[:, None] - x + WINDOW - 1


def window_tables(
    rows: int, columns: int, shift: int, device: torch.device | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Padding, a cyclic shift and the cut into windows, as one gather over a flattened map.

    Returns the cell in each slot, the slot of each cell, and a windows×49×49 additive mask that
    hides padding and cells that only the wrap-around brought together.
    """

    def axis(length: int) -> tuple[Tensor, Tensor, Tensor]:
        padded = (length + WINDOW - 1) // WINDOW * WINDOW
        source = ((torch.arange(padded, device=device) + shift) % padded).view(-1, WINDOW)
        zone = 2 * (source >= length).long() + (source < shift).long()
        slots = (torch.arange(length, device=device) + (padded - shift)) % padded
        return source * (source < length).long(), slots, zone

    def cut(down: Tensor, across: Tensor) -> Tensor:
        return (down[:, None, :, None] + across[:, None]).view(-1, WINDOW**2)

    (y, y_slot, y_zone), (x, x_slot, x_zone) = axis(rows), axis(columns)
    y_slot = y_slot // WINDOW * x.shape[0] * WINDOW**2 + y_slot % WINDOW * WINDOW
    slots = y_slot[:, None] + x_slot // WINDOW * WINDOW**2 + x_slot % WINDOW
    zone = cut(4 * y_zone, x_zone).float()
    mask = -60 * (zone[:, :, None] - zone[:, None]).abs().clamp_max(1)
    return cut(y * columns, x).view(-1), slots.view(-1), mask


_HEAD = 32


def _pooled(maps: Tensor, cells: int) -> Tensor:
    """Adaptive average pooling, in a form that exports for any size."""
    parts = torch.arange(cells, device=maps.device)[:, None]
    shares = []
    for length in maps.shape[2:]:
        index = torch.arange(length, device=maps.device)
        inside = ((index + 1) * cells > parts * length) & (index * cells < (parts + 1) * length)
        shares.append((inside / inside.sum(1, keepdim=True)).to(maps.dtype))
    return shares[0] @ maps @ shares[1].T


class PyramidPooling(nn.Module):
    """Global context from means over 1, 2, 3 and 6 cells a side."""

    CELLS = (1, 2, 3, 6)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pools = nn.ModuleList(conv(width, width // 4, 1) for _ in self.CELLS)
        self.merge = conv(2 * width, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        pooled = [
            resize_like(F.relu(layer(_pooled(maps, cells))), maps)
            for layer, cells in zip(self.pools, self.CELLS, strict=True)
        ]
        return self.merge(join(maps, *pooled))


class CrfBlock(nn.Module):
    """Window attention: queries and keys from the feature, values from the running prediction."""

    positions: Tensor

    def __init__(self, width: int, shift: int) -> None:
        super().__init__()
        self.shift, self.heads = shift, width // _HEAD
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.out = (nn.Linear(width, width) for _ in range(3))
        self.bias = nn.Parameter(torch.zeros(self.heads, (2 * WINDOW - 1) ** 2))
        self.register_buffer("positions", relative_positions(), persistent=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, feature: Tensor, prediction: Tensor, grid: tuple[int, int]) -> Tensor:
        """Both are N×cells×C, flattened from `grid`."""
        count, _, width = feature.shape
        cells, slots, mask = window_tables(*grid, self.shift, feature.device)

        def by_head(windows: Tensor) -> Tensor:
            return windows.view(count, -1, WINDOW**2, self.heads, _HEAD).transpose(2, 3)

        normed = self.norm(feature).index_select(1, cells)
        scores = by_head(self.query(normed) * _HEAD**-0.5) @ by_head(self.key(normed)).transpose(
            3, 4
        )
        bias = 8 * self.bias[:, self.positions]  # 8: a short run must move it far
        scores += bias + mask[:, None]
        message = scores.softmax(-1) @ by_head(prediction.index_select(1, cells))
        message = message.transpose(2, 3).reshape(count, -1, width).index_select(1, slots)
        feature = feature + self.out(message)
        return feature + self.mlp(feature)


class CrfStage(nn.Module):
    """Two blocks of window attention, the second shifted."""

    def __init__(self, width: int, incoming: int) -> None:
        super().__init__()
        self.carry = conv(incoming, width) if incoming != width else nn.Identity()
        self.blocks = nn.ModuleList(CrfBlock(width, shift) for shift in (0, WINDOW // 2))
        self.norm = nn.LayerNorm(width)

    def forward(self, feature: Tensor, prediction: Tensor) -> Tensor:
        grid = feature.shape[2], feature.shape[3]
        flat, values = (
            maps.permute(0, 2, 3, 1).flatten(1, 2) for maps in (feature, self.carry(prediction))
        )
        flat = flat + values
        for block in self.blocks:
            flat = block(flat, values, grid)
        return self.norm(flat).reshape(-1, *grid, feature.shape[1]).permute(0, 3, 1, 2)


class CoarseCrf(Decoder):
    """The first so many stages, coarse to fine."""

    def __init__(self, widths: Widths, stages: int) -> None:
        super().__init__(widths)
        self.pooling = PyramidPooling(widths[0])
        incoming = (widths[0], *(width // 4 for width in widths[:-1]))
        self.stages = nn.ModuleList(map(CrfStage, widths[:stages], incoming))

    def coarse(self, levels: list[Tensor]) -> CoarseOutput:
        running = self.stages[0](levels[0], self.pooling(levels[0]))
        running = self.stages[1](levels[1], shuffle(running, 2))
        return CoarseOutput(running, *self.coarse_head(running).chunk(2, 1))


class CrfDecoder(CoarseCrf):
    """The paper's decoder: window CRFs at all four strides."""

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths, len(widths))
        self.detail_head = Head(widths[3], 1)

    def detail(self, levels: list[Tensor], coarse: CoarseOutput) -> tuple[Tensor, Tensor]:
        running = coarse.features
        for stage, level in zip(self.stages[2:], levels, strict=True):
            running = stage(level, shuffle(running, 2))
        return running, upsample(coarse.depth, 4) + 0.25 * self.detail_head(running)


class Block(nn.Module):
    """A residual pair of convolutions."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, dilation=dilation), conv(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.second(self.first(maps).relu())


class HybridDecoder(CoarseCrf):
    """It upsamples by interpolation alone: a pixel shuffle leaves a plaid on flat surfaces."""

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths, 2)
        self.narrow = nn.ModuleList(map(conv, widths[1:], widths[2:], (1, 1)))
        self.blocks = nn.ModuleList(
            nn.Sequential(Block(width, 2), Block(width, 1)) for width in widths[2:]
        )
        self.fine_head = Head(widths[3], 1, 1)

    def detail(self, levels: list[Tensor], coarse: CoarseOutput) -> tuple[Tensor, Tensor]:
        running = coarse.features
        for narrow, blocks, level in zip(self.narrow, self.blocks, levels, strict=True):
            running = blocks(level / 2 + upsample(narrow(running), 2))
        faceted = F.pad(upsample(coarse.depth, 4), (1, 1, 1, 1), "replicate")
        smooth = box_means(faceted, 1, 3, 1)[..., 1:-1, 1:-1]
        return running, smooth + 0.1 * self.fine_head(running)
