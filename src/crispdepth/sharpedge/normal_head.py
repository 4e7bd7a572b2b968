"""Predict surface normals, which the paper does not."""

import torch
from torch import Tensor, nn

from crispdepth.nn.layers import Head, Residual, asinh, conv, enlarge
from crispdepth.sharpedge.boundary import slopes

_DEEP, _FINE = 64, 32


class NormalHead(nn.Module):
    """Directions come from the deep features, and creases from the full-size stage's."""

    def __init__(self, deep: int, shallow: int) -> None:
        super().__init__()
        self.deep = nn.Sequential(conv(deep, _DEEP, 1), Residual(_DEEP), Residual(_DEEP, 2))
        self.narrow, self.shallow = conv(_DEEP, _FINE, 1), conv(shallow, _FINE, 1)
        self.slope = conv(2, _FINE)
        self.fine = nn.Sequential(Residual(_FINE, 2), Residual(_FINE), nn.ReLU())
        self.head, self.crease = Head(_FINE, 3, 1), nn.Linear(32, 3)
        nn.init.zeros_(self.crease.weight)

    def forward(self, deep: Tensor, shallow: Tensor, depth: Tensor, half: Tensor | None) -> Tensor:
        """N×3 unit vectors at stride 2, from features at strides 16, 4 and 2, and log depth."""
        maps = enlarge(self.narrow(self.deep(deep).relu()), 4) + self.shallow(shallow)
        maps = self.fine(maps + self.slope(asinh(150 * slopes(depth.detach()))))
        normals = enlarge(self.head(maps) + torch.tensor([0, 0, 1.0]).to(depth)[:, None, None], 2)
        if half is not None:
            normals = normals + 0.25 * self.crease(half.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return normals * (normals.square().sum(1, keepdim=True) + 1e-8).rsqrt()
