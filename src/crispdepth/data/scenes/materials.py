"""Surface colours. Patterns and photos are painted on, so that texture is not taken for shape."""

import colorsys
import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from crispdepth.io.photo import read_photo

TILE = 256
_PATTERNS = ("noise", "grain", "tiles", "stripes", "print", "noise", "pebbles")
_LIGHT_LEVELS = ((np.arange(256) / 255) ** 2.2).astype(np.float32)


def to_light(pixels: np.ndarray) -> np.ndarray:
    """8-bit codes to linear light."""
    return _LIGHT_LEVELS[pixels]


@dataclass(frozen=True)
class Material:
    """How a surface is painted."""

    tile: int
    """Its index in the scene's palette."""
    period: float
    """Metres covered by one tile."""
    tint: np.ndarray
    contrast: float = 1.0
    """0 hides the tile and leaves the tint."""
    gloss: float = 0.0
    glow: float = 0.0


def noise(rng: np.random.Generator, shape: tuple[int, int], roughness: float) -> np.ndarray:
    """Fractal noise with zero mean and unit deviation."""
    total = np.zeros(shape, np.float32)
    for octave in range(1, 8):
        coarse = rng.standard_normal((2**octave, 2**octave), np.float32)
        total += roughness**octave * cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (total - total.mean()) / total.std()


def _pebbles(rng: np.random.Generator) -> np.ndarray:
    """Gravel, cobbles or straw: many outlined shapes, one over another."""
    page = np.zeros((TILE, TILE), np.uint8)
    length, slimness = 4 * 4 ** rng.random(), rng.uniform(0.1, 1)
    for _ in range(min(2500, int(TILE**2 / length**2 / slimness))):
        axes = length * rng.uniform(0.6, 2.4) * np.array([1, slimness])
        shape = rng.uniform(0, TILE, 2).tolist(), axes.tolist(), rng.uniform(0, 180)
        cv2.ellipse(page, shape, rng.uniform(100, 255), -1, cv2.LINE_AA)
        cv2.ellipse(page, shape, rng.uniform(20, 110), 1, cv2.LINE_AA)
    return 1.8 * to_light(page) + 0.03


class Palette:
    """One scene's texture tiles, in linear light, and random materials that use them."""

    def __init__(self, rng: np.random.Generator, photos: Sequence[Path]) -> None:
        self.rng = rng
        grey = [np.repeat(self._pattern(name)[..., None], 3, 2) for name in _PATTERNS]
        pictures = [
            self._photo(photos) if photos and index else self._poster() for index in range(7)
        ]
        self.tiles = np.stack(grey + pictures).astype(np.float32)
        self._theme = [self._fresh_colour() for _ in range(3)]

    def colour(self) -> np.ndarray:
        """Often one of a few, so that objects meet others of nearly their own colour."""
        if self.rng.random() < 0.35:
            return self._theme[self.rng.integers(3)] * self.rng.uniform(0.8, 1.1, 3)
        return self._fresh_colour()

    def pattern(self, name: str, period: float, tint: np.ndarray | None = None) -> Material:
        """A procedural texture."""
        rng = self.rng
        tile = rng.choice([index for index, pattern in enumerate(_PATTERNS) if pattern == name])
        tint = self.colour() if tint is None else tint
        return Material(
            tile, period * rng.uniform(0.5, 2), tint, rng.uniform(0.3, 1), self._gloss()
        )

    def plain(self, tint: np.ndarray | None = None) -> Material:
        """A material of about one colour."""
        tint = self.colour() if tint is None else tint
        return Material(0, self.rng.uniform(0.3, 3), tint, self.rng.uniform(0, 0.2), self._gloss())

    def picture(self, period: float) -> Material:
        """A material that shows a photo."""
        tile = int(self.rng.integers(len(_PATTERNS), len(self.tiles)))
        return Material(tile, period, np.ones(3), 1, self._gloss())

    def wood(self) -> Material:
        """A wooden material."""
        tint = self.hue(self.rng.uniform(0.05, 0.11), (0.3, 0.7), (0.25, 0.85))
        return self.pattern("grain", 0.8, tint)

    def foliage(self, period: float = 0.5) -> Material:
        """A material for leaves."""
        hue = self.rng.normal(0.26, 0.05) if self.rng.random() < 0.85 else self.rng.random()
        return self.pattern("noise", period, self.hue(hue, (0.35, 0.85), (0.25, 0.7)))

    def any(self, size: float) -> Material:
        """For an object about `size` metres across."""
        draw = self.rng.random()
        if draw < 0.36:
            return self.plain()
        if draw < 0.48:
            return self.wood()
        if draw < 0.73:
            return self.pattern(str(self.rng.choice(_PATTERNS)), size)
        return self.picture(size * 2 ** self.rng.uniform(-1, 1.5))

    def hue(
        self, hue: float, saturation: tuple[float, float], value: tuple[float, float]
    ) -> np.ndarray:
        """A random colour."""
        rgb = colorsys.hsv_to_rgb(hue % 1, self.rng.uniform(*saturation), self.rng.uniform(*value))
        return np.array(rgb) ** 2.2

    def _fresh_colour(self) -> np.ndarray:
        saturation = (0.0, 0.22) if self.rng.random() < 0.55 else (0.25, 0.9)
        hue = self.rng.normal(0.09, 0.05) if self.rng.random() < 0.4 else self.rng.random()
        return self.hue(hue, saturation, (0.15, 0.4) if self.rng.random() < 0.22 else (0.5, 0.97))

    def _gloss(self) -> float:
        return float(self.rng.random() ** 3)

    def _pattern(self, name: str) -> np.ndarray:
        rng, (y, x) = self.rng, np.mgrid[:TILE, :TILE]
        rough = noise(rng, (TILE, TILE), rng.uniform(0.6, 1.25))
        if name == "noise":
            return np.exp(0.5 * rough - 0.12)
        if name == "grain":
            streaks = cv2.resize(noise(rng, (TILE, 12), 1.1), (TILE, TILE))
            return np.exp(0.3 * (streaks if rng.random() < 0.5 else streaks.T) + 0.08 * rough)
        if name == "print":
            return self._poster().mean(2) * 1.3 + 0.2
        if name == "pebbles":
            return _pebbles(rng) * np.exp(0.2 * rough)
        width, height = 2 ** rng.integers(4, 7, 2)
        if name == "stripes":
            bands = (x % width < width * rng.uniform(0.2, 0.8)) + rng.integers(2) * (y % width < 6)
            return 1.2 * rng.uniform(0.15, 0.7) ** bands * np.exp(0.08 * rough)
        x = x + (y // height % 2) * (width // 2) * rng.integers(2)
        shade = rng.lognormal(0, rng.uniform(0.02, 0.4), (17, 20))[y // height, x // width]
        joint = (x % width < 2) | (y % height < 2)
        return np.where(joint, rng.choice([0.3, 0.5, 1.6]), shade) * np.exp(0.12 * rough)

    def _poster(self) -> np.ndarray:
        rng = self.rng

        def ink() -> list[int]:
            return [int(255 * level ** (1 / 2.2)) for level in self._fresh_colour()]

        page = np.full((TILE, TILE, 3), ink(), np.uint8)
        for _ in range(rng.integers(6, 40)):
            x, y, a, b = (int(value) for value in rng.integers(0, TILE, 4))
            shape = rng.integers(4)
            if shape == 0:
                cv2.ellipse(page, (x, y), (a // 6, b // 6), a, 0, 360, ink(), -1, cv2.LINE_AA)
            elif shape == 1:
                cv2.rectangle(page, (x, y), (x + a // 2, y + b // 3), ink(), -1)
            else:
                word = "".join(rng.choice(list(string.ascii_letters), 8))
                cv2.putText(page, word, (x - 60, y), 0, 0.4 + a / 200, ink(), 2, cv2.LINE_AA)
        return to_light(page)

    def _photo(self, photos: Sequence[Path]) -> np.ndarray:
        pixels = read_photo(photos[int(self.rng.integers(len(photos)))]).pixels
        side = max(1, int(min(pixels.shape[:2]) * self.rng.uniform(0.35, 1)))
        top, left = (self.rng.integers(length - side + 1) for length in pixels.shape[:2])
        square = pixels[top : top + side, left : left + side]
        return to_light(cv2.resize(square, (TILE, TILE), interpolation=cv2.INTER_AREA))
