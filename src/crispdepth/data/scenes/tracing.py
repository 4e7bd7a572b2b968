"""Cast rays at a scene with Embree."""

import platform
from dataclasses import dataclass
from typing import Any

import numpy as np

from crispdepth.data.scenes.scene import Scene
from crispdepth.errors import CrispdepthError


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors along the last axis, at length 1."""
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-30)[..., None]


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.einsum("...i,...i", first, second)


@dataclass(frozen=True)
class Hits:
    """What each of N rays met. Where `part` is −1 it met nothing, and the rest means nothing."""

    part: np.ndarray
    distance: np.ndarray
    """In lengths of the ray's direction."""
    normal: np.ndarray
    """Smooth, and facing the ray."""
    uv: np.ndarray


def _embree() -> tuple[Any, Any]:
    try:
        from embreex import mesh_construction, rtcore_scene
    except ImportError as error:
        if platform.machine().lower() in ("x86_64", "amd64"):
            raise CrispdepthError(
                'rendering needs embreex; in the checkout, run: pip install ".[train]"'
            ) from error
        raise CrispdepthError(
            "rendering needs embreex, which has no wheel for ARM; render on an x86-64 machine, "
            "or train with rendered = 0 in the config"
        ) from error
    return mesh_construction, rtcore_scene


class Tracer:
    """A scene that is ready for rays."""

    def __init__(self, scene: Scene) -> None:
        mesh_construction, rtcore_scene = _embree()
        groups = [scene.stage, *scene.objects]
        parts = [part for group in groups for part in group]
        self.materials = [part.material for part in parts]
        self.owner = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        """Each part's object, from 1; 0 is the stage."""
        starts = np.cumsum([0] + [len(part.points) for part in parts])
        points = np.concatenate([part.points for part in parts]).astype(np.float32)
        self._faces = np.concatenate(
            [part.faces + index for part, index in zip(parts, starts, strict=False)]
        )
        self._part = np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])

        corners = points[self._faces]
        areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        index = self._faces.ravel()
        normals = [np.bincount(index, areas[:, axis].repeat(3), len(points)) for axis in range(3)]
        uv = np.concatenate([part.uv for part in parts])
        self._attributes = np.hstack([unit(np.stack(normals, 1)), uv]).astype(np.float32)
        self._scene = rtcore_scene.EmbreeScene()
        self._mesh = mesh_construction.TriangleMesh(
            self._scene, points, self._faces.astype(np.int32)
        )

    def first_hits(self, eye: np.ndarray, rays: np.ndarray) -> Hits:
        """What each of N×3 `rays` from `eye` meets."""
        result = self._scene.run(*_packed(eye, rays), output=1)
        face = result["primID"]
        u, v = (np.where(face < 0, 0, result[name])[:, None] for name in "uv")
        a, b, c = (self._attributes.take(corner, 0) for corner in self._faces.take(face, 0).T)
        blend = a + (b - a) * u + (c - a) * v
        normal = unit(blend[:, :3])
        normal *= np.where(dot(normal, rays) > 0, np.float32(-1), np.float32(1))[:, None]
        return Hits(self._parts(face), np.where(face < 0, 1, result["tfar"]), normal, blend[:, 3:])

    def parts_hit(self, eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """The number of the mesh that each ray meets, or −1."""
        return self._parts(self._scene.run(*_packed(eye, rays)))

    def blocked(self, origins: np.ndarray, rays: np.ndarray, within: np.ndarray) -> np.ndarray:
        """Whether anything lies on each ray, closer than `within` of its lengths."""
        limits = np.ascontiguousarray(within, dtype=np.float32)
        return self._scene.run(*_packed(origins, rays), dists=limits, query="OCCLUDED") >= 0

    def _parts(self, faces: np.ndarray) -> np.ndarray:
        return np.where(faces < 0, -1, self._part.take(faces))


def _packed(origins: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    origins = np.ascontiguousarray(np.broadcast_to(origins, rays.shape), dtype=np.float32)
    return origins, np.ascontiguousarray(rays, dtype=np.float32)
