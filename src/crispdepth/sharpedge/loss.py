"""The training loss: the paper's three terms (eq. 8), and those of the full-size stage."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn import ranks
from crispdepth.nn.layers import enlarge, resize_like
from crispdepth.nn.losses import (
    gradient_difference,
    gradient_matching,
    silog,
    weighted_mean,
    weighted_moments,
)
from crispdepth.sharpedge.network import Coarse
from crispdepth.sharpedge.steps import Surfaces

WEIGHTS = {
    "depth": 0.5,
    "saliency": 0.6,
    "gradient": 0.3,
    "gradient_anchor": 0.3,
    "smoothness": 1.5,
    "composed": 4.0,
    "side": 1.5,
    "height": 3.0,
    "sky": 0.5,
    "doubt": 0.1,
    "masking": 2.0,
}
"""The first three are the paper's."""
_HALF_HEIGHT, _LEAST_ERROR = 0.2, 0.002
Aligner = Callable[[Tensor], Tensor]


class Targets(NamedTuple):
    """Maps are N×1×H×W, and flags N×1×1×1. Levels are as in `labels`, with zero where missing."""

    in_metres: Tensor
    is_disparity: Tensor
    layout: Tensor
    """Levels at stride 16, over all tokens."""
    layout_weight: Tensor
    layout_sky: Tensor
    """From 0 to 1, or negative where unknown."""
    level: Tensor
    """This and the rest are at full size, over the photo window."""
    weight: Tensor
    sky: Tensor
    is_near: Tensor
    side_weight: Tensor
    height: Tensor
    """Of the true step, or negative where unknown."""
    saliency: Tensor
    edges: Tensor
    known: Tensor
    hidden: Tensor
    """What the masking task hides."""


def _aligner(layout: Tensor, truth: Targets) -> Aligner:
    """A map from log depth to each label's own levels, fitted on the whole layout.

    Metres are compared as they are, relative depth after a scale, and disparity after a shift too.
    """
    centre = weighted_mean(layout, truth.layout_weight)
    true_mean, true_spread = weighted_moments(truth.layout, truth.layout_weight)
    offset = torch.where(truth.in_metres, 0, true_mean - centre)

    def negated_inverse(log_depth: Tensor) -> Tensor:
        return -(centre - log_depth).clamp_max(6).exp()

    mean, spread = weighted_moments(negated_inverse(layout), truth.layout_weight)
    stretch = true_spread / (spread + 0.01)
    return lambda log_depth: torch.where(
        truth.is_disparity,
        (negated_inverse(log_depth) - mean) * stretch + true_mean,
        log_depth + offset,
    )


def _sky_loss(logit: Tensor, sky: Tensor) -> Tensor:
    loss = F.binary_cross_entropy_with_logits(logit, sky.clamp_min(0), reduction="none")
    return weighted_mean(loss, (sky >= 0).float()).mean()


def _prior_loss(maps: tuple[Tensor, Tensor], truth: Tensor) -> Tensor:
    first, second = (
        F.binary_cross_entropy_with_logits(resize_like(each, truth), truth) for each in maps
    )
    return (first + second) / 2


def saliency_terms(maps: tuple[Tensor, Tensor], truth: Targets) -> dict[str, Tensor]:
    return {"saliency": _prior_loss(maps, truth.saliency)}


def gradient_terms(maps: tuple[Tensor, Tensor], truth: Targets) -> dict[str, Tensor]:
    return {
        "gradient": gradient_difference(maps[1].sigmoid(), truth.edges),
        "gradient_anchor": _prior_loss(maps, truth.edges),
    }


def _per_step_pixel(total: Tensor | float, weight: Tensor) -> Tensor:
    """A batch's mean, however processes share it. It stays small where there are few steps."""
    return total / (ranks.mean(weight.sum()) + 100 / ranks.count())


def _height_loss(surfaces: Surfaces, align: Aligner, truth: Targets) -> Tensor:
    """The gap between the surfaces against the true step, where there is one and where one is
    drawn. Heights are squashed, or the few tall steps would drown the many low ones.

    False steps together weigh no more than the true ones. A fresh network draws several times as
    many, and would close every gap so firmly that no gradient could open it again.
    """
    is_near = (surfaces.side > 0).float()
    is_drawn = F.avg_pool2d(is_near, 3, 1, 1, count_include_pad=False) % 1 > 0
    gap = enlarge(align(surfaces.far) - align(surfaces.near), 4)
    error = (gap / (gap + _HALF_HEIGHT) - truth.height / (truth.height.abs() + _HALF_HEIGHT)).abs()
    true, false = (truth.height > 0).float(), (is_drawn & (truth.height == 0)).float()
    excess = _per_step_pixel(ranks.mean(false.sum()), true).clamp_min(1)
    return _per_step_pixel((error * (true + false / excess)).sum(), true)


def _doubt_loss(coarse: Coarse, depth: Tensor, truth: Targets) -> Tensor:
    """Laplace's likelihood less its least value, so that doubt is the log of the mean error.

    The error is what remains once the scale and the range of log depth are fitted: a wrong range
    is the whole photo's fault. Disparity is left out, since it hides the error of far things.
    """
    layout, weight = coarse.layout.detach().mean(1, keepdim=True), truth.layout_weight
    mean, true_mean = (weighted_mean(each, weight) for each in (layout, truth.layout))
    both, own = (
        weighted_mean((layout - mean) * each, weight) + 1e-4
        for each in (truth.layout - true_mean, layout - mean)
    )
    stretch = (both / own).clamp(0.5, 2)

    def misfit(doubt: Tensor, found: Tensor, level: Tensor, known: Tensor) -> Tensor:
        error = (found - mean) * stretch + true_mean - level
        excess = (error.abs() + _LEAST_ERROR).log() - doubt
        return weighted_mean(excess.exp() - excess - 1, known * ~truth.is_disparity).mean()

    wide = misfit(coarse.layout_doubt, layout, truth.layout, weight)
    return wide + misfit(enlarge(coarse.doubt, 4), depth.detach(), truth.level, truth.weight)


def depth_terms(coarse: Coarse, surfaces: Surfaces, truth: Targets) -> dict[str, Tensor]:
    layouts = coarse.layout.split(1, 1)
    errors = [_aligner(each, truth)(each) - truth.layout for each in layouts]
    align = _aligner(coarse.layout.mean(1, keepdim=True), truth)

    weight = F.avg_pool2d(truth.weight, 4)
    error = align(coarse.depth) - F.avg_pool2d(truth.level * truth.weight, 4) / weight.clamp_min(
        1e-6
    )
    depth = silog(error, weight) + sum(silog(each, truth.layout_weight) for each in errors) / len(
        errors
    )
    smoothness = gradient_matching(error, weight, (1, 2, 4))
    smoothness += sum(gradient_matching(each, truth.layout_weight, (1, 2)) for each in errors) / (
        2 * len(errors)
    )

    # At a true step each surface is judged only on its own side, so the step keeps its height.
    # Elsewhere the network's own choice stands, so a gap between the surfaces there costs it.
    is_near = torch.where(truth.side_weight > 0, truth.is_near, surfaces.side > 0)
    composed = surfaces.compose(is_near)
    side = sum(
        share
        * F.binary_cross_entropy_with_logits(
            logit, truth.is_near.float(), truth.side_weight, reduction="sum"
        )
        for share, logit in ((0.3, surfaces.first_side), (0.7, surfaces.side))
    )
    return {
        "depth": depth / 2,
        "smoothness": smoothness,
        "composed": gradient_matching(align(composed) - truth.level, truth.weight, (1, 2, 4)),
        "side": _per_step_pixel(side, truth.side_weight),
        "height": _height_loss(surfaces, align, truth),
        "doubt": _doubt_loss(coarse, composed, truth),
        "sky": _sky_loss(surfaces.sky, truth.sky) + _sky_loss(coarse.layout_sky, truth.layout_sky),
    }
