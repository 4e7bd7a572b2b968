"""Take the flicker out of depth that was found a frame at a time.

Each frame is scaled to the one before, and then averaged with it along the optical flow. Surfaces
and outlines are averaged apart, so a step stays one pixel wide.
"""

import math
from copy import copy

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.encodings import value_range
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.nn.grid import domain_transform, fill_holes, within
from crispdepth.nn.ops import ARRAYS
from crispdepth.refiners.snap.refiner import FAR
from crispdepth.video.motion import Motion, find_motions, small_copy

_KEEP, _KEEP_OUTLINE = 0.88, 0.85
"""The past's share in a surface, and in the place of an outline."""
_SAME_SURFACE, _MOST_LAG, _STEP, _BEND = 0.1, 0.05, 0.05, 0.008
_LENS_FRAMES, _SURFACE_PIXELS = 50, 320_000
_RELEASE = {"metric": 0.1, "relative": 0.02, "disparity": 0.01, "affine": 0.01}
"""The share of the held scale that returns to the model's own in each frame, so it cannot drift."""


class Steadier:
    """Call it with each frame and its depth, in order. It holds one frame, and starts afresh at a
    cut, where `is_new_shot` is true."""

    def __init__(self) -> None:
        self.is_new_shot = True
        self._small: np.ndarray | None = None
        self._log_focal, self._frames = 0.0, 0
        self._inverse = self._outlines = np.empty(0, np.float32)

    def __call__(self, photo: PhotoLike, depth: Depth) -> Depth:
        pixels = read_photo(photo).pixels
        if depth.values.shape != pixels.shape[:2]:
            raise CrispdepthError("the depth is not the size of its frame; refine it first")
        small, before, motion = small_copy(pixels), self._small, None
        self._small = None if is_flat(depth) else small
        if (
            before is not None
            and self._small is not None
            and self._inverse.shape == depth.values.shape
        ):
            motion, _ = find_motions(before, small, pixels.shape, False)
        return self.follow(depth, motion)

    def follow(self, depth: Depth, motion: Motion | None) -> Depth:
        """The same, given the frame's `motion` from the one before, or None at a cut."""
        self.is_new_shot = motion is None
        if is_flat(depth):
            return depth
        depth = self._with_steady_lens(depth)
        inverse = fill_holes(depth.inverse)
        if motion is None:
            self._inverse = self._outlines = inverse
            return depth
        self._advance(inverse, depth, motion)
        values = depth.values_of(self._inverse)
        return with_one_sky(depth, np.where(depth.valid, values, np.nan))

    def _with_steady_lens(self, depth: Depth) -> Depth:
        """A predicted focal length gives way to its mean over the shot, and metres follow it."""
        if depth.camera is None or depth.camera.source != "predicted":
            return depth
        self._frames = 1 if self.is_new_shot else self._frames + 1
        change = math.log(depth.camera.fx) - self._log_focal
        self._log_focal += change / min(self._frames, _LENS_FRAMES)
        camera = Camera(math.exp(self._log_focal), source="predicted")
        gain = camera.fx / depth.camera.fx if depth.kind == "metric" else 1
        steadied = copy(depth) if gain == 1 else depth.with_values(depth.values * np.float32(gain))
        steadied.camera = camera
        return steadied

    def _advance(self, inverse: np.ndarray, depth: Depth, motion: Motion) -> None:
        every = np.s_[:: max(1, len(inverse) // 100), :: max(1, len(inverse) // 100)]
        sure = (motion.trust[every] > 0.5) & ~np.isnan(depth.values[every])
        sure &= True if depth.sky is None else ~depth.sky[every]
        new, old = [values[every][sure] for values in (inverse, motion.carry(self._inverse))]
        # As the camera advances, depth truly shrinks, and a held scale would hide that.
        hold = max(0, 1 - _RELEASE[depth.kind] - 15 * abs(motion.growth))
        gain, shift = fit_frames(new, old, depth.has_shift)
        scale, offset = 1 + hold * (gain - 1), hold * shift
        low, high = (extreme * scale + offset for extreme in value_range(inverse))
        floor = low - FAR * (high - low or 1) if depth.has_shift else 0

        def logged(values: np.ndarray, gain: float, shift: float) -> np.ndarray:
            values = values * np.float32(scale / gain)
            values += offset - floor - shift * scale / gain
            return np.log(values.clip((low - floor) / 2, out=values), out=values)

        now = logged(inverse, 1, 0)
        past, outlines = (logged(values, gain, shift) for values in (self._inverse, self._outlines))

        log_depth = now + _surface_change(now, past, motion)
        outlines = log_depth + _KEEP_OUTLINE * motion.trust * (motion.carry(outlines) - log_depth)
        least, most = _extremes(log_depth)
        outlines = cv2.min(cv2.max(outlines, least), most)
        edge = np.flatnonzero(most - least > _STEP)
        least, most, own, steady = (
            values.take(edge) for values in (least, most, log_depth, outlines)
        )
        has_moved = (2 * steady > least + most) != (2 * own > least + most)
        has_moved &= 2 * np.abs(steady - own) > most - least
        log_depth.put(edge[has_moved], np.where(2 * steady > least + most, most, least)[has_moved])
        self._inverse, self._outlines = (
            np.exp(values) + np.float32(floor) for values in (log_depth, outlines)
        )


def _extremes(log_depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    square = np.ones((2 * max(1, round(max(log_depth.shape) / 1000)) + 1,) * 2, np.uint8)
    return cv2.erode(log_depth, square), cv2.dilate(log_depth, square)


def fit_frames(now: np.ndarray, past: np.ndarray, has_shift: bool) -> tuple[float, float]:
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
    """Towards the past. A pixel at a step, or with no past, follows its neighbours. The change is
    smooth, so a large frame's is found at a smaller size."""
    shape, size = now.shape, within(now.shape, _SURFACE_PIXELS)
    was = motion.carry(past)
    now, was = (ARRAYS.resize(values, size, "nearest") for values in (now, was))
    change, is_calm = was - now, np.maximum(_bend(now), _bend(was)) < _BEND
    # An object that approaches must not lag far behind. Distant things are noisier, and slower.
    leeway = np.exp((np.median(now[::8, ::8]) - np.maximum(now, was)).clip(0, 1.5))
    weight = is_calm * motion.at(size).trust
    weight *= (2 - np.abs(change) / (_SAME_SURFACE * leeway)).clip(0, 1)
    change = change.clip(-_MOST_LAG * leeway, _MOST_LAG * leeway)
    coarse = within(size, _SURFACE_PIXELS / 4)
    spread = ARRAYS.resize(cv2.merge([weight * change, weight]), coarse, "area")
    spread = domain_transform(ARRAYS.resize(now, coarse, "nearest"), spread, max(coarse) / 40, 0.2)
    around = ARRAYS.resize(spread[..., 0] / (spread[..., 1] + 0.02), size)
    return ARRAYS.resize(np.float32(_KEEP) * (around + weight * (change - around)), shape)


def with_one_sky(depth: Depth, values: np.ndarray) -> Depth:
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


def is_flat(depth: Depth) -> bool:
    """As in a fade's black frame."""
    low, high = value_range(depth.values)
    return low == high
