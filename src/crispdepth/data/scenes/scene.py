"""A scene before it is rendered. The camera stands above the origin and looks roughly along −z."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import Mesh, rotation

Maker = Callable[[Palette], list[Mesh]]


@dataclass
class Scene:
    """A camera, a light and meshes, in metres."""

    eye: np.ndarray
    turn: np.ndarray
    """Camera axes to world axes."""
    fov: float
    """Horizontal, in radians."""
    light: np.ndarray
    """The main light's position; very far for the sun."""
    reach: float
    """How far a surface shades its surroundings."""
    outdoors: bool = False
    haze: float = 600
    """Outdoors, the metres of air that hide about two thirds of a surface's light."""
    nearest: float = 0.45
    """The metres within which the lens counts as pressed against a thing."""
    stage: list[Mesh] = field(default_factory=list)
    """Ground, walls and other parts that are never the subject."""
    objects: list[list[Mesh]] = field(default_factory=list)

    def ahead(self, rng: np.random.Generator, near: float, far: float) -> np.ndarray:
        """A point on the ground, in view."""
        distance = near * (far / near) ** rng.random()
        angle = np.arctan2(self.turn[0, 2], self.turn[2, 2]) + rng.uniform(-0.55, 0.55) * self.fov
        return np.array([-np.sin(angle), 0, -np.cos(angle)]) * distance


def pick(p: Palette, makers: list[Maker]) -> list[Mesh]:
    """The meshes of one of `makers`, at random."""
    return makers[p.rng.integers(len(makers))](p)


def camera(rng: np.random.Generator, yaw: float, pitch: float) -> np.ndarray:
    """A 3×3 rotation from camera to world axes. The angles are in radians."""
    return rotation(rng.normal(0, yaw), pitch, rng.normal(0, 0.03))
