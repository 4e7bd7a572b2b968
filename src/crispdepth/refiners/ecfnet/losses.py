"""The two self-supervised losses (sections 3.3 and 3.4, appendix A.2), on N×1×H×W maps."""

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.losses import gradient_matching
from crispdepth.refiners.ecfnet.examples import OWN
from crispdepth.refiners.ecfnet.networks import Modules

_TIE, _OCCLUSION = 0.03, 50
_POINTS, _NEAREST, _FARTHEST = 1000, 2, 30


def ilnr(predicted: Tensor, target: Tensor) -> Tensor:
    """LeReS's loss. The target is normalised already, over its whole map."""
    squashed = (predicted / 100).tanh() - (target / 100).tanh()
    return ((predicted - target).abs() + squashed.abs()).mean()


def edge_guided_pairs(edges: Tensor, generator: torch.Generator) -> Tensor:
    """N×2×P flat indices. Four points across each drawn edge make three pairs, and as many pairs
    are random. `edges` is N×2×H×W: the photo's gradient, down and across."""
    count, _, rows, columns = edges.shape
    strength = edges.norm(dim=1).flatten(1)
    chance = (strength > 0.1 * strength.amax(1, keepdim=True)) + 1e-6
    drawn = torch.multinomial(chance, _POINTS, replacement=True, generator=generator)
    normal = F.normalize(edges.flatten(2).gather(2, drawn[:, None].expand(-1, 2, -1)), dim=1)
    reach = torch.randint(_NEAREST, _FARTHEST + 1, (count, 1, 4, _POINTS), generator=generator)
    reach = (reach * torch.tensor([-1, -1, 1, 1])[:, None]).sort(2).values
    y, x = (
        (
            torch.stack([drawn // columns, drawn % columns], 1)[:, :, None]
            + normal[:, :, None] * reach
        )
        .round()
        .long()
        .unbind(1)
    )
    line = y.clamp(0, rows - 1) * columns + x.clamp(0, columns - 1)
    across = torch.stack([line[:, :-1].flatten(1), line[:, 1:].flatten(1)], 1)
    return torch.cat([across, torch.randint(rows * columns, across.shape, generator=generator)], 2)


def ranking(predicted: Tensor, target: Tensor, pairs: Tensor) -> Tensor:
    """The structure-guided ranking loss of Xian et al. 2020. Normalised maps have no ratios, so a
    tie is 3% of their deviation."""
    guess, true = (
        maps.flatten(1).gather(1, pairs[:, 0]) - maps.flatten(1).gather(1, pairs[:, 1])
        for maps in (predicted, target)
    )
    return torch.where(true.abs() < _TIE, guess**2, F.softplus(-true.sign() * guess)).mean()


def midas(predicted: Tensor, target: Tensor) -> Tensor:
    """The squared residual after a fit of scale and shift, and its gradients at four strides."""
    guess, true = (maps - maps.mean((2, 3), keepdim=True) for maps in (predicted, target))
    scale = (guess * true).mean((2, 3), keepdim=True) / (
        guess.square().mean((2, 3), keepdim=True) + 1e-6
    )
    residual = scale * guess - true
    gradients = gradient_matching(residual, torch.ones_like(residual), (1, 2, 4, 8))
    return residual.square().mean() / 2 + 0.5 * gradients


def warp(maps: Tensor, flow: Tensor) -> Tensor:
    """Each pixel takes the value that its N×2×H×W flow, across and down, points to."""
    rows, columns = maps.shape[2:]
    y, x = (torch.arange(side, device=maps.device) for side in (rows, columns))
    grid = [
        (2 * (x + flow[:, 0]) + 1) / columns - 1,
        (2 * (y[:, None] + flow[:, 1]) + 1) / rows - 1,
    ]
    return F.grid_sample(maps, torch.stack(grid, 3), padding_mode="border", align_corners=False)


def consistency(updated: Tensor, previous: Tensor, flow: Tensor, mismatch: Tensor) -> Tensor:
    """Eq. 3. `mismatch` is the squared difference of the two inputs' pictures after the warp."""
    return ((-_OCCLUSION * mismatch).exp() * (updated - warp(previous, flow)).abs()).mean()


WEIGHTS = {"ilnr": 1.0, "ranking": 1.0, "midas": 1.0, "consistency": 1.0, "whole": 1.0}


def loss_terms(modules: Modules, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each term of `WEIGHTS`, unweighted, on a batch of `examples`."""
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
    errors = [ilnr(result, target) + midas(result, target) for result in (fused, final)]
    return {"whole": torch.stack(errors).mean()}
