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


def domain_transform(guide: np.ndarray, maps: np.ndarray, space: float, value: float) -> np.ndarray:
    """Blur H×W×C maps by `space` pixels, but not across changes of `value` in the H×W guide.

    It is the recursive filter of Gastal and Oliveira 2011, in two rounds.
    """
    planes = [np.array(maps[..., channel], np.float32) for channel in range(maps.shape[2])]
    guides = cv2.transpose(guide), guide
    distances = [1 + space / value * np.abs(np.diff(each, axis=0)) for each in guides]
    for sigma in space * np.sqrt([0.8, 0.2]):
        for distance in distances:
            links = np.exp(np.maximum(distance * np.float32(-np.sqrt(2) / sigma), -30))
            lines = np.stack([cv2.transpose(plane) for plane in planes], 1)
            for at, link in enumerate(links):
                lines[at + 1] += link * (lines[at] - lines[at + 1])
            for at in reversed(range(len(links))):
                lines[at] += links[at] * (lines[at + 1] - lines[at])
            planes = list(lines.swapaxes(0, 1))
    return np.dstack(planes)
