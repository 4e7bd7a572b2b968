"""Take the flicker out of depth that was found a frame at a time.

Each frame is scaled to the one before, and then averaged with it along the optical flow. Surfaces
and outlines are averaged apart, so a step stays one pixel wide.
"""

import cv2
import numpy as np

from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.nn.grid import domain_transform, fill_holes
from crispdepth.refiners.snap.inputs import FAR
from crispdepth.video.motion import Motion, find_motion, small_copy

_KEEP, _KEEP_OUTLINE = 0.88, 0.85
"""The past's share in a surface, and in the place of an outline."""
_SAME_SURFACE, _MOST_LAG, _STEP, _BEND = 0.1, 0.05, 0.05, 0.008
_RELEASE = {"metric": 0.1, "relative": 0.02, "disparity": 0.01, "affine": 0.01}
"""The share of the held scale that returns to the model's own in each frame, so it cannot drift."""


class Steadier:
    """Call it with each frame and its depth, in order. It holds one frame, and starts afresh at a
    cut, where `is_new_shot` is true."""

    def __init__(self) -> None:
        self.is_new_shot = True
        self._small: np.ndarray | None = None
        self._inverse = self._outlines = np.empty(0, np.float32)

    def __call__(self, photo: PhotoLike, depth: Depth) -> Depth:
        pixels = read_photo(photo).pixels
        if depth.values.shape != pixels.shape[:2]:
            raise CrispdepthError("the depth is not the size of its frame; refine it first")
        small, before = small_copy(pixels), self._small
        if not depth.valid.any() or np.nanmin(depth.values) == np.nanmax(depth.values):
            self._small, self.is_new_shot = None, True  # as in a fade's black frame
            return depth
        motion = None
        if before is not None and self._inverse.shape == depth.values.shape:
            motion = find_motion(before, small, pixels.shape)
        self._small, self.is_new_shot, inverse = small, motion is None, fill_holes(depth.inverse)
        if motion is None:
            self._inverse = self._outlines = inverse
            return depth
        self._advance(inverse, depth, motion)
        values = depth.values_of(self._inverse)
        return _with_values(depth, np.where(depth.valid, values, np.nan))

    def _advance(self, inverse: np.ndarray, depth: Depth, motion: Motion) -> None:
        sure = (motion.trust > 0.5) & depth.valid & (True if depth.sky is None else ~depth.sky)
        every = np.s_[:: max(1, len(sure) // 100), :: max(1, len(sure) // 100)]
        new, old = [each[every][sure[every]] for each in (inverse, motion.carry(self._inverse))]
        # As the camera advances, depth truly shrinks, and a held scale would hide that.
        hold = max(0, 1 - _RELEASE[depth.kind] - 15 * abs(motion.growth))
        gain, shift = _fit(new, old, depth.has_shift)
        inverse, past, outlines = (
            each * (1 + hold * (gain - 1)) + hold * shift
            for each in (inverse, (self._inverse - shift) / gain, (self._outlines - shift) / gain)
        )

        low, high = inverse.min(), inverse.max()
        floor = low - FAR * (high - low or 1) if depth.has_shift else np.float32(0)
        now, past, outlines = (
            np.log((each - floor).clip((low - floor) / 2)) for each in (inverse, past, outlines)
        )
        log_depth = now + _surface_change(now, past, motion)
        outlines = log_depth + _KEEP_OUTLINE * motion.trust * (motion.carry(outlines) - log_depth)
        least, most = _extremes(log_depth)
        outlines, middle = outlines.clip(least, most), (least + most) / 2
        has_moved = (most - least > _STEP) & ((outlines > middle) != (log_depth > middle))
        has_moved &= np.abs(outlines - log_depth) > 0.5 * (most - least)
        log_depth = np.where(has_moved, np.where(outlines > middle, most, least), log_depth)
        self._inverse, self._outlines = (np.exp(each) + floor for each in (log_depth, outlines))


def _extremes(log_depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    square = np.ones((2 * max(1, round(max(log_depth.shape) / 1000)) + 1,) * 2, np.uint8)
    return cv2.erode(log_depth, square), cv2.dilate(log_depth, square)


def _fit(now: np.ndarray, past: np.ndarray, has_shift: bool) -> tuple[float, float]:
    """The gain and shift that take one to the other, whatever a moving object does."""
    if len(now) < 20:
        return 1, 0
    if not has_shift:
        return float(np.median(past / now)), 0
    kept = np.ones(len(now), bool)
    for _ in range(3):  # a ratio of spreads, since least squares would shrink with every frame
        spread = now[kept].std()
        gain = past[kept].std() / spread if spread > 0 else 1
        shift = np.median(past[kept] - gain * now[kept])
        error = np.abs(gain * now + shift - past)
        kept = error <= np.quantile(error, 0.8)
    return (float(gain), float(shift)) if gain > 0 else (1, 0)


def _bend(log_depth: np.ndarray) -> np.ndarray:
    """How far the map is from a plane, near each pixel."""
    return _extremes(np.abs(log_depth - cv2.blur(log_depth, (3, 3))))[1]


def _surface_change(now: np.ndarray, past: np.ndarray, motion: Motion) -> np.ndarray:
    """Towards the past. A pixel at a step, or with no past, follows its neighbours."""
    was = motion.carry(past)
    change, is_calm = was - now, np.maximum(_bend(now), _bend(was)) < _BEND
    # An object that approaches must not lag far behind. Distant things are noisier, and slower.
    leeway = np.exp((np.median(now[::8, ::8]) - np.maximum(now, was)).clip(0, 1.5))
    weight = is_calm * motion.trust * (2 - np.abs(change) / (_SAME_SURFACE * leeway)).clip(0, 1)
    change = change.clip(-_MOST_LAG * leeway, _MOST_LAG * leeway)
    spread = domain_transform(now, np.dstack([weight * change, weight]), max(now.shape) / 40, 0.2)
    around = spread[..., 0] / (spread[..., 1] + 0.02)
    return np.float32(_KEEP) * (around + weight * (change - around))


def _with_values(depth: Depth, values: np.ndarray) -> Depth:
    """All sky keeps one depth, beyond everything else, and its mask follows the outline."""
    sky = depth.sky
    if sky is not None and depth.has_flat_sky and not sky.all() and not depth.has_shift:
        inner = cv2.erode(sky.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
        far = np.median(values[inner if inner.any() else sky][::7])
        outer = cv2.dilate(sky.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
        sky = inner | (outer & (values > 0.85 * far))
        values = np.where(sky, far, values.clip(max=0.9 * far))
    steadied = depth.with_values(values)
    steadied.sky = sky
    return steadied
