"""Hybrid edges (section 3.2 and appendix A.4): the geometric mean of learned and Sobel edges."""

import math
from itertools import pairwise, product

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from crispdepth.nn.grid import resize_photo
from crispdepth.nn.layers import Head, Residual, conv, enlarge, resize_like
from crispdepth.nn.trunk import normalise_photo

SOURCES = ("hybrid", "learned", "sobel")
ZOOM, STRIDE = 3, 16
_PATCHES, _OVERLAP, _MOST_PIXELS = 3, 12, 800_000
_WIDTHS = (3, 16, 32, 48, 64)
_STRONG, _THRESHOLD = 0.5, 0.25
"""The contrast that counts as a full Sobel edge, and the strength that ESR counts as an edge."""


class EdgeDetector(nn.Module):
    """Stands in for BDCN: each of four scales adds its own correction to the deeper ones' edges."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(conv(inputs, width, 4, 2), Residual(width), Residual(width, 2), nn.ReLU())
            for inputs, width in pairwise(_WIDTHS)
        )
        self.carries = nn.ModuleList(conv(deep, width, 1) for width, deep in pairwise(_WIDTHS[1:]))
        self.heads = nn.ModuleList(Head(width, 1, 1) for width in _WIDTHS[1:])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, photo: Tensor) -> list[Tensor]:
        """Logits at strides 16, 8, 4 and 2, for a normalised photo."""
        levels = []
        for stage in self.stages:
            levels.append(photo := stage(photo))
        running = levels[-1]
        logits = [self.heads[-1](running) - 2]
        for at in (2, 1, 0):
            running = (levels[at] + resize_like(self.carries[at](running), levels[at])).relu()
            logits.append(resize_like(logits[-1], running) + self.heads[at](running))
        return logits


def working_photo(pixels: np.ndarray) -> np.ndarray:
    """ECFNet works on at most about a megapixel, as in the paper."""
    share = min(1, math.sqrt(_MOST_PIXELS / (pixels.shape[0] * pixels.shape[1])))
    return resize_photo(pixels, *(max(1, round(side * share)) for side in pixels.shape[:2]))


def find_edges(detector: EdgeDetector, pixels: np.ndarray, source: str = "hybrid") -> np.ndarray:
    """H×W×3 edge strengths from 0 to 1, found in 3×3 overlapping patches that are enlarged."""
    padded = np.pad(pixels, ((_OVERLAP,) * 2, (_OVERLAP,) * 2, (0, 0)), "edge")
    edges = np.empty(pixels.shape, np.float32)
    cuts = (np.unique(np.linspace(0, side, _PATCHES + 1).astype(int)) for side in pixels.shape[:2])
    for (top, bottom), (left, right) in product(*map(pairwise, cuts)):
        patch = padded[top : bottom + 2 * _OVERLAP, left : right + 2 * _OVERLAP]
        large = resize_photo(patch, ZOOM * patch.shape[0], ZOOM * patch.shape[1])
        learned = np.float32(1) if source == "sobel" else _learned(detector, large)[..., None]
        sobel = np.ones(3, np.float32) if source == "learned" else _sobel(large)
        fused = np.sqrt(learned * sobel) if source == "hybrid" else learned * sobel
        small = cv2.resize(fused, patch.shape[1::-1], interpolation=cv2.INTER_AREA)
        edges[top:bottom, left:right] = small[_OVERLAP:-_OVERLAP, _OVERLAP:-_OVERLAP]
    return edges


def edge_mask(detector: EdgeDetector, pixels: np.ndarray) -> np.ndarray:
    """The pixels over which ESR is taken (appendix A.2)."""
    strength = find_edges(detector, working_photo(pixels)).max(2)
    return cv2.resize(strength, pixels.shape[1::-1]) > _THRESHOLD


@torch.inference_mode()
def _learned(detector: EdgeDetector, pixels: np.ndarray) -> np.ndarray:
    rows, columns = pixels.shape[:2]
    padded = np.pad(pixels, ((0, -rows % STRIDE), (0, -columns % STRIDE), (0, 0)), "edge")
    photo = normalise_photo(torch.from_numpy(padded)[None].to(next(detector.parameters()).device))
    found = enlarge(detector(photo)[-1].sigmoid(), 2)
    return found[0, 0, :rows, :columns].cpu().numpy()


def _sobel(pixels: np.ndarray) -> np.ndarray:
    dx, dy = (cv2.Sobel(pixels, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    return np.minimum(cv2.magnitude(dx, dy) * np.float32(ZOOM / (4 * 255 * _STRONG)), 1)
