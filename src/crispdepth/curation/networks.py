"""The networks that judge a pair."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.curation.evidence import FIGURES, INPUT_MAPS, MAPS
from crispdepth.nn.layers import Residual, conv, upsample
from crispdepth.sharpedge.sacf import ConsistencyFilter

VERDICTS = ("sound", "shifted", "foreign", "blurred", "patched")


class UNet(nn.Module):
    """Gives a logit at half size, and its features at a sixteenth."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(conv(inputs, 16, 4, 2), Residual(16)),
                nn.Sequential(nn.ReLU(), conv(16, 32, 2, 2), Residual(32)),
                nn.Sequential(nn.ReLU(), conv(32, 48, 2, 2), Residual(48)),
                nn.Sequential(nn.ReLU(), conv(48, 64, 2, 2), Residual(64), Residual(64, 2)),
            ]
        )
        self.whole = nn.Linear(64, 64)
        self.narrow = nn.ModuleList(conv(*widths, 1) for widths in ((64, 48), (48, 32), (32, 16)))
        self.up = nn.ModuleList(map(Residual, (48, 32, 16)))
        self.head = conv(16, 1)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        skips = [maps.contiguous(memory_format=torch.channels_last)]
        for stage in self.down:
            skips.append(stage(skips[-1]))
        deep = skips.pop()
        maps = deep + self.whole(deep.relu().mean((2, 3)))[..., None, None]
        for narrow, stage in zip(self.narrow, self.up, strict=True):
            maps = stage(skips.pop() + upsample(narrow(maps.relu()), 2))
        return self.head(maps.relu()), deep


class DepthSaliency(nn.Module):
    """The RGB-D saliency predictor (section 3.3). Where depth and photo disagree, it follows the
    depth: one that ignored depth would agree with the RGB predictor on every pair."""

    def __init__(self) -> None:
        super().__init__()
        self.net = UNet(INPUT_MAPS + 1)

    def forward(self, maps: Tensor, saliency: Tensor) -> Tensor:
        """From the evidence and the RGB predictor's map, at half its size, a logit of that size."""
        return self.net(torch.cat([maps[:, :INPUT_MAPS], upsample(2 * saliency - 1, 2)], 1))[0]


class Judge(nn.Module):
    """What the paper's filter lacks: which pixels are wrong, and in what way the pair is."""

    def __init__(self) -> None:
        super().__init__()
        self.net = UNet(MAPS)
        self.verdict = nn.Sequential(
            nn.Linear(2 * 64 + 2 + FIGURES, 64), nn.ReLU(), nn.Linear(64, len(VERDICTS))
        )

    def forward(self, maps: Tensor, figures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the `VERDICTS`, and at half size a logit that a pixel's depth is wrong."""
        wrong, deep = self.net(maps)
        patch = F.avg_pool2d(wrong.detach().sigmoid(), 8, 4)
        pooled = [
            pool(features, (2, 3))
            for features in (deep.relu(), 4 * patch)
            for pool in (torch.mean, torch.amax)
        ]
        return self.verdict(torch.cat([*pooled, figures], 1)), wrong


class Curator(nn.Module):
    """All that the `curator` weights hold."""

    def __init__(self) -> None:
        super().__init__()
        self.saliency, self.filter, self.judge = DepthSaliency(), ConsistencyFilter(), Judge()
