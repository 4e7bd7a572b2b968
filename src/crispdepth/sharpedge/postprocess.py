"""From what the network saw to depth at the photo's own size.

The two surfaces and the boundary between them are enlarged apart, and only then is one surface
chosen, so a step is one pixel wide at any size. The surfaces come from one view of the whole photo,
so there is one scale and no seam.
"""

import cv2
import numpy as np

from crispdepth.depth import BEYOND, HALF_SURE
from crispdepth.nn.grid import local_range, pyramid, upsampled_in_tiles
from crispdepth.nn.ops import ARRAYS, Map, Ops
from crispdepth.nn.sparse import is_large
from crispdepth.normals import unit_vectors
from crispdepth.runtime.spec import Session
from crispdepth.sharpedge.predictor import DecoderOutput
from crispdepth.sharpedge.sky import against_sky

STEEP, GENTLE, SMALL_GAP = 7.0, 5.0, 0.3
GAP_RATE = 0.06
"""A blend spans two working pixels or more, so it moves under 3% a pixel."""
_TILE, _LAST_TILE = (104, 12), (24, 4)
"""A side and a margin."""
_LEAST_GAP, _UNSURE = 0.02, GENTLE / 2


def full_size_depth(
    output: DecoderOutput, pixels: np.ndarray, outline: Session | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """H×W depth, the sky mask, and the mask of the near surface, for H×W×3 `pixels`.

    With `outline`, the boundary is moved onto the photo's edges as it is upsampled.
    """
    photos = [] if outline is None else pyramid(pixels, output.foreground.size)
    if outline is None or not photos:
        return compose(output, ARRAYS.resize(output.foreground, pixels.shape) > 0)
    foreground = output.foreground
    last = photos.pop() if is_large(pixels.shape) and len(photos) > 1 else None
    has_gap = (output.far - output.near > _LEAST_GAP).view(np.uint8)
    for photo in photos:
        matters = _is_unsure(foreground) * ARRAYS.resize(has_gap, foreground.shape)
        foreground = _upsampled(outline, photo, foreground, matters, _TILE)
    share = near_share(output, foreground)
    if last is not None:  # at this size, only the edges that are drawn already are moved
        is_edge = (local_range(share, 1) > 0.5).view(np.uint8)
        matters = is_edge * ARRAYS.resize(has_gap, share.shape)
        foreground = _upsampled(outline, last, foreground, matters, _LAST_TILE)
        is_edge = ARRAYS.resize(ARRAYS.dilate(is_edge, 1), last.shape, "nearest").view(bool)
        share = ARRAYS.put(ARRAYS.resize(share, last.shape), foreground > 0, is_edge)
    del foreground
    return compose(output, share)


def _surfaces(output: DecoderOutput, ops: Ops) -> tuple[Map, Map]:
    size = ops.size(output.foreground)
    return ops.resize(output.near, size), ops.resize(output.far, size)


def compose(output: DecoderOutput, share: Map, ops: Ops = ARRAYS) -> tuple[Map, Map, Map]:
    """As `full_size_depth`, from the near surface's `share` in each full-size pixel."""
    (near, far), size = _surfaces(output, ops), ops.size(share)
    has_sky = ops is not ARRAYS or output.sky.max() > 0
    if has_sky:
        cells = ops.size(output.near)
        near, if_near, if_far = against_sky(output.sky, output.foreground, near, far, cells, ops)
    depth = ops.resize(near - far, size)
    depth *= share
    depth += ops.resize(far, size)
    depth, is_near = ops.exp(depth), share > 0.5
    if not has_sky:
        return depth, np.zeros(size, bool), is_near
    is_sky = (ops.resize(if_far, size) > 0) & ~is_near | (ops.resize(if_near, size) > 0) & is_near
    return ops.put(depth, BEYOND * ops.maximum(depth), is_sky), is_sky, is_near


def full_size_normals(output: DecoderOutput, sides: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """H×W×3. `sides` are the packed bits of the near surface's mask.

    At a step each surface's normals are carried on past its outline, and one is chosen as the
    depth is, so that they change where the depth does. The sky faces the camera.
    """
    assert output.normals is not None
    small = np.ascontiguousarray(output.normals.transpose(1, 2, 0))
    size = small.shape[1::-1]
    share = cv2.resize(
        (output.foreground > 0).astype(np.float32), size, interpolation=cv2.INTER_AREA
    )
    at_step = (cv2.resize(output.far - output.near, size) / _LEAST_GAP - 1).clip(0, 1)[..., None]

    def surface(share: np.ndarray) -> np.ndarray:
        weight = (cv2.blur(share, (3, 3)) ** 4 + 1e-4)[..., None]
        carried = unit_vectors(cv2.GaussianBlur(small * weight, (0, 0), 1.2))
        own = 1 - at_step * (1 - weight)
        return cv2.resize(carried + own * (small - carried), sky.shape[::-1])

    normals = surface(1 - share)
    cv2.copyTo(surface(share), np.unpackbits(sides, count=sky.size).reshape(sky.shape), normals)
    normals[sky] = 0, 0, 1
    return unit_vectors(normals)


def near_share(output: DecoderOutput, foreground: Map, ops: Ops = ARRAYS) -> Map:
    """The near surface's share in each pixel, from the upsampled `foreground` logit.

    Upsampling makes the logit steep on a real edge. Elsewhere it follows the texture, so it is
    smoothed. If the network's own logit was gentle too and the gap is small, a choice would draw
    an edge that is not there, so the surfaces are blended, too gently for any pixel to fly.
    """
    (near, far), size, working = _surfaces(output, ops), ops.size(foreground), ops.size(output.sky)
    small = ops.floats((GAP_RATE * (ops.area(size) / ops.area(working)) ** 0.5).clip(max=SMALL_GAP))
    unsure = ops.floats((ops.local_range(output.foreground, 1) < GENTLE) & (far - near < small))
    share = ops.resize(ops.resize(foreground, working, "area"), size)
    share /= GENTLE
    share += 0.5
    share = ops.put(share, share > 0.5, ops.resize(unsure, size) <= 0.5)
    return ops.put(share, foreground > 0, ops.local_range(foreground, 2) > STEEP).clip(0, 1)


def _upsampled(
    outline: Session,
    photo: np.ndarray,
    foreground: np.ndarray,
    matters: np.ndarray,
    tile: tuple[int, int],
) -> np.ndarray:
    def run(pixels: np.ndarray, upsampled: np.ndarray) -> np.ndarray:
        return outline(pixels=pixels, upsampled=upsampled)["foreground"]

    return upsampled_in_tiles(run, photo, foreground, matters, *tile)


def _is_unsure(foreground: np.ndarray) -> np.ndarray:
    """1 where the logit changes sign nearby, or is close to zero."""
    near, far = (
        ARRAYS.dilate(mask.view(np.uint8), 2)
        for mask in (foreground > -_UNSURE, foreground < _UNSURE)
    )
    return near * far


def confidence(output: DecoderOutput, sky: np.ndarray) -> np.ndarray:
    """A pixel errs with its surface, and by the whole gap if it chose the wrong one. The sky's
    distance is a convention, so its confidence is zero."""
    error, gap = (
        cv2.resize(maps, output.foreground.shape[::-1])
        for maps in (np.exp(output.uncertainty), output.far - output.near)
    )
    odds = np.exp(-np.abs(output.foreground))
    error += gap.clip(0) * odds / (1 + odds)
    sure = cv2.resize(HALF_SURE / (HALF_SURE + error), sky.shape[::-1])
    sure[sky] = 0
    return sure


def subject_map(logits: np.ndarray) -> np.ndarray:
    """Saliency from 0 to 1. A room or a street seldom has a clear subject, so the tenth that stands
    out most always counts as one."""
    return (1 + np.tanh(logits - min(0, np.quantile(logits, 0.9)))) / 2
