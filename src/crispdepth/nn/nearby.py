"""Neighbourhoods in a map. It needs no torch."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

Tile = tuple[tuple[slice, ...], tuple[slice, ...]]
"""A tile with its margin, and its own part within that."""


def tiles(shape: tuple[int, ...], size: int, margin: int) -> Iterator[Tile]:
    for corner in product(*(range(0, side, size) for side in shape[:2])):
        yield (
            tuple(slice(max(at - margin, 0), at + size + margin) for at in corner),
            tuple(slice(min(at, margin), min(at, margin) + size) for at in corner),
        )


def local_range(values: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((2 * radius + 1,) * 2, np.uint8))
