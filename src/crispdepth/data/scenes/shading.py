"""The light along each pixel's centre ray, and what a real camera does to it."""

import cv2
import numpy as np

from crispdepth.data.scenes.materials import TILE, Palette, noise
from crispdepth.data.scenes.scene import Scene
from crispdepth.data.scenes.tracing import Hits, Tracer, dot, unit

_LEVELS = 5
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def shade(
    scene: Scene, palette: Palette, tracer: Tracer, rays: np.ndarray, hits: Hits
) -> np.ndarray:
    """H×W×3 linear light for H×W×3 rays."""
    rng, shape = palette.rng, rays.shape[:2]
    rays = rays.reshape(-1, 3)
    points = scene.eye.astype(np.float32) + rays * hits.distance[:, None]
    table = np.array(
        [[m.tile, m.period, m.contrast, m.gloss, m.glow, *m.tint] for m in tracer.materials],
        np.float32,
    )
    surface = table.take(hits.part, 0)
    tile, period, contrast, gloss, glow = surface.T[:5]
    texture = _sample(
        palette.tiles, tile.reshape(shape), (hits.uv / period[:, None]).reshape(*shape, 2)
    )
    albedo = surface[:, 5:] * (1 + contrast[:, None] * (texture.reshape(-1, 3) - 1))

    to_light = scene.light.astype(np.float32) - points
    towards = unit(to_light)
    lit, open_ = _visibility(rng, scene, tracer, hits, points, to_light, shape)
    fill = unit(rng.normal([0, 0.6, 0.5], 0.5)).astype(np.float32)
    key = rng.uniform(0.1, 1.0) * (2 if scene.outdoors else 1)
    if not scene.outdoors:
        spread = dot(to_light, to_light)
        lit *= 2 / (1 + spread / np.median(spread[::17]))
    direct = key * lit * dot(hits.normal, towards).clip(0)
    ambient = (0.55 + 0.22 * hits.normal @ fill) * (0.12 + 0.88 * open_)
    halfway = dot(hits.normal, unit(towards - unit(rays))).clip(1e-1)
    shine = gloss * (key * lit * halfway ** (10 + 25 * gloss) * 0.6 + 0.03 * open_)
    warmth = np.exp(rng.normal(0.08, 0.1) * np.array([1, 0, -1])).astype(np.float32)
    light = albedo * (direct[:, None] * warmth + ambient[:, None] / warmth + glow[:, None])
    light += shine[:, None]
    if scene.outdoors:
        sky, horizon = _sky(palette, unit(rays)[:, 1], shape)
        haze = 1 - np.exp(-hits.distance / np.float32(scene.haze))
        light = np.where(hits.part[:, None] < 0, sky, light + haze[:, None] * (horizon - light))
    return light.reshape(*shape, 3).astype(np.float32)


def _sample(tiles: np.ndarray, tile: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Look up repeating tiles, blurred to each pixel's footprint so that they do not alias."""
    strip = tiles.reshape(-1, TILE, 3)
    blurred = [strip] + [cv2.blur(strip, (2**level, 2**level)) for level in range(1, _LEVELS)]
    footprints = []
    for axis in (0, 1):  # the lesser one-sided step, since the other may cross to another surface
        step = np.abs(np.diff(uv, axis=axis, prepend=np.float32(1e3), append=np.float32(1e3)))
        step = np.moveaxis(step[..., 0] + step[..., 1], axis, 0)
        footprints.append(np.moveaxis(np.minimum(step[1:], step[:-1]), 0, axis))
    level = np.log2(np.maximum(*footprints) * TILE + 1e-6).clip(0, _LEVELS - 1).astype(np.uint8)
    within = (uv - np.floor(uv)) * (TILE - 1)
    x, y = within[..., 0] + level * np.float32(TILE), within[..., 1] + tile * TILE
    return cv2.remap(np.hstack(blurred), x, y, cv2.INTER_LINEAR)


def _visibility(
    rng: np.random.Generator,
    scene: Scene,
    tracer: Tracer,
    hits: Hits,
    points: np.ndarray,
    to_light: np.ndarray,
    shape: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """The share of the light, and of its surroundings, that each point sees.

    Each pixel casts one ray of each sort. The directions repeat every 5×5 pixels, so the mean over
    such a window on one surface has 25 even samples and no noise.
    """
    order = np.arange(25)
    height = 1 - (2 * order + 1) / 25
    ring, angle = np.sqrt(1 - height**2), order * _GOLDEN_ANGLE + rng.uniform(0, 7)
    ball = rng.permutation(np.stack([ring * np.cos(angle), height, ring * np.sin(angle)], 1))
    pattern = np.tile(
        ball.reshape(5, 5, 3).astype(np.float32), (shape[0] // 5 + 1, shape[1] // 5 + 1, 1)
    )
    jitter = pattern[: shape[0], : shape[1]].reshape(-1, 3)
    origins = points + hits.normal * (hits.distance[:, None] * 2e-3)
    length = np.sqrt(dot(to_light, to_light))
    softness = np.float32(rng.uniform(0.01, 0.08) if scene.outdoors else rng.uniform(0.03, 0.25))
    shadowed = tracer.blocked(origins, unit(unit(to_light) + jitter * softness), length * 0.7)
    reach = scene.reach * (0.3 + 1.4 * np.abs(jitter[:, 0] * 7 % 1))
    enclosed = tracer.blocked(origins, unit(hits.normal + jitter * 0.95), reach)
    seen = 1 - np.stack([shadowed, enclosed]).reshape(2, *shape).astype(np.float32)
    lit, open_ = _mean_on_part(seen, hits.part.reshape(shape)).reshape(2, -1)
    return lit, open_


def _mean_on_part(maps: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The 5×5 mean of C×H×W maps, over pixels of the same part only."""
    for _ in range(2):
        total, count = maps.copy(), np.ones(part.shape, np.float32)
        for gap in (1, 2):
            same = (part[gap:] == part[:-gap]).astype(np.float32)
            total[:, gap:] += maps[:, :-gap] * same
            total[:, :-gap] += maps[:, gap:] * same
            count[gap:] += same
            count[:-gap] += same
        maps, part = (
            np.ascontiguousarray((total / count).swapaxes(1, 2)),
            np.ascontiguousarray(part.T),
        )
    return maps


def _sky(
    palette: Palette, elevation: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    rng = palette.rng
    zenith = palette.hue(rng.normal(0.6, 0.02), (0.2, 0.75), (0.65, 1))
    horizon = palette.hue(0.08 if rng.random() < 0.2 else 0.58, (0.02, 0.35), (0.85, 1))
    clear = horizon + (zenith - horizon) * (elevation.clip(0, 0.5)[:, None] * 2) ** 0.6
    billows = cv2.resize(noise(rng, (shape[0], max(2, shape[1] // 3)), 0.58), shape[::-1]).reshape(
        -1, 1
    )
    cover = (billows * rng.uniform(0.4, 1.5) + rng.normal(0, 1.2)).clip(0, 1)
    cloud = rng.uniform(0.6, 1.5) * (1 - 0.13 * billows)
    sky = (clear + cover * (cloud - clear)) * rng.uniform(1, 2.2)
    return sky.astype(np.float32), horizon.astype(np.float32)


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
        pixels = at_night(rng, pixels)
    if rng.random() < 0.5:
        _, packed = cv2.imencode(
            ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))]
        )
        pixels = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return pixels


def pools_of_light(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """H×W×1, smooth, from 0 to 1, and mostly dark."""
    return cv2.resize(rng.random((3, 4), np.float32) ** 2, shape[1::-1])[..., None]


def at_night(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Dark and grainy, with pools of coloured light."""
    pools = pools_of_light(rng, pixels.shape)
    dim = 255 * (pixels / 255) ** 1.5 * (0.25 + 0.75 * pools) * rng.lognormal(0, 0.12, 3)
    return np.rint(dim + rng.normal(0, 2.5, dim.shape)).clip(0, 255).astype(np.uint8)


def _blur_background(rng: np.random.Generator, light: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Shallow focus. Only far pixels are spread, so near outlines stay where their depth is."""
    far = (1 - np.quantile(depth[::4, ::4], rng.uniform(0.2, 0.5)) / depth).clip(0, 0.5) * 2
    weight, radius = far[..., None].astype(np.float32) + 1e-3, rng.uniform(1, 3.5)
    soft = cv2.GaussianBlur(light * weight, (0, 0), radius)
    soft /= cv2.GaussianBlur(weight, (0, 0), radius)[..., None]
    return light + weight * (soft - light)
