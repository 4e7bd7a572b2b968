"""The whole of ECFNet on one photo (section 3.1)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from crispdepth.ecfnet.consistency import Consistency
from crispdepth.ecfnet.fusion import Fusion, guided_filter
from crispdepth.ecfnet.maps import normalised

STRIDE = 16
DETAIL = 1.4
"""The edge passes run at this multiple of the model's resolution, on which the fusion's detail
stream is trained. At the model's own they hold no detail that the photo's pass lacks."""
Predict = Callable[[np.ndarray], np.ndarray]
"""The frozen model: a photo to inverse depth of its size, with no holes."""


class Modules(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fusion, self.consistency = Fusion(), Consistency()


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
    predict: Predict,
    pixels: np.ndarray,
    edges: np.ndarray,
    highlight: Callable[[np.ndarray, np.ndarray], np.ndarray] = darkened,
) -> EdgePasses:
    """Show the model the edges alone, and the photo with its edges darkened."""
    pictures = [np.rint(each).astype(np.uint8) for each in (255 * edges, highlight(pixels, edges))]
    of_edges, of_highlighted = (normalised(predict(each)) for each in pictures)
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
