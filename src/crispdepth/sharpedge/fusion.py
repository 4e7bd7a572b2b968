"""Adaptive fusion of the two branches' depths (section 3.4.3)."""

import torch
from torch import Tensor, nn

from crispdepth.nn.layers import Head, conv, enlarge
from crispdepth.sharpedge.encoder import WIDTHS


class BranchWeight(nn.Module):
    """Eq. 4: an MLP on one encoder's features at strides 16 and 4 gives a logit for each pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.deep, self.shallow = conv(WIDTHS[1], 16, 1), conv(WIDTHS[3], 16, 1)
        self.head = Head(16, 1, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        return self.head((enlarge(self.deep(levels[1]), 4) + self.shallow(levels[3])).relu())


def fuse(log_depths: Tensor, logits: Tensor) -> Tensor:
    """Eq. 3: the log of the weighted sum of N×2×H×W depths, with weights that sum to 1."""
    return torch.logsumexp(log_depths + logits.log_softmax(1), 1, keepdim=True)
