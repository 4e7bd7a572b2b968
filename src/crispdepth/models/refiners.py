"""Run ECFNet with its stored weights."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from crispdepth.depth import Depth
from crispdepth.ecfnet.edges import EdgeDetector, find_edges, working_photo
from crispdepth.ecfnet.maps import trimmed_moments
from crispdepth.ecfnet.pipeline import DETAIL, Modules, apply, edge_passes
from crispdepth.errors import CrispdepthError
from crispdepth.io.encodings import normalise
from crispdepth.io.preview import colourise, display_range
from crispdepth.models.folder import loaded
from crispdepth.models.presets import STAGES, WEIGHTS
from crispdepth.nn.device import find_device
from crispdepth.snap.levels import without_holes


@cache
def edge_detector(device: str) -> EdgeDetector:
    return loaded(EdgeDetector(), WEIGHTS / "edges").to(find_device(device))


def ecfnet_modules(folder: Path, device: str) -> Modules:
    return loaded(Modules(), folder).to(find_device(device))


def whole_inverse(depth: Depth) -> np.ndarray:
    if not depth.valid.any():
        raise CrispdepthError("the model gave no value at any pixel")
    return without_holes(depth.inverse)


def with_ecfnet(
    predict: Callable[[np.ndarray, float], Depth],
    pixels: np.ndarray,
    depth: Depth,
    folder: Path,
    device: str,
    stages: dict[str, np.ndarray] | None,
) -> Depth:
    """`predict` takes a picture and a resolution, and `depth` is what it gave for `pixels`. The
    result keeps its kind, scale and range."""
    small, modules = working_photo(pixels), ecfnet_modules(folder, device)
    inverse = whole_inverse(depth.resized(*small.shape[:2]))
    mean, deviation = trimmed_moments(inverse)
    initial = (inverse - mean) / deviation
    edges = find_edges(edge_detector(device), small)
    passes = edge_passes(lambda picture: whole_inverse(predict(picture, DETAIL)), small, edges)
    fused = apply(modules.fusion, initial, passes.guided, passes.highlighted_depth)
    final = apply(modules.consistency, fused, initial)
    if stages is not None:
        for name, found in zip(STAGES, (*passes, initial, fused, final), strict=True):
            is_map = found.ndim == 2
            stages[name] = colourise(normalise(found, *display_range(found))) if is_map else found

    inverse = depth.inverse
    change = cv2.resize((final - initial) * deviation, pixels.shape[1::-1])
    inverse = (inverse + change).clip(np.nanmin(inverse), np.nanmax(inverse))
    values = depth.values_of(inverse)
    return depth.with_values(
        values if depth.sky is None else np.where(depth.sky, depth.values, values)
    )
