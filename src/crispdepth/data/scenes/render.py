"""Render one scene from a seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.scenes import close_ups, indoors, outdoors
from crispdepth.data.scenes.materials import Palette, to_light
from crispdepth.data.scenes.scene import Scene
from crispdepth.data.scenes.shading import develop, shade
from crispdepth.data.scenes.tracing import Tracer
from crispdepth.depth import Depth
from crispdepth.io.photo import read_mask, read_photo

SCENE_TYPES: dict[str, tuple[Callable[[Palette], Scene], float]] = {
    "room": (indoors.room, 0.13),
    "hall": (indoors.hall, 0.09),
    "workshop": (indoors.workshop, 0.16),
    "still_life": (indoors.still_life, 0.13),
    "display": (indoors.display, 0.04),
    "street": (outdoors.street, 0.13),
    "nature": (outdoors.nature, 0.07),
    "thicket": (outdoors.thicket, 0.09),
    "tabletop": (close_ups.tabletop, 0.11),
    "surface": (close_ups.surface, 0.05),
}


_OTHER_LENSES = 0.35
"""The share of scenes seen through a far wider or longer lens than their kind usually is."""
_SUBPIXELS = [(-0.125, -0.375), (-0.375, 0.125), (0.125, 0.375), (0.375, -0.125)]


@dataclass(frozen=True)
class Frame:
    """One rendered view."""

    photo: np.ndarray
    """H×W×3 uint8 RGB, with smooth edges."""
    depth: Depth
    """Metres along each pixel's centre ray alone, so no pixel mixes surfaces. Sky is missing.
    It has the surfaces' normals."""
    saliency: np.ndarray
    """The H×W mask of the subject."""


def draw_scene_type(rng: np.random.Generator) -> str:
    """A key of `SCENE_TYPES`, by their shares."""
    return str(rng.choice(list(SCENE_TYPES), p=[share for _, share in SCENE_TYPES.values()]))


def render_scene(
    seed: int | Sequence[int],
    size: tuple[int, int] = (384, 512),
    textures: Sequence[Path] = (),
    cutouts: Sequence[tuple[Path, Path]] = (),
    scene_type: str | None = None,
    change: Callable[[Scene, Palette], None] | None = None,
) -> Frame:
    """The same arguments give the same frame. `size` is height and width; `textures` are photos
    to paint on surfaces; `cutouts` are photos with the masks of their subjects. `change` may
    add to the scene before it is rendered."""
    rng = np.random.default_rng(seed)
    scene_type = scene_type or draw_scene_type(rng)
    rows, columns = np.indices(size)
    while True:
        palette = Palette(rng, textures)
        scene = SCENE_TYPES[scene_type][0](palette)
        tracer, focal = Tracer(scene), max(size) / 2 / np.tan(scene.fov / 2)
        if rng.random() < _OTHER_LENSES:
            focal *= 2 ** rng.uniform(-0.8, 1.3)
        rays = camera_rays(scene, rows, columns, size, focal)
        if _is_clear(scene, tracer, rays[::8, ::8].reshape(-1, 3)):
            break
    if change is not None:
        change(scene, palette)
        tracer = Tracer(scene)
    hits = tracer.first_hits(scene.eye, rays.reshape(-1, 3))
    part = hits.part.reshape(size)
    depth = np.where(part < 0, np.float32(np.inf), hits.distance.reshape(size))
    light = _smooth_edges(scene, tracer, shade(scene, palette, tracer, rays, hits), part, focal)

    saliency = _subject(np.where(part < 0, 0, tracer.owner[part]))
    normals = (hits.normal @ scene.turn).reshape(*size, 3).astype(np.float32)
    normals[part < 0] = np.nan
    is_upright = scene.turn[1, 1] > 0.9 and scene.eye[1] > 0
    if cutouts and is_upright and rng.random() < (0.6 if scene.outdoors else 0.3):
        level = (hits.normal[:, 1].reshape(size) > 0.9) & (part >= 0)
        chosen = [cutouts[index] for index in rng.integers(len(cutouts), size=rng.integers(1, 3))]
        pasted = np.any([paste(rng, files, light, depth, level, focal) for files in chosen], 0)
        normals[pasted] = np.nan  # a cut-out's bulge is a guess
        saliency = pasted if pasted.mean() > 0.02 else saliency & ~pasted
    photo = develop(rng, light, depth.clip(max=1e3))
    exact = Depth(depth, "metric", Camera(focal), np.isinf(depth), normals=normals)
    return Frame(photo, exact, saliency)


def camera_rays(
    scene: Scene, rows: np.ndarray, columns: np.ndarray, size: tuple[int, ...], focal: float
) -> np.ndarray:
    """One unit long along the optical axis, so that a hit's distance is its depth."""
    return (Camera(focal).rays(rows, columns, size) @ scene.turn.T).astype(np.float32)


def _is_clear(scene: Scene, tracer: Tracer, rays: np.ndarray) -> bool:
    """False if the lens is inside something or pressed against it, or if a wall has a gap."""
    hits = tracer.first_hits(scene.eye, rays)
    solid = hits.part >= 0
    if not (solid.any() if scene.outdoors else solid.all()):
        return False
    return bool(np.mean(hits.distance[solid] < scene.nearest) < 0.02)


def _smooth_edges(
    scene: Scene, tracer: Tracer, light: np.ndarray, part: np.ndarray, focal: float
) -> np.ndarray:
    """Cast four more rays in each pixel on an outline. A ray that meets another part than the
    centre's takes the colour of the neighbour that shows that part, so nothing is shaded twice."""
    ids, square = part.astype(np.float32), np.ones((3, 3))
    rows, columns = np.nonzero(cv2.dilate(ids, square) != cv2.erode(ids, square))
    if rows.size == 0:
        return light
    centre, total = light[rows, columns], np.zeros((len(rows), 3), np.float32)
    for down, across in _SUBPIXELS:
        met = tracer.parts_hit(
            scene.eye, camera_rays(scene, rows + down, columns + across, part.shape, focal)
        )
        colour, y, x = centre, int(np.sign(down)), int(np.sign(across))
        for dy, dx in ((y, x), (y, 0), (0, x), (0, 0)):
            index = (
                (rows + dy).clip(0, part.shape[0] - 1),
                (columns + dx).clip(0, part.shape[1] - 1),
            )
            colour = np.where((part[index] == met)[:, None], light[index], colour)
        total += colour
    light[rows, columns] = total / len(_SUBPIXELS)
    return light


def _subject(owner: np.ndarray) -> np.ndarray:
    """The objects that fill most of the frame's middle."""
    y, x = (np.linspace(-1, 1, side) for side in owner.shape)
    weight = np.bincount(owner.ravel(), np.exp(-3 * (y[:, None] ** 2 + x**2)).ravel())
    weight[0] = 0
    return (weight > 0.6 * weight.max())[owner]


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
