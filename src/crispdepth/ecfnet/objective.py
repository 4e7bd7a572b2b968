"""Both self-supervised trainings, on a batch of `examples`."""

import torch
from torch import Tensor

from crispdepth.ecfnet.examples import OWN
from crispdepth.ecfnet.losses import consistency, ilnr, midas, ranking
from crispdepth.ecfnet.pipeline import Modules

WEIGHTS = {"ilnr": 1.0, "ranking": 1.0, "midas": 1.0, "consistency": 1.0, "whole": 1.0}


def loss_terms(modules: Modules, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    return (
        fusion_terms(modules, batch)
        | consistency_terms(modules, batch)
        | whole_terms(modules, batch)
    )


def fusion_terms(modules: Modules, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Section 3.3: keep the low resolution's values, in the order of its fusion with the high."""
    low, high = batch["depths"][:, :1], batch["depths"][:, -1:]
    fused = modules.fusion(low, high.expand(-1, 2, -1, -1))
    return {"ilnr": ilnr(fused, low), "ranking": ranking(fused, batch["label"], batch["pairs"])}


def consistency_terms(modules: Modules, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Eq. 2: each resolution keeps its own detail, and takes the layout of the one before."""
    previous, *depths = batch["depths"].split(1, 1)
    flows, mismatches = batch["flows"].split(2, 1), batch["mismatches"].split(1, 1)
    details, gaps = [], []
    for depth, flow, mismatch in zip(depths, flows, mismatches, strict=True):
        updated = modules.consistency(depth, previous)
        details.append(midas(updated, depth))
        gaps.append(consistency(updated, previous, flow, mismatch))
        previous = updated.detach()
    return {"midas": torch.stack(details).mean(), "consistency": torch.stack(gaps).mean()}


def whole_terms(modules: Modules, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Not in the paper, whose modules never meet an edge pass before they are used. Here both run
    as they will in use, towards the mean of the model's own and its higher resolutions."""
    initial = batch["depths"][:, OWN : OWN + 1]
    target = batch["depths"][:, OWN:].mean(1, keepdim=True)
    fused = modules.fusion(initial, batch["passes"])
    final = modules.consistency(fused, initial)
    errors = [ilnr(each, target) + midas(each, target) for each in (fused, final)]
    return {"whole": torch.stack(errors).mean()}
