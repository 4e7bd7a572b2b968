"""What a real camera does to light: blur, exposure, noise, sharpening and compression."""

import cv2
import numpy as np


def develop(rng: np.random.Generator, light: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """H×W×3 linear light to an 8-bit photo."""
    if rng.random() < 0.2:
        light = _blur_background(rng, light, depth)
    grey = light[::4, ::4].mean(2)
    light = light * np.float32(
        rng.uniform(0.2, 0.5) / (grey.mean() + 1e-6) * rng.lognormal(0, 0.06, 3)
    )
    light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.25, 0.65))
    codes = (light / (1 + light * np.float32(rng.uniform(0, 0.4)))).clip(1e-6) ** np.float32(
        1 / rng.uniform(1.8, 2.3)
    )
    if rng.random() < 0.4:
        codes += np.float32(rng.uniform(0.2, 0.9)) * (codes - cv2.GaussianBlur(codes, (0, 0), 1.0))
    codes += rng.standard_normal(codes.shape, np.float32) * np.float32(0.015 * rng.random() ** 2)
    pixels = np.rint(codes.clip(0, 1) * 255).astype(np.uint8)
    if rng.random() < 0.08:
        pixels = _at_night(rng, pixels)
    if rng.random() < 0.5:
        _, packed = cv2.imencode(
            ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))]
        )
        pixels = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return pixels


def _at_night(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Dark and grainy, with pools of coloured light."""
    pools = cv2.resize(rng.random((3, 4), np.float32) ** 2, pixels.shape[1::-1])[..., None]
    dim = 255 * (pixels / 255) ** 1.5 * (0.25 + 0.75 * pools) * rng.lognormal(0, 0.12, 3)
    return np.rint(dim + rng.normal(0, 2.5, dim.shape)).clip(0, 255).astype(np.uint8)


def _blur_background(rng: np.random.Generator, light: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Shallow focus. Only far pixels are spread, so near outlines stay where their depth is."""
    far = (1 - np.quantile(depth[::4, ::4], rng.uniform(0.2, 0.5)) / depth).clip(0, 0.5) * 2
    weight, radius = far[..., None].astype(np.float32) + 1e-3, rng.uniform(1, 3.5)
    soft = cv2.GaussianBlur(light * weight, (0, 0), radius)
    soft /= cv2.GaussianBlur(weight, (0, 0), radius)[..., None]
    return light + weight * (soft - light)
