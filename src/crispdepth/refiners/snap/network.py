"""The network. Each pixel gets a near and a far surface, and chooses one.

Both surfaces are mixtures of the input's own values nearby, so the result keeps its units and
does not overshoot. The exception is an input of true cell means, in which a thin thing never shows
its own depth. It works on log depth, or what stands in for it.
"""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import (
    Head,
    Residual,
    colour_vote,
    conv,
    join,
    local_extremes,
    shuffle,
    unflatten_like,
    unshuffle,
    upsample,
    upsample_flat,
)
from crispdepth.nn.losses import weighted_mean
from crispdepth.nn.trunk import normalise_photo
from crispdepth.runtime.torch_session import Graph, blank_photos

_GROWTH = (1, 2, 4, 8, 8)  # windows of radius 1, 3, 7, 15 and 23
_CHOICES = 2 + len(_GROWTH)


class SnapInput(NamedTuple):
    """N×C×H×W, with sides that eight divides."""

    photo: Tensor
    """Normalised."""
    log_depth: Tensor
    """The input with its holes filled, enlarged bilinearly."""
    blocks: Tensor
    """The same, enlarged by repeating each value."""
    ringing: Tensor
    """What a bicubic enlargement adds."""
    holes: Tensor
    cells: Tensor
    """Two channels: where each pixel's centre lies in the input, in its rows and columns."""
    about: Tensor
    """N×2×1×1: log2 of the enlargement, and 1 if the input held depths or −1 if their inverses."""
    averaged: Tensor
    """N×1×1×1: 1 if each input value is known to be the true mean over its cell, else 0."""


class SnapOutput(NamedTuple):
    """N×1×H×W. The surfaces are log depth."""

    near: Tensor
    far: Tensor
    foreground: Tensor
    """A logit, positive for the near surface."""
    earlier: list[Tensor]
    """The estimates that `foreground` refines."""
    spread: Tensor
    """The input's range within 15 px."""
    averaged: Tensor
    """N×1×1×1: a logit that the input's values are true cell means."""


def _smoothed(maps: Tensor) -> Tensor:
    maps = F.pad(maps, (1,) * 4, "replicate")
    maps = maps[..., :-2] + maps[..., 1:-1] + maps[..., 2:]
    return (maps[..., :-2, :] + maps[..., 1:-1, :] + maps[..., 2:, :]) / 9


def _squashed(values: Tensor, knee: float) -> Tensor:
    return 2 * values / (values.abs() + knee)


class _Round(nn.Module):
    """Check an estimate against the photo and the input, and correct it."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.checks = conv(20, 32)
        self.body = nn.Sequential(Residual(32), Residual(32, dilation), Residual(32))
        self.side_head, self.surface_head = conv(32, 4, 1), Head(32, 2, 1)

    def forward(
        self, inputs: SnapInput, half: Tensor, near: Tensor, far: Tensor, foreground: Tensor
    ) -> tuple[Tensor, ...]:
        """`half` is N×32 features at stride 2. It returns all four, corrected."""
        half = self.body(half + self.checks(_checks(inputs, near, far, foreground.sigmoid())))
        reach = (far - near).detach() * inputs.averaged / 2
        moves = unflatten_like(upsample_flat(self.surface_head(half.relu()), 2), near) * reach
        change = 2 * shuffle(self.side_head(half.relu()), 2)
        return half, near + moves[:, :1], far + moves[:, 1:], foreground + change


class Snap(nn.Module):
    """A U-Net at strides 2 to 8. Full-size maps are handled as 2×2 blocks, which costs far less."""

    def __init__(self) -> None:
        super().__init__()
        self.pixels, self.ranges = conv(64, 32), conv(2 * len(_GROWTH) + 3, 32, 1)
        self.half_in = Residual(32)
        self.to_quarter = nn.Sequential(nn.ReLU(), conv(32, 64, 2, 2), Residual(64), Residual(64))
        self.eighth = nn.Sequential(
            nn.ReLU(),
            conv(64, 96, 2, 2),
            *(Residual(96, gap) for gap in (1, 2, 1)),
            nn.ReLU(),
            conv(96, 4 * 64, 1),
        )
        self.quarter_out = nn.Sequential(Residual(64), Residual(64), nn.ReLU(), conv(64, 4 * 32, 1))
        self.half_out = nn.Sequential(Residual(32), Residual(32))
        self.head = Head(32, 4 * (1 + 2 * _CHOICES), 1)
        self.rounds = nn.ModuleList(_Round(gap) for gap in (2, 1))
        self.averaged_head = nn.Sequential(conv(32, 16, 1), nn.ReLU(), Head(16, 1, 1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, inputs: SnapInput) -> SnapOutput:
        log_depth = inputs.log_depth
        lower, higher = local_extremes(log_depth, _GROWTH)
        soft = _smoothed(log_depth)
        smooth = _smoothed(_smoothed(soft)) - log_depth
        ranges = F.avg_pool2d(_squashed(torch.cat([lower, higher], 1), 0.1), 2)
        about = join(inputs.about / 2, 2 * inputs.averaged - 1).expand(-1, -1, *ranges.shape[2:])
        half = self.pixels(_pixel_features(inputs, lower, higher, soft - log_depth, smooth))
        half = self.half_in(half + self.ranges(join(ranges, about)))
        quarter = self.to_quarter(half)
        quarter = quarter + shuffle(self.eighth(quarter), 2)
        half = self.half_out(half + shuffle(self.quarter_out(quarter), 2))

        logits = 3 * F.pixel_shuffle(self.head(half.relu()).contiguous(), 2)
        first, to_near, to_far = logits.split([1, _CHOICES, _CHOICES], 1)
        near, far = (
            log_depth
            + (mixture.softmax(1)[:, 1:] * torch.cat([smooth, moves], 1)).sum(1, keepdim=True)
            for mixture, moves in ((to_near, lower), (to_far, higher))
        )
        foreground, earlier = first, []
        for correct in self.rounds:
            earlier.append(foreground)
            half, near, far, foreground = correct(inputs, half, near, far, foreground)
        steps = F.avg_pool2d(((higher - lower)[:, 1:2] / 0.1).clamp_max(1) ** 2, 2)
        averaged = weighted_mean(4 * self.averaged_head(half.relu()), steps)
        return SnapOutput(near, far, foreground, earlier, (higher - lower)[:, 3:4], averaged)


def _pixel_features(
    inputs: SnapInput, lower: Tensor, higher: Tensor, bend: Tensor, smooth: Tensor
) -> Tensor:
    """Depth enters only as differences, mostly over its local range, so its units do not matter."""
    photo, sign = inputs.photo, inputs.about[:, 1:]
    spread = (higher - lower)[:, :4] + 0.006
    farness = (sign * (0.003 - lower[:, :4])).expm1() / (sign * spread).expm1()
    features = [
        photo / 2,
        _squashed(photo - upsample(F.avg_pool2d(photo, 4), 4), 0.3),
        colour_vote(photo, 1 - farness[:, 2:3], 4, 2),
        2 - 4 * farness,
        4 * (inputs.blocks - inputs.log_depth) / spread[:, 2:3],
        12 * inputs.ringing / spread[:, 2:3],
        _squashed(bend, 0.01),
        6 * smooth / spread[:, 1:2],
        inputs.holes,
    ]
    return unshuffle(torch.cat(features, 1), 2)


def _cell_means(places: Tensor, factor: Tensor) -> Tensor:
    """From N×1×1×L places along an axis, the N×1×L×L matrix that gives each pixel the mean over its
    cell. A pixel on a cell's border counts in part."""
    inside = 0.5 - (places - places.floor().transpose(2, 3) - 0.5).abs()
    return F.normalize((inside * factor + 0.5).clamp(0, 1), 1, 3)


@torch.no_grad()
def _checks(inputs: SnapInput, near: Tensor, far: Tensor, belief: Tensor) -> Tensor:
    """A first estimate, held against the photo's colours and, shrunk again, against the input."""
    near, far = (
        (inputs.about[:, 1:] * (surface - inputs.blocks)).expm1() for surface in (near, far)
    )
    surplus = torch.lerp(far, near, belief)
    down, across = (
        _cell_means(positions, 2 ** inputs.about[:, :1])
        for positions in (inputs.cells[:, :1, :, :1].transpose(2, 3), inputs.cells[:, 1:, :1])
    )
    surplus = (down @ surplus @ across.transpose(2, 3)).float() * inputs.about[:, 1:]
    gap = (far - near).abs()
    checks = [
        colour_vote(inputs.photo, belief, 2, 2),
        2 * belief - 1,
        _squashed(surplus / (gap + 0.02), 0.15),
        _squashed(surplus / (gap + 0.005), 0.05) * inputs.averaged,
        _squashed(gap, 0.1),
    ]
    return unshuffle(torch.cat(checks, 1), 2)


class SnapGraph(Graph):
    """The fields of `SnapInput`, with the photo as N×H×W×3 uint8, to the chosen log depth, the
    logit that chose it, and the logit that the input was averaged."""

    INPUTS: ClassVar = (
        {"photo": "nHW."}
        | dict.fromkeys(SnapInput._fields[1:-2], "n.HW")
        | dict.fromkeys(SnapInput._fields[-2:], "n...")
    )

    def __init__(self, network: Snap) -> None:
        super().__init__()
        self.network = network

    def forward(self, photo: Tensor, *maps: Tensor, **named: Tensor) -> dict[str, Tensor]:
        output = self.network(SnapInput(normalise_photo(photo).contiguous(), *maps, **named))
        sharp = torch.where(output.foreground > 0, output.near, output.far)
        return {"sharp": sharp, "foreground": output.foreground, "is_averaged": output.averaged}

    def example(self) -> tuple[Tensor, ...]:
        maps = [torch.ones(2, channels, 48, 64) for channels in (1, 1, 1, 1, 2)]
        return blank_photos(48, 64), *maps, torch.ones(2, 2, 1, 1), torch.ones(2, 1, 1, 1)
