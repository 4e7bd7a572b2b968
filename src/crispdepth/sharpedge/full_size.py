"""From what the network saw to depth at the photo's own size.

The two surfaces and the boundary between them are enlarged apart, and only then is one surface
chosen, so a step is one pixel wide at any size. The surfaces come from one view of the whole photo,
so there is one scale and no seam.
"""

import math

import cv2
import numpy as np

from crispdepth.nn.arrays import Run
from crispdepth.nn.grid import resize_photo
from crispdepth.nn.nearby import local_range
from crispdepth.normals import unit_vectors
from crispdepth.sharpedge.inference import Seen
from crispdepth.sharpedge.sky import BEYOND, settle_sky

LEEWAY = 1.1
"""An enlargement by less than this needs no climb."""
STEEP, GENTLE, SMALL_GAP = 7.0, 5.0, 0.3
GAP_RATE = 0.06
"""A blend spans two working pixels or more, so it moves under 3% a pixel."""
_TILE, _MARGIN, _BATCH = 104, 12, 8
_LEAST_GAP, _DOUBT = 0.02, GENTLE / 2


def full_size_depth(
    seen: Seen, pixels: np.ndarray, climb: Run | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Depth, the sky mask, and the mask of the near surface. `climb` moves the boundary onto the
    photo's edges on the way up."""
    size, side = (pixels.shape[1], pixels.shape[0]), seen.side
    if climb is not None:
        for photo in _pyramid(pixels, side.size):
            side = _climbed(climb, photo, side, seen.far - seen.near)
    near, far = (cv2.resize(each, seen.side.shape[::-1]) for each in (seen.near, seen.far))
    is_climbed = side is not seen.side
    share = _near_share(side, seen.side, far - near) if is_climbed else cv2.resize(side, size) > 0
    del side
    depth: np.ndarray = cv2.resize(near - far, size)
    depth *= share
    depth += cv2.resize(far, size)
    np.exp(depth, out=depth)
    is_near = share > 0.5
    del share
    if seen.sky.max() <= 0:
        return depth, np.zeros(depth.shape, bool), is_near
    if_near, if_far = settle_sky(seen.sky, seen.side, near, far)
    is_sky = cv2.resize(if_far, size) > 0
    np.copyto(is_sky, cv2.resize(if_near, size) > 0, where=is_near)
    depth[is_sky] = BEYOND * depth.max()
    return depth, is_sky, is_near


def full_size_normals(seen: Seen, sides: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """H×W×3. `sides` are the packed bits of the near surface's mask.

    At a step each surface's normals are carried on past its outline, and one is chosen as the
    depth is, so that they change where the depth does. The sky faces the camera.
    """
    assert seen.normals is not None
    small = np.ascontiguousarray(seen.normals.transpose(1, 2, 0))
    size = small.shape[1::-1]
    share = cv2.resize((seen.side > 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    at_step = (cv2.resize(seen.far - seen.near, size) / _LEAST_GAP - 1).clip(0, 1)[..., None]

    def surface(share: np.ndarray) -> np.ndarray:
        weight = (cv2.blur(share, (3, 3)) ** 4 + 1e-4)[..., None]
        carried = unit_vectors(cv2.GaussianBlur(small * weight, (0, 0), 1.2))
        own = 1 - at_step * (1 - weight)
        return cv2.resize(carried + own * (small - carried), sky.shape[::-1])

    normals = surface(1 - share)
    cv2.copyTo(surface(share), np.unpackbits(sides, count=sky.size).reshape(sky.shape), normals)
    normals[sky] = 0, 0, 1
    return unit_vectors(normals)


def _near_share(side: np.ndarray, first: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """A climb makes the logit steep on a real edge. Elsewhere it follows the texture, so it is
    smoothed. If the `first` logit was gentle too and the gap is small, a choice would draw an edge
    that is not there, so the surfaces are blended, too gently for any pixel to fly."""
    size = side.shape[::-1]
    smooth = cv2.resize(side, first.shape[::-1], interpolation=cv2.INTER_AREA)
    small = min(SMALL_GAP, GAP_RATE * math.sqrt(side.size / first.size))
    doubt = ((local_range(first, 1) < GENTLE) & (gap < small)).astype(np.float32)
    share: np.ndarray = cv2.resize(smooth, size)
    share /= GENTLE
    share += 0.5
    np.copyto(share, share > 0.5, where=cv2.resize(doubt, size) <= 0.5)
    np.copyto(share, side > 0, where=local_range(side, 2) > STEEP)
    return share.clip(0, 1, out=share)


def _pyramid(pixels: np.ndarray, working: int) -> list[np.ndarray]:
    """The photo and its halvings that are larger than the `working` pixels, smallest first."""
    factor = math.sqrt(pixels.shape[0] * pixels.shape[1] / working)
    levels: list[np.ndarray] = []
    for _ in range(math.ceil(math.log2(factor / LEEWAY))):
        if levels:
            pixels = resize_photo(pixels, (pixels.shape[0] + 1) // 2, (pixels.shape[1] + 1) // 2)
        levels.insert(0, pixels)
    return levels


def _climbed(climb: Run, photo: np.ndarray, side: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Only tiles in which the side changes, or is in doubt, across a real gap are run."""
    shape = photo.shape[:2]
    places = np.nonzero(_may_matter(side, gap))
    busy = np.zeros([-(-each // _TILE) for each in shape], bool)
    busy[
        tuple(
            ((at + 0.5) * new / old).astype(int) // _TILE
            for at, new, old in zip(places, shape, side.shape, strict=True)
        )
    ] = True
    corners = np.argwhere(busy) * _TILE
    side = cv2.resize(side, shape[::-1])
    found: list[np.ndarray] = []
    for at in range(0, len(corners), _BATCH):
        tiles = ([_tile(each, *where) for where in corners[at:][:_BATCH]] for each in (photo, side))
        found.extend(climb(*map(np.stack, tiles))[0])
    for (top, left), tile in zip(corners, found, strict=True):
        inner = side[top : top + _TILE, left : left + _TILE]
        inner[:] = tile[_MARGIN:, _MARGIN:][: inner.shape[0], : inner.shape[1]]
    return side


def _may_matter(side: np.ndarray, gap: np.ndarray) -> np.ndarray:
    square = np.ones((5, 5), np.uint8)
    near, far = (
        cv2.dilate(each.view(np.uint8), square) for each in (side > -_DOUBT, side < _DOUBT)
    )
    return near * far * cv2.resize((gap > _LEAST_GAP).view(np.uint8), side.shape[::-1])


def _tile(values: np.ndarray, top: int, left: int) -> np.ndarray:
    """With its margin. Beyond the photo, the border repeats."""
    low, high = np.subtract((top, left), _MARGIN), np.add((top, left), _TILE + _MARGIN)
    part = values[max(low[0], 0) : high[0], max(low[1], 0) : high[1]]
    before, after = (-low).clip(0), (high - values.shape[:2]).clip(0)
    return cv2.copyMakeBorder(part, before[0], after[0], before[1], after[1], cv2.BORDER_REPLICATE)
