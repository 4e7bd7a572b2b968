"""The training loss: the paper's three terms (eq. 8), and those of the full-size stage."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn import ranks
from crispdepth.nn.layers import resize_like, upsample
from crispdepth.nn.losses import (
    as_weight,
    cross_entropy,
    gradient_difference,
    gradient_matching,
    silog,
    weighted_mean,
    weighted_moments,
)
from crispdepth.sharpedge.boundary import Surfaces
from crispdepth.sharpedge.network import NetworkOutput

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
    "wide_side": 0.5,
    "edge": 0.3,
    "slope": 0.8,
    "curvature": 15.0,
    "normals": 1.5,
}
"""The first three are the paper's."""
_HALF_HEIGHT, _LEAST_ERROR, _FOCAL_CELLS = 0.2, 0.002, 120
Aligner = Callable[[Tensor], Tensor]


class Targets(NamedTuple):
    """Maps are N×1×H×W, and flags N×1×1×1. Levels are as in `labels`, with zero where missing."""

    in_metres: Tensor
    has_shift: Tensor
    power: Tensor
    """Of depth, in a label with a shift: −1 for disparity, and 1 for affine depth."""
    horizon: Tensor
    """The level of infinity in a disparity label, or 0 where it is unknown."""
    coarse: Tensor
    """Levels at stride 16, over all tokens."""
    coarse_weight: Tensor
    coarse_sky: Tensor
    """From 0 to 1, or negative where unknown."""
    log_depth: Tensor
    """This and the rest are at full size, over the photo window."""
    weight: Tensor
    sky: Tensor
    is_near: Tensor
    foreground_weight: Tensor
    height: Tensor
    """Of the true step, or negative where unknown."""
    saliency: Tensor
    edges: Tensor
    known: Tensor
    hidden: Tensor
    """What the masking task hides."""
    wide_foreground: Tensor
    """1 for near and 0 for far, out to 20 px from a step, or negative where unknown."""
    normals: Tensor
    """N×3 at stride 2."""
    normal_weight: Tensor


def _aligner(coarse: Tensor, truth: Targets) -> Aligner:
    """A map from log depth to each label's own levels, fitted on the whole layout.

    Metres are compared as they are, relative depth after a scale, and disparity after a shift too,
    unless its horizon is known.
    """
    centre = weighted_mean(coarse, truth.coarse_weight)
    true_mean, true_spread = weighted_moments(truth.coarse, truth.coarse_weight)
    offset = torch.where(truth.in_metres, 0, true_mean - centre)

    def in_label_space(log_depth: Tensor) -> Tensor:
        return truth.power * (truth.power * (log_depth - centre)).clamp_max(6).exp()

    mean, spread = weighted_moments(in_label_space(coarse), truth.coarse_weight)
    stretch = torch.where(
        truth.horizon > 0, (true_mean - truth.horizon) / mean, true_spread / (spread + 0.01)
    )
    has_shift = as_weight(truth.has_shift)
    return lambda log_depth: (log_depth + offset).lerp(
        (in_label_space(log_depth) - mean) * stretch + true_mean, has_shift
    )


def _known_cross_entropy(logit: Tensor, label: Tensor) -> Tensor:
    """A negative label is unknown."""
    return weighted_mean(cross_entropy(logit, label), as_weight(label >= 0)).mean()


def _prior_loss(maps: tuple[Tensor, Tensor], truth: Tensor) -> Tensor:
    first, second = (_known_cross_entropy(resize_like(logit, truth), truth) for logit in maps)
    return (first + second) / 2


def saliency_terms(maps: tuple[Tensor, Tensor], truth: Targets) -> dict[str, Tensor]:
    """The BCE of the saliency decoder's two maps."""
    return {"saliency": _prior_loss(maps, truth.saliency)}


def gradient_terms(maps: tuple[Tensor, Tensor], truth: Targets) -> dict[str, Tensor]:
    """Eq. 7 on the gradient decoder's map, and a BCE that anchors it."""
    return {
        "gradient": gradient_difference(maps[1].sigmoid(), truth.edges),
        "gradient_anchor": _prior_loss(maps, truth.edges),
    }


def _per_step_pixel(total: Tensor | float, weight: Tensor) -> Tensor:
    """A batch's mean, however processes share it. It stays small where there are few steps."""
    return total / (ranks.mean(weight.sum()) + 100 / ranks.count())


def _widened(mask: Tensor) -> Tensor:
    """By a pixel, along both axes."""
    mask = F.pad(mask, (1, 1, 1, 1))
    mask = mask[..., :-2] | mask[..., 1:-1] | mask[..., 2:]
    return mask[..., :-2, :] | mask[..., 1:-1, :] | mask[..., 2:, :]


def _edge_loss(surfaces: Surfaces, is_drawn: Tensor, truth: Targets) -> Tensor:
    """Whether a drawn step has a true one within 2 px. A little weight elsewhere keeps the belief
    smooth."""
    assert surfaces.edge is not None and surfaces.apart is not None
    gap = upsample((surfaces.apart[1] - surfaces.apart[0]).detach(), 4)
    is_true = as_weight(_widened(truth.height > 0))
    drawn = as_weight(is_drawn & (truth.height >= 0)) * (gap / 0.04).clamp(0, 1)
    weight = drawn + 0.02 * as_weight((truth.height == 0) & (truth.foreground_weight == 0))
    total = (cross_entropy(upsample(surfaces.edge, 4), is_true) * weight).sum()
    return _per_step_pixel(total, weight)


def _surface_terms(predicted: Tensor, truth: Targets) -> dict[str, Tensor]:
    """On exact labels away from steps, at stride 4: the error in the surface's direction, as a
    usual lens would see it, and in its second differences."""
    is_smooth = F.avg_pool2d(as_weight(truth.height == 0) * truth.weight, 4) > 0.99
    maps = F.avg_pool2d(predicted, 4), F.avg_pool2d(truth.log_depth, 4)
    slope = curvature = predicted.new_zeros(())
    for axis in (2, 3):
        pairs = is_smooth.unfold(axis, 2, 1).all(-1).float()
        triples = is_smooth.unfold(axis, 3, 1).all(-1).float()
        angle, true_angle = ((_FOCAL_CELLS * values.diff(dim=axis)).atan() for values in maps)
        slope = slope + weighted_mean((angle - true_angle).abs(), pairs).mean() / 2
        bend = (maps[0] - maps[1]).diff(2, axis).abs()
        curvature = curvature + weighted_mean(bend, triples).mean()
    return {"slope": slope, "curvature": curvature}


def normal_loss(normals: Tensor, truth: Targets) -> Tensor:
    """The chord between the two directions. A sample with uncertain labels counts for less."""
    chord = ((normals - truth.normals).square().sum(1, keepdim=True) + 1e-4).sqrt()
    return weighted_mean(chord * truth.normal_weight, truth.normal_weight.sign()).mean()


def _height_loss(surfaces: Surfaces, is_drawn: Tensor, align: Aligner, truth: Targets) -> Tensor:
    """The gap between the surfaces against the true step, where there is one and where one is
    drawn. Heights are squashed, or the few tall steps would drown the many low ones.

    False steps together weigh no more than the true ones. A fresh network draws several times as
    many, and would close every gap so firmly that no gradient could open it again.
    """
    near, far = surfaces.apart or (surfaces.near, surfaces.far)
    gap = upsample(align(far) - align(near), 4).clamp_min(-_HALF_HEIGHT / 2)
    error = (gap / (gap + _HALF_HEIGHT) - truth.height / (truth.height.abs() + _HALF_HEIGHT)).abs()
    true, false = as_weight(truth.height > 0), as_weight(is_drawn & (truth.height == 0))
    excess = _per_step_pixel(ranks.mean(false.sum()), true).clamp_min(1)
    return _per_step_pixel((error * (true + false / excess)).sum(), true)


def _uncertainty_loss(output: NetworkOutput, depth: Tensor, truth: Targets) -> Tensor:
    """Laplace's likelihood less its least value, so that doubt is the log of the mean error.

    The error is what remains once the scale and the range of log depth are fitted: a wrong range
    is the whole photo's fault. Disparity is left out, since it hides the error of far things.
    """
    coarse, weight = output.coarse.detach().mean(1, keepdim=True), truth.coarse_weight
    mean, true_mean = (weighted_mean(values, weight) for values in (coarse, truth.coarse))
    both, own = (
        weighted_mean((coarse - mean) * centred, weight) + 1e-4
        for centred in (truth.coarse - true_mean, coarse - mean)
    )
    stretch = (both / own).clamp(0.5, 2)

    def misfit(uncertainty: Tensor, predicted: Tensor, log_depth: Tensor, known: Tensor) -> Tensor:
        error = (predicted - mean) * stretch + true_mean - log_depth
        excess = (error.abs() + _LEAST_ERROR).log() - uncertainty
        return weighted_mean(excess.exp() - excess - 1, known * ~truth.has_shift).mean()

    wide = misfit(output.coarse_uncertainty, coarse, truth.coarse, weight)
    return wide + misfit(
        upsample(output.uncertainty, 4), depth.detach(), truth.log_depth, truth.weight
    )


def depth_terms(output: NetworkOutput, surfaces: Surfaces, truth: Targets) -> dict[str, Tensor]:
    """Every term on depth, sky and uncertainty, unweighted."""
    coarse_maps = output.coarse.split(1, 1)
    errors = [_aligner(branch, truth)(branch) - truth.coarse for branch in coarse_maps]
    align = _aligner(output.coarse.mean(1, keepdim=True), truth)

    weight = F.avg_pool2d(truth.weight, 4)
    error = align(output.depth) - F.avg_pool2d(
        truth.log_depth * truth.weight, 4
    ) / weight.clamp_min(1e-6)
    depth = silog(error, weight) + sum(
        silog(residual, truth.coarse_weight) for residual in errors
    ) / len(errors)
    smoothness = gradient_matching(error, weight, (1, 2, 4))
    smoothness += sum(
        gradient_matching(residual, truth.coarse_weight, (1, 2)) for residual in errors
    ) / (2 * len(errors))

    # At a true step each surface is judged only on its own side, so the step keeps its height.
    # Elsewhere the network's own choice stands, so a gap between the surfaces there costs it.
    chooses_near, (near, far) = surfaces.foreground > 0, surfaces.apart or surfaces[:2]
    is_near = as_weight(truth.is_near)
    at_step = surfaces._replace(near=near, far=far).compose(is_near)
    composed = surfaces.compose(as_weight(chooses_near)).lerp(
        at_step, truth.foreground_weight.sign()
    )
    is_drawn, aligned = _widened(chooses_near) & _widened(~chooses_near), align(composed)
    foreground = sum(
        share * (cross_entropy(logit, is_near) * truth.foreground_weight).sum()
        for share, logit in ((0.3, surfaces.first_logit), (0.7, surfaces.foreground))
    )
    terms = {
        "depth": depth / 2,
        "smoothness": smoothness,
        "composed": gradient_matching(aligned - truth.log_depth, truth.weight, (1, 2, 4)),
        "side": _per_step_pixel(foreground, truth.foreground_weight),
        "height": _height_loss(surfaces, is_drawn, align, truth),
        "doubt": _uncertainty_loss(output, composed, truth),
        "sky": _known_cross_entropy(surfaces.sky, truth.sky)
        + _known_cross_entropy(output.coarse_sky, truth.coarse_sky),
    }
    if surfaces.edge is not None:
        terms |= _surface_terms(aligned, truth)
        terms["wide_side"] = _known_cross_entropy(surfaces.foreground, truth.wide_foreground)
        terms["edge"] = _edge_loss(surfaces, is_drawn, truth)
    return terms
