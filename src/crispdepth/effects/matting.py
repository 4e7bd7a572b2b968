"""Mattes: the share of each pixel that a subject covers, and the colours on either side of it."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.effects.layers import STEP, rim_coverage, small_nearness
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import BACKDROP, PhotoLike, read_photo
from crispdepth.metrics.boundary import widened
from crispdepth.models.specs import MATTING, LazySession, find_subject, shared_session
from crispdepth.nn.grid import (
    domain_transform,
    fill_holes,
    local_range,
    pyramid,
    tiles,
    upsampled_in_tiles,
    within,
)
from crispdepth.nn.ops import ARRAYS
from crispdepth.runtime.backend import find_backend

MASK_PIXELS = 500_000
"""The size at which a subject is first cut out."""
SUBJECT_DEPTH = 0.15
"""In nearness, to either side of a subject's middle."""
_TILE, _MARGIN, _REACH = 128, 16, 28
_SPREAD, _STOP, _WINDOW = 8, 0.02, 15
"""Saliency spreads over this part of the longer side, but not across such a change of nearness.
The depths inside and outside are then compared within a window of so many pixels."""
_CLEAR, _SOLID = 0.02, 0.98

Focus = tuple[float, float] | None


def matte(photo: PhotoLike, depth: Depth, focus: Focus = None) -> np.ndarray:
    """H×W float32 alpha of the salient subject, or of what is at `focus`: x and y in pixels."""
    opened = read_photo(photo)
    pixels = photo_of(opened, depth)
    check_focus(focus, pixels.shape)
    near = small_nearness(depth, MASK_PIXELS)
    alpha = soft_outline(pixels, subject_mask(pixels, near, focus))
    return alpha if opened.alpha is None else np.minimum(alpha, opened.alpha / np.float32(255))


def cut_out(photo: PhotoLike, depth: Depth, focus: Focus = None) -> np.ndarray:
    """H×W×4 uint8 RGBA of `matte`, with the background taken out of the outline's colours. What is
    cut away is grey."""
    opened = read_photo(photo)
    alpha, colours = matte(opened, depth, focus), opened.pixels.copy()
    for outer, inner in tiles(alpha.shape, 2 * _TILE, 3 * _MARGIN):
        if np.ptp(alpha[outer][inner]) > _CLEAR:
            colours[outer][inner] = front_colours(opened.pixels[outer], alpha[outer])[inner]
    codes = np.rint(255 * alpha).astype(np.uint8)
    colours[codes == 0] = BACKDROP
    return np.dstack([colours, codes])


def coverage(photo: PhotoLike, depth: Depth) -> np.ndarray:
    """H×W float32: the share of each pixel that the surface in the depth map covers. It is 1 away
    from depth edges."""
    pixels, covered = photo_of(photo, depth), rim_coverage(photo, depth)
    near = small_nearness(depth, 4 * MASK_PIXELS)
    high, low = (extreme(near, _square(1)) for extreme in (cv2.dilate, cv2.erode))
    is_edge = (high - low > 3 * STEP) & (np.maximum(high - near, near - low) > 0.75 * (high - low))
    if not is_edge.any():
        return covered
    to_front, to_back = (
        cv2.distanceTransform((~(is_edge & side)).view(np.uint8), cv2.DIST_L2, 3)
        for side in (2 * near > high + low, 2 * near <= high + low)
    )
    is_front = to_front < to_back
    false_outline = (local_range(is_front.view(np.uint8), 1) > 0) & (to_front > 3)
    weight = ((_REACH - np.minimum(to_front, to_back)) / 6).clip(0, 1)
    weight *= (to_front + to_back > 6) & ~widened(false_outline, 8)
    alpha = soft_outline(pixels, is_front, is_edge)
    other = np.where(
        ARRAYS.resize(is_front.view(np.uint8), alpha.shape, "nearest"), 1 - alpha, alpha
    )
    return np.minimum(covered, 1 - ARRAYS.resize(weight, alpha.shape) * other)


def check_focus(focus: Focus, shape: tuple[int, ...]) -> None:
    """Refuse an x and y outside a photo of this height and width."""
    if focus is not None and not (0 <= focus[0] < shape[1] and 0 <= focus[1] < shape[0]):
        raise CrispdepthError(
            f"the focus {focus[0]:g},{focus[1]:g} is outside the {shape[1]}×{shape[0]} photo"
        )


def place_of(
    focus: tuple[float, float], shape: tuple[int, ...], small: tuple[int, ...]
) -> tuple[int, int]:
    """The row and column of a photo's `focus` in a map of the shape `small`."""
    return int(focus[1] * small[0] / shape[0]), int(focus[0] * small[1] / shape[1])


def subject_mask(pixels: np.ndarray, near: np.ndarray, focus: Focus = None) -> np.ndarray:
    """A mask of the size of the nearness `near`, which ends on its edges where it has any.

    Saliency, or the surface at `focus`, is spread along each surface and not across its outline.
    """
    small = ARRAYS.resize(near, within(near.shape, MASK_PIXELS / 2), "nearest")
    if focus is None:
        belief = ARRAYS.resize(find_subject(pixels), small.shape)
    else:
        seed = place_of(focus, pixels.shape, small.shape)
        is_alike = np.abs(small - small[seed]) < SUBJECT_DEPTH
        is_alike &= cv2.dilate(small, _square(1)) - small < 2.5 * STEP
        is_alike[seed] = True
        _, patches = cv2.connectedComponents(is_alike.view(np.uint8), connectivity=4)
        belief = (patches == patches[seed]).astype(np.float32)
    belief = domain_transform(small, belief[..., None], max(small.shape) / _SPREAD, _STOP)[..., 0]
    inside, outside = (
        _nearby_mean(small, weight**4, near.shape) for weight in (belief, 1 - belief)
    )
    belief = ARRAYS.resize(belief, near.shape)
    lean = (np.abs(near - outside) - np.abs(near - inside)) / (np.abs(inside - outside) + 0.03)
    return belief + 0.7 * lean > 0.5


def _nearby_mean(values: np.ndarray, weight: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    total, share = (
        cv2.blur(cv2.blur(plane, (_WINDOW, _WINDOW)), (_WINDOW, _WINDOW))
        for plane in (values * weight, weight + 1e-6)
    )
    return ARRAYS.resize((total + 1e-6 * values) / share, shape)


def soft_outline(
    pixels: np.ndarray, mask: np.ndarray, where: np.ndarray | None = None
) -> np.ndarray:
    """H×W alpha from a smaller `mask`. The matting network runs at the mask's size and at each
    doubling, along the outline alone, and there only near the pixels of `where`."""
    network = LazySession(partial(shared_session, find_backend("cpu"), MATTING))

    def run(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return network(pixels=pixels, mask=mask)["alpha"]

    alpha = mask.astype(np.float32)
    band = widened(local_range(mask.view(np.uint8), 1) > 0 if where is None else where, _REACH)
    band = cv2.blur(widened(band, _REACH // 2).astype(np.float32), (_REACH // 2,) * 2)
    for photo in pyramid(pixels, mask.size / 4) or [pixels]:
        if alpha.size == mask.size:
            alpha = (ARRAYS.resize(alpha, photo.shape) > 0.5).astype(np.float32)
        matters = (local_range(alpha, 4) > 4 * _CLEAR) & (ARRAYS.resize(band, alpha.shape) > 0)
        before = alpha
        alpha = upsampled_in_tiles(run, photo, alpha, matters, _TILE, _MARGIN)
        if photo is not pixels or before.shape == alpha.shape:
            before = ARRAYS.resize(before, alpha.shape)
            alpha = before + ARRAYS.resize(band, alpha.shape) * (alpha - before)
    alpha -= _CLEAR
    alpha /= _SOLID - _CLEAR
    return alpha.clip(0, 1, out=alpha)


def front_colours(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """H×W×3 uint8, with the background taken out."""
    return np.rint(255 * unmixed(pixels / np.float32(255), alpha)[0]).astype(np.uint8)


def unmixed(signal: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """H×W×3 colours from 0 to 1, split into the front's and the back's by blur fusion (Forte and
    Pitié 2021)."""
    front, back, share = signal, signal, alpha[..., None]
    for width, power in ((61, 4), (7, 1)):
        front, back = (
            cv2.blur(colours * weight, (width, width)) / cv2.blur(weight, (width, width))[..., None]
            for colours, weight in (
                (front, share**power + 1e-4),
                (back, (1 - share) ** power + 1e-4),
            )
        )
        rest = signal - back - share * (front - back)
        norm = share**2 + (1 - share) ** 2
        front, back = front + rest * (share**3 / norm), back + rest * ((1 - share) ** 3 / norm)
    return front.clip(0, 1), back.clip(0, 1)


class Backdrop(NamedTuple):
    """A scene in which a subject's soft outline has given way to what is behind it."""

    light: np.ndarray
    near: np.ndarray
    band: np.ndarray
    """From 0 to 1: where it has."""


def backdrop(
    light: np.ndarray, near: np.ndarray, alpha: np.ndarray, mask: np.ndarray, is_edge: np.ndarray
) -> Backdrop:
    """`alpha` was made from `mask`, and has the size of `near`. Only the outline near `is_edge` is
    taken out."""
    mask, is_edge = (
        ARRAYS.resize(plane.view(np.uint8), near.shape, "nearest") > 0 for plane in (mask, is_edge)
    )
    is_touched = widened((alpha > _CLEAR) | mask, 1)

    is_band = is_touched & widened(alpha < _SOLID, 2) & widened(is_edge, 3 * _REACH // 2)
    if not is_band.any() or is_touched.all():
        return Backdrop(light, near, np.zeros_like(near))
    behind = cv2.erode(np.where(is_touched, np.float32(9), near), _square(2))
    behind = fill_holes(np.where(behind < 9, behind, np.nan))
    weight = ((1 - cv2.dilate(alpha, _square(1))) ** 4 + np.float32(1e-6))[..., None]
    total, share = (
        sum(
            gain * cv2.blur(plane, (width, width))
            for width, gain in ((5, 1), (15, 0.03), (61, 0.001))
        )
        for plane in (light * weight, weight)
    )
    light, near = light.copy(), np.where(is_band, np.minimum(near, behind), near)
    is_mixed = is_band & widened(alpha > _CLEAR, 1)
    light[is_mixed] = np.asarray(total)[is_mixed] / np.asarray(share)[is_mixed, None]
    return Backdrop(light, near, widened(is_band, 2).astype(np.float32))


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1,) * 2, np.uint8)
