"""Augmented views of a photo: a few fixed ones, whose features are cached, or new ones."""

import math
import zlib
from dataclasses import dataclass, field

import cv2
import numpy as np

from crispdepth.data.scenes.shading import at_night
from crispdepth.nn.grid import CELL, token_grid
from crispdepth.training.recipe import Source

_NATIVE = 1.3


def colour_jitter(
    pixels: np.ndarray, gamma: float, gain: tuple[float, ...] | np.ndarray
) -> np.ndarray:
    """Apply a gamma, then a gain for each channel."""
    levels = (np.arange(256)[:, None] / 255) ** gamma * gain
    return cv2.LUT(pixels, np.rint(levels.clip(0, 1) * 255).astype(np.uint8)[None])


def photometric_augmentation(
    photo: np.ndarray, rng: np.random.Generator, soft: float
) -> np.ndarray:
    """Other colours, and for a `soft` share of photos blur and grain too."""
    photo = np.ascontiguousarray(photo[..., rng.permutation(3)]) if rng.random() < 0.5 else photo
    photo = colour_jitter(
        photo, rng.uniform(0.7, 1.4), rng.uniform(0.6, 1.15) * rng.uniform(0.9, 1.1, 3)
    )
    if rng.random() < soft:  # large photos are soft and grainy up close
        grain = rng.standard_normal(photo.shape, np.float32) * (6 * rng.random() ** 2)
        photo = cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.5, 1.8)) + grain
    if rng.random() < 0.04:
        photo = photo.mean(2, keepdims=True).repeat(3, 2)
    return photo.astype(np.float32)


def restyled(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Other saturation and hue, a phone's lifted shadows and sharpening, and at times the dark.
    A student that sees only its teacher's view of a photo learns little from the label."""
    grey = np.full((3, 3), 1 / 3)
    turn = cv2.Rodrigues(np.full(3, rng.normal(0, 0.2)))[0]
    photo = cv2.transform(
        pixels.astype(np.float32), grey + rng.uniform(0.3, 1.6) * (turn - grey)
    ).clip(0)
    around = cv2.blur(cv2.blur(photo.mean(2), (49, 49)), (49, 49)) + 20
    photo *= ((around.mean() / around) ** rng.uniform(0, 0.7))[..., None]
    photo += rng.uniform(-0.7, 1) * (photo - cv2.GaussianBlur(photo, (0, 0), 1))
    photo = photo.clip(0, 255)
    return at_night(rng, photo) if rng.random() < 0.25 else np.rint(photo).astype(np.uint8)


@dataclass(frozen=True)
class Augmentation:
    """A crop, a flip, a turn and a colour jitter."""

    box: tuple[int, int, int, int]
    """Top, left, height and width in the photo."""
    grid: tuple[int, int]
    flip: bool = False
    gain: tuple[float, ...] = (1.0, 1.0, 1.0)
    gamma: float = 1.0
    turns: int = field(default=0, repr=False)
    """Quarter turns to the left, after the flip."""
    style: int = field(default=0, repr=False)
    """The seed that it is `restyled` by, or 0."""

    def cut(self, array: np.ndarray) -> np.ndarray:
        """Crop, flip and turn an H×W or H×W×C array."""
        top, left, height, width = self.box
        part = array[top : top + height, left : left + width]
        return np.ascontiguousarray(np.rot90(part[:, ::-1] if self.flip else part, self.turns))

    def turn_normals(self, normals: np.ndarray) -> np.ndarray:
        """Flip and turn the directions of a map that has been `cut`."""
        x, y, z = np.moveaxis(normals, 2, 0)
        x = -x if self.flip else x
        for _ in range(self.turns):
            x, y = -y, x
        return np.stack([x, y, z], 2)

    def photo(self, pixels: np.ndarray) -> np.ndarray:
        """`cut`, with the colour jitter and the style."""
        pixels = colour_jitter(self.cut(pixels), self.gamma, self.gain)
        return restyled(pixels, np.random.default_rng(self.style)) if self.style else pixels


def fixed_augmentation(
    name: str, number: int, shape: tuple[int, ...], tokens: int, crop: float
) -> Augmentation:
    """View 0 is the plain photo. Later ones alternate flips, jitter brightness and contrast, and
    keep a share of each side between `crop` and 1. The photo's file name seeds them."""
    height, width = shape[:2]
    grid = token_grid(height, width, tokens)
    if number == 0:
        return Augmentation((0, 0, height, width), grid)
    rng = np.random.default_rng([zlib.crc32(name.encode(errors="replace")), number])
    share = crop ** rng.random()
    rows, columns = max(1, round(height * share)), max(1, round(width * share))
    top, left = int(rng.integers(height - rows + 1)), int(rng.integers(width - columns + 1))
    gain = rng.uniform(0.8, 1.15) * rng.uniform(0.93, 1.07, 3)
    return Augmentation(
        (top, left, rows, columns),
        grid,
        flip=number % 2 == 1,
        gain=tuple(gain.tolist()),
        gamma=float(rng.uniform(0.8, 1.25)),
    )


def random_augmentation(
    rng: np.random.Generator, shape: tuple[int, ...], source: Source, side: int
) -> Augmentation:
    """A square of `side` tokens. An exact photo of about the source's tokens is not resampled,
    which would move its edges by up to half a pixel."""
    height, width = shape[:2]
    scale = math.sqrt(height * width / source.tokens) / CELL
    scale = 1 if source.exact and scale < _NATIVE else scale * source.crop ** rng.random()
    pixels = max(1, min(round(side * CELL * scale), height, width))
    top, left = (int(rng.integers(length - pixels + 1)) for length in (height, width))
    gain = rng.uniform(0.85, 1.15) * rng.uniform(0.93, 1.07, 3)
    return Augmentation(
        (top, left, pixels, pixels),
        (side, side),
        flip=bool(rng.integers(2)),
        gain=tuple(gain.tolist()),
        gamma=float(rng.uniform(0.85, 1.2)),
        turns=int(rng.integers(1, 4)) * (rng.random() < source.turned),
        style=int(rng.integers(1, 2**32)) * (rng.random() < source.restyled),
    )
