"""`snap`'s loss. Each pixel teaches the surface that explains it, and its choice."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.layers import local_extremes
from crispdepth.nn.losses import gradient_matching
from crispdepth.refiners.snap.network import SnapOutput

WEIGHTS = {"surface": 6.0, "smoothness": 3.0, "side": 4.0, "outline": 0.4, "averaged": 0.03}


def _outline_loss(output: SnapOutput, truth: Tensor, known: Tensor) -> Tensor:
    """One minus the expected F1 of the steps between neighbouring pixels."""

    def height(step: Tensor) -> Tensor:
        return ((step - 0.04) / 0.16).clamp(0, 1)

    maps = torch.stack([output.near.detach(), output.far.detach(), truth, known])
    is_near, hits, total = (
        output.foreground.float().sigmoid(),
        truth.new_zeros(()),
        truth.new_zeros(()),
    )
    for pair in ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., 1:, :], np.s_[..., :-1, :])):
        for front, back in (pair, pair[::-1]):
            near, _, true_near, known_near = maps[front]
            _, far, true_far, known_far = maps[back]
            drawn, true = height(far - near), height(true_far - true_near)
            chance, weight = is_near[front] * (1 - is_near[back]), known_near.minimum(known_far)
            hits = hits + (weight * chance * drawn.minimum(true)).sum((1, 2, 3))
            total = total + (weight * (chance * drawn + true)).sum((1, 2, 3))
    return ((total - 2 * hits) / (total + 30)).mean()


def _is_thin(truth: Tensor) -> Tensor:
    """Near things under 7 px wide. Where their place is in doubt they would be dropped."""
    grown = local_extremes(truth, (1, 2))[1][:, 1:] + truth
    return local_extremes(grown, (1, 2))[0][:, 1:] + grown - truth > 0.05


def loss_terms(
    output: SnapOutput, truth: Tensor, known: Tensor, averaged: Tensor, told: Tensor
) -> dict[str, Tensor]:
    """`averaged` is whether the input holds true cell means, and `told` whether it was said to."""
    near, far = output.near - truth, output.far - truth
    with torch.no_grad():
        evidence = (far.abs() - near.abs()) / (0.003 + 0.02 * output.spread)
        is_near = (output.foreground.clamp(-4, 4) + evidence).sigmoid()
        stakes = known * ((far.abs() - near.abs()).abs() / 0.1).clamp_max(1)
        stakes = stakes * (1 + _is_thin(truth))
        weight = known / (0.1 + output.spread)
    foreground = sum(
        share * F.binary_cross_entropy_with_logits(logit, is_near, stakes)
        for share, logit in zip(
            (0.15, 0.25, 0.6), [*output.earlier, output.foreground], strict=True
        )
    )
    return {
        "surface": (torch.lerp(far.abs(), near.abs(), is_near) * weight).mean(),
        "smoothness": gradient_matching(
            torch.where(is_near > 0.5, near, far) * weight, known, (1,)
        ),
        "side": torch.as_tensor(foreground),
        "outline": _outline_loss(output, truth, known),
        "averaged": F.binary_cross_entropy_with_logits(
            output.averaged, averaged, (1 - told) * (1 + 2 * averaged)
        ),
    }
