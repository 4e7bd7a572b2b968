"""What sharpens a depth map. Every refiner follows one protocol."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from crispdepth.depth import Depth

Predict = Callable[[np.ndarray, float], Depth]
"""Runs the model that made a map again: on a picture, at a multiple of its usual resolution."""


class Refiner(Protocol):
    """Gives better depth of the same kind, in the same units."""

    def __call__(self, pixels: np.ndarray, depth: Depth, predict: Predict | None = None) -> Depth:
        """H×W depth for H×W×3 uint8 `pixels`. A map from a file comes with no `predict`."""
