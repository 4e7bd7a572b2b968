"""Take the flicker out of depth that was found a frame at a time.

Each frame is scaled to the one before, and then averaged with it along the optical flow. Surfaces
and outlines are averaged apart, so a step stays one pixel wide.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.nn.grid import domain_transform, fill_holes
from crispdepth.refiners.snap.refiner import FAR

_FLOW_PIXELS, _LEAST_SIDE, _LONGEST_SIDE = 300_000, 32, 1024
_SLIP = 1.5
"""Pixels by which the flow there and back may disagree."""
_CUT = 0.4


@dataclass(frozen=True)
class Motion:
    """Where each pixel was in the frame before, and how far to trust that."""

    places: np.ndarray
    """H×W×2: x and y in the frame before."""
    trust: np.ndarray
    """From 0, where a pixel is newly uncovered or lost, to 1."""
    growth: float
    """How much the picture has grown, as a share."""

    def carry(self, values: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        """Warp an H×W map of the frame before to this one."""
        return _sampled(values, self.places, method)


def small_copy(pixels: np.ndarray) -> np.ndarray:
    """At the size at which flow is found."""
    shrink = min(1, (_FLOW_PIXELS / pixels[..., 0].size) ** 0.5)
    size = (np.multiply(pixels.shape[1::-1], shrink).clip(_LEAST_SIDE, _LONGEST_SIDE)).round()
    return cv2.resize(pixels, size.astype(int).tolist(), interpolation=cv2.INTER_AREA)


def find_motions(
    before: np.ndarray, now: np.ndarray, shape: tuple[int, ...], both: bool = True
) -> tuple[Motion | None, Motion | None]:
    """From two small copies, at the frames' own `shape`: where `now` was in `before`, and with
    `both` the reverse. None at a cut."""
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (before, now)]
    back, forth = _flow(greys[1], greys[0]), _flow(*greys)
    motion = _motion(before, now, back, forth, shape)
    return motion, _motion(now, before, forth, back, shape) if both and motion else None


def _motion(
    before: np.ndarray, now: np.ndarray, back: np.ndarray, forth: np.ndarray, shape: tuple[int, ...]
) -> Motion | None:
    places = _grid(now.shape) + back
    old, new = (cv2.GaussianBlur(frame.astype(np.float32), (0, 0), 1) for frame in (before, now))
    old = _sampled(old, places)
    slip = np.linalg.norm(back + _sampled(forth, places), axis=2)
    inside = _sampled(np.ones_like(slip), places, border=cv2.BORDER_CONSTANT) > 0.5
    is_followed = inside & (slip < _SLIP + 0.05 * np.linalg.norm(back, axis=2))

    old *= (new.mean((0, 1)) + 1) / (old.mean((0, 1)) + 1)  # exposure drifts
    error = np.abs(new - old).mean(2)
    noise = float(np.median(error[::4, ::4]))
    if _likeness(old, new, is_followed) < _CUT:
        return None
    trust = is_followed * (2 - error / (4 + 2 * min(noise, 3))).clip(0, 1)
    trust = cv2.blur(cv2.erode(trust.astype(np.float32), np.ones((3, 3))), (3, 3))

    size, growth = shape[1::-1], np.diff(back[::16, ::16, 0], axis=1) / -16
    flow = cv2.resize(back * np.float32(np.divide(size, now.shape[1::-1])), size)
    return Motion(_grid(shape) + flow, cv2.resize(trust, size), float(np.median(growth)))


def _likeness(old: np.ndarray, new: np.ndarray, is_followed: np.ndarray) -> float:
    """The correlation of the two pictures' detail, where only followed pixels can agree. Flow can
    bend one shot into the rough likeness of another, but not into its detail."""
    old, new = (frame.mean(2) - cv2.blur(frame.mean(2), (15, 15)) for frame in (old, new))
    blank = 0.25 * old.size  # two blank frames are alike
    return float((2 * (old * new)[is_followed].sum() + blank) / ((old**2 + new**2).sum() + blank))


def _flow(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return finder.calc(start, end, None)  # type: ignore[call-overload]


def _grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.dstack(list(np.indices(shape[:2], np.float32)[::-1]))


def _sampled(
    values: np.ndarray,
    places: np.ndarray,
    method: int = cv2.INTER_LINEAR,
    border: int = cv2.BORDER_REPLICATE,
) -> np.ndarray:
    return cv2.remap(values, places, None, method, borderMode=border)  # type: ignore[call-overload]


_KEEP, _KEEP_OUTLINE = 0.88, 0.85
"""The past's share in a surface, and in the place of an outline."""
_SAME_SURFACE, _MOST_LAG, _STEP, _BEND = 0.1, 0.05, 0.05, 0.008
_LENS_FRAMES = 50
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
        steadied = depth.with_values(depth.values * np.float32(gain))
        steadied.camera = camera
        return steadied

    def _advance(self, inverse: np.ndarray, depth: Depth, motion: Motion) -> None:
        sure = (motion.trust > 0.5) & depth.valid & (True if depth.sky is None else ~depth.sky)
        every = np.s_[:: max(1, len(sure) // 100), :: max(1, len(sure) // 100)]
        new, old = [values[every][sure[every]] for values in (inverse, motion.carry(self._inverse))]
        # As the camera advances, depth truly shrinks, and a held scale would hide that.
        hold = max(0, 1 - _RELEASE[depth.kind] - 15 * abs(motion.growth))
        gain, shift = fit_frames(new, old, depth.has_shift)
        inverse, past, outlines = (
            values * (1 + hold * (gain - 1)) + hold * shift
            for values in (inverse, (self._inverse - shift) / gain, (self._outlines - shift) / gain)
        )

        low, high = inverse.min(), inverse.max()
        floor = low - FAR * (high - low or 1) if depth.has_shift else np.float32(0)
        now, past, outlines = (
            np.log((values - floor).clip((low - floor) / 2)) for values in (inverse, past, outlines)
        )
        log_depth = now + _surface_change(now, past, motion)
        outlines = log_depth + _KEEP_OUTLINE * motion.trust * (motion.carry(outlines) - log_depth)
        least, most = _extremes(log_depth)
        outlines, middle = outlines.clip(least, most), (least + most) / 2
        has_moved = (most - least > _STEP) & ((outlines > middle) != (log_depth > middle))
        has_moved &= np.abs(outlines - log_depth) > 0.5 * (most - least)
        log_depth = np.where(has_moved, np.where(outlines > middle, most, least), log_depth)
        self._inverse, self._outlines = (np.exp(values) + floor for values in (log_depth, outlines))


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
    return not depth.valid.any() or bool(np.nanmin(depth.values) == np.nanmax(depth.values))
