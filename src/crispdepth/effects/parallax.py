"""Views from beside the camera. What a near surface uncovers is filled from behind it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.effects.layers import STEP, check_amount, small_nearness, split
from crispdepth.effects.matting import MASK_PIXELS, subject_mask
from crispdepth.effects.outline import soft_outline, softness
from crispdepth.effects.unmixing import backdrop, front_colours
from crispdepth.io.light import to_codes, to_linear
from crispdepth.io.photo import Photo, PhotoLike
from crispdepth.io.threads import in_threads
from crispdepth.metrics.boundary import widened
from crispdepth.nn.grid import fill_holes, resize_photo, within
from crispdepth.nn.ops import ARRAYS
from crispdepth.nn.sparse import is_large, sample, update

DEFAULT_SHIFT, MOST_SHIFT = 2.5, 10.0
_VIDEO_SIDE, _STEREO_SIDE = 1920, 4096
_NOTHING = np.float32(-9)


class _Stage:
    """`shift` is how far the near end moves against the far end, in percent of the longer side.
    With `is_cropped`, it is enlarged so that no view shows what is beyond the photo."""

    def __init__(
        self, photo: PhotoLike, depth: Depth, shift: float, longest: int, is_cropped: bool = False
    ) -> None:
        check_amount("shift", shift, MOST_SHIFT)
        pixels = photo_of(photo, depth)
        area = pixels[..., 0].size * min(1, longest / max(pixels.shape[:2])) ** 2
        near = small_nearness(depth, min(area, MASK_PIXELS))
        middle, shape = np.float32(np.quantile(near, 0.75)), np.array(within(pixels.shape, area))
        zoom = 1 / (1 - is_cropped * shift / 50 * float(np.abs(near - middle).max()))
        size = np.rint(shape * zoom).astype(int).tolist()
        near = ARRAYS.resize(small_nearness(depth, area * zoom**2), size, "nearest") - middle
        pixels, self.scale = resize_photo(pixels, *size), shift / 100 * max(size)
        corner = (size - shape) // 2
        self.frame = tuple(map(slice, corner, corner + shape))
        reach = math.ceil(self.scale * np.ptp(near)) + 2
        self.step = 2 if is_large(near.shape) else 1
        """Surfaces are moved in cells of this size. Their rim is wider, so it does not show."""
        self._cells = np.s_[:: self.step, :: self.step]
        self.method = cv2.INTER_LINEAR if is_cropped and self.step > 1 else cv2.INTER_CUBIC
        self.outline: np.ndarray | None = None
        if shift:
            pixels, near = self._lift_outline(pixels, near)
        # A speck of the subject that is left on the background shows far more than the reverse.
        rim = 2 + max(near.shape) // 500
        near = cv2.morphologyEx(near, cv2.MORPH_CLOSE, np.ones((2 * rim + 1,) * 2))
        layers = split(to_linear(pixels), near, rim, reach)
        self.pixels, self.near = pixels, layers.near
        self.back = _patched(pixels, layers.back_colour, layers.back_near < layers.near)
        self.back_near = cv2.dilate(layers.back_near, np.ones((3, 3)))
        self.span = float(np.ptp(self.near))
        front, back = (layer[self._cells] for layer in (layers.near, layers.back_near))
        grid = np.indices(front.shape, np.float32)[::-1]
        self.front, self.hidden = (grid, front.copy()), (grid[:, back < front], back[back < front])

    def _lift_outline(self, pixels: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hair moves with the subject, as a layer of its own. Returns the scene without it."""
        small = ARRAYS.resize(near, within(near.shape, MASK_PIXELS), "nearest")
        mask = subject_mask(pixels, small)
        is_edge = widened(mask, 1) & ~mask & (ARRAYS.dilate(small, 1) - small > 3 * STEP)
        if not is_edge.any():
            return pixels, near
        light, alpha = to_linear(pixels), soft_outline(pixels, mask, is_edge)
        is_edge &= softness(alpha, mask) > 0
        scene = backdrop(light, near, alpha, mask, is_edge)
        lifted = widened(scene.band > 0, 2 + max(near.shape) // 400)
        cover = (255 * alpha * lifted).astype(np.uint8)
        self.outline = np.dstack([front_colours(pixels, alpha), cover])
        inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        own = fill_holes(np.where(inner if inner.any() else mask, small, np.nan))
        self.outline_near = ARRAYS.resize(cv2.blur(own, (5, 5)), near.shape)
        is_strand = widened(cover > 0, self.step)[self._cells]
        self.strands = (
            np.array(np.nonzero(is_strand)[::-1], np.float32),
            self.outline_near[self._cells][is_strand],
        )
        return _patched(pixels, scene.light, scene.band > 0), scene.near

    def _lay_outline(self, picture: np.ndarray, near: np.ndarray, move: np.ndarray) -> None:
        def laid(places: np.ndarray) -> np.ndarray:
            assert self.outline is not None
            own = sample(self.outline_near, places)
            own = sample(self.outline_near, _origins(places, own, move))
            layer = sample(self.outline, _origins(places, own, move))
            shows = sample(near, places, cv2.INTER_NEAREST) < own + 3 * STEP
            share = (layer[..., 3] * shows / np.float32(255))[..., None]
            return (
                sample(picture, places, cv2.INTER_NEAREST) * (1 - share)
                + layer[..., :3] * share
                + 0.5
            )

        update(picture, self._pixels_of(self._landed(*self.strands, move) > _NOTHING), laid)

    def view(self, across: float, down: float) -> np.ndarray:
        """From a camera that has moved right and down."""
        move = np.array([across, down], np.float32) * np.float32(-self.scale)
        front, back = self._landed(*self.front, move), self._landed(*self.hidden, move)
        is_back, near = back > front + STEP, np.maximum(front, back, out=front)
        is_gap = near == _NOTHING
        if is_gap.any():  # takes the farthest surface nearby
            near[is_gap] = 1.5
            width = 2 * math.ceil(np.abs(move).max() * self.span / self.step) + 3
            np.copyto(near, cv2.erode(near, np.ones((width, width), np.uint8)), where=is_gap)
            is_back |= is_gap
        near, is_back = self._pixels_of(near), self._pixels_of(is_back)
        x, y = (near * -by for by in move)
        flags = self.method | cv2.WARP_RELATIVE_MAP
        seen = cv2.remap(self.pixels, x, y, flags, borderMode=cv2.BORDER_REFLECT)
        update(seen, is_back, partial(self._uncovered, near, move))
        if self.outline is not None:
            self._lay_outline(seen, near, move)
        return seen[self.frame]

    def _pixels_of(self, cells: np.ndarray) -> np.ndarray:
        plain = cells.view(np.uint8) if cells.dtype == bool else cells
        size = self.near.shape[::-1]
        return cv2.resize(plain, size, interpolation=cv2.INTER_NEAREST).view(cells.dtype)

    def _uncovered(self, near: np.ndarray, move: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The background's layer. Where that holds a nearer surface, the first pixel that does not
        stands in, on the way back to where the background showed."""
        own = sample(near, places, cv2.INTER_NEAREST)
        origins = best = _origins(places, own, move)
        is_wrong = sample(self.back_near, origins, cv2.INTER_NEAREST) > own + 2 * STEP
        for distance in (0.03, 0.1, 0.25, 0.5, 1):
            other = _origins(origins, np.full_like(own, -distance * self.span), move)
            is_right = is_wrong & (
                sample(self.back_near, other, cv2.INTER_NEAREST) <= own + 2 * STEP
            )
            best, is_wrong = np.where(is_right[..., None], other, best), is_wrong & ~is_right
        return sample(self.back, best)

    def _landed(self, places: np.ndarray, near: np.ndarray, move: np.ndarray) -> np.ndarray:
        """The nearest sample that lands on each cell, with the cracks between them closed.
        `places` has the samples' x and then their y."""
        rows, columns = self.front[1].shape
        x, y = (
            (
                cv2.addWeighted(axis, 1, near, float(by) / self.step, 1.5)
                .clip(0, side + 1)
                .astype(np.int32)
                for axis, by, side in zip(places, move, (columns, rows), strict=True)
            )
            if near.size
            else np.zeros((2, 0), np.int32)
        )
        nearest = np.full((rows + 2) * (columns + 2), _NOTHING)
        np.maximum.at(nearest, (y * (columns + 2) + x).ravel(), near.ravel())
        inner = nearest.reshape(rows + 2, -1)[1:-1, 1:-1]
        return cv2.morphologyEx(inner, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def _patched(pixels: np.ndarray, light: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A copy that shows `light` within the mask."""
    pixels, places = pixels.copy(), np.nonzero(mask)
    pixels[places] = to_codes(light[places])
    return pixels


def _origins(places: np.ndarray, near: np.ndarray, move: np.ndarray) -> np.ndarray:
    """Where the points that are seen at `places` are in the photo."""
    return places - cv2.merge([near * by for by in move])


def for_loop(photo: Photo, shift: float) -> Photo:
    """The photo with no more pixels than its loop can show, so that its depth is found sooner."""
    share = _VIDEO_SIDE / (1 - shift / 50) / max(photo.pixels.shape[:2])
    if share >= 1:
        return photo
    size = within(photo.pixels.shape, photo.pixels[..., 0].size * share**2)
    pixels = ARRAYS.resize(photo.pixels, size, "area")
    alpha = None if photo.alpha is None else ARRAYS.resize(photo.alpha, size, "area")
    return replace(photo, pixels=pixels, alpha=alpha, focal=photo.focal and photo.focal * share)


def parallax_frames(
    photo: PhotoLike, depth: Depth, shift: float = DEFAULT_SHIFT, count: int = 120
) -> Iterator[np.ndarray]:
    """One loop of a camera that circles, at most 1,920 pixels wide or high."""
    stage = _Stage(photo, depth, shift, _VIDEO_SIDE, True)
    turns = (2 * math.pi * index / count for index in range(count))
    return in_threads(lambda turn: stage.view(math.sin(turn), 0.4 * math.cos(turn)), turns)


def stereo_pair(photo: PhotoLike, depth: Depth, shift: float = DEFAULT_SHIFT) -> np.ndarray:
    """The left eye's view beside the right eye's, each at most 4,096 pixels wide or high."""
    stage = _Stage(photo, depth, shift, _STEREO_SIDE)
    return np.hstack([stage.view(-0.5, 0), stage.view(0.5, 0)])
