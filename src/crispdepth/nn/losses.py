"""Losses over N×1×H×W maps with per-pixel weights. All stay finite where no pixel has weight."""

import torch
from torch import Tensor
from torch.nn import functional as F


def as_weight(mask: Tensor) -> Tensor:
    """Booleans as 0 and 1. On a CPU the plain cast takes a hundred times as long."""
    return mask.view(torch.uint8).float()


def cross_entropy(logit: Tensor, label: Tensor) -> Tensor:
    """Binary, for each pixel."""
    return F.softplus(logit.float()) - logit * label


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    """One mean for each sample, as N×1×1×1; zero where it has no weight."""
    axes = (1, 2, 3)
    return (values * weight).sum(axes, keepdim=True) / weight.sum(axes, keepdim=True).clamp_min(
        1e-3
    )


def weighted_moments(values: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's mean, and its mean distance from that."""
    mean = weighted_mean(values, weight)
    return mean, weighted_mean((values - mean).abs(), weight)


def silog(error: Tensor, weight: Tensor, focus: float = 0.85) -> Tensor:
    """The scale-invariant log loss of `error` = ln p − ln g (SharpEdge, eq. 5)."""
    spread = weighted_mean(error**2, weight) - focus * weighted_mean(error, weight) ** 2
    return 10 * (spread.clamp_min(0) + 1e-8).sqrt().mean()


def gradient_matching(error: Tensor, weight: Tensor, strides: tuple[int, ...]) -> Tensor:
    """The mean size of the error's gradient, summed over strides."""
    total = error.new_zeros(())
    for stride in strides:
        part, trust = error[..., ::stride, ::stride], weight[..., ::stride, ::stride]
        down, across = trust[..., 1:, :] * trust[..., :-1, :], trust[..., 1:] * trust[..., :-1]
        total = total + weighted_mean(part.diff(dim=2).abs(), down).mean()
        total = total + weighted_mean(part.diff(dim=3).abs(), across).mean()
    return total


def gradient_difference(predicted: Tensor, truth: Tensor) -> Tensor:
    """The squared difference of two maps' gradients (SharpEdge, eq. 7)."""
    error = predicted - truth
    return error.diff(dim=2).square().mean() + error.diff(dim=3).square().mean()
