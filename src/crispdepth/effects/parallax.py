"""Views from beside the camera. What a near surface uncovers is filled from behind it."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.effects.layers import STEP, check_amount, small_nearness, split
from crispdepth.effects.matting import (
    MASK_PIXELS,
    backdrop,
    front_colours,
    soft_outline,
    subject_mask,
)
from crispdepth.io.light import to_codes, to_linear
from crispdepth.io.photo import PhotoLike
from crispdepth.metrics.boundary import widened
from crispdepth.nn.grid import fill_holes, within
from crispdepth.nn.ops import ARRAYS

DEFAULT_SHIFT, MOST_SHIFT = 2.5, 10.0
_VIDEO_SIDE, _STEREO_SIDE = 1920, 4096
_NOTHING = np.float32(-9)


class _Stage:
    """`shift` is how far the near end moves against the far end, in percent of the longer side."""

    def __init__(self, photo: PhotoLike, depth: Depth, shift: float, longest: int) -> None:
        check_amount("shift", shift, MOST_SHIFT)
        pixels = photo_of(photo, depth)
        area = pixels[..., 0].size * min(1, longest / max(pixels.shape[:2])) ** 2
        near = small_nearness(depth, area)
        pixels = ARRAYS.resize(pixels, near.shape, "area")
        self.scale = shift / 100 * max(near.shape)
        near -= np.float32(np.quantile(near[::4, ::4], 0.75))
        reach = math.ceil(self.scale * np.ptp(near)) + 2
        self.outline: np.ndarray | None = None
        if shift:
            pixels, near = self._lift_outline(pixels, near)
        # A speck of the subject that is left on the background shows far more than the reverse.
        rim = 2 + max(near.shape) // 500
        near = cv2.morphologyEx(near, cv2.MORPH_CLOSE, np.ones((2 * rim + 1,) * 2))
        layers = split(to_linear(pixels), near, rim, reach)
        self.pixels, self.near, self.back = pixels, layers.near, to_codes(layers.back_colour)
        self.back_near = cv2.dilate(layers.back_near, np.ones((3, 3)))
        hidden = np.nonzero(layers.back_near < layers.near)
        self.grid = np.indices(near.shape, np.float32)
        self.hidden = np.array(hidden, np.float32), layers.back_near[hidden]

    def _lift_outline(self, pixels: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hair moves with the subject, as a layer of its own. Returns the scene without it."""
        small = ARRAYS.resize(near, within(near.shape, MASK_PIXELS), "nearest")
        mask = subject_mask(pixels, small)
        is_edge = widened(mask, 1) & ~mask & (ARRAYS.dilate(small, 1) - small > 3 * STEP)
        if not is_edge.any():
            return pixels, near
        light, alpha = to_linear(pixels), soft_outline(pixels, mask, is_edge)
        scene = backdrop(light, near, alpha, mask, is_edge)
        cover = np.uint8(255 * alpha * widened(scene.band > 0, 2 + max(near.shape) // 400))
        self.outline = np.dstack([front_colours(pixels, alpha), cover])
        inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        own = fill_holes(np.where(inner if inner.any() else mask, small, np.nan))
        self.outline_near = ARRAYS.resize(cv2.blur(own, (5, 5)), near.shape)
        return to_codes(scene.light), scene.near

    def _lay_outline(self, picture: np.ndarray, near: np.ndarray, move: np.ndarray) -> None:
        assert self.outline is not None
        own = self.outline_near
        y, x = self.grid - move[:, None, None] * own
        own = cv2.remap(own, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        y, x = self.grid - move[:, None, None] * own
        layer = cv2.remap(self.outline, x, y, cv2.INTER_LINEAR)
        shows = np.nonzero((layer[..., 3] > 0) & (near < own + 3 * STEP))
        colours, share = layer[shows][:, :3], layer[shows][:, 3:] / np.float32(255)
        picture[shows] = np.rint(picture[shows] * (1 - share) + colours * share)

    def view(self, across: float, down: float, margin: float = 0) -> np.ndarray:
        """From a camera that has moved right and down. `margin` pixels are cut all round."""
        move = np.array([down, across], np.float32) * np.float32(-self.scale)
        front = self._landed(self.grid.reshape(2, -1), self.near.ravel(), move)
        back = self._landed(*self.hidden, move)
        is_back, near = back > front + STEP, np.maximum(front, back)
        if (is_gap := near == _NOTHING).any():  # takes the farthest surface nearby
            width = 2 * math.ceil(np.abs(move).max() * np.ptp(self.near)) + 3
            least = cv2.erode(np.where(is_gap, -_NOTHING, near), np.ones((width, width)))
            near, is_back = np.where(is_gap, least.clip(max=1), near), is_back | is_gap
        y, x = self.grid - move[:, None, None] * near
        seen, hidden = (
            cv2.remap(layer, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
            for layer in (self.pixels, self.back)
        )
        np.copyto(seen, hidden, where=is_back[..., None])
        behind = cv2.remap(self.back_near, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        _fill(seen, is_back & (behind > near + 2 * STEP), is_back)
        if self.outline is not None:
            self._lay_outline(seen, near, move)
        if not margin:
            return seen
        keep, middle = 1 - 2 * margin / max(near.shape), (np.array(near.shape[::-1]) - 1) / 2
        zoom = np.c_[np.eye(2) * keep, middle * (1 - keep)]
        return cv2.warpAffine(
            seen, zoom, near.shape[::-1], flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        )

    def _landed(self, places: np.ndarray, near: np.ndarray, move: np.ndarray) -> np.ndarray:
        """The nearest sample that lands on each pixel, with the cracks between them closed."""
        rows, columns = self.near.shape
        y, x = (
            (places[index] + move[index] * near + 1.5).clip(0, side + 1).astype(np.int32)
            for index, side in enumerate((rows, columns))
        )
        nearest = np.full((rows + 2) * (columns + 2), _NOTHING)
        np.maximum.at(nearest, y * (columns + 2) + x, near)
        inner = nearest.reshape(rows + 2, -1)[1:-1, 1:-1]
        return cv2.morphologyEx(inner, cv2.MORPH_CLOSE, np.ones((3, 3)))


def _fill(picture: np.ndarray, is_wrong: np.ndarray, is_back: np.ndarray) -> None:
    """Where the background's layer holds a nearer surface, take the mean of its pixels nearby."""
    if is_wrong.any():
        weight = np.where(
            is_wrong, np.float32(1e-6), np.where(is_back, np.float32(1), np.float32(0.01))
        )
        total, share = (
            cv2.blur(maps, (15, 15))[is_wrong] for maps in (picture * weight[..., None], weight)
        )
        picture[is_wrong] = (total / share[:, None].clip(1e-6)).clip(0, 255)


def parallax_frames(
    photo: PhotoLike, depth: Depth, shift: float = DEFAULT_SHIFT, count: int = 120
) -> Iterator[np.ndarray]:
    """One loop of a camera that circles, at most 1,920 pixels wide or high."""
    stage = _Stage(photo, depth, shift, _VIDEO_SIDE)
    margin = stage.scale * float(np.abs(stage.near).max())
    turns = (2 * math.pi * index / count for index in range(count))
    return (stage.view(math.sin(turn), 0.4 * math.cos(turn), margin) for turn in turns)


def stereo_pair(photo: PhotoLike, depth: Depth, shift: float = DEFAULT_SHIFT) -> np.ndarray:
    """The left eye's view beside the right eye's, each at most 4,096 pixels wide or high."""
    stage = _Stage(photo, depth, shift, _STEREO_SIDE)
    return np.hstack([stage.view(-0.5, 0), stage.view(0.5, 0)])
