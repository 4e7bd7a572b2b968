"""Mattes: the share of each pixel that a subject covers, and the colours on either side of it."""

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.effects.layers import STEP, rim_coverage, small_nearness
from crispdepth.effects.outline import STRAND_REACH, soft_outline, square
from crispdepth.effects.unmixing import front_colours
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import BACKDROP, PhotoLike, read_photo
from crispdepth.metrics.boundary import widened
from crispdepth.models.specs import find_subject
from crispdepth.nn.grid import (
    domain_transform,
    local_range,
    within,
)
from crispdepth.nn.ops import ARRAYS

MASK_PIXELS = 500_000
"""The size at which a subject is first cut out."""
SUBJECT_DEPTH = 0.15
"""In nearness, to either side of a subject's middle."""
_SPREAD, _STOP, _WINDOW = 8, 0.02, 15
"""Saliency spreads over this part of the longer side, but not across such a change of nearness.
The depths inside and outside are then compared within a window of so many pixels."""
_DOUBT_RADIUS = 10
"""How far an outline may move to a depth edge."""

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
    alpha = matte(opened, depth, focus)
    colours = front_colours(opened.pixels, alpha)
    codes = np.rint(255 * alpha).astype(np.uint8)
    colours[codes == 0] = BACKDROP
    return np.dstack([colours, codes])


def coverage(photo: PhotoLike, depth: Depth) -> np.ndarray:
    """H×W float32: the share of each pixel that the surface in the depth map covers. It is 1 away
    from depth edges."""
    pixels = photo_of(photo, depth)
    covered = rim_coverage(pixels, depth)
    near = small_nearness(depth, 4 * MASK_PIXELS)
    high, low = (extreme(near, square(1)) for extreme in (cv2.dilate, cv2.erode))
    is_edge = (high - low > 3 * STEP) & (np.maximum(high - near, near - low) > 0.75 * (high - low))
    if not is_edge.any():
        return covered
    to_front, to_back = (
        cv2.distanceTransform((~(is_edge & side)).view(np.uint8), cv2.DIST_L2, 3)
        for side in (2 * near > high + low, 2 * near <= high + low)
    )
    is_front = to_front < to_back
    false_outline = (local_range(is_front.view(np.uint8), 1) > 0) & (to_front > 3)
    weight = ((STRAND_REACH - np.minimum(to_front, to_back)) / 6).clip(0, 1)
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
        is_alike &= cv2.dilate(small, square(1)) - small < 2.5 * STEP
        is_alike[seed] = True
        _, patches = cv2.connectedComponents(is_alike.view(np.uint8), connectivity=4)
        belief = (patches == patches[seed]).astype(np.float32)
    belief = domain_transform(small, belief[..., None], max(small.shape) / _SPREAD, _STOP)[..., 0]
    inside, outside = (
        _nearby_mean(small, weight**4, near.shape) for weight in (belief, 1 - belief)
    )
    doubt = (10 * local_range(belief, _DOUBT_RADIUS) - 1).clip(0, 1)
    belief, doubt = (ARRAYS.resize(plane, near.shape) for plane in (belief, doubt))
    lean = (np.abs(near - outside) - np.abs(near - inside)) / (np.abs(inside - outside) + 0.03)
    return belief + 0.7 * doubt * lean > 0.5


def _nearby_mean(values: np.ndarray, weight: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    total, share = (
        cv2.blur(cv2.blur(plane, (_WINDOW, _WINDOW)), (_WINDOW, _WINDOW))
        for plane in (values * weight, weight + 1e-6)
    )
    return ARRAYS.resize((total + 1e-6 * values) / share, shape)
