"""Pack float depth into integer pictures, and back."""

import math

import cv2
import numpy as np

from crispdepth.errors import CrispdepthError

Span = tuple[float, float]
_STEPS = 65534  # codes 1 to 65535; code 0 is missing


def value_range(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest value that is not missing; zeros if all are."""
    low, high = (float(extreme.reduce(values, None)) for extreme in (np.fmin, np.fmax))
    return (0.0, 0.0) if math.isnan(low) else (low, high)


def normalise(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map low..high to 0..1, keeping NaN. A flat map becomes mid-grey."""
    return (values - low) / (high - low) if high > low else values * 0 + 0.5


def pack_inverse(inverse: np.ndarray, span: Span | None = None) -> tuple[np.ndarray, Span]:
    """16-bit codes, white near, and the inverse depths of codes 1 and 65535."""
    low, high = span or value_range(inverse)
    return quantised(normalise(inverse, low, high), _STEPS, 1).astype(np.uint16), (low, high)


def quantised(unit: np.ndarray, steps: int, first: int = 0) -> np.ndarray:
    """Floats from 0 to 1 as whole numbers from `first` to `first + steps`. NaN becomes 0."""
    codes = unit.clip(0, 1)
    codes *= steps
    np.rint(codes, out=codes)
    codes += first
    return np.fmax(codes, 0, out=codes)


def unpack_inverse(codes: np.ndarray, low: float, high: float) -> np.ndarray:
    """The float32 inverse depths of `pack_inverse`'s codes."""
    table = np.concatenate([[np.nan], np.linspace(low, high, _STEPS + 1)])
    return table.astype(np.float32)[codes]


def pack_millimetres(metres: np.ndarray, sky: np.ndarray | None = None) -> np.ndarray:
    """The sky's distance is a convention, so it stops at the last code."""
    if sky is not None:
        metres = np.where(sky, metres.clip(max=65.535), metres)
    farthest = value_range(metres)[1]
    if round(farthest * 1000) > 65535:
        raise CrispdepthError(
            f"format mm holds up to 65.535 m, but this depth reaches {farthest:.1f} m; use exr"
        )
    return np.nan_to_num(np.maximum(np.rint(metres * 1000), 1)).astype(np.uint16)


def pack_controlnet(inverse: np.ndarray, span: Span | None = None) -> np.ndarray:
    """8-bit RGB, white near; missing pixels are black."""
    grey = quantised(normalise(inverse, *(span or value_range(inverse))), 255)
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB)


def pack_normals(normals: np.ndarray) -> np.ndarray:
    """8-bit RGB for x, y and z, from −1 at 0 to 1 at 255. Missing pixels are mid-grey."""
    return np.rint(127.5 * np.nan_to_num(normals) + 127.5).astype(np.uint8)


def unpack_normals(pixels: np.ndarray) -> np.ndarray:
    """Vectors of about unit length, or NaN."""
    vectors = pixels / np.float32(127.5) - 1
    vectors[np.abs(np.einsum("...i,...i", vectors, vectors) - 1) > 0.5] = np.nan
    return vectors
