"""Whole scenes. The camera stands above the origin and looks roughly along −z."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from crispdepth.data.scenes import furniture as made
from crispdepth.data.scenes import living
from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import Mesh, blob, box, place, rotation, sheets, waves

Maker = Callable[[Palette], list[Mesh]]


@dataclass
class Scene:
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
    stage: list[Mesh] = field(default_factory=list)
    """Ground, walls and other parts that are never the subject."""
    objects: list[list[Mesh]] = field(default_factory=list)

    def ahead(self, rng: np.random.Generator, near: float, far: float) -> np.ndarray:
        """A point on the ground, in view."""
        distance = near * (far / near) ** rng.random()
        angle = np.arctan2(self.turn[0, 2], self.turn[2, 2]) + rng.uniform(-0.55, 0.55) * self.fov
        return np.array([-np.sin(angle), 0, -np.cos(angle)]) * distance


def _pick(p: Palette, makers: list[Maker]) -> list[Mesh]:
    return makers[p.rng.integers(len(makers))](p)


def _camera(rng: np.random.Generator, yaw: float, pitch: float) -> np.ndarray:
    return rotation(rng.normal(0, yaw), pitch, rng.normal(0, 0.03))


_BY_WALLS: list[Maker] = [made.shelf, made.cabinet, made.cabinet, made.sofa, made.table, made.pipes]
_ON_FLOORS: list[Maker] = [
    made.table, made.table, made.chair, made.chair, made.chair, made.sofa, made.lamp, made.lattice,
    made.bicycle, made.pipes, living.pot_plant, living.person,
    lambda p: place(made.trinket(p), [0, 0, 0], size=p.rng.uniform(0.3, 0.9)),
    lambda p: place(made.trinket(p), [0, 0, 0], size=p.rng.uniform(0.3, 0.9)),
]  # fmt: skip


def room(p: Palette) -> Scene:
    rng = p.rng
    left, right = rng.uniform(1, 3.8, 2)
    length, height = 2.8 * 3.5 ** rng.random(), rng.uniform(2.4, 3.4)
    light = rng.uniform([-left + 0.3, 1.6, -length * 0.6], [right - 0.3, height - 0.25, 0.8])
    eye = np.array([0, rng.uniform(0.8, 1.7), 0])
    scene = Scene(
        eye, _camera(rng, 0.35, rng.normal(-0.2, 0.12)), rng.uniform(0.7, 1.3), light, 0.7
    )
    paint = (
        p.plain(p.hue(rng.random(), (0, 0.25), (0.65, 0.95))) if rng.random() < 0.7 else p.any(2)
    )
    middle = (right - left) / 2
    floor = p.wood() if rng.random() < 0.4 else p.pattern(str(rng.choice(["tiles", "noise"])), 2)
    scene.stage += [
        box([middle, -0.05, 0], [20, 0.1, 30], floor),
        box([middle, height + 0.05, 0], [20, 0.1, 30], p.plain(np.full(3, 0.8))),
        box([0, 2, 1.5], [20, 5, 0.1], paint),
        box([0, 2, -length - rng.uniform(1.2, 3)], [20, 5, 0.1], p.any(3)),
        box([-left - 0.05, 2, 0], [0.1, 5, 30], paint),
        box([right + 0.05, 2, 0], [0.1, 5, 30], paint),
    ]
    door, gap = rng.uniform(-left, right), rng.choice([0, 0.45, 0.8])
    for centre in ([door - gap - 5, 2], [door + gap + 5, 2]):
        scene.stage.append(box([*centre, -length - 0.05], [10, 5, 0.1], paint))
    scene.stage.append(box([door, 3.55, -length - 0.05], [2 * gap + 1e-3, 3, 0.1], paint))
    if rng.random() < 0.4:
        scene.stage.append(
            box(
                scene.ahead(rng, 1.5, length), rng.uniform([1, 0.02, 1], [2.5, 0.03, 2.5]), p.any(2)
            )
        )
    for origin, yaw, span in (
        ([middle, 0, -length], 0, left + right),
        ([-left, 0, -length / 2], np.pi / 2, length),
        ([right, 0, -length / 2], -np.pi / 2, length),
    ):
        scene.stage += place([box([0, 0.05, 0], [span, 0.1, 0.03], p.plain())], origin, yaw)
        for x in np.arange(0.6 - span / 2, span / 2, 1.4):
            if rng.random() < 0.55:
                scene.stage += place(place(_hanging(p), [x, 0, 0]), origin, yaw)
            if rng.random() < 0.6:
                scene.objects.append(place(place(_pick(p, _BY_WALLS), [x, 0, 0.35]), origin, yaw))
    for _ in range(rng.integers(2, 11)):
        at = scene.ahead(rng, 1.5, length - 0.4)
        scene.objects.append(place(_pick(p, _ON_FLOORS), at, rng.uniform(0, 7)))
    return scene


def _hanging(p: Palette) -> list[Mesh]:
    """A curtain, window or picture on a wall at z = 0."""
    rng, draw = p.rng, p.rng.random()
    if draw < 0.15:
        return place(made.drape(p, 1.3, 2.2), [0, 0.1, 0.1])
    (width, height), y, frame = rng.uniform(0.35, 1.2, 2), rng.uniform(1.3, 1.8), p.plain()
    face = replace(p.picture(max(width, height)), glow=rng.uniform(0.5, 2) * (draw < 0.35))
    parts = [box([0, y, 0], [width + 0.08, height + 0.08, 0.03], frame)]
    return [*parts, box([0, y, 0], [width, height, 0.04], face)]


def still_life(p: Palette) -> Scene:
    """Small things close to the lens, before a wall or a cloth."""
    rng = p.rng
    distance, fov, pitch = rng.uniform(0.8, 1.5), rng.uniform(0.4, 1.0), -0.7 * rng.random() ** 2
    size = distance * np.tan(fov / 2)
    eye = np.array([0, size * 0.45 - distance * np.tan(pitch), 0])
    light = rng.uniform([-2, 0.8, -0.6], [2, 2.5, 1.5])
    scene = Scene(eye, _camera(rng, 0.15, pitch), fov, light, size * 0.6)
    back = distance * rng.uniform(1.25, 2.2)
    cloth = made.drape(p, 3, 2) if rng.random() < 0.3 else []
    wall = [box([0, 0, -0.25], [30, 20, 0.1], p.any(size * 2)), *cloth]
    scene.stage += [box([0, -0.05, 0], [30, 0.1, 30], p.any(size * 2))]
    scene.stage += place(wall, [0, 0, -back], rng.normal(0, 0.25))
    small: list[Maker] = [living.pot_plant, living.animal, living.shrub, made.chair, made.pipes]
    small += [
        lambda p, make=make: place(make(p), [0, 0, 0], size=0.7)
        for make in (living.person, made.lattice)
    ]  # type: ignore[misc]
    for _ in range(rng.integers(5, 24)):
        thing = made.trinket(p) if rng.random() < 0.7 else _pick(p, small)
        at = scene.ahead(rng, distance * 0.8, back)
        tall = size * rng.uniform(0.25, 0.85) * (np.linalg.norm(at) / distance) ** 1.3
        tilt = rng.normal(0, 0.5) * (rng.random() < 0.2)
        scene.objects.append(place(thing, at, rng.normal(0, 0.8), 0, tilt, tall))
    return scene


def _land(p: Palette, hills: float) -> Scene:
    rng = p.rng
    sun = rotation(rng.uniform(0, 7), rng.uniform(0.3, 1.2)) @ [0, 0, -1e4]
    eye = np.array([0, rng.uniform(0.6, 2.2), 0])
    turn = _camera(rng, 0.3, rng.normal(0, 0.13))
    scene = Scene(eye, turn, rng.uniform(0.6, 1.3), sun, 1.5, outdoors=True)
    radius, angle = np.geomspace(35, 160, 24)[:, None], np.linspace(-2, 2, 160)
    plan = np.stack([radius * np.sin(angle), -radius * np.cos(angle)], -1)
    rise = (waves(rng, plan, 0.02) + 1.2) * hills * (radius - 35) / 125 - 0.05
    scene.stage.append(sheets(np.stack([plan[..., 0], rise, plan[..., 1]], -1), p.foliage(25)))
    return scene


def street(p: Palette) -> Scene:
    rng, scene = p.rng, _land(p, 5)
    paving = p.pattern(str(rng.choice(["tiles", "noise"])), 3, p.hue(0.1, (0, 0.2), (0.3, 0.7)))
    scene.stage.append(box([0, -0.05, 0], [240, 0.1, 240], paving))
    for side in (-1, 1):
        x, z = side * rng.uniform(3, 12), 0.0
        scene.stage.append(box([x, 0, -40], [3.5, 0.24, 90], p.pattern("tiles", 2)))
        while z < 55:
            width = rng.uniform(6, 14)
            draw, at = rng.random(), [x, 0, -z - width / 2]
            if draw < 0.85:
                front = made.building(p, width) if draw < 0.7 else made.lattice(p, width)
                scene.stage += place(front, at, -side * np.pi / 2)
            z += width
    if rng.random() < 0.6:
        scene.stage += place(made.building(p, 16), scene.ahead(rng, 15, 60), rng.normal(0, 0.4))
    large: list[Maker] = [made.car, made.car, made.post, made.post, living.tree]
    small: list[Maker] = [
        *[living.person] * 4,
        made.bicycle,
        made.lattice,
        living.animal,
        made.chair,
        living.pot_plant,
    ]
    for makers, near, count in ((large, 6, 9), (small, 2, 12)):
        for _ in range(rng.integers(2, count)):
            scene.objects.append(
                place(_pick(p, makers), scene.ahead(rng, near, near * 7), rng.uniform(0, 7))
            )
    return scene


def nature(p: Palette) -> Scene:
    rng, scene = p.rng, _land(p, p.rng.uniform(3, 28))
    ground = p.foliage(2) if rng.random() < 0.6 else p.pattern("noise", 2)
    scene.stage.append(box([0, -0.05, 0], [240, 0.1, 240], ground))
    close = rng.random() < 0.35
    if close:
        scene.eye, scene.turn = (
            scene.eye * 0.5 + [0, 0.3, 0],
            _camera(rng, 0.3, rng.normal(-0.25, 0.15)),
        )
    trees, stone = [living.tree(p) for _ in range(2)], p.pattern("noise", 1.5)
    for _ in range(rng.integers(1, 12)):
        scene.stage += place(trees[rng.integers(2)], scene.ahead(rng, 6, 40), rng.uniform(0, 7))
    shrubs = [living.shrub(p) for _ in range(3)]
    for _ in range(rng.integers(4, 30)):
        at = scene.ahead(rng, 1 if close else 2.5, 12)
        scene.objects.append(
            place(shrubs[rng.integers(3)], at, rng.uniform(0, 7), size=rng.uniform(0.4, 1.3))
        )
    for _ in range(rng.integers(0, 9)):
        at = scene.ahead(rng, 2.5, 25)
        scene.objects.append(
            [blob(rng, at, rng.uniform(0.06, 0.22, 3) * np.linalg.norm(at), stone)]
        )
    for _ in range(rng.integers(0, 5)):
        thing = _pick(p, [living.animal, living.animal, living.person, made.lattice])
        scene.objects.append(place(thing, scene.ahead(rng, 2, 10), rng.uniform(0, 7)))
    return scene


LAYOUTS: dict[str, tuple[Callable[[Palette], Scene], float]] = {
    "room": (room, 0.42),
    "still_life": (still_life, 0.27),
    "street": (street, 0.16),
    "nature": (nature, 0.15),
}
"""Each kind of scene, and its share of a random draw."""
