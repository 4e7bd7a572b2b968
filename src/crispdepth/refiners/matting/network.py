"""From a photo and a rough mask to an alpha matte.

The last layer does not draw strands. It gives each 2×2 block a linear map from colour to alpha, as
a guided filter does, so a strand comes from the photo's own pixels.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from crispdepth.nn.layers import (
    Head,
    Residual,
    box_means,
    colour_vote,
    conv,
    shuffle,
    unflatten_like,
    unshuffle,
    upsample,
    upsample_flat,
)
from crispdepth.nn.trunk import normalise_photo
from crispdepth.runtime.torch_session import Graph, blank_photos


class Matting(nn.Module):
    """A U-Net at strides 2 to 16, and a second stage that checks its result against the colours."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv(4 * 9, 24)
        self.down = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(), conv(inputs, width, 2, 2), *(Residual(width, gap) for gap in gaps)
            )
            for inputs, width, gaps in ((24, 48, (1,)), (48, 64, (1, 1)), (64, 96, (1, 2)))
        )
        self.narrow = nn.ModuleList(conv(*widths, 1) for widths in ((96, 64), (64, 48), (48, 24)))
        self.up = nn.ModuleList(map(Residual, (64, 48, 24)))
        self.first_head, self.checks = Head(24, 4, 1), conv(8, 24)
        self.second = nn.Sequential(Residual(24), nn.ReLU())
        self.head = Head(24, 4 + 4, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, photo: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The normalised N×3×H×W photo and an N×1×H×W mask, with sides that 16 divides, to two
        estimates of alpha. The second is the better. Neither is clamped."""
        detail = photo - upsample(box_means(photo, 3, 4, 4), 4)
        votes = [colour_vote(photo, mask, *window) for window in ((4, 2), (8, 4))]
        cues = [photo / 2, 2 * detail / (detail.abs() + 0.3), 2 * mask - 1, *votes]
        skips = [self.stem(unshuffle(torch.cat(cues, 1), 2))]
        for stage in self.down:
            skips.append(stage(skips[-1]))
        maps = skips.pop()
        for narrow, stage in zip(self.narrow, self.up, strict=True):
            maps = stage(skips.pop() + upsample(narrow(maps.relu()), 2))
        first = (4 * shuffle(self.first_head(maps.relu()), 2) + 3 * (2 * mask - 1)).sigmoid()
        vote = colour_vote(photo, first.detach(), 2, 3)
        checks = self.checks(unshuffle(torch.cat([vote, 2 * first.detach() - 1], 1), 2))
        offset, slopes = self.head(self.second(maps + checks)).split(4, 1)
        guides = torch.cat([detail, vote / 2 + 0.5 - first], 1)
        fitted = (upsample_flat(slopes, 2) * guides.flatten(2)).sum(1, keepdim=True)
        change = shuffle(offset, 2) / 2 + unflatten_like(fitted, photo)
        return first, 1.04 * first - 0.02 + change


class MattingGraph(Graph):
    """N×H×W×3 uint8 and an N×H×W mask, to N×H×W alpha from 0 to 1."""

    INPUTS: ClassVar = {"pixels": "nHW.", "mask": "nHW"}

    def __init__(self, network: Matting) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor, mask: Tensor) -> dict[str, Tensor]:
        _, alpha = self.network(normalise_photo(pixels).contiguous(), mask[:, None])
        return {"alpha": alpha.clamp(0, 1).flatten(0, 1)}

    def example(self) -> tuple[Tensor, ...]:
        return blank_photos(48, 64), torch.zeros(2, 48, 64)
