"""The dual-prior network (section 3.4): two branches on one frozen trunk, fused."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import Standardise, enlarge, join
from crispdepth.nn.trunk import CELL
from crispdepth.sharpedge.depth_decoder import DepthDecoder
from crispdepth.sharpedge.encoder import WIDTHS, Adapter, Stem
from crispdepth.sharpedge.fusion import BranchWeight, fuse
from crispdepth.sharpedge.prior_decoder import PriorDecoder
from crispdepth.sharpedge.steps import StepStage


class Coarse(NamedTuple):
    layout: Tensor
    """N×2×h×w: each branch's log depth at stride 16, over all tokens."""
    layout_sky: Tensor
    """A logit at stride 16, over all tokens. All that follows covers the photo window only."""
    depth: Tensor
    """Fused log depth at stride 4."""
    features: Tensor
    sky: Tensor
    levels: list[list[Tensor]]
    """Each branch's encoder levels, for its prior decoder."""


def cut_windows(maps: Tensor, corners: Tensor, size: int) -> Tensor:
    """From each sample, the square of `size` cells whose top left is in N×2 `corners`."""
    span = corners[:, :, None] + torch.arange(size, device=maps.device)
    samples = torch.arange(len(maps), device=maps.device)[:, None, None]
    return maps.permute(0, 2, 3, 1)[samples, span[:, 0, :, None], span[:, 1, None]].permute(
        0, 3, 1, 2
    )


class Branch(nn.Module):
    def __init__(self, trunk_width: int) -> None:
        super().__init__()
        self.encoder, self.decoder = Adapter(trunk_width), DepthDecoder()
        self.prior, self.trust = PriorDecoder(), BranchWeight()


class SharpEdge(nn.Module):
    """With `max_depth`, a branch's depth is that times a sigmoid, as in the paper. Without, its
    logit is log depth itself, which has no bound."""

    def __init__(self, trunk_width: int, max_depth: float | None = None) -> None:
        super().__init__()
        self.max_depth = max_depth
        self.token_norm, self.summary_norm = Standardise(4 * trunk_width), Standardise(trunk_width)
        self.stem = Stem()
        self.saliency, self.gradient = Branch(trunk_width), Branch(trunk_width)
        self.steps = StepStage(2 * WIDTHS[3])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def calibrate(self, tokens: Tensor, summary: Tensor) -> None:
        """Take the trunk's statistics from a sample, once, before training."""
        self.token_norm.fit(tokens)
        self.summary_norm.fit(summary.chunk(4, 1)[3])

    def ignore_class_token(self) -> None:
        """It tells a small set's photos apart, so their sizes get learned by heart."""
        for branch in (self.saliency, self.gradient):
            nn.init.zeros_(branch.encoder.summary.weight).requires_grad_(False)

    @torch.no_grad()
    def shift(self, logit: float) -> None:
        """Add to both branches' depth logits, which scales all depth."""
        for branch in (self.saliency, self.gradient):
            assert branch.decoder.layout_head.bias is not None
            branch.decoder.layout_head.bias[0] += logit

    def forward(
        self, tokens: Tensor, summary: Tensor, photo: Tensor, corners: Tensor | None = None
    ) -> Coarse:
        """Take the trunk's N×h×w×4C and N×4C outputs, and the normalised photo at 16 px a token.

        With `corners` (N×2, even, in tokens) the photo is only the square window that starts there.
        """

        def window(maps: Tensor, shrink: int = 1) -> Tensor:
            if corners is None:
                return maps
            return cut_windows(maps, corners // shrink, photo.shape[2] // CELL // shrink)

        tokens, summary = self._standardised(tokens, summary)
        stem, seen = self.stem(photo), window(tokens)
        layouts, skies, depths, features, trusts, pyramids = [], [], [], [], [], []
        for branch in (self.saliency, self.gradient):
            deep = branch.encoder.deep(tokens, summary)
            running, layout = branch.decoder.layout(deep)
            levels = [window(deep[0], 2), window(deep[1]), *branch.encoder.shallow(seen, stem)]
            feature, depth = branch.decoder.detail(
                levels[2:], window(running), window(layout[:, :1])
            )
            layouts.append(layout[:, :1])
            skies.append(layout[:, 1:])
            depths.append(depth)
            features.append(feature)
            trusts.append(branch.trust(levels))
            pyramids.append(levels)
        sky = 2 * (skies[0] + skies[1])
        return Coarse(
            self._log_depth(torch.cat(layouts, 1)),
            sky,
            fuse(self._log_depth(torch.cat(depths, 1)), torch.cat(trusts, 1)),
            join(*features),
            enlarge(window(sky), 4),
            pyramids,
        )

    def layout(self, tokens: Tensor, summary: Tensor) -> Tensor:
        """`Coarse.layout` alone, which costs little."""
        seen = self._standardised(tokens, summary)
        logits = [
            branch.decoder.layout(branch.encoder.deep(*seen))[1][:, :1]
            for branch in (self.saliency, self.gradient)
        ]
        return self._log_depth(torch.cat(logits, 1))

    def priors(self, coarse: Coarse) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """The saliency and the gradient decoders' maps. Depth does not need them."""
        return self.saliency.prior(coarse.levels[0]), self.gradient.prior(coarse.levels[1])

    def _standardised(self, tokens: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        return self.token_norm(tokens).permute(0, 3, 1, 2), self.summary_norm(
            summary.chunk(4, 1)[3]
        )

    def _log_depth(self, logit: Tensor) -> Tensor:
        return logit if self.max_depth is None else F.logsigmoid(logit) + math.log(self.max_depth)
