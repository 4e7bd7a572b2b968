"""Split a photo at its depth steps into what is in front, and what that hides."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.depth import Depth, photo_of
from crispdepth.errors import CrispdepthError
from crispdepth.io.light import to_linear
from crispdepth.io.photo import PhotoLike
from crispdepth.nn.grid import Tile, fill_holes, tiles, within
from crispdepth.nn.ops import ARRAYS


def nearness(depth: Depth) -> np.ndarray:
    """About 0 at the scene's far end and 1 at its near end, with holes filled.

    A scene whose depths differ by less than a factor of two spans less, so a wall stays flat.
    """
    inverse = depth.inverse
    if depth.sky is not None:
        inverse = np.where(depth.sky & ~depth.valid, min(0, np.nanmin(inverse)), inverse)
    inverse = fill_holes(inverse)
    low, high = np.quantile(inverse.ravel()[:: max(1, inverse.size // 500_000)], [0.002, 0.998])
    span = high - low if depth.has_shift else max(high - low, high / 2)
    return ((inverse - np.float32(low)) / np.float32(span or 1)).clip(-0.25, 1.5)


def check_amount(name: str, percent: float, most: float) -> None:
    """Refuse an option outside 0 to `most`."""
    if not 0 <= percent <= most:
        raise CrispdepthError(f"{name} is from 0 to {most:g}, not {percent:g}")


STEP = 0.02
"""In nearness."""
_HEIGHTS, _TILE = (0.3, 0.1, STEP), 1024


class Layers(NamedTuple):
    """Near surfaces are grown by a rim, so that they hold every pixel with their colour in it."""

    near: np.ndarray
    colour: np.ndarray
    """Times `alpha`. Laid over the back, it gives exactly the photo."""
    alpha: np.ndarray
    """Under 1 only in the rim."""
    back_near: np.ndarray
    """The same as `near` where nothing is known to be behind."""
    back_colour: np.ndarray
    inset: np.ndarray
    """Where there is a back, the pixels from there to the outline."""


def rim_width(shape: tuple[int, ...]) -> int:
    """The pixels beside an outline whose colours are mixed, in a photo of this shape."""
    return 2 + max(shape[:2]) // 1500


def effect_tiles(shape: tuple[int, ...], margin: int) -> Iterator[Tile]:
    """Tiles with a `margin` in pixels, large enough that it costs little."""
    return tiles(shape, max(_TILE, 3 * margin), margin)


def split(
    light: np.ndarray, near: np.ndarray, rim: int, reach: int, focus: float | None = None
) -> Layers:
    """The background is carried `reach` pixels under each near surface, mirrored at its edge.

    With a `focus`, the layers are for blurring. High steps then come before low ones, and what the
    layers do not explain in the rim goes to the more blurred one, where it shows least.
    """
    square, pixels = np.ones((2 * rim + 1,) * 2, np.uint8), light.reshape(-1, 3)
    is_rim = cv2.dilate(_beside_steps(near).view(np.uint8), square[2:, 2:]) > 0
    grown = np.where(is_rim, cv2.dilate(near, square), near)
    sources = np.full(near.size, -1)
    for height in (STEP,) if focus is None else _HEIGHTS:
        sources = np.where(sources < 0, _sources(grown, height, rim, reach + 2 * rim), sources)
    here = np.flatnonzero(sources >= 0)
    source = sources[here]
    origin = np.stack(np.divmod(source, near.shape[1]))
    away = np.stack(np.divmod(here, near.shape[1])) - origin
    back_near, inset = grown.copy(), np.zeros_like(near)
    back_near.flat[here], inset.flat[here] = grown.flat[source], np.hypot(*away) - rim

    def checked(places: np.ndarray, like: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Indices, and whether each is a clean pixel of the same surface as `like`."""
        indices = np.ravel_multi_index(tuple(places), near.shape, "clip")
        return indices, (np.abs(grown.flat[indices] - grown.flat[like]) < 2 * STEP) & ~is_rim.flat[
            indices
        ]

    in_rim = (is_rim & (cv2.erode(near, square) < back_near + 3 * STEP)).flat[here]
    mirrored, is_clean = checked(origin - away, source)
    colour, back_colour, alpha = pixels.copy(), pixels.copy(), np.ones_like(near)
    back_colour[here] = pixels[np.where(is_clean & ~in_rim, mirrored, source)]

    # In the rim, the front's own colour is taken from farther in.
    here, origin, away = here[in_rim], origin[:, in_rim], away[:, in_rim]
    inward = np.rint(away * (2 * rim + 1) / np.abs(away).max(0, initial=1)).astype(int)
    (inner, is_clean), deeper = (checked(origin + by * inward, here) for by in (1, 2))
    colours = pixels[here], pixels[np.where(is_clean, inner, deeper[0])], back_colour[here]
    share = _front_share(
        *colours, _is_front(near, grown, back_near).flat[here], is_clean | deeper[1]
    )
    is_softer = focus is not None and (abs(back_near - focus) > abs(grown - focus)).flat[here]
    colour[here], alpha.flat[here], back_colour[here] = _unmixed(*colours, share, is_softer)
    front, back = (pixel_rows.reshape(light.shape) for pixel_rows in (colour, back_colour))
    return Layers(grown, front, alpha, back_near, back, inset)


def _unmixed(
    seen: np.ndarray,
    front: np.ndarray,
    back: np.ndarray,
    share: np.ndarray,
    is_softer: np.ndarray | bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The front's light, its share and the back's colour, which together give what was `seen`."""
    rest = (seen - share[:, None] * front) / (1 - share[:, None]).clip(0.5)
    back = np.where(((share < 0.5) & is_softer)[:, None], rest.clip(0), back)
    darker = 1 - (seen + 1e-3) / (back + 1e-3)  # the front cannot take light away
    share = np.maximum(share, darker.max(1))
    return seen - (1 - share[:, None]) * back, share, back


def _is_front(near: np.ndarray, front: np.ndarray, back: np.ndarray) -> np.ndarray:
    return near - back > np.minimum((front - back) / 2, 3 * STEP)


def _beside_steps(near: np.ndarray) -> np.ndarray:
    is_beside = np.zeros(near.shape, bool)
    for values, marks in ((near, is_beside), (near.T, is_beside.T)):
        is_step = np.abs(np.diff(values, axis=0)) > STEP
        marks[1:] |= is_step
        marks[:-1] |= is_step
    return is_beside


def _sources(near: np.ndarray, height: float, rim: int, reach: int) -> np.ndarray:
    """For each pixel, the index of the closest one at the foot of a step that it stands above, or
    −1. It spreads from those feet, one pixel at a time."""
    columns = near.shape[1]
    flat = np.pad(near, 1, constant_values=-np.inf).ravel()
    source = np.full(len(flat), -1, np.int32)
    is_ledge = near - cv2.erode(near, np.ones((4 * rim + 3,) * 2)) > 3 * STEP  # it is not behind
    is_foot = cv2.dilate(near, np.ones((3, 3))) - near > height
    front = np.flatnonzero(np.pad(is_foot & ~is_ledge, 1))
    carried, row = front.astype(np.int32), columns + 2
    for turn in range(reach):
        moves = (1, -1, row, -row) + (row + 1, row - 1, 1 - row, -1 - row) * (turn % 2)
        reached = []
        for move in moves:
            places = front + move
            is_new = (source[places] < 0) & (flat[places] - flat[carried] > STEP)
            source[places[is_new]] = carried[is_new]
            reached.append(places[is_new])
        front = np.concatenate(reached)
        carried = source[front]
    inner = source.reshape(-1, row)[1:-1, 1:-1].ravel()
    return np.where(inner < 0, -1, (inner // row - 1) * columns + inner % row - 1)


def _front_share(
    seen: np.ndarray, front: np.ndarray, back: np.ndarray, side: np.ndarray, is_known: np.ndarray
) -> np.ndarray:
    """Where the colours are alike or do not explain the pixel, the depth's own `side` stands."""
    span = front - back
    length = (span**2).sum(1) + 1e-9
    share = (((seen - back) * span).sum(1) / length).clip(0, 1)
    error = ((seen - back - share[:, None] * span) ** 2).sum(1)
    trust = is_known * (1.2 * length / (length + 30 * error + 0.002)).clip(0, 1)
    return side + trust * (share - side)


def rim_coverage(photo: PhotoLike, depth: Depth) -> np.ndarray:
    """`matting.coverage` for the pixels right beside a depth edge, from their colours alone."""
    pixels, covered = photo_of(photo, depth), np.empty(depth.values.shape, np.float32)
    near, rim = nearness(depth), rim_width(pixels.shape)
    for outer, inner in effect_tiles(near.shape, 8 * rim):
        layers = split(to_linear(pixels[outer]), near[outer], rim, 0, near.max())
        is_front = _is_front(near[outer], layers.near, layers.back_near)
        is_rim = layers.back_near < layers.near
        covered[outer][inner] = np.where(is_rim & ~is_front, 1 - layers.alpha, layers.alpha)[inner]
    return covered


def small_nearness(depth: Depth, pixels: float) -> np.ndarray:
    """`nearness` with no more than about so many pixels. No value is mixed with another."""
    size = within(depth.values.shape, pixels)
    sky = (
        None if depth.sky is None else ARRAYS.resize(depth.sky.view(np.uint8), size, "nearest") > 0
    )
    small = Depth(ARRAYS.resize(depth.values, size, "nearest"), depth.kind, sky=sky)
    return nearness(small) if small.valid.any() else ARRAYS.resize(nearness(depth), size, "nearest")
