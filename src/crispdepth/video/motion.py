"""Where each pixel was in the frame before, and how far to trust that."""

from dataclasses import dataclass

import cv2
import numpy as np

_FLOW_PIXELS, _LEAST_SIDE, _LONGEST_SIDE = 300_000, 32, 1024
_SLIP = 1.5
"""Pixels by which the flow there and back may disagree."""
_CUT = 0.4


@dataclass(frozen=True)
class Motion:
    places: np.ndarray
    """H×W×2: x and y in the frame before."""
    trust: np.ndarray
    """From 0, where a pixel is newly uncovered or lost, to 1."""
    growth: float
    """How much the picture has grown, as a share."""

    def carry(self, values: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        return _sampled(values, self.places, method)


def small_copy(pixels: np.ndarray) -> np.ndarray:
    shrink = min(1, (_FLOW_PIXELS / pixels[..., 0].size) ** 0.5)
    size = (np.multiply(pixels.shape[1::-1], shrink).clip(_LEAST_SIDE, _LONGEST_SIDE)).round()
    return cv2.resize(pixels, size.astype(int).tolist(), interpolation=cv2.INTER_AREA)


def find_motion(before: np.ndarray, now: np.ndarray, shape: tuple[int, ...]) -> Motion | None:
    """From two small copies, at the frames' own `shape`. None at a cut."""
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (before, now)]
    back, forth = _flow(greys[1], greys[0]), _flow(*greys)
    places = _grid(now.shape) + back
    old, new = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1) for each in (before, now))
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
    old, new = (each.mean(2) - cv2.blur(each.mean(2), (15, 15)) for each in (old, new))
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
