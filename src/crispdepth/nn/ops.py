"""The operations on maps that post-processing is written in, so that it is written once.

Here a map is an H×W array and a size is its rows and columns. `traced_ops.TracedOps` does the same
to N×1×H×W tensors, for an exported file. Arithmetic and `xp`'s functions work on both.
"""

from typing import Any

import cv2
import numpy as np

from crispdepth.nn.grid import local_range

Map = Any
Size = Any
_METHODS = {
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "nearest": cv2.INTER_NEAREST_EXACT,
    "area": cv2.INTER_AREA,
}


class Ops:
    """On NumPy arrays, through OpenCV."""

    xp: Any = np

    def size(self, values: Map) -> Size:
        """Rows and columns."""
        return values.shape[:2]

    def area(self, size: Size) -> Any:
        """The number of pixels, as a 64-bit float."""
        return np.float64(size[0] * size[1])

    def floats(self, values: Map) -> Map:
        """As float32."""
        return values.astype(np.float32)

    def resize(self, values: Map, size: Size, mode: str = "bilinear") -> Map:
        """`mode` is "bilinear", "bicubic", "nearest" or "area"."""
        return cv2.resize(values, (size[1], size[0]), interpolation=_METHODS[mode])

    def source_positions(self, values: Map, size: Size) -> Map:
        """Two channels at `size`: the row and column of `values` at each pixel's centre."""
        positions = np.indices(size, np.float32) + 0.5
        positions *= np.divide(values.shape, size, dtype=np.float32)[:, None, None]
        return positions

    def put(self, values: Map, new: Map, mask: Map) -> Map:
        """`values`, with `new` where `mask` is set. It may work in place."""
        np.copyto(values, new, where=mask)
        return values

    def exp(self, values: Map) -> Map:
        """It may work in place."""
        return np.exp(values, out=values)

    def dilate(self, values: Map, radius: int) -> Map:
        """The maximum in a square."""
        return cv2.dilate(values, np.ones((2 * radius + 1,) * 2, np.uint8))

    def local_range(self, values: Map, radius: int) -> Map:
        """The maximum less the minimum in a square."""
        return local_range(values, radius)

    def wide_range(self, values: Map) -> Map:
        """`local_range` over a 25th of the longer side."""
        return local_range(values, max(3, max(values.shape) // 25))

    def box_mean(self, values: Map) -> Map:
        """Over 3×3 pixels, with the border repeated."""
        return cv2.blur(values, (3, 3), borderType=cv2.BORDER_REPLICATE)

    def planar_mean(self, values: Map, radius: int) -> Map:
        """A box mean that leaves a plane as it is, also at the border."""
        padded = np.pad(values, radius, "reflect", reflect_type="odd")
        return cv2.blur(padded, (2 * radius + 1,) * 2)[radius:-radius, radius:-radius]

    def extremes(self, values: Map, mask: Map) -> tuple[Any, Any]:
        """The least and the greatest value under `mask`, which is not empty."""
        return values.min(initial=np.inf, where=mask), values.max(initial=-np.inf, where=mask)

    def maximum(self, values: Map) -> Any:
        """Of the whole map."""
        return values.max()

    def median(self, values: Map, mask: Map, default: float) -> Any:
        """Under `mask`, or `default` if that is empty."""
        return np.median(values[mask]) if mask.any() else np.float32(default)

    def largest(self, values: Map) -> Map:
        """The mask of the largest values, about as many as the longer side has pixels."""
        return values >= np.quantile(values[::2, ::2], 1 - 1 / min(values.shape))

    def patch_means(self, values: Map, mask: Map) -> Map:
        """At each pixel of `mask`, the mean of `values` over its connected patch."""
        _, patches = cv2.connectedComponents(mask.astype(np.uint8))
        sums, counts = (np.bincount(patches.ravel(), weights) for weights in (values.ravel(), None))
        return (sums / counts.clip(1))[patches]


ARRAYS = Ops()
