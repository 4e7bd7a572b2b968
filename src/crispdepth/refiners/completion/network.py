"""A learned interpolator: each pixel attends to a few known points, and takes their correction.

It sees only differences between a pixel and its points, so it works for any size, units and
pattern. Where the points' corrections agree, the predicted shape is kept exactly.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from crispdepth.refiners.completion.neighbours import COLUMNS, NEIGHBOURS
from crispdepth.runtime.torch_session import Graph

_WIDTH, _CUES = 32, 21


def _squashed(values: Tensor, knee: float) -> Tensor:
    return 2 * values / (values.abs() + knee)


class Interpolator(nn.Module):
    """Rows have the `COLUMNS` of `neighbours.py`."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(_CUES, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.first_logit, self.context = nn.Linear(_WIDTH, 1), nn.Linear(_WIDTH, _WIDTH)
        self.again = nn.Linear(4, _WIDTH)
        self.mix = nn.Sequential(nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU())
        self.head, self.error = nn.Linear(_WIDTH, 2), nn.Linear(_WIDTH, 1)

    def forward(self, pixels: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """From Q×C pixels and their Q×K×C points: the Q changes of log depth, and the logs of
        their expected errors."""
        dy, dx, rise, _, red, green, blue, _, _ = (pixels[:, None] - points).unbind(2)
        correction, distance = points[..., 7], (dx * dx + dy * dy + 1e-8).sqrt()
        nearest, mean = distance.amin(1, keepdim=True), correction.mean(1, keepdim=True)
        unit, closeness = nearest + distance.mean(1, keepdim=True) / 2, (nearest / distance).log()
        odd, colour = correction - mean, red.abs() + green.abs() + blue.abs()
        spread = odd.abs().mean(1, keepdim=True)
        shared = [(nearest.log() + 4) / 2, _squashed(spread, 0.02), _squashed(pixels[:, 3:4], 0.05)]
        shared.append(20 * points[:, :1, 8] - 1)
        cues = [
            *(
                dx / unit / 2,
                dy / unit / 2,
                (dx / distance).abs(),
                closeness,
                (distance.log() + 3) / 2,
            ),
            *(_squashed(rise, 0.1), _squashed(rise.abs(), 0.02), _squashed(rise.abs(), 0.3)),
            *(_squashed(odd, 0.05), _squashed(odd.abs(), 0.02), odd / (spread + 0.002) / 2),
            *(_squashed(rise - odd, 0.1), _squashed((rise - odd).abs(), 0.03)),
            *(_squashed(colour, 0.3), _squashed((red - blue).abs() + (red - green).abs(), 0.1)),
            *(_squashed(points[..., 3], 0.05), _squashed(correction, 0.2)),
            *(cue.expand_as(dx) for cue in shared),
        ]
        features = self.embed(torch.stack(cues, 2))
        first = (self.first_logit(features.relu())[..., 0] + 2 * closeness).softmax(1)

        def centred(values: Tensor) -> Tensor:
            return values - (first * values).sum(1, keepdim=True)

        lean = (dx * (dx - centred(dx)) + dy * (dy - centred(dy))) / (distance * unit)
        gap, depth_gap = centred(correction).abs(), centred(correction - rise).abs()
        checks = torch.stack(
            [2 * lean, _squashed(gap, 0.02), _squashed(depth_gap, 0.04), 4 * first], 2
        )
        context = self.context((first[..., None] * features.relu()).sum(1, keepdim=True))
        features = self.mix(features + context + self.again(checks))
        logit, flatness = self.head(features).unbind(2)
        weight = (2 * logit + 2 * closeness).softmax(1)
        values = correction - (1.5 * flatness.sigmoid() - 0.3) * rise * spread / (spread + 0.003)
        change = (weight * values).sum(1, keepdim=True)
        scatter = (weight * (values - change).abs()).sum(1) + 0.003
        error = self.error((weight[..., None] * features).sum(1).detach())[:, 0]
        return change[:, 0], error + scatter.detach().log() / 2 - 2


class CompletionGraph(Graph):
    """The interpolator, with the pixels as its batch."""

    INPUTS: ClassVar = {"pixels": "q.", "points": "q.."}

    def __init__(self, network: Interpolator) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor, points: Tensor) -> dict[str, Tensor]:
        change, log_error = self.network(pixels, points)
        return {"change": change, "log_error": log_error}

    def example(self) -> tuple[Tensor, ...]:
        return torch.zeros(5, len(COLUMNS)), torch.ones(5, NEIGHBOURS, len(COLUMNS))
