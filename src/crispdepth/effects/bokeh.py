"""Lens blur in linear light, with occlusion.

The scene is sliced by depth, with what near surfaces hide filled in. From the front, each slice is
blurred by its own disc, and fills as much of the lens as is still open at each pixel. A large photo
is blurred at a smaller size, and its own detail is added back where the blur is slight. What is in
focus is then laid over that through its matte.
"""

import math
from functools import partial

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.effects.layers import (
    Layers,
    check_amount,
    rim_width,
    small_nearness,
    split,
)
from crispdepth.effects.matting import (
    MASK_PIXELS,
    SUBJECT_DEPTH,
    check_focus,
    place_of,
    subject_mask,
)
from crispdepth.effects.outline import soft_outline, softness
from crispdepth.effects.unmixing import backdrop, unmixed
from crispdepth.io.light import srgb_curve, to_linear
from crispdepth.io.photo import PhotoLike
from crispdepth.io.threads import in_threads
from crispdepth.nn.grid import Tile, tiles
from crispdepth.nn.ops import ARRAYS

DEFAULT_APERTURE, MOST_APERTURE = 2.0, 6.0
_MOST_SHRINK, _TILE, _TILE_MARGIN = 64, 384, 40
_SHARP, _SOFT = 0.0008, 0.002
"""Blur radii, as shares of the longer side: up to the first is in focus, and from the second on a
strand would be lost."""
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
    pixels = photo_of(photo, depth)
    return blurred_codes(pixels, pixels, depth, focus, aperture, highlights)


def blurred_codes(
    codes: np.ndarray,
    pixels: np.ndarray,
    depth: Depth,
    focus: tuple[float, float] | None,
    aperture: float,
    highlights: float,
) -> np.ndarray:
    """`bokeh` for H×W×3 `codes` of 8 or 16 bits, which `pixels` show in 8."""
    check_amount("aperture", aperture, MOST_APERTURE)
    check_amount("highlights", highlights, 8)
    check_focus(focus, pixels.shape)
    if not aperture:
        return codes.copy()
    near = _from_focus(pixels, small_nearness(depth, MASK_PIXELS), focus)
    blur = near * np.float32(aperture / 100)
    is_ahead = blur > -_SHARP
    is_edge = ARRAYS.dilate((np.abs(blur) < _SHARP).view(np.uint8), 1).astype(bool)
    is_edge &= ARRAYS.dilate((blur < -_SOFT).view(np.uint8), 1) > 0
    alpha = soft_outline(pixels, is_ahead, is_edge)
    if alpha.shape == near.shape:  # the depth alone then draws a hard outline best
        is_edge &= softness(alpha, is_ahead) == 1

    light = to_linear(ARRAYS.resize(codes, near.shape, "area"))
    scene = backdrop(light, near, ARRAYS.resize(alpha, near.shape, "area"), is_ahead, is_edge)
    boost = 1 + (2**highlights - 1) * (scene.light.min(2, keepdims=True) * 10 - 9).clip(0)
    scale = aperture / 100 * max(near.shape)
    reach = math.ceil(_GROWTH * scale * np.abs(near).max()) + 1
    layers = split(scene.light * np.float32(boost), scene.near, rim_width(near.shape), reach, 0)
    soft, detail, veil = _blurred(layers, scale)
    small = srgb_curve(soft), srgb_curve(scene.light), detail, scene.band * (1 - veil)

    result = np.empty_like(codes)
    finish = partial(_finish_tile, result, codes, alpha, small)
    list(in_threads(finish, tiles(alpha.shape, _TILE, _TILE_MARGIN)))
    return result


def _from_focus(
    pixels: np.ndarray, near: np.ndarray, focus: tuple[float, float] | None
) -> np.ndarray:
    """Nearness beyond what is in focus. The subject is in focus from front to back."""
    if focus is not None:
        return near - near[place_of(focus, pixels.shape, near.shape)]
    is_subject = subject_mask(pixels, near)
    values = near[is_subject] if is_subject.any() else near.ravel()
    middle = np.quantile(values, 0.6, method="nearest")
    low, high = np.quantile(values[np.abs(values - middle) < SUBJECT_DEPTH], [0.1, 0.9])
    near = near - near.clip(np.float32(low), np.float32(high))
    return near * np.where(is_subject, (np.abs(near) / SUBJECT_DEPTH - 1).clip(0, 1), 1)


def _finish_tile(
    result: np.ndarray,
    codes: np.ndarray,
    alpha: np.ndarray,
    small: tuple[np.ndarray, ...],
    tile: Tile,
) -> None:
    """`small` has the blurred and the sharp signal, the share of detail to keep, and the band."""
    (outer, inner), most = tile, np.iinfo(codes.dtype).max
    own = codes[outer][inner]
    ratios = np.divide(small[0].shape[:2], alpha.shape)[::-1]
    corner = np.array([outer[axis].start + inner[axis].start for axis in (1, 0)])
    matrix = np.c_[np.diag(ratios), (corner + 0.5) * ratios - 0.5]

    def upsampled(plane: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, own.shape[1::-1], None, flags, cv2.BORDER_REPLICATE)

    signal, detail, band = upsampled(small[0]), upsampled(small[2]), upsampled(small[3])
    if detail.max() > 0.004:
        signal += detail[..., None] * (own / np.float32(most) - upsampled(small[1]))
    if (is_band := (band > 0) & (alpha[outer][inner] > 0)).any():
        sharp = codes[outer] / np.float32(most)
        back, behind = unmixed(sharp, alpha[outer])[1][inner][is_band], signal[is_band]
        share = alpha[outer][inner][is_band, None]
        laid = sharp[inner][is_band] + (1 - share) * (behind - back)
        signal[is_band] += band[is_band, None] * (share / 0.06).clip(0, 1) * (laid - behind)
    result[outer][inner] = np.rint(signal.clip(0, 1) * most)


def _slice_of(radius: np.ndarray) -> np.ndarray:
    """Slices are a pixel of radius apart near the focus, and `_GROWTH` times apart far from it."""
    return np.sign(radius) * np.log1p(np.abs(radius) * (_GROWTH - 1)) / math.log(_GROWTH)


def _radius_of(number: int) -> float:
    return (_GROWTH ** abs(number) - 1) / (_GROWTH - 1)


def _blurred(layers: Layers, scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The light, the share of it that is too sharp for this size to hold, and the share that comes
    from before the focus."""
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
    result, detail, veil = np.zeros_like(seen), np.zeros_like(front), np.zeros_like(front)
    for number in range(math.ceil(front.max()), math.floor(back.min()) - 1, -1):
        shares = [(1 - np.abs(layer - number)).clip(0)[..., None] for layer in (front, back)]
        if any(share.any() for share in shares):
            light = _disc_blur(seen * shares[0] + hidden * shares[1], _radius_of(number))
            room = (1 - result[..., 3]) * np.where(number > middle, 1, is_open)
            light = light * (room / light[..., 3].clip(1e-6)).clip(0, 1)[..., None]
            result += light
            detail += light[..., 3] * (number == 0)
            veil += light[..., 3] * (number > 1)
    total = result[..., 3].clip(1e-6)
    return result[..., :3] / total[..., None], detail / total, veil / total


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
