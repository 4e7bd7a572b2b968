"""Optical flow between two frames, how far to trust it, and cuts."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from crispdepth.nn.grid import within
from crispdepth.nn.ops import ARRAYS
from crispdepth.nn.sparse import sample

_FLOW_PIXELS, _LEAST_SIDE, _LONGEST_SIDE = 140_000, 32, 1024
_SLIP = 1.5
"""Pixels by which the flow there and back may disagree."""
_CUT = 0.4
_MEAN = np.full((1, 3), 1 / 3)


@dataclass(frozen=True)
class Motion:
    """Where each pixel was in the other frame, and how far to trust that."""

    flow: np.ndarray
    """h×w×2: the way there in x and y, in these small pixels."""
    small_trust: np.ndarray
    shape: tuple[int, ...]
    """The frames' own height and width."""

    @cached_property
    def trust(self) -> np.ndarray:
        """H×W: from 0, where a pixel is newly uncovered or lost, to 1."""
        return ARRAYS.resize(self.small_trust, self.shape)

    @property
    def growth(self) -> float:
        """How much the picture has grown, as a share."""
        return float(np.median(np.diff(self.flow[::16, ::16, 0], axis=1))) / -16

    def at(self, shape: tuple[int, ...]) -> "Motion":
        """For maps of another size."""
        return self if shape == self.shape else Motion(self.flow, self.small_trust, shape)

    def carry(self, values: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        """Warp an H×W map of the other frame to this one."""
        return sample(values, self._places, method)

    @cached_property
    def _places(self) -> np.ndarray:
        ratios = np.divide(self.shape, self.flow.shape[:2])[::-1]
        places = ARRAYS.resize(cv2.transform(self.flow, np.diag(ratios)), self.shape)
        return np.add(places, _grid(self.shape), out=places)


def small_copy(pixels: np.ndarray) -> np.ndarray:
    """At the size at which flow is found. A frame of up to 640×480 keeps nearly its own."""
    most = 2.2 * _FLOW_PIXELS if pixels[..., 0].size < 4 * _FLOW_PIXELS else _FLOW_PIXELS
    size = np.clip(within(pixels.shape, most), _LEAST_SIDE, _LONGEST_SIDE)
    return ARRAYS.resize(pixels, size.tolist(), "area")


def find_motions(
    before: np.ndarray, now: np.ndarray, shape: tuple[int, ...], both: bool = True
) -> tuple[Motion | None, Motion | None]:
    """From two small copies, at the frames' own `shape`: where `now` was in `before`, and with
    `both` the reverse. None at a cut."""
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (before, now)]
    back = _flow(greys[1], greys[0], True)
    forth = _flow(greys[0], greys[1], both or greys[0].size <= _FLOW_PIXELS)
    old, new = (cv2.GaussianBlur(frame.astype(np.float32), (0, 0), 1) for frame in (before, now))
    motion = _motion(old, new, back, forth, shape[:2])
    return motion, _motion(new, old, forth, back, shape[:2]) if both and motion else None


def _motion(
    old: np.ndarray, new: np.ndarray, back: np.ndarray, forth: np.ndarray, shape: tuple[int, ...]
) -> Motion | None:
    places, (rows, columns) = _grid(new.shape[:2]) + back, new.shape[:2]
    old = sample(old, places)
    slip, speed = (cv2.magnitude(*cv2.split(flow)) for flow in (back + sample(forth, places), back))
    inside = cv2.inRange(places, np.full(2, -0.5), np.array([columns, rows]) - 0.5) > 0
    is_followed = inside & (slip < _SLIP + 0.05 * speed)
    exposure = (np.array(cv2.mean(new)[:3]) + 1) / (np.array(cv2.mean(old)[:3]) + 1)
    old = cv2.transform(old, np.diag(exposure))
    if _likeness(old, new, is_followed) < _CUT:
        return None
    error = cv2.transform(cv2.absdiff(new, old), _MEAN)
    noise = float(np.median(error[::4, ::4]))
    trust = is_followed * (2 - error / (4 + 2 * min(noise, 3))).clip(0, 1)
    return Motion(back, cv2.blur(cv2.erode(trust, np.ones((3, 3))), (3, 3)), shape)


def _likeness(old: np.ndarray, new: np.ndarray, is_followed: np.ndarray) -> float:
    """The correlation of the two pictures' detail, where only followed pixels can agree. Flow can
    bend one shot into the rough likeness of another, but not into its detail."""
    greys = (cv2.transform(frame, _MEAN) for frame in (old, new))
    old, new = (grey - cv2.blur(grey, (15, 15)) for grey in greys)
    blank = 0.25 * old.size  # two blank frames are alike
    return float((2 * (old * new * is_followed).sum() + blank) / ((old**2 + new**2).sum() + blank))


def _flow(start: np.ndarray, end: np.ndarray, is_fine: bool) -> np.ndarray:
    """In a large frame, a rough flow is enough to check another."""
    preset = cv2.DISOPTICAL_FLOW_PRESET_MEDIUM if is_fine else cv2.DISOPTICAL_FLOW_PRESET_FAST
    finder = cv2.DISOpticalFlow.create(preset)
    return finder.calc(start, end, None)  # type: ignore[call-overload]


@lru_cache(4)
def _grid(shape: tuple[int, ...]) -> np.ndarray:
    return cv2.merge(list(np.indices(shape, np.float32)[::-1]))
