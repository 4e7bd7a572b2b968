"""Self-adaptive consistency filtering (section 3.3)."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.metrics.saliency import s_measure
from crispdepth.nn.layers import Residual, conv

GAMMA = 0.8
_SIDE = 32


def consistency(rgb: np.ndarray, depth: np.ndarray) -> float:
    """Eq. 1's S-measure of two saliency maps. NaN if the RGB one is empty: two empty maps score 1,
    which says nothing about the depth."""
    return s_measure(depth, rgb > 0.5) if np.mean(rgb > 0.5) > 0.003 else np.nan


def gradient_consistency(rgb: np.ndarray, log_depth: np.ndarray) -> float:
    """Section 4.7: the S-measure of the depth's gradient against the RGB saliency."""
    size = cv2.magnitude(cv2.Sobel(log_depth, -1, 1, 0), cv2.Sobel(log_depth, -1, 0, 1))
    return consistency(rgb, (size / (np.quantile(size, 0.98) + 1e-6)).clip(0, 1))


def _encoder() -> nn.Module:
    return nn.Sequential(
        *(conv(1, 16, 4, 2), Residual(16), nn.ReLU()),
        *(conv(16, 32, 2, 2), Residual(32), nn.ReLU()),
        *(conv(32, 32, 2, 2), Residual(32)),
    )


class ConsistencyFilter(nn.Module):
    """Two residual encoders and an MLP. It is also given γ, so one set of weights serves all."""

    def __init__(self) -> None:
        super().__init__()
        self.rgb, self.depth = _encoder(), _encoder()
        self.compare = nn.Sequential(nn.Linear(4 * 32, 64), nn.ReLU())
        self.decide = nn.Sequential(nn.Linear(64 + 1, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, rgb: Tensor, depth: Tensor, gamma: Tensor) -> Tensor:
        """From N×1×H×W maps and N thresholds, N logits that the maps are consistent."""
        first, second = (
            encoder(F.adaptive_avg_pool2d(2 * maps - 1, _SIDE)).flatten(2).mT
            for encoder, maps in ((self.rgb, rgb), (self.depth, depth))
        )
        both = torch.cat([first, second, first * second, (first - second).abs()], 2)
        seen = torch.cat([self.compare(both).mean(1), 10 * (gamma[:, None] - GAMMA)], 1)
        return 4 * self.decide(seen)[:, 0]
