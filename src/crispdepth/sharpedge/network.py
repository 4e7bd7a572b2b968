"""The dual-prior network (section 3.4): two branches, fused."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.grid import CELL
from crispdepth.nn.layers import Standardise, enlarge, join
from crispdepth.nn.swin import SwinShape
from crispdepth.sharpedge.boundary import BoundaryHead
from crispdepth.sharpedge.decoders import DECODERS
from crispdepth.sharpedge.design import Design
from crispdepth.sharpedge.doubt import Doubt
from crispdepth.sharpedge.encoder import Adapter, Stem, SwinEncoder
from crispdepth.sharpedge.fusion import BranchWeight, fuse
from crispdepth.sharpedge.normal_head import NormalHead
from crispdepth.sharpedge.prior_decoder import PriorDecoder
from crispdepth.sharpedge.steps import StepStage, Surfaces, without_steps


class Coarse(NamedTuple):
    layout: Tensor
    """N×B×h×w: each branch's log depth at stride 16, over all tokens."""
    layout_doubt: Tensor
    layout_sky: Tensor
    """A logit at stride 16, over all tokens. All that follows covers the photo window only."""
    depth: Tensor
    """Fused log depth at stride 4."""
    doubt: Tensor
    """The log of its expected error."""
    trust: Tensor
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
    def __init__(self, trunk: int | SwinShape, design: Design) -> None:
        super().__init__()
        widths = design.widths
        self.encoder = (
            Adapter(trunk, widths) if isinstance(trunk, int) else SwinEncoder(trunk, widths)
        )
        self.decoder = DECODERS[design.decoder](widths)
        self.prior, self.trust = PriorDecoder(widths), BranchWeight(widths)

    def deep(self, tokens: Tensor, summary: Tensor) -> list[Tensor]:
        """The levels that cover all tokens: two from an adapter, or all four from a Swin."""
        if isinstance(self.encoder, Adapter):
            return self.encoder.deep(tokens, summary)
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
        self.max_depth, self.design = max_depth, design or Design()
        self.is_shared, widths = isinstance(trunk, int), self.design.widths
        if isinstance(trunk, int):
            self.token_norm, self.summary_norm = Standardise(4 * trunk), Standardise(trunk)
            self.stem = Stem(widths)
        self.branches = [Branch(trunk, self.design) for _ in range(self.design.branches)]
        for name, branch in zip(("saliency", "gradient"), self.branches, strict=False):
            self.add_module(name, branch)
        count = len(self.branches)
        head = BoundaryHead if self.design.surfaces == "planar" else StepStage
        self.steps = head(count * widths[3]) if self.design.step_stage else None
        self.doubt = Doubt(count * widths[1], count * widths[3], count)
        self.normal_head = (
            NormalHead(count * widths[1], count * widths[3]) if self.design.normals else None
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def calibrate(self, tokens: Tensor, summary: Tensor) -> None:
        """Take the shared trunk's statistics from a sample, once, before training."""
        self.token_norm.fit(tokens)
        self.summary_norm.fit(summary.chunk(4, 1)[3])

    def ignore_class_token(self) -> None:
        """It tells a small set's photos apart, so their sizes get learned by heart."""
        for adapter in self.modules():
            if isinstance(adapter, Adapter):
                nn.init.zeros_(adapter.summary.weight).requires_grad_(False)

    @torch.no_grad()
    def shift(self, logit: float) -> None:
        """Add to the branches' depth logits, which scales all depth."""
        for branch in self.branches:
            branch.decoder.offset.add_(logit)

    def forward(
        self, tokens: Tensor, summary: Tensor, photo: Tensor, corners: Tensor | None = None
    ) -> Coarse:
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

        tokens, summary = self._standardised(tokens, summary)
        if self.is_shared:
            stem, seen = self.stem(photo), window(tokens)
        layouts, details, trusts, pyramids = [], [], [], []
        for branch in self.branches:
            deep = branch.deep(tokens, summary)
            layout, levels = branch.decoder.layout(deep[:2]), list(map(window, deep))
            if isinstance(branch.encoder, Adapter):
                levels += branch.encoder.shallow(seen, stem)
            part = layout._replace(features=window(layout.features), depth=window(layout.depth))
            layouts.append(layout)
            details.append(branch.decoder.detail(levels[2:], part))
            trusts.append(branch.trust(levels))
            pyramids.append(levels)
        features, depths = zip(*details, strict=True)
        sky, trust = 4 * torch.stack([each.sky for each in layouts]).mean(0), torch.cat(trusts, 1)
        wide = self._log_depth(torch.cat([each.depth for each in layouts], 1))
        depth = fuse(self._log_depth(torch.cat(depths, 1)), trust, self.design.fusion)
        joined, deep_features = join(*features), join(*(each.features for each in layouts))
        doubt = self.doubt.layout(deep_features, wide)
        return Coarse(
            wide,
            doubt,
            sky,
            depth,
            self.doubt.detail(joined, depth, window(doubt)),
            trust,
            joined,
            window(deep_features),
            enlarge(window(sky), 4),
            pyramids,
        )

    def layout(self, tokens: Tensor, summary: Tensor) -> Tensor:
        """`Coarse.layout` alone, which costs little."""
        seen = self._standardised(tokens, summary)
        logits = [each.decoder.layout(each.deep(*seen)[:2]).depth for each in self.branches]
        return self._log_depth(torch.cat(logits, 1))

    def surfaces(
        self, photo: Tensor, coarse: Coarse, reach: tuple[float, ...] = (0.0,)
    ) -> Surfaces:
        if self.steps is None:
            return without_steps(coarse.depth, coarse.sky)
        return self.steps(photo, coarse.depth, coarse.features, coarse.sky, reach)

    def normals(self, coarse: Coarse, surfaces: Surfaces) -> Tensor:
        """N×3 unit vectors at stride 2."""
        assert self.normal_head is not None
        half = surfaces.features[1] if surfaces.features else None
        return self.normal_head(coarse.deep_features, coarse.features, coarse.depth, half)

    def prior(self, coarse: Coarse, at: int) -> tuple[Tensor, Tensor]:
        """The saliency (0) or the gradient (1) decoder's maps. Depth does not need them."""
        return self.branches[at].prior(coarse.levels[at])

    def _standardised(self, tokens: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        if not self.is_shared:
            return tokens, summary
        tokens, where = self.token_norm(tokens), tokens.device.type
        if torch.is_autocast_enabled(where):  # else each layer that reads them makes its own copy
            tokens = tokens.to(torch.get_autocast_dtype(where))
        return tokens.permute(0, 3, 1, 2), self.summary_norm(summary.chunk(4, 1)[3])

    def _log_depth(self, logit: Tensor) -> Tensor:
        return logit if self.max_depth is None else F.logsigmoid(logit) + math.log(self.max_depth)
