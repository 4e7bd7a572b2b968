"""Lens blur in linear light, with occlusion.

The scene is sliced by depth, with what near surfaces hide filled in. From the front, each slice is
blurred by its own disc, and fills as much of the lens as is still open at each pixel.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.effects.layers import Layers, check_amount, effect_tiles, nearness, rim_width, split
from crispdepth.errors import CrispdepthError
from crispdepth.io.light import to_codes, to_linear
from crispdepth.io.photo import PhotoLike
from crispdepth.models.specs import find_subject

DEFAULT_APERTURE, MOST_APERTURE = 2.0, 6.0
_SUBJECT_DEPTH, _MOST_SHRINK = 0.15, 64
_GROWTH, _LEAST_RADIUS = 1.25, 6
"""From one slice's radius to the next. A disc is drawn at a size where it is at least so wide."""


def bokeh(
    photo: PhotoLike,
    depth: Depth,
    focus: tuple[float, float] | None = None,
    aperture: float = DEFAULT_APERTURE,
    highlights: float = 0.0,
) -> np.ndarray:
    """H×W×3 uint8. `focus` is x and y in pixels, by default the salient subject is sharp.

    `aperture` is the blur's radius at the scene's far end when its near end is in focus, in percent
    of the photo's longer side. `highlights` is how many stops brighter clipped pixels really were.
    """
    check_amount("aperture", aperture, MOST_APERTURE)
    check_amount("highlights", highlights, 8)
    pixels = photo_of(photo, depth)
    near, scale = nearness(depth), aperture / 100 * max(pixels.shape[:2])
    near -= near.clip(*_sharp_range(pixels, near, focus))
    reach, rim = math.ceil(_GROWTH * scale * np.abs(near).max()) + 1, rim_width(pixels.shape)
    result = np.empty_like(pixels)

    def blur(outer: tuple[slice, ...], inner: tuple[slice, ...]) -> None:
        light = to_linear(pixels[outer])
        if highlights:
            light *= 1 + (2**highlights - 1) * (light.min(2, keepdims=True) * 10 - 9).clip(0)
        blurred = _blurred(split(light, near[outer], rim, reach, 0), scale)
        result[outer][inner] = to_codes(blurred[inner])

    margin = math.ceil((reach + 4 * rim + 8) / _MOST_SHRINK) * _MOST_SHRINK
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(blur, *zip(*effect_tiles(near.shape, margin), strict=True)))
    return result


def check_focus(focus: tuple[float, float] | None, shape: tuple[int, ...]) -> None:
    """Refuse an x and y outside a photo of this height and width."""
    if focus is not None and not (0 <= focus[0] < shape[1] and 0 <= focus[1] < shape[0]):
        raise CrispdepthError(
            f"the focus {focus[0]:g},{focus[1]:g} is outside the {shape[1]}×{shape[0]} photo"
        )


def _sharp_range(
    pixels: np.ndarray, near: np.ndarray, focus: tuple[float, float] | None
) -> tuple[float, float]:
    check_focus(focus, near.shape)
    if focus is not None:
        return (float(near[int(focus[1]), int(focus[0])]),) * 2
    weight = find_subject(pixels) ** 4 + 1e-9
    seen = cv2.resize(near, weight.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    middle = np.quantile(seen, 0.6, method="inverted_cdf", weights=weight)
    weight *= np.abs(seen - middle) < _SUBJECT_DEPTH
    low, high = np.quantile(seen, [0.1, 0.9], method="inverted_cdf", weights=weight)
    return float(low), float(high)


def _slice_of(radius: np.ndarray) -> np.ndarray:
    """Slices are a pixel of radius apart near the focus, and `_GROWTH` times apart far from it."""
    return np.sign(radius) * np.log1p(np.abs(radius) * (_GROWTH - 1)) / math.log(_GROWTH)


def _radius_of(number: int) -> float:
    return (_GROWTH ** abs(number) - 1) / (_GROWTH - 1)


def _blurred(layers: Layers, scale: float) -> np.ndarray:
    front, back = (
        _slice_of(layer * np.float32(scale)) for layer in (layers.near, layers.back_near)
    )
    has_back, ones = front - back > 1, np.ones_like(front)
    back = np.minimum(back, np.floor(front) - 1)  # or it would show between two slices
    seen, hidden = np.dstack([layers.colour, layers.alpha]), np.dstack([layers.back_colour, ones])
    seen += hidden * (~has_back * (1 - layers.alpha))[..., None]
    hidden *= has_back[..., None]
    # Slices of a bumpy surface do not quite add up. The back may show only near its outline.
    radius = np.abs(layers.near) * np.float32(scale)
    is_open = ((radius + 1 - layers.inset) / (radius / 2 + 0.5)).clip(0, 1)
    is_open = np.where((layers.alpha < 1) | ~has_back, 1, is_open)
    middle = np.minimum((front + back) / 2, np.floor(front) - 1)
    result = np.zeros_like(seen)
    for number in range(math.ceil(front.max()), math.floor(back.min()) - 1, -1):
        shares = [(1 - np.abs(layer - number)).clip(0)[..., None] for layer in (front, back)]
        if any(share.any() for share in shares):
            light = _disc_blur(seen * shares[0] + hidden * shares[1], _radius_of(number))
            room = (1 - result[..., 3]) * np.where(number > middle, 1, is_open)
            result += light * (room / light[..., 3].clip(1e-6)).clip(0, 1)[..., None]
    return result[..., :3] / result[..., 3:].clip(1e-6)


def _disc_blur(values: np.ndarray, radius: float) -> np.ndarray:
    if radius == 0:
        return values
    factor = min(_MOST_SHRINK, 2 ** int(max(0, math.log2(radius / _LEAST_RADIUS))))
    rows, columns = values.shape[:2]
    if factor > 1:
        values = cv2.copyMakeBorder(
            values, 0, -rows % factor, 0, -columns % factor, cv2.BORDER_REFLECT
        )
        values = cv2.resize(
            values, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA
        )
    half = math.ceil(radius / factor)
    disc = (radius / factor + 0.5 - np.hypot(*np.ogrid[-half : half + 1, -half : half + 1])).clip(
        0, 1
    )
    values = cv2.filter2D(values, -1, disc / disc.sum(), borderType=cv2.BORDER_REFLECT)
    return cv2.resize(values, None, fx=factor, fy=factor)[:rows, :columns]
