"""The sizes at which networks see a photo. It needs no torch."""

import math

import cv2
import numpy as np

PATCH = 14
CELL = 16
"""Pixels of the working photo to a token, so that the heads can use strides of 2."""
LEAST_SIDE = 20
"""The fewest tokens along a side: training cuts squares of this size."""
MAX_ASPECT = 8


def token_grid(height: int, width: int, tokens: int, least: int = LEAST_SIDE) -> tuple[int, int]:
    """Even rows and columns in the photo's aspect, about `tokens` in all; more if very wide.

    >>> token_grid(480, 640, 768)
    (24, 32)
    """
    aspect = min(max(height, width) / min(height, width), MAX_ASPECT)
    short = 2 * round(max(min(least, math.sqrt(tokens)), math.sqrt(tokens / aspect)) / 2)
    long = 2 * round(short * aspect / 2)
    return (short, long) if height <= width else (long, short)


def resize_photo(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinks = height * width < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)
