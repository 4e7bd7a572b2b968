"""What in a frame is no picture: black bars, a cut-out's backdrop, or all of a blank frame."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import BEYOND, Depth
from crispdepth.io.photo import Photo

Box = tuple[slice, slice]
_BLACK, _RINGING, _BLANK = 20, 36, 4
"""In 8-bit levels: a bar's mean, what compression adds to that, and a blank frame's range."""
_LEAST_BAR, _LEAST_PICTURE, _EDGE_SHARE = 0.01, 0.2, 0.4


@dataclass(frozen=True)
class Framing:
    """A photo, and the part of it that a model is shown."""

    photo: Photo
    box: Box
    pixels: np.ndarray
    is_inspected: bool

    @classmethod
    def of(cls, photo: Photo, inspect: bool) -> "Framing":
        """Unless `inspect` is set, bars, cut-outs and blank frames get no special treatment."""
        box = picture_box(photo.pixels) if inspect else np.s_[0:, 0:]
        return cls(photo, box, np.ascontiguousarray(photo.pixels[box]), inspect)

    def camera(self, stated: Camera | None) -> Camera | None:
        """The `stated` camera or else EXIF's, for `pixels`."""
        return camera_in(stated or Camera.from_exif(self.photo.focal), self.box)

    def restore(self, depth: Depth) -> Depth:
        """The whole photo's depth, from that of `pixels`."""
        if self.is_inspected:
            depth = with_bars(flat_if_blank(depth, self.pixels), self.box, self.photo.pixels.shape)
            depth = with_rim(depth, self.photo.alpha)
        return depth.shown_by(self.photo)


def picture_box(pixels: np.ndarray) -> Box:
    """The rows and columns inside any black bars."""
    rows = _between_bars(pixels)
    columns = _between_bars(pixels[rows].swapaxes(0, 1))
    return _between_bars(pixels[:, columns]) if columns.start else rows, columns


def _between_bars(pixels: np.ndarray) -> slice:
    """A bar is evenly black, and ends in a straight edge. It has a partner across the frame,
    unless it is pure black: a night sky or a dark table is no bar."""
    lines, count = pixels[:, :: max(1, pixels.shape[1] // 256)], len(pixels)
    if min(lines[0].mean(), lines[-1].mean()) > _BLACK:
        return slice(0, count)
    grey = cv2.cvtColor(np.ascontiguousarray(lines), cv2.COLOR_RGB2GRAY)  # colour bleeds far
    ends = grey, grey[::-1]
    bars = [_bar(end) for end in ends]
    for own, end in enumerate(ends):  # subtitles or a dark scene may hide one of a pair
        if not bars[own] and (other := bars[1 - own]):
            if np.median(end[:other], 1).max() <= np.median(ends[1 - own][:other]) + 2:
                bars[own] = other
            elif ends[1 - own][:other].mean() > 1:
                bars[1 - own] = 0
    is_sound = count - sum(bars) >= max(1, _LEAST_PICTURE * count)
    return slice(bars[0], count - bars[1]) if is_sound else slice(0, count)


def _bar(lines: np.ndarray) -> int:
    black = np.median(lines[0])
    is_black = (lines.mean(1) <= black + 9) & (np.quantile(lines, 0.99, 1) <= black + _RINGING)
    width = int(is_black.argmin())
    if black > _BLACK or width < max(2, _LEAST_BAR * len(lines)) or lines[: width // 2].std() > 2:
        return 0
    return width * bool(np.mean(lines[width : width + 2].max(0) > black + 14) >= _EDGE_SHARE)


def camera_in(camera: Camera | None, box: Box, sign: int = 1) -> Camera | None:
    """For the picture inside `box`. With a `sign` of −1, for the frame around it."""
    if camera is None or camera.cx is None or camera.cy is None:
        return camera
    cx, cy = camera.cx - sign * box[1].start, camera.cy - sign * box[0].start
    return Camera(camera.fx, camera.fy, cx, cy, camera.source)


def with_bars(depth: Depth, box: Box, shape: tuple[int, ...]) -> Depth:
    """The whole frame's depth, from its picture's. The bars count as sky: flat, and farthest."""
    if depth.values.shape == shape[:2] or not depth.valid.any():
        return depth.resized(*shape[:2])
    if depth.has_flat_sky:
        far = depth.values[depth.sky][0]
    else:
        inverse = depth.inverse
        low, high = np.nanmin(inverse), np.nanmax(inverse)
        low = low - 0.05 * (high - low or 1) if depth.has_shift else low / BEYOND
        far = depth.values_of(np.asarray(low))
    sky = np.zeros(depth.values.shape, bool) if depth.sky is None else depth.sky
    extras = {name: partial(_framed_extra, depth, name, box, shape) for name in depth.extras}
    return Depth(
        _framed(depth.values, far, box, shape),
        depth.kind,
        camera_in(depth.camera, box, -1),
        _framed(sky, True, box, shape),
        **extras,
    )


def _framed_extra(depth: Depth, name: str, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    return _framed(getattr(depth, name), (0, 0, 1) if name == "normals" else 0, box, shape)


def _framed(inner: np.ndarray, fill: object, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    outer = np.full((*shape[:2], *inner.shape[2:]), fill, inner.dtype)
    outer[box] = inner
    return outer


def with_rim(depth: Depth, alpha: np.ndarray | None) -> Depth:
    """A cut-out's faint rim looks like the backdrop, but has the depth of what it borders."""
    if alpha is None:
        return depth
    square, is_solid = np.ones((5, 5), np.uint8), (alpha >= 128) & depth.valid
    inverse = depth.inverse
    nearest = cv2.dilate(np.where(is_solid, inverse, -np.inf), square)
    is_rim = (alpha > 0) & (alpha < 128) & (cv2.erode(alpha, square) == 0)
    is_rim &= nearest > inverse
    values = depth.values.copy()
    values[is_rim] = depth.values_of(nearest[is_rim])
    rimmed = depth.with_values(values)
    rimmed.sky = None if depth.sky is None else depth.sky & ~is_rim
    return rimmed


def is_blank(pixels: np.ndarray) -> bool:
    """Whether an H×W×3 picture has one colour, but for noise."""
    glance = pixels[:: max(1, len(pixels) // 16), :: max(1, pixels.shape[1] // 16)]
    if np.ptp(glance, axis=(0, 1)).max() > 4 * _BLANK:
        return False
    smooth = cv2.blur(np.ascontiguousarray(pixels), (5, 5))
    return bool(np.ptp(smooth, axis=(0, 1)).max() <= _BLANK)


def flat_if_blank(depth: Depth, pixels: np.ndarray) -> Depth:
    """A frame of one colour shows no shape, whatever a network makes of it."""
    if not is_blank(pixels) or not depth.valid.any():
        return depth
    shape = depth.values.shape
    extras = {
        "confidence": np.zeros(shape, np.float32),
        "normals": np.full((*shape, 3), (0, 0, 1), np.float32),
    }
    return Depth(
        np.full(shape, np.nanmedian(depth.values)),
        depth.kind,
        depth.camera,
        None if depth.sky is None else np.zeros(shape, bool),
        **{name: extras[name] for name in depth.extras},
    )
