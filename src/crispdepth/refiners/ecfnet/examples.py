"""What the two modules learn from: one model's predictions for a photo, at five resolutions."""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from crispdepth.io.encodings import normalise
from crispdepth.io.preview import colourise, display_range
from crispdepth.nn.grid import resize_photo
from crispdepth.refiners.ecfnet.edges import find_edges
from crispdepth.refiners.ecfnet.pipeline import (
    DETAIL,
    PredictInverse,
    edge_passes,
    guided_filter,
    normalised,
)
from crispdepth.runtime.spec import Session

RESOLUTIONS = (0.55, 0.75, 1.0, 1.2, DETAIL)
"""Multiples of the model's own, which about span the paper's ratio of 384 to 1024."""
OWN = RESOLUTIONS.index(1)
CROP = 192
_PIXELS = 300_000


def make_example(
    models: Sequence[PredictInverse], detector: Session, pixels: np.ndarray
) -> dict[str, np.ndarray]:
    """C×H×W maps. `models` has the frozen model at each of `RESOLUTIONS`."""
    share = math.sqrt(_PIXELS / (pixels.shape[0] * pixels.shape[1]))
    pixels = resize_photo(pixels, *(max(CROP, round(side * share)) for side in pixels.shape[:2]))
    depths = np.stack([normalised(predict(pixels)) for predict in models])
    passes = edge_passes(models[-1], pixels, find_edges(detector, pixels))
    grey, limits = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), display_range(depths)
    pictures = [colourise(normalise(depth, *limits), cv2.COLORMAP_INFERNO) for depth in depths]
    flows, mismatches = zip(*(_flow(*pair) for pair in pairwise(pictures)), strict=True)
    maps = {
        "depths": depths,
        "passes": np.stack([passes.guided, passes.highlighted_depth]),
        "label": guided_filter(depths[-1], depths[0])[None],
        "gradient": np.stack([cv2.Sobel(grey, cv2.CV_32F, *axis) for axis in ((0, 1), (1, 0))]),
        "flows": np.concatenate(flows),
        "mismatches": np.stack(mismatches),
    }
    return {name: np.ascontiguousarray(array, np.float16) for name, array in maps.items()}


def _flow(previous: np.ndarray, current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The backward flow between two pictures of depth, and their squared difference after it."""
    first, second = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (current, previous))
    flow = np.zeros((*first.shape, 2), np.float32)
    flow = np.asarray(
        cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(first, second, flow)
    )
    y, x = np.indices(first.shape, np.float32)
    warped = cv2.remap(
        previous,
        x + flow[..., 0],
        y + flow[..., 1],
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return flow.transpose(2, 0, 1), np.square(current / 255 - warped / 255).sum(2)
