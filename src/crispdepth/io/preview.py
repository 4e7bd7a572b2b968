"""Pictures of depth for people to look at."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crispdepth.io.encodings import Span, normalise, quantised

_LEGEND_HEIGHT, _LEGEND_WIDTH = 44, 360


def colourise(unit: np.ndarray, colours: int = cv2.COLORMAP_TURBO) -> np.ndarray:
    """Colour values from 0 to 1 as RGB; NaN is grey."""
    codes = quantised(unit, 255).astype(np.uint8)
    picture = cv2.cvtColor(cv2.applyColorMap(codes, colours), cv2.COLOR_BGR2RGB)
    if (is_missing := np.isnan(unit)).any():
        picture[is_missing] = 128
    return picture


def display_range(values: np.ndarray) -> tuple[float, float]:
    """A range that a few stray pixels do not stretch."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [0.2, 99.8]) if known.size else (0, 0)
    return float(low), float(high)


def draw_preview(
    inverse: np.ndarray,
    kind: str,
    photo: np.ndarray | None,
    span: Span | None = None,
    longest: int = 1600,
) -> np.ndarray:
    """The photo beside the coloured inverse depth, over a legend in the kind's units."""
    shrink = min(1.0, longest / max(inverse.shape))
    height, width = (max(1, round(side * shrink)) for side in inverse.shape)
    inverse = cv2.resize(inverse, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    low, high = span or display_range(inverse)
    panels = [colourise(normalise(inverse, low, high))]
    if photo is not None:
        while photo.shape[1] > 1.8 * width and len(photo) > 1:
            photo = cv2.resize(photo, None, fx=0.5, fy=0.5)
        panels.insert(0, cv2.resize(photo, (width, height)))
    full = max(width * len(panels), _LEGEND_WIDTH)
    page = Image.new("RGB", (full, height + _LEGEND_HEIGHT), "white")
    page.paste(Image.fromarray(np.hstack(panels)))

    length = max(width, _LEGEND_WIDTH) - 16
    left = full - 8 - length
    bar = colourise(np.tile(np.linspace(1, 0, length), (12, 1)))
    page.paste(Image.fromarray(bar), (left, height + 6))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(14)
    for share, anchor, text in zip((0, 0.5, 1), "lmr", legend_labels(kind, low, high), strict=True):
        draw.text((left + share * length, height + 22), text, "black", font, anchor + "a")
    return np.asarray(page)


def legend_labels(kind: str, low: float, high: float) -> list[str]:
    """For the near end, the middle and the far end of a range of inverse depth."""
    if kind in ("disparity", "affine") or low <= 0:
        return ["near", kind, "far"]
    near, middle, far = 1 / high, 2 / (low + high), 1 / low
    if kind == "metric":
        return [f"{value:.3g} m" for value in (near, middle, far)]
    return ["near (1x)", f"{middle / near:.3g}x as far", f"{far / near:.3g}x"]


def shade(normals: np.ndarray) -> np.ndarray:
    """Normals as a clay model under a warm and a cool light, where faults in depth show most."""
    lights = np.array([[-0.55, 0.6, 0.58], [0.75, -0.1, 0.65]], np.float32)
    tints = np.array([[215, 195, 170], [45, 60, 85]], np.float32)
    picture = (np.nan_to_num(normals) @ lights.T).clip(0) @ tints + 15
    picture[np.isnan(normals[..., 0])] = 128
    return picture.clip(0, 255).astype(np.uint8)
