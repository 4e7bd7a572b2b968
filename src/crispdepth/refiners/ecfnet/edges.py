"""Hybrid edges (section 3.2 and appendix A.4): the geometric mean of learned and Sobel edges."""

import math
from itertools import pairwise, product

import cv2
import numpy as np

from crispdepth.nn.grid import resize_photo
from crispdepth.runtime.spec import Session

SOURCES = ("hybrid", "learned", "sobel")
ZOOM, STRIDE = 3, 16
_PATCHES, _OVERLAP, _MOST_PIXELS = 3, 12, 800_000
_STRONG, _THRESHOLD = 0.5, 0.25
"""The contrast that counts as a full Sobel edge, and the strength that ESR counts as an edge."""


def working_photo(pixels: np.ndarray) -> np.ndarray:
    """ECFNet works on at most about a megapixel, as in the paper."""
    share = min(1, math.sqrt(_MOST_PIXELS / (pixels.shape[0] * pixels.shape[1])))
    return resize_photo(pixels, *(max(1, round(side * share)) for side in pixels.shape[:2]))


def find_edges(detector: Session, pixels: np.ndarray, source: str = "hybrid") -> np.ndarray:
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


def edge_mask(detector: Session, pixels: np.ndarray) -> np.ndarray:
    """The pixels over which ESR is taken (appendix A.2)."""
    strength = find_edges(detector, working_photo(pixels)).max(2)
    return cv2.resize(strength, pixels.shape[1::-1]) > _THRESHOLD


def _learned(detector: Session, pixels: np.ndarray) -> np.ndarray:
    rows, columns = pixels.shape[:2]
    padded = np.pad(pixels, ((0, -rows % STRIDE), (0, -columns % STRIDE), (0, 0)), "edge")
    return detector(pixels=padded[None])["edges"][0, 0, :rows, :columns]


def _sobel(pixels: np.ndarray) -> np.ndarray:
    dx, dy = (cv2.Sobel(pixels, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    return np.minimum(cv2.magnitude(dx, dy) * np.float32(ZOOM / (4 * 255 * _STRONG)), 1)
