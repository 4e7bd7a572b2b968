"""The loss. Each pixel teaches the surface that explains it, and the choice of that surface."""

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.losses import gradient_matching
from crispdepth.snap.network import Choice

WEIGHTS = {"surface": 6.0, "smoothness": 3.0, "side": 4.0}


def loss_terms(choice: Choice, truth: Tensor, known: Tensor) -> dict[str, Tensor]:
    near, far = choice.near - truth, choice.far - truth
    with torch.no_grad():
        evidence = (far.abs() - near.abs()) / (0.003 + 0.02 * choice.spread)
        is_near = (choice.side.clamp(-4, 4) + evidence).sigmoid()
        stakes = known * ((far.abs() - near.abs()).abs() / 0.1).clamp_max(1)
        weight = known / (0.1 + choice.spread)
    side = sum(
        share * F.binary_cross_entropy_with_logits(logit, is_near, stakes)
        for share, logit in ((0.3, choice.first_side), (0.7, choice.side))
    )
    return {
        "surface": (torch.lerp(far.abs(), near.abs(), is_near) * weight).mean(),
        "smoothness": gradient_matching(
            torch.where(is_near > 0.5, near, far) * weight, known, (1,)
        ),
        "side": torch.as_tensor(side),
    }
