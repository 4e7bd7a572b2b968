"""Stand real subjects, cut out of photos, in a rendered scene: outlines that no mesh here has."""

from pathlib import Path

import cv2
import numpy as np

from crispdepth.data.scenes.materials import to_light
from crispdepth.io.photo import read_mask, read_photo


def paste(
    rng: np.random.Generator,
    files: tuple[Path, Path],
    light: np.ndarray,
    depth: np.ndarray,
    level: np.ndarray,
    focal: float,
) -> np.ndarray:
    """Draw one (photo, mask) into `light` and `depth`, and return where it shows.

    It stands on a `level` pixel, or rises from the frame's lower side. Its surface bulges, so that
    subjects are not learned as flat cards.
    """
    height, width = depth.shape
    mask = (read_mask(files[1]) > 0.5).astype(np.uint8)
    left, top, columns, rows = cv2.boundingRect(mask)
    if min(columns, rows) < 8:
        return np.zeros(depth.shape, bool)
    spots = np.argwhere(level[height // 2 :]) + [height // 2, 0]
    standing = len(spots) > 0 and top + rows < mask.shape[0] - 2 and rng.random() < 0.75
    if standing:
        y, x = spots[rng.integers(len(spots))]
        distance, zoom = (
            depth[y, x] * 0.98,
            height * rng.uniform(0.3, 0.7) / max(rows, columns * 0.8),
        )
    else:
        y, x = height * rng.uniform(1.02, 1.1), width * rng.uniform(0.2, 0.8)
        distance = np.quantile(depth[::4, ::4], 0.12) * rng.uniform(0.55, 1)
        zoom = height * rng.uniform(0.6, 1) / max(rows, columns * 0.8)
    across = zoom * rng.choice([-1, 1])
    move = np.array(
        [[across, 0, x - across * (left + columns / 2)], [0, zoom, y - zoom * (top + rows)]]
    )

    # Masks are drawn a little wide: without the erosion a rim of old background would be subject.
    soft = cv2.GaussianBlur(cv2.erode(mask, np.ones((3, 3))).astype(np.float32), (0, 0), 0.9)
    cover = ((cv2.warpAffine(soft, move, (width, height)) - 0.5) * 2.2 * zoom + 0.5).clip(0, 1)
    colour = cv2.warpAffine(to_light(read_photo(files[0]).pixels), move, (width, height))
    inside = cv2.distanceTransform((cover > 0.5).astype(np.uint8), cv2.DIST_L2, 5).clip(0, height)
    bulge = np.sqrt(cv2.GaussianBlur(inside, (0, 0), 4) * (inside.max() + 1)) * rng.uniform(0.5, 1)
    surface = distance * np.exp(-bulge / focal)
    cover *= surface < depth
    exposure = (np.mean(light[::8, ::8]) / 0.25) ** 0.6 * rng.uniform(0.7, 1.2)
    light += cover[..., None] * (colour * exposure - light)
    shows = cover > 0.5
    depth[shows] = surface[shows]
    return shows
