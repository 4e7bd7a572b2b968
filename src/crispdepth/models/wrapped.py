"""Any function as a model."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from crispdepth.camera import Camera
from crispdepth.depth import Depth, parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.models.base import Model
from crispdepth.runtime.target import find_target

Function = Callable[[np.ndarray], ArrayLike]


class _Wrapped(Model):
    reads_photos = False

    def __init__(self, function: Function, kind: str) -> None:
        self.function, self.kind = function, parse_kind(kind)
        self.target = find_target()

    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        size = [max(1, round(side * self.resolution)) for side in pixels.shape[1::-1]]
        method = cv2.INTER_AREA if self.resolution < 1 else cv2.INTER_CUBIC
        values = np.asarray(self.function(cv2.resize(pixels, size, interpolation=method)))
        return replace(Depth(values, self.kind).resized(*pixels.shape[:2]), camera=camera)


def wrap(function: Function, kind: str) -> Model:
    """Make a model of a function from an H×W×3 uint8 RGB array to a 2-D array of any size.

    >>> model = wrap(lambda pixels: pixels[::2, ::2].mean(2), kind="disparity")
    >>> model.predict(np.zeros((4, 6, 3), np.uint8)).values.shape
    (4, 6)
    """
    if not callable(function):
        raise CrispdepthError(f"wrap takes a function, not {type(function).__name__}")
    return _Wrapped(function, kind)
