"""Degrade exact log depth in the ways that real maps are degraded."""

import cv2
import numpy as np

AVERAGED, SAMPLED = (cv2.INTER_AREA,), (cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR)


def degrade(log_depth: np.ndarray, is_disparity: bool, rng: np.random.Generator) -> np.ndarray:
    """A smaller map, with NaN in its holes."""
    is_blurred, is_shrunk = rng.random(2) < 0.6
    least = 0 if is_blurred or is_shrunk else 2  # a sharp map that is 1 px off passes for exact
    if rng.random() < 0.35:
        log_depth = _fattened(log_depth, max(1, least), rng)
    if rng.random() < 0.55 or (is_shrunk and not is_blurred):
        log_depth = _shifted(log_depth, least, rng)
    if is_blurred:
        sign = -1 if is_disparity else 1
        log_depth = sign * np.log(
            cv2.GaussianBlur(np.exp(sign * log_depth), (0, 0), 0.6 * 8 ** rng.random())
        )
    shape = log_depth.shape
    if is_shrunk:
        log_depth = downsampled(log_depth, 16 ** rng.random() ** 1.3, is_disparity, rng)
    if rng.random() < 0.3:
        log_depth = log_depth + _noise(log_depth.shape, rng, rng.uniform(1, 3)) * (
            0.015 * rng.random() ** 2
        )
    log_depth = quantised(log_depth, rng)
    if (
        log_depth.shape[0] * 10 > shape[0] and rng.random() < 0.25
    ):  # someone has enlarged it already
        method = rng.choice([cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR])
        log_depth = cv2.resize(log_depth, shape[::-1], interpolation=method)
    return log_depth


def modelled(log_depth: np.ndarray, is_disparity: bool, rng: np.random.Generator) -> np.ndarray:
    """What a strong model gives for a large photo. Its edges are crisp and aliased at its own
    size, up to a cell off, and mostly outside the near object. Most often it has been enlarged."""
    shape, cell = log_depth.shape, 1.5 * 3.5 ** rng.random()
    if radius := round(cell * rng.uniform(0, 0.6)):
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
        log_depth = cv2.erode(log_depth, disc)
    y, x = (
        axis + cell * rng.uniform(0, 0.45) * _noise(shape, rng, rng.uniform(12, 70))
        for axis in np.indices(shape, np.float32)
    )
    log_depth = cv2.remap(log_depth, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    sign = -1 if is_disparity else 1
    values = cv2.GaussianBlur(np.exp(sign * log_depth), (0, 0), cell * 0.1 * 12 ** rng.random())
    values = cv2.resize(values, [round(side / cell) for side in shape[::-1]])
    if rng.random() < 0.7:
        values = cv2.resize(values, shape[::-1])
    step = np.float32(0.001 * 12 ** rng.random() ** 2)
    return np.rint(sign * np.log(values) / step) * step


def phone_like(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A large photo seen up close: soft, dim in places, grainy, sharpened and compressed."""
    shape = photo.shape[:2]
    soft = cv2.GaussianBlur(photo.astype(np.float32), (0, 0), 0.4 * 4 ** rng.random())
    if rng.random() < 0.5:  # an outline that fades must be carried on from where it shows
        faded = (_noise(shape, rng, rng.uniform(15, 60)) + rng.uniform(-0.5, 1)).clip(0, 0.95)
        soft += faded[..., None] * (cv2.blur(soft, (25, 25)) - soft)
    blotches = _noise(shape, rng, 4)[..., None] * rng.normal(0, 0.4, 3).astype(np.float32)
    grain = _noise(shape, rng, rng.uniform(1, 3))[..., None] + blotches
    soft = soft * rng.uniform(0.35, 1.1) + 7 * rng.random() ** 2 * grain
    soft += rng.uniform(0, 1) * (soft - cv2.GaussianBlur(soft, (0, 0), 1.5))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 98))]
    packed = cv2.imencode(".jpg", soft.clip(0, 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


def downsampled(
    log_depth: np.ndarray,
    factor: float,
    is_disparity: bool,
    rng: np.random.Generator,
    methods: tuple[int, ...] = 5 * AVERAGED + SAMPLED,
) -> np.ndarray:
    """Resizing mixes the values that the file holds: depths, or their inverses."""
    sign = -1 if is_disparity else 1
    method = rng.choice(methods)
    size = [round(side / factor) for side in log_depth.shape[::-1]]
    return sign * np.log(cv2.resize(np.exp(sign * log_depth), size, interpolation=method))


def quantised(log_depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At times rounded as an 8-bit file is, and at times with holes, most of them at steps."""
    if rng.random() < 0.25:
        step = np.float32(0.003 * 6 ** rng.random())
        log_depth = np.rint(log_depth / step) * step
    if rng.random() < 0.25:
        steps = cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0.05
        chance = _noise(log_depth.shape, rng, rng.uniform(1, len(log_depth) / 5 + 1))
        holes = chance + rng.uniform(0, 2) * steps > rng.uniform(0.7, 2)
        log_depth = log_depth if holes.all() else np.where(holes, np.nan, log_depth)
    return log_depth


def _noise(shape: tuple[int, ...], rng: np.random.Generator, grain: float) -> np.ndarray:
    cells = rng.standard_normal([round(side / grain) + 1 for side in shape], np.float32)
    return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _fattened(log_depth: np.ndarray, least: int, rng: np.random.Generator) -> np.ndarray:
    """Near objects mostly grow, as they do in stereo; at times they shrink."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(rng.integers(least, 5)) + 1,) * 2)
    return (cv2.erode if rng.random() < 0.8 else cv2.dilate)(log_depth, disc)


def _shifted(log_depth: np.ndarray, least: int, rng: np.random.Generator) -> np.ndarray:
    """A constant offset, and a wobble."""
    offset = rng.uniform(least, 5) * np.sin(rng.uniform(0, 2 * np.pi) + np.array([0, np.pi / 2]))
    wobble, grain = rng.uniform(0, 2), rng.uniform(6, 30)
    y, x = (
        axis + _noise(log_depth.shape, rng, grain) * wobble + float(move)
        for axis, move in zip(np.indices(log_depth.shape, np.float32), offset, strict=True)
    )
    return cv2.remap(log_depth, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
