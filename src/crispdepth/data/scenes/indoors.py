"""Scenes under a roof."""

from dataclasses import replace

import numpy as np

from crispdepth.data.scenes import fittings, living
from crispdepth.data.scenes import furniture as made
from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import Mesh, box, lathe, place
from crispdepth.data.scenes.scene import Maker, Scene, camera, pick

_BY_WALLS: list[Maker] = [made.shelf, made.cabinet, made.cabinet, made.sofa, made.table, made.pipes]
_ON_FLOORS: list[Maker] = [
    made.table, made.table, made.chair, made.chair, made.chair, made.sofa, made.lamp, made.lattice,
    made.bicycle, made.pipes, living.pot_plant, living.person,
    lambda p: place(made.trinket(p), [0, 0, 0], size=p.rng.uniform(0.3, 0.9)),
    lambda p: place(made.trinket(p), [0, 0, 0], size=p.rng.uniform(0.3, 0.9)),
]  # fmt: skip


def room(p: Palette) -> Scene:
    """A furnished room."""
    rng = p.rng
    left, right = rng.uniform(1, 3.8, 2)
    length, height = 2.8 * 3.5 ** rng.random(), rng.uniform(2.4, 3.4)
    light = rng.uniform([-left + 0.3, 1.6, -length * 0.6], [right - 0.3, height - 0.25, 0.8])
    eye = np.array([0, rng.uniform(0.8, 1.7), 0])
    scene = Scene(eye, camera(rng, 0.35, rng.normal(-0.2, 0.12)), rng.uniform(0.7, 1.3), light, 0.7)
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
                scene.objects.append(place(place(pick(p, _BY_WALLS), [x, 0, 0.35]), origin, yaw))
    for _ in range(rng.integers(2, 11)):
        index = scene.ahead(rng, 1.5, length - 0.4)
        scene.objects.append(place(pick(p, _ON_FLOORS), index, rng.uniform(0, 7)))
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
    scene = Scene(eye, camera(rng, 0.15, pitch), fov, light, size * 0.6)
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
        thing = made.trinket(p) if rng.random() < 0.7 else pick(p, small)
        index = scene.ahead(rng, distance * 0.8, back)
        tall = size * rng.uniform(0.25, 0.85) * (np.linalg.norm(index) / distance) ** 1.3
        tilt = rng.normal(0, 0.5) * (rng.random() < 0.2)
        scene.objects.append(place(thing, index, rng.normal(0, 0.8), 0, tilt, tall))
    return scene


def _shell(p: Palette, low: np.ndarray, high: np.ndarray) -> list[Mesh]:
    """The six sides of a room, each with its own surface."""
    middle, size, sides = (low + high) / 2, high - low, []
    for axis, is_across in enumerate(np.eye(3, dtype=bool)):
        for end in (low - 0.05, high + 0.05):
            surface = p.plain() if p.rng.random() < 0.4 else p.any(3)
            if axis == 1 and p.rng.random() < 0.7:
                surface = p.pattern(str(p.rng.choice(["tiles", "noise", "grain"])), 3)
            centre = np.where(is_across, end, middle)
            sides.append(box(centre, np.where(is_across, 0.1, size + 1), surface))
    return sides


def hall(p: Palette) -> Scene:
    """A corridor, an office or a station, through a wide lens, with its ceiling in view."""
    rng = p.rng
    left, right = 0.9 * 8 ** rng.random(2)
    length, height = 5 * 5 ** rng.random(), 2.5 * 2.5 ** rng.random() ** 2
    eye, turn = np.array([0, rng.uniform(1.1, 1.8), 0]), camera(rng, 0.35, rng.normal(-0.05, 0.12))
    light = rng.uniform([-left + 0.3, 1.8, -length * 0.6], [right - 0.3, height - 0.4, 0.8])
    scene = Scene(eye, turn, rng.uniform(0.95, 1.55), light, 0.9)
    scene.stage += _shell(p, np.array([-left, 0, -length]), np.array([right, height, 1.5]))
    bay, trim, lamp = rng.uniform(1.8, 4), p.any(2), replace(p.plain(np.ones(3)), glow=2)
    has_beams, has_columns = rng.random(2) < [0.4, 0.5 * (left + right > 5)]
    hung, sides = fittings.pendant(p, height), int(rng.choice([4, 20]))
    for z in -np.arange(rng.uniform(1, 3), length, bay):
        if has_beams:
            scene.stage.append(box([0, height, z], [40, 0.6, 0.25], trim))
        scene.stage.append(box([0, height, z - bay / 2], [1.2, 0.06, 0.3], lamp))
        for x, yaw in ((-left, np.pi / 2), (right, -np.pi / 2)):
            if has_columns:
                scene.stage += place([lathe([0, height], [0.25] * 2, trim, sides)], [x / 2, 0, z])
            elif rng.random() < 0.4:
                scene.stage += place(hung, [x / 2, 0, z])
            if rng.random() < 0.6:
                scene.stage += place(_hanging(p), [x, 0, z], yaw)
            if rng.random() < 0.5:
                scene.objects.append(place(pick(p, _BY_WALLS), [x - np.sign(x) * 0.35, 0, z], yaw))
    repeated = [pick(p, [made.chair, made.table]), made.chair(p)]
    loose: list[Maker] = [*[living.person] * 6, *[fittings.sign] * 3, *_ON_FLOORS]
    for _ in range(rng.integers(3, 22)):
        thing = repeated[rng.integers(2)] if rng.random() < 0.5 else pick(p, loose)
        scene.objects.append(place(thing, scene.ahead(rng, 1.8, length), rng.normal(0, 1)))
    return scene


def workshop(p: Palette) -> Scene:
    """A crowded corner, a few steps away: thin things before things."""
    rng = p.rng
    back, fov = rng.uniform(2.5, 6), rng.uniform(0.55, 1.1)
    eye, turn = np.array([0, rng.uniform(0.6, 1.5), 0]), camera(rng, 0.3, rng.normal(-0.15, 0.1))
    scene = Scene(eye, turn, fov, rng.uniform([-2, 1.5, -1.5], [2, 2.8, 1]), 0.6)
    left, right = rng.uniform(2.2, 4, 2)
    scene.stage += _shell(p, np.array([-left, 0, -back]), np.array([right, 3.2, 1.5]))
    for x in np.arange(0.5 - left, right, 1.3):
        scene.stage += place(_hanging(p), [x, rng.uniform(-0.6, 0), -back])
        thing = pick(p, [made.shelf, *_BY_WALLS])
        scene.objects.append(place(thing, [x, 0, rng.uniform(0.3, 0.6) - back], rng.normal(0, 0.1)))
    thin: list[Maker] = [made.pipes, made.bicycle, made.lamp, fittings.stand, fittings.netting]
    for _ in range(rng.integers(4, 13)):
        thing = pick(p, thin if rng.random() < 0.45 else [made.shelf, *_ON_FLOORS])
        scene.objects.append(place(thing, scene.ahead(rng, 1.3, back - 0.3), rng.normal(0, 1)))
    return scene


def display(p: Palette) -> Scene:
    """A mural, poster or screen that fills much of the frame. What it shows is flat."""
    rng = p.rng
    distance, fov = rng.uniform(1.5, 3.5), rng.uniform(0.6, 1.2)
    span = 2 * distance * np.tan(fov / 2)
    eye, turn = np.array([0, span * rng.uniform(0.3, 0.5), 0]), camera(rng, 0.1, rng.normal(0, 0.1))
    scene = Scene(eye, turn, fov, rng.uniform([-2, 2, -0.5], [2, 3, 1]), 0.6)
    scene.stage += _shell(p, np.array([-9, 0, -12]), np.array([9, 6, 1.5]))
    wall, x = [box([0, 3, -0.05], [40, 8, 0.1], p.any(4))], -span * rng.uniform(0.25, 0.5)
    while x < span / 2:
        width, height = span * rng.uniform([0.3, 0.3], [0.75, 0.6])
        panel = fittings.panel(p, width, height)
        wall += place(panel, [x + width / 2, eye[1] + span * rng.normal(0, 0.05), 0])
        x += width + span * rng.uniform(0.03, 0.3)
    scene.stage += place(wall, [0, 0, -distance], rng.normal(0, 0.45))
    for _ in range(rng.integers(0, 4)):
        index = scene.ahead(rng, distance * 0.55, distance * 0.9)
        scene.objects.append(place(pick(p, _ON_FLOORS), index, rng.normal(0, 1), size=eye[1] * 0.8))
    return scene
