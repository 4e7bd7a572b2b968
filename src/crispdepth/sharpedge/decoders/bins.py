"""Hierarchical adaptive bins, after Zhu et al. 2023.

Each bin is a query. From scale to scale every query splits in two, and looks at the features
again. A pixel's depth is the mean of the bins' centres, weighted by its likeness to each bin.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import ChannelNorm, Head, Residual, conv, upsample
from crispdepth.sharpedge.decoders.base import CoarseOutput, Decoder
from crispdepth.sharpedge.design import Widths

_FIRST, _SPLIT, _WIDTH = 8, 2, 64
_SPAN = 6.0
"""Of all bins together, in logits: a ratio of 400 in depth."""


class BinHead(nn.Module):
    """Gives each query a width and an embedding. It stays in float32, as `Head` does."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.width, self.embedding = (
            nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, outputs))
            for outputs in (1, features)
        )

    def forward(self, queries: Tensor, features: Tensor, prior: Tensor) -> Tensor:
        """Likeness falls away from the `prior` logit, which the coarser scale gave."""
        with torch.autocast(features.device.type, enabled=False):
            queries, features = queries.float(), features.float()
            widths = _SPAN * self.width(queries).float().softmax(1)
            centres = (widths.cumsum(1) - (widths + _SPAN) / 2)[..., None]
            likeness = torch.einsum("nbc,nchw->nbhw", self.embedding(queries), features)
            likeness = (
                likeness / features.shape[1] ** 0.5 - (centres - prior) ** 2 * widths.shape[1] / 8
            )
            return (likeness.softmax(1) * centres).sum(1, keepdim=True)


def _attend(layer: nn.MultiheadAttention, queries: Tensor, memory: Tensor) -> Tensor:
    projections = layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3)
    query, key, value = [
        F.linear(source, weight, bias).reshape(source.shape[0], -1, 2, _WIDTH // 2).transpose(1, 2)
        for source, weight, bias in zip((queries, memory, memory), *projections, strict=True)
    ]
    return layer.out_proj(
        F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
    )


class Refinement(nn.TransformerDecoderLayer):
    """torch's layer, in a form that exports for any size."""

    def __init__(self) -> None:
        super().__init__(_WIDTH, 2, 2 * _WIDTH, 0)

    def forward(self, queries: Tensor, memory: Tensor) -> Tensor:  # type: ignore[override]
        queries = self.norm1(queries + _attend(self.self_attn, queries, queries))
        queries = self.norm2(queries + _attend(self.multihead_attn, queries, memory))
        return self.norm3(queries + self.linear2(self.linear1(queries).relu()))


class BinsDecoder(Decoder):
    """A feature pyramid, and bins at strides 32, 16 and 4. The last bins look at stride 16 too, so
    that a training window has the bins of its whole photo."""

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths)
        self.coarse_head = Head(widths[1], 1, 1)
        self.middle = nn.Parameter(torch.zeros(1))
        self.down = nn.ModuleList(map(conv, widths, widths[1:], (1, 1, 1)))
        self.smooth = nn.ModuleList(
            nn.Sequential(Residual(width), ChannelNorm(width)) for width in widths
        )
        self.queries = nn.Parameter(torch.randn(_FIRST, _WIDTH))
        self.splits = nn.ModuleList(nn.Linear(_WIDTH, _SPLIT * _WIDTH) for _ in range(2))
        self.memories = nn.ModuleList(conv(widths[index], _WIDTH, 1) for index in (0, 1, 1))
        self.refine = nn.ModuleList(Refinement() for _ in range(3))
        self.heads = nn.ModuleList(BinHead(widths[index]) for index in (0, 1, 3))

    @property
    def offset(self) -> Tensor:
        return self.middle[0]

    def coarse(self, levels: list[Tensor]) -> CoarseOutput:
        deep = self.smooth[0](levels[0])
        features = self._merge(1, deep, levels[1])
        queries = [self.queries.expand(deep.shape[0], -1, -1)]
        for index, maps in enumerate((deep, features, features)):
            parents = queries[-1]
            seeds = (
                self.splits[index - 1](parents).view(deep.shape[0], -1, _WIDTH)
                if index
                else parents
            )
            memory = self.memories[index](maps).flatten(2).transpose(1, 2)
            queries.append(self.refine[index](seeds, memory))
        first = self.heads[0](queries[1], deep, torch.zeros_like(self.middle))
        depth = self.heads[1](queries[2], features, upsample(first, 2))
        return CoarseOutput(features, depth + self.middle, self.coarse_head(features), queries[3])

    def detail(self, levels: list[Tensor], coarse: CoarseOutput) -> tuple[Tensor, Tensor]:
        features = self._merge(3, self._merge(2, coarse.features, levels[0]), levels[1])
        prior = upsample(coarse.depth, 4) - self.middle
        return features, self.heads[2](coarse.bins, features, prior) + self.middle

    def _merge(self, index: int, deeper: Tensor, level: Tensor) -> Tensor:
        return self.smooth[index](level + upsample(self.down[index - 1](deeper), 2))
