"""Draw hair, fur, grass and wires along the outlines of real subjects, with their true alpha."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from crispdepth.nn.grid import local_range

SIDE, FINE = 176, 2
"""Of a foreground, and how many times finer it is drawn."""
HAIR = np.array(
    [
        (18, 15, 14),
        (45, 32, 26),
        (85, 58, 40),
        (150, 105, 65),
        (205, 170, 120),
        (150, 70, 35),
        (150, 148, 145),
        (235, 230, 220),
    ],
    np.float32,
)


def smooth_noise(shape: tuple[int, ...], grain: float, rng: np.random.Generator) -> np.ndarray:
    cells = rng.standard_normal([round(length / grain) + 2 for length in shape], np.float32)
    return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_CUBIC)


def outline_crop(
    pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Colours and a smooth mask around a point of the outline, at the fine size. Beyond the
    outline, the colours are the subject's own, mirrored."""
    edge = np.argwhere(local_range((mask > 0.5).view(np.uint8), 1))
    centre, zoom = edge[rng.integers(len(edge))][::-1], FINE * 3 ** rng.random()
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), zoom)
    matrix[:, 2] += FINE * SIDE / 2 - centre
    colours, mask = (
        cv2.warpAffine(
            plane, matrix, (FINE * SIDE,) * 2, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
        for plane in (pixels, cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.7, 2)))
    )
    inner = cv2.erode((mask > 0.5).view(np.uint8), np.ones((int(3 * zoom),) * 2)) > 0
    if inner.any():
        places = np.indices(mask.shape, np.float32)
        nearest = distance_transform_edt(~inner, return_distances=False, return_indices=True)
        y, x = np.float32(2 * nearest - places)
        mirrored = cv2.remap(colours, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        is_inside = cv2.remap(inner.view(np.uint8), x, y, cv2.INTER_NEAREST) > 0
        colours = np.where(is_inside[..., None], mirrored, colours[*nearest])
    return [colours.astype(np.float32), (mask > 0.5).astype(np.float32)]


def strands(mask: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Groups of N×P×2 polylines, from a dense coat to a few stray hairs. They follow one flow."""
    soft = cv2.GaussianBlur(mask, (0, 0), 14)
    outward = np.arctan2(-np.gradient(soft, axis=0), -np.gradient(soft, axis=1))
    is_fur, reach = rng.random() < 0.45, FINE * 8 * 6 ** rng.random()
    lean = rng.choice([-1, 1]) * (rng.uniform(0, 1.1) if is_fur else rng.uniform(1, 1.55))
    flow = outward + lean + rng.uniform(0, 0.5) * smooth_noise(mask.shape, rng.uniform(15, 90), rng)
    is_patchy = smooth_noise(mask.shape, 150, rng) > rng.uniform(-2.5, 0.5)
    roots, curl = np.argwhere((mask > 0) & (soft < 0.97) & is_patchy), 0.4 * rng.random() ** 2.5
    for count, length, scatter in (
        [(500, 0.8, 0.12)] * 3 + [(100, 1.4, 0.25)] * 2 + [(14, 2.5, 0.6)] * 2
    ):
        if not len(roots):
            return
        count, clump = int(count * rng.uniform(0.1, 1.5)) + 1, int(rng.choice([1, 1, 4, 12]))
        starts = roots[rng.integers(len(roots), size=-(-count // clump))]
        bends = rng.normal(0, curl + 0.03, (len(starts), 1)) + rng.normal(
            0, curl, (len(starts), 12)
        )
        angles = (
            flow[*starts.T][:, None] + rng.normal(0, scatter, (len(starts), 1)) + bends.cumsum(1)
        )
        angles = angles.repeat(clump, 0) + rng.normal(0, 0.04, (len(starts) * clump, 1))
        step = (
            reach * (1 if is_fur else 1.8) * length * rng.uniform(0.3, 1, (len(angles), 1, 1)) / 12
        )
        moves = step * np.stack([np.cos(angles), np.sin(angles)], 2)
        yield (
            starts.repeat(clump, 0)[:, None, ::-1]
            + rng.normal(0, 3, (len(angles), 1, 2))
            + moves.cumsum(1)
        )


def foreground(pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """SIDE×SIDE×4 uint8: colour times alpha, and alpha."""
    colours, alpha = outline_crop(pixels, mask, rng)
    is_hairy, is_stiff = rng.random() < 0.72, rng.random() < 0.15
    if is_hairy and rng.random() < 0.5:
        shade = np.exp(0.25 * smooth_noise(alpha.shape, rng.uniform(20, 120), rng))[..., None]
        colours = colours + rng.uniform(0.7, 1) * (HAIR[rng.integers(len(HAIR))] * shade - colours)
    base, light, backlit = (
        cv2.blur(colours, (5, 5)),
        colours * alpha[..., None],
        rng.random() < 0.25,
    )
    for number, lines in enumerate(strands(alpha, rng) if is_hairy else ()):
        cover = np.zeros(alpha.shape, np.uint8)
        width = int(rng.integers(2, 6)) if is_stiff else int(rng.choice([1, 1, 2]))
        cv2.polylines(
            cover, np.int32(16 * lines[:: 5 if is_stiff else 1]), False, 255, width, cv2.LINE_AA, 4
        )
        cover = cover * np.float32((1 if is_stiff else rng.uniform(0.35, 1)) / 255)
        glow = backlit * number * rng.uniform(0, 0.25)
        paint = (base * np.float32(rng.lognormal(0, 0.2) + glow) + 40 * glow).clip(0, 255)
        light, alpha = light + cover[..., None] * (paint - light), alpha + cover * (1 - alpha)
    layer = cv2.GaussianBlur(
        np.dstack([light, 255 * alpha]), (0, 0), FINE * 0.35 * 9 ** rng.random() ** 2.5
    )
    return np.rint(
        cv2.resize(layer, (SIDE, SIDE), interpolation=cv2.INTER_AREA).clip(0, 255)
    ).astype(np.uint8)
