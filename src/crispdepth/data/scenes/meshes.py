"""Triangle meshes of simple solids. Units are metres, and y is up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from crispdepth.data.scenes.materials import Material

Points = np.ndarray | Sequence[ArrayLike]


@dataclass(frozen=True)
class Mesh:
    """Triangles with one material, in metres."""

    points: np.ndarray
    """V×3."""
    uv: np.ndarray
    """V×2 texture coordinates, in metres along the surface."""
    faces: np.ndarray
    """F×3. Faces that share a point are shaded smoothly."""
    material: Material


def rotation(yaw: float = 0, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """Turn about z, then x, then y."""
    (cy, cp, cr), (sy, sp, sr) = np.cos([yaw, pitch, roll]), np.sin([yaw, pitch, roll])
    return (
        np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
        @ np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
        @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    )


def place(
    parts: list[Mesh],
    index: ArrayLike,
    yaw: float = 0,
    pitch: float = 0,
    roll: float = 0,
    size: float = 1,
) -> list[Mesh]:
    """Resize, turn and move an object. Its texture is resized with it."""
    matrix = rotation(yaw, pitch, roll).T * size
    return [replace(part, points=part.points @ matrix + index) for part in parts]


@cache
def _grid_faces(rows: int, columns: int) -> np.ndarray:
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)


def sheets(points: np.ndarray, material: Material) -> Mesh:
    """One surface through R×C×3 points, or N of them through N×R×C×3."""
    points = points.reshape(-1, *points.shape[-3:])
    count, rows, columns = points.shape[:3]
    down = np.linalg.norm(np.diff(points[0, :, columns // 2], axis=0), axis=1).sum()
    across = np.linalg.norm(np.diff(points[0, rows // 2], axis=0), axis=1).sum()
    uv = np.empty((count, rows, columns, 2))
    uv[..., 0] = np.arange(columns) * (across / (columns - 1))
    uv[..., 1] = np.arange(rows)[:, None] * (down / (rows - 1))
    uv += np.arange(count)[:, None, None, None] * 0.37
    faces = _grid_faces(rows, columns) + np.arange(count)[:, None, None] * rows * columns
    return Mesh(points.reshape(-1, 3), uv.reshape(-1, 2), faces.reshape(-1, 3), material)


_SIDES = [(2, 0, 1), (0, 2, 1), (1, 0, 2)]  # each side's normal, across and down axes
_CORNERS = np.array([[-1, 1], [1, 1], [-1, -1], [1, -1]]) / 2
_BOX = np.array(
    [
        np.column_stack([np.full(4, side), _CORNERS])[:, np.argsort(axes)]
        for axes in _SIDES
        for side in (-0.5, 0.5)
    ]
).reshape(-1, 3)
_BOX_AXES = np.repeat([axes[1:] for axes in _SIDES], 8, axis=0)
_BOX_UV = np.tile([[0, 0], [1, 0], [0, 1], [1, 1]], (6, 1))
_BOX_FACES = (_grid_faces(2, 2) + np.arange(6)[:, None, None] * 4).reshape(-1, 3)


def box(centre: ArrayLike, size: ArrayLike, material: Material) -> Mesh:
    """A cuboid."""
    size = np.asarray(size, dtype=float)
    return Mesh(_BOX * size + centre, _BOX_UV * size[_BOX_AXES], _BOX_FACES, material)


def _sphere(rows: int, columns: int) -> np.ndarray:
    polar, around = np.linspace(0, np.pi, rows)[:, None], np.linspace(0, 2 * np.pi, columns)
    ring = np.sin(polar)
    return np.stack([ring * np.cos(around), np.cos(polar) + 0 * around, ring * np.sin(around)], -1)


_SPHERE = _sphere(15, 25)


def cushion(centre: ArrayLike, size: ArrayLike, material: Material, roundness: float = 1) -> Mesh:
    """A superellipsoid: a ball at roundness 1, a box with soft corners near 0."""
    shape = np.sign(_SPHERE) * np.abs(_SPHERE.round(9)) ** roundness
    return sheets(shape * size / 2 + centre, material)


def waves(rng: np.random.Generator, points: np.ndarray, frequency: float) -> np.ndarray:
    """Smooth noise of about unit size at any points."""
    octaves = 1.35 ** np.arange(8)
    directions = rng.normal(size=(points.shape[-1], 8)) * frequency * octaves
    return np.sin(points @ directions + rng.uniform(0, 7, 8)) @ (0.7 / octaves)


def blob(rng: np.random.Generator, centre: ArrayLike, size: ArrayLike, material: Material) -> Mesh:
    """A lumpy ball."""
    ball = _sphere(26, 41)
    bumps = 1 + rng.uniform(0.05, 0.3) * waves(rng, ball, rng.uniform(0.6, 1.6))
    return sheets(ball * bumps[..., None] * size / 2 + centre, material)


def lathe(heights: ArrayLike, radii: ArrayLike, material: Material, sides: int = 24) -> Mesh:
    """A solid of revolution about the y axis."""
    around = np.linspace(0, 2 * np.pi, sides + 1)
    radius, height = np.asarray(radii)[::-1, None], np.asarray(heights)[::-1, None]
    ring = [radius * np.cos(around), height + 0 * around, radius * np.sin(around)]
    return sheets(np.stack(ring, -1), material)


def tube(path: Points, radii: ArrayLike, material: Material, sides: int = 8) -> Mesh:
    """A closed tube along N×3 points."""
    path = np.asarray(path, dtype=float)
    along = np.gradient(path, axis=0)
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-12
    first = np.cross(along, np.eye(3)[np.abs(along).max(0).argmin()] + 0.01)
    first /= np.linalg.norm(first, axis=1, keepdims=True) + 1e-12
    second = np.cross(along, first)
    around = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    radius = np.broadcast_to(radii, len(path))[:, None, None]
    rings = path[:, None] + radius * (
        first[:, None] * np.cos(around) + second[:, None] * np.sin(around)
    )
    caps = [np.broadcast_to(path[end], (1, sides + 1, 3)) for end in (0, -1)]
    return sheets(np.concatenate([caps[0], rings[:1], rings, rings[-1:], caps[1]]), material)


def curve(controls: Points, count: int = 14) -> np.ndarray:
    """Points on the Bézier curve of the given control points."""
    t = np.linspace(0, 1, count)[:, None, None]
    points = np.asarray(controls, dtype=float)[None]
    while points.shape[1] > 1:
        points = points[:, :-1] * (1 - t) + points[:, 1:] * t
    return points[:, 0]


def leaves(
    rng: np.random.Generator,
    roots: np.ndarray,
    reach: np.ndarray,
    slimness: float,
    material: Material,
    droop: float = 0.3,
) -> Mesh:
    """One bent, pointed blade from each of N×3 roots along its N×3 reach."""
    t = np.linspace(0, 1, 7)[None, :, None]
    length = np.linalg.norm(reach, axis=1)[:, None, None]
    spine = roots[:, None] + reach[:, None] * t - length * droop * t**2 * np.array([0, 1, 0])
    side = np.cross(reach, rng.normal([0, 1, 0], 0.8, roots.shape))
    side /= np.linalg.norm(side, axis=1, keepdims=True) + 1e-12
    half = side[:, None] * length * slimness * np.sin(np.pi * (0.03 + 0.96 * t) ** 0.8)
    return sheets(np.stack([spine - half, spine + half], 2), material)
