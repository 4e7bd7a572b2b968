"""Surface normals: H×W×3 unit vectors, with x right, y up and z towards the camera."""

import numpy as np

from crispdepth.camera import Camera


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """H×W×3 float32 vectors, scaled in place to length 1. Those with no length become NaN."""
    squares = np.einsum("...i,...i", vectors, vectors)
    vectors /= np.sqrt(np.where(squares > 0, squares, np.nan))[..., None]
    return vectors


def normals_from_depth(depth: np.ndarray, camera: Camera, reach: int = 2) -> np.ndarray:
    """From the points `reach` pixels to each side. NaN within that of a hole or the border.

    >>> normals_from_depth(np.ones((5, 5)), Camera(10))[2, 2].round() + 0
    array([0., 0., 1.], dtype=float32)
    """
    grid = np.indices(depth.shape)
    points = camera.rays(grid[0], grid[1], depth.shape) * depth[..., None]
    points = np.pad(points, ((reach, reach), (reach, reach), (0, 0)), constant_values=np.nan)
    inner, before, after = slice(reach, -reach), slice(None, -2 * reach), slice(2 * reach, None)
    right = points[inner, after] - points[inner, before]
    up = points[before, inner] - points[after, inner]
    return unit_vectors(np.cross(right, up)).astype(np.float32)


def angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In degrees, between two maps of unit vectors."""
    chord = np.linalg.norm(first - second, axis=-1)
    return np.degrees(2 * np.arcsin((chord / 2).clip(max=1)))
