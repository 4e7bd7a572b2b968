"""Between 8-bit sRGB codes and linear light."""

from functools import cache

import cv2
import numpy as np

_KNEE = 0.8


def to_linear(pixels: np.ndarray) -> np.ndarray:
    """uint8 or uint16 sRGB codes to float32 light from 0 to 1."""
    table = _light_table(np.iinfo(pixels.dtype).max)
    return cv2.LUT(pixels, table) if pixels.dtype == np.uint8 else table[pixels]


@cache
def _light_table(most: int) -> np.ndarray:
    signal = np.arange(most + 1, dtype=np.float32) / most
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def to_codes(light: np.ndarray) -> np.ndarray:
    """Light from 0 to 1 to uint8 sRGB codes."""
    return np.rint(srgb_curve(light) * 255).astype(np.uint8)


def srgb_curve(light: np.ndarray) -> np.ndarray:
    """Light to sRGB's signal, both from 0 to 1."""
    light = light.clip(0, 1)
    signal = light ** (1 / 2.4)
    signal *= 1.055
    signal -= 0.055
    return np.multiply(light, 12.92, out=signal, where=light <= 0.0031308)


def tone_mapped(light: np.ndarray) -> np.ndarray:
    """Codes for light with no upper bound. Highlights roll off and keep their detail."""
    light = np.nan_to_num(light.astype(np.float32), posinf=1e4).clip(0, 1e4)
    over = (light - _KNEE).clip(0)
    return to_codes(light - over + (1 - _KNEE) * over / (over + 1 - _KNEE))


def pq_light(codes: np.ndarray) -> np.ndarray:
    """16-bit codes of SMPTE ST 2084, to light in which 1 is the reference white of 203 nits."""
    power = np.linspace(0, 1, 65536, dtype=np.float32) ** (1 / 78.84375)
    share = ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return (share * np.float32(10000 / 203))[codes]


def hlg_light(codes: np.ndarray) -> np.ndarray:
    """16-bit codes of ITU-R BT.2100 HLG, as a display of 1,000 nits shows them. 1 is 203 nits."""
    signal = np.linspace(0, 1, 65536, dtype=np.float32)
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, upper)[codes]
    luminance = scene @ np.array([0.2627, 0.678, 0.0593], np.float32)
    return scene * (luminance[..., None] ** 0.2 * np.float32(1000 / 203))


def from_bt2020(light: np.ndarray) -> np.ndarray:
    """Linear light in BT.2020's primaries to sRGB's."""
    matrix = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
    return cv2.transform(light, np.array(matrix))
