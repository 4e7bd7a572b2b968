"""Steady a clip whose next frame is known, which a stream's is not.

What the model sees in one frame alone, such as a patch that it takes for sky, is replaced by the
median of that frame and its two neighbours, along the optical flow.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.nn.grid import fill_holes
from crispdepth.video.motion import Motion, find_motions, small_copy
from crispdepth.video.steady import Steadier, fit_frames, is_flat

_LEAST_POP, _LEAST_TRUST = 0.06, 0.2


@dataclass
class _Held:
    depth: Depth
    small: np.ndarray
    inverse: np.ndarray
    back: Motion | None = None
    """To the frame before, and `ahead` to the next. None at a cut."""
    ahead: Motion | None = None


def steadied(frames: Iterable[tuple[PhotoLike, Depth]]) -> Iterator[tuple[Depth, bool]]:
    """For each frame and its depth, in order: steadied depth, and whether it starts a shot.

    It runs one frame behind. If `frames` raises an error, the last frame is given first.
    """
    steadier, before, now, fault = Steadier(), None, None, None
    try:
        for photo, depth in frames:
            pixels = photo_of(photo, depth) if depth.valid.any() else read_photo(photo).pixels
            after = _Held(depth, small_copy(pixels), depth.inverse)
            if not is_flat(depth):
                after.inverse = fill_holes(after.inverse)
                if now and not is_flat(now.depth) and now.inverse.shape == after.inverse.shape:
                    after.back, now.ahead = find_motions(now.small, after.small, pixels.shape)
            if now is not None:
                yield steadier.follow(_without_pops(before, now, after), now.back), now.back is None
                now.back = now.ahead = None
            before, now = now, after
    except CrispdepthError as error:
        fault = error
    if now is not None:
        yield steadier.follow(now.depth, now.back), now.back is None
    if fault is not None:
        raise fault


def _without_pops(before: _Held | None, now: _Held, after: _Held) -> Depth:
    if before is None or now.back is None or now.ahead is None:
        return now.depth
    depth, others = now.depth, []
    sure = np.minimum(now.back.trust, now.ahead.trust) > _LEAST_TRUST
    sampled = np.s_[:: max(1, len(sure) // 100), :: max(1, len(sure) // 100)]
    for other, motion in ((before, now.back), (after, now.ahead)):
        carried = motion.carry(other.inverse, cv2.INTER_NEAREST)
        theirs, own = (values[sampled][sure[sampled]] for values in (carried, now.inverse))
        gain, shift = fit_frames(theirs, own, depth.has_shift)
        others.append(carried * gain + shift)
    median = cv2.min(cv2.max(now.inverse, cv2.min(*others)), cv2.max(*others))
    unit = np.ptp(now.inverse) / 2 if depth.has_shift else np.minimum(median, now.inverse)
    is_pop = sure & depth.valid & (np.abs(median - now.inverse) > _LEAST_POP * unit)
    mended = depth.with_values(np.where(is_pop, depth.values_of(median), depth.values))
    if depth.sky is not None and before.depth.sky is not None and after.depth.sky is not None:
        votes = depth.sky.astype(np.uint8)
        votes += now.back.carry(before.depth.sky.view(np.uint8), cv2.INTER_NEAREST)
        votes += now.ahead.carry(after.depth.sky.view(np.uint8), cv2.INTER_NEAREST)
        mended.sky = np.where(sure, votes > 1, depth.sky) & depth.valid
        if mended.sky.any() and not mended.sky.all() and not depth.has_shift:
            land = np.nanmax(mended.values[~mended.sky])
            mended.values[mended.sky] = max(np.median(mended.values[mended.sky]), 1.12 * land)
    return mended
