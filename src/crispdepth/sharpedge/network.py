"""The dual-prior network (section 3.4): two branches, fused."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.grid import CELL
from crispdepth.nn.layers import Head, Standardise, conv, join, stored_as, upsample
from crispdepth.nn.trunk import SwinShape
from crispdepth.sharpedge.boundary import (
    BoundaryHead,
    PlanarBoundaryHead,
    Surfaces,
    without_boundaries,
)
from crispdepth.sharpedge.decoders import DECODERS
from crispdepth.sharpedge.decoders.prior import PriorDecoder
from crispdepth.sharpedge.design import Design, Widths
from crispdepth.sharpedge.encoder import Adapter, Stem, SwinEncoder
from crispdepth.sharpedge.heads import NormalHead, UncertaintyHead


class FusionLogits(nn.Module):
    """Eq. 4: an MLP on one encoder's features at strides 16 and 4 gives a logit for each pixel."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.deep, self.shallow = conv(widths[1], 16, 1), conv(widths[3], 16, 1)
        self.head = Head(16, 1, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        return self.head((upsample(self.deep(levels[1]), 4) + self.shallow(levels[3])).relu())


def fuse(log_depths: Tensor, logits: Tensor, fusion: str = "adaptive") -> Tensor:
    """Eq. 3: the log of the weighted sum of N×2×H×W depths, with weights that sum to 1.

    The plain sum is halved and the product's root is taken, so that all three are depths.
    """
    if fusion == "product":
        return log_depths.mean(1, keepdim=True)
    logits = logits if fusion == "adaptive" else torch.zeros_like(logits)
    return torch.logsumexp(log_depths + logits.log_softmax(1), 1, keepdim=True)


class NetworkOutput(NamedTuple):
    """What the two branches give, before the boundary head."""

    coarse: Tensor
    """N×B×h×w: each branch's log depth at stride 16, over all tokens."""
    coarse_uncertainty: Tensor
    coarse_sky: Tensor
    """A logit at stride 16, over all tokens. All that follows covers the photo window only."""
    depth: Tensor
    """Fused log depth at stride 4."""
    uncertainty: Tensor
    """The log of its expected error."""
    fusion_logits: Tensor
    """N×B×H×W: the logits of the branches' weights in it."""
    features: Tensor
    deep_features: Tensor
    """At stride 16."""
    sky: Tensor
    levels: list[list[Tensor]]
    """Each branch's encoder levels, for the tasks that only training has."""


def cut_windows(maps: Tensor, corners: Tensor, size: int) -> Tensor:
    """From each sample, the square of `size` cells whose top left is in N×2 `corners`."""
    if maps.shape[2:] == (size, size):
        return maps
    span = corners[:, :, None] + torch.arange(size, device=maps.device)
    samples = torch.arange(len(maps), device=maps.device)[:, None, None]
    return maps.permute(0, 2, 3, 1)[samples, span[:, 0, :, None], span[:, 1, None]].permute(
        0, 3, 1, 2
    )


class Branch(nn.Module):
    """An encoder, a depth decoder, a prior decoder and the logits for fusion."""

    def __init__(self, trunk: int | SwinShape, design: Design) -> None:
        super().__init__()
        stored_as(self, fusion_logits="trust")
        widths = design.widths
        self.encoder = (
            Adapter(trunk, widths) if isinstance(trunk, int) else SwinEncoder(trunk, widths)
        )
        self.decoder = DECODERS[design.decoder](widths)
        self.prior, self.fusion_logits = PriorDecoder(widths), FusionLogits(widths)

    def deep(self, tokens: Tensor, cls_token: Tensor) -> list[Tensor]:
        """The levels that cover all tokens: two from an adapter, or all four from a Swin."""
        if isinstance(self.encoder, Adapter):
            return self.encoder.deep(tokens, cls_token)
        return self.encoder(tokens)


class SharpEdge(nn.Module):
    """`trunk` is the width of the shared trunk, or the shape of each branch's own Swin.

    With `max_depth`, a branch's depth is that times a sigmoid, as in the paper. Without, its logit
    is log depth itself, which has no bound.
    """

    def __init__(
        self, trunk: int | SwinShape, max_depth: float | None = None, design: Design | None = None
    ) -> None:
        super().__init__()
        stored_as(self, boundary_head="steps", uncertainty_head="doubt", cls_norm="summary_norm")
        self.max_depth, self.design = max_depth, design or Design()
        self.is_shared, widths = isinstance(trunk, int), self.design.widths
        if isinstance(trunk, int):
            self.token_norm, self.cls_norm = Standardise(4 * trunk), Standardise(trunk)
            self.stem = Stem(widths)
        self.branches = [Branch(trunk, self.design) for _ in range(self.design.branches)]
        for name, branch in zip(("saliency", "gradient"), self.branches, strict=False):
            self.add_module(name, branch)
        count = len(self.branches)
        head = PlanarBoundaryHead if self.design.surfaces == "planar" else BoundaryHead
        self.boundary_head = head(count * widths[3]) if self.design.step_stage else None
        self.uncertainty_head = UncertaintyHead(count * widths[1], count * widths[3], count)
        self.normal_head = (
            NormalHead(count * widths[1], count * widths[3]) if self.design.normals else None
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def calibrate(self, tokens: Tensor, cls_token: Tensor) -> None:
        """Take the shared trunk's statistics from a sample, once, before training."""
        self.token_norm.fit(tokens)
        self.cls_norm.fit(cls_token.chunk(4, 1)[3])

    def ignore_class_token(self) -> None:
        """It tells a small set's photos apart, so their sizes get learned by heart."""
        for adapter in self.modules():
            if isinstance(adapter, Adapter):
                nn.init.zeros_(adapter.cls_projection.weight).requires_grad_(False)

    @torch.no_grad()
    def shift(self, logit: float) -> None:
        """Add to the branches' depth logits, which scales all depth."""
        for branch in self.branches:
            branch.decoder.offset.add_(logit)

    def forward(
        self, tokens: Tensor, cls_token: Tensor, photo: Tensor, corners: Tensor | None = None
    ) -> NetworkOutput:
        """Take the trunk's N×h×w×4C and N×4C outputs, and the normalised photo at 16 px a token.

        With `corners` (N×2, even, in tokens) the photo is only the square window that starts there.
        """
        rows = tokens.shape[1]

        def window(maps: Tensor) -> Tensor:
            if corners is None:
                return maps
            cells = maps.shape[2]
            return cut_windows(
                maps, corners * cells // rows, photo.shape[2] // CELL * cells // rows
            )

        tokens, cls_token = self._standardised(tokens, cls_token)
        if self.is_shared:
            stem, windowed = self.stem(photo), window(tokens)
        coarse_maps, details, logits, pyramids = [], [], [], []
        for branch in self.branches:
            deep = branch.deep(tokens, cls_token)
            coarse, levels = branch.decoder.coarse(deep[:2]), list(map(window, deep))
            if isinstance(branch.encoder, Adapter):
                levels += branch.encoder.shallow(windowed, stem)
            part = coarse._replace(features=window(coarse.features), depth=window(coarse.depth))
            coarse_maps.append(coarse)
            details.append(branch.decoder.detail(levels[2:], part))
            logits.append(branch.fusion_logits(levels))
            pyramids.append(levels)
        features, depths = zip(*details, strict=True)
        sky, fusion_logits = (
            4 * torch.stack([output.sky for output in coarse_maps]).mean(0),
            torch.cat(logits, 1),
        )
        wide = self._log_depth(torch.cat([output.depth for output in coarse_maps], 1))
        depth = fuse(self._log_depth(torch.cat(depths, 1)), fusion_logits, self.design.fusion)
        joined, deep_features = join(*features), join(*(output.features for output in coarse_maps))
        uncertainty = self.uncertainty_head.coarse(deep_features, wide)
        return NetworkOutput(
            wide,
            uncertainty,
            sky,
            depth,
            self.uncertainty_head.detail(joined, depth, window(uncertainty)),
            fusion_logits,
            joined,
            window(deep_features),
            upsample(window(sky), 4),
            pyramids,
        )

    def coarse(self, tokens: Tensor, cls_token: Tensor) -> Tensor:
        """`NetworkOutput.coarse` alone, which costs little."""
        windowed = self._standardised(tokens, cls_token)
        logits = [
            branch.decoder.coarse(branch.deep(*windowed)[:2]).depth for branch in self.branches
        ]
        return self._log_depth(torch.cat(logits, 1))

    def surfaces(
        self, photo: Tensor, output: NetworkOutput, reach: tuple[float, ...] = (0.0,)
    ) -> Surfaces:
        """Run the boundary head on the normalised N×3×H×W photo."""
        if self.boundary_head is None:
            return without_boundaries(output.depth, output.sky)
        return self.boundary_head(photo, output.depth, output.features, output.sky, reach)

    def normals(self, output: NetworkOutput, surfaces: Surfaces) -> Tensor:
        """N×3 unit vectors at stride 2."""
        assert self.normal_head is not None
        half = surfaces.features[1] if surfaces.features else None
        return self.normal_head(output.deep_features, output.features, output.depth, half)

    def prior(self, output: NetworkOutput, index: int) -> tuple[Tensor, Tensor]:
        """The saliency (0) or the gradient (1) decoder's maps. Depth does not need them."""
        return self.branches[index].prior(output.levels[index])

    def _standardised(self, tokens: Tensor, cls_token: Tensor) -> tuple[Tensor, Tensor]:
        if not self.is_shared:
            return tokens, cls_token
        tokens, where = self.token_norm(tokens), tokens.device.type
        if torch.is_autocast_enabled(where):  # else each layer that reads them makes its own copy
            tokens = tokens.to(torch.get_autocast_dtype(where))
        return tokens.permute(0, 3, 1, 2), self.cls_norm(cls_token.chunk(4, 1)[3])

    def _log_depth(self, logit: Tensor) -> Tensor:
        return logit if self.max_depth is None else F.logsigmoid(logit) + math.log(self.max_depth)
