"""The whole of ECFNet on one photo (section 3.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.encodings import normalise
from crispdepth.io.preview import colourise, display_range
from crispdepth.nn.grid import fill_holes
from crispdepth.refiners import Predict
from crispdepth.refiners.ecfnet import STAGES
from crispdepth.refiners.ecfnet.edges import find_edges, working_photo
from crispdepth.refiners.ecfnet.networks import Modules
from crispdepth.runtime.spec import Session

STRIDE = 16
DETAIL = 1.4
"""The edge passes run at this multiple of the model's resolution, on which the fusion's detail
stream is trained. At the model's own they hold no detail that the photo's pass lacks."""
PredictInverse = Callable[[np.ndarray], np.ndarray]
"""The frozen model: a photo to inverse depth of its size, with no holes."""


class EdgePasses(NamedTuple):
    """Two pictures, and normalised inverse depths."""

    edges: np.ndarray
    highlighted: np.ndarray
    edges_depth: np.ndarray
    highlighted_depth: np.ndarray
    guided: np.ndarray
    """The first layer of the fusion."""


def darkened(pixels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Gentler than the paper's I·(1 − E), whose black lines mislead a model."""
    return pixels * (1 - edges.max(2, keepdims=True) ** 2 / 2)


def edge_passes(
    predict: PredictInverse,
    pixels: np.ndarray,
    edges: np.ndarray,
    highlight: Callable[[np.ndarray, np.ndarray], np.ndarray] = darkened,
) -> EdgePasses:
    """Show the model the edges alone, and the photo with its edges darkened."""
    pictures = [
        np.rint(picture).astype(np.uint8) for picture in (255 * edges, highlight(pixels, edges))
    ]
    of_edges, of_highlighted = (normalised(predict(picture)) for picture in pictures)
    guided = guided_filter(of_edges, of_highlighted)
    return EdgePasses(pictures[0], pictures[1], of_edges, of_highlighted, guided)


@torch.inference_mode()
def apply(module: nn.Module, first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Either module, on H×W maps of any size."""
    rows, columns = first.shape
    maps = torch.from_numpy(np.stack([first, *others]))[None].to(next(module.parameters()).device)
    padding = [max(-side % STRIDE, 2 * STRIDE - side) for side in (columns, rows)]
    maps = F.pad(maps, (0, padding[0], 0, padding[1]), "replicate")
    return module(maps[:, :1], maps[:, 1:])[0, 0, :rows, :columns].cpu().numpy()


def guided_filter(guide: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The guide's detail on the source's layout. The radius is a twelfth of the width, and ε is
    1e-12, which needs float64."""
    side = 2 * max(1, guide.shape[1] // 12) + 1

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (side, side))

    guide, source = guide.astype(np.float64), source.astype(np.float64)
    centre, level = mean(guide), mean(source)
    slope = (mean(guide * source) - centre * level) / ((mean(guide**2) - centre**2).clip(0) + 1e-12)
    return (mean(slope) * guide + mean(level - slope * centre)).astype(np.float32)


def trimmed_moments(values: np.ndarray) -> tuple[float, float]:
    """The mean and deviation of the middle 80%, as in the ILNR loss. A small object on a flat
    ground would leave no deviation, so it is at least a twentieth of the range."""
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    middle = values[(values >= low) & (values <= high)]
    return float(middle.mean()), float(max(middle.std(), np.ptp(values) / 20) or 1)


def normalised(values: np.ndarray) -> np.ndarray:
    """By its `trimmed_moments`."""
    mean, deviation = trimmed_moments(values)
    return (values - mean) / deviation


def whole_inverse(depth: Depth) -> np.ndarray:
    """H×W inverse depth with its holes filled."""
    if not depth.valid.any():
        raise CrispdepthError("the model gave no value at any pixel")
    return fill_holes(depth.inverse)


@dataclass(frozen=True)
class EcfnetRefiner:
    """Runs the model on two pictures of the photo's edges, and fuses the three maps. The result
    keeps the input's range. `stages` gets an RGB picture of each stage."""

    modules: Modules
    detector: Session
    stages: dict[str, np.ndarray] | None = None

    def __call__(self, pixels: np.ndarray, depth: Depth, predict: Predict | None = None) -> Depth:
        assert predict is not None
        small = working_photo(pixels)
        inverse = whole_inverse(depth.resized(*small.shape[:2]))
        mean, deviation = trimmed_moments(inverse)
        initial = (inverse - mean) / deviation
        edges = find_edges(self.detector, small)
        passes = edge_passes(lambda picture: whole_inverse(predict(picture, DETAIL)), small, edges)
        fused = apply(self.modules.fusion, initial, passes.guided, passes.highlighted_depth)
        final = apply(self.modules.consistency, fused, initial)
        if self.stages is not None:
            for name, stage in zip(STAGES, (*passes, initial, fused, final), strict=True):
                if stage.ndim == 2:
                    stage = colourise(normalise(stage, *display_range(stage)))
                self.stages[name] = stage
        inverse = depth.inverse
        change = cv2.resize((final - initial) * deviation, pixels.shape[1::-1])
        values = depth.values_of((inverse + change).clip(np.nanmin(inverse), np.nanmax(inverse)))
        return depth.with_values(
            values if depth.sky is None else np.where(depth.sky, depth.values, values)
        )
