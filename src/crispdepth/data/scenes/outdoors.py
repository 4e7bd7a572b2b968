"""Scenes under the sky."""

import numpy as np

from crispdepth.data.scenes import fittings, living
from crispdepth.data.scenes import furniture as made
from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import blob, box, place, rotation, sheets, waves
from crispdepth.data.scenes.scene import Maker, Scene, camera, pick


def _land(p: Palette, hills: float) -> Scene:
    rng = p.rng
    sun = rotation(rng.uniform(0, 7), rng.uniform(0.3, 1.2)) @ [0, 0, -1e4]
    eye = np.array([0, rng.uniform(0.6, 2.2), 0])
    turn = camera(rng, 0.3, rng.normal(0, 0.13))
    scene = Scene(eye, turn, rng.uniform(0.6, 1.3), sun, 1.5, outdoors=True)
    if rng.random() < 0.4:
        scene.haze = rng.uniform(50, 250)
    radius, angle = np.geomspace(35, 160, 24)[:, None], np.linspace(-2, 2, 160)
    plan = np.stack([radius * np.sin(angle), -radius * np.cos(angle)], -1)
    rise = (waves(rng, plan, 0.02) + 1.2) * hills * (radius - 35) / 125 - 0.05
    scene.stage.append(sheets(np.stack([plan[..., 0], rise, plan[..., 1]], -1), p.foliage(25)))
    return scene


def street(p: Palette) -> Scene:
    """Buildings, cars and people along a road."""
    rng, scene = p.rng, _land(p, 5)
    paving = p.pattern(str(rng.choice(["tiles", "noise"])), 3, p.hue(0.1, (0, 0.2), (0.3, 0.7)))
    scene.stage.append(box([0, -0.05, 0], [240, 0.1, 240], paving))
    scene.stage += place(fittings.paint(p, 12), [0, 0, -9])
    for side in (-1, 1):
        x, z = side * rng.uniform(3, 12), 0.0
        scene.stage.append(box([x, 0, -40], [3.5, 0.24, 90], p.pattern("tiles", 2)))
        while z < 55:
            width = rng.uniform(6, 14)
            draw, index = rng.random(), [x, 0, -z - width / 2]
            if draw < 0.85:
                front = made.building(p, width) if draw < 0.7 else made.lattice(p, width)
                scene.stage += place(front, index, -side * np.pi / 2)
            z += width
    if rng.random() < 0.6:
        scene.stage += place(made.building(p, 16), scene.ahead(rng, 15, 60), rng.normal(0, 0.4))
    if rng.random() < 0.25:  # from a bridge or a window
        scene.eye[1], scene.turn = rng.uniform(3, 10), camera(rng, 0.3, rng.uniform(-0.8, -0.2))
    elif rng.random() < 0.2:
        scene.turn = camera(rng, 0.7, rng.uniform(0.2, 0.7))
    large: list[Maker] = [made.car, made.car, made.post, made.post, living.tree]
    large += [fittings.cables, fittings.arch, fittings.wires]
    small: list[Maker] = [
        *[living.person] * 4,
        made.bicycle,
        made.lattice,
        living.animal,
        made.chair,
        fittings.sign,
        fittings.pole,
        fittings.netting,
        living.pot_plant,
    ]
    for makers, near, count in ((large, 6, 9), (small, 2, 12)):
        for _ in range(rng.integers(2, count)):
            scene.objects.append(
                place(pick(p, makers), scene.ahead(rng, near, near * 7), rng.uniform(0, 7))
            )
    return scene


def nature(p: Palette) -> Scene:
    """Open land with plants."""
    rng, scene = p.rng, _land(p, p.rng.uniform(3, 28))
    ground = p.foliage(2) if rng.random() < 0.6 else p.pattern("noise", 2)
    scene.stage.append(box([0, -0.05, 0], [240, 0.1, 240], ground))
    close = rng.random() < 0.35
    if close:
        scene.eye, scene.turn = (
            scene.eye * 0.5 + [0, 0.3, 0],
            camera(rng, 0.3, rng.normal(-0.25, 0.15)),
        )
    trees, stone = [living.tree(p) for _ in range(2)], p.pattern("noise", 1.5)
    for _ in range(rng.integers(1, 12)):
        scene.stage += place(trees[rng.integers(2)], scene.ahead(rng, 6, 40), rng.uniform(0, 7))
    shrubs = [living.shrub(p) for _ in range(3)]
    for _ in range(rng.integers(4, 30)):
        index = scene.ahead(rng, 1 if close else 2.5, 12)
        scene.objects.append(
            place(shrubs[rng.integers(3)], index, rng.uniform(0, 7), size=rng.uniform(0.4, 1.3))
        )
    for _ in range(rng.integers(0, 9)):
        index = scene.ahead(rng, 2.5, 25)
        scene.objects.append(
            [blob(rng, index, rng.uniform(0.06, 0.22, 3) * np.linalg.norm(index), stone)]
        )
    makers: list[Maker] = [*[living.animal] * 2, living.person, made.lattice, fittings.netting]
    for _ in range(rng.integers(0, 5)):
        thing = pick(p, makers)
        scene.objects.append(place(thing, scene.ahead(rng, 2, 10), rng.uniform(0, 7)))
    if rng.random() < 0.2:
        scene.objects.append(place(fittings.arch(p), scene.ahead(rng, 5, 15), rng.normal(0, 0.5)))
    if rng.random() < 0.25:  # a bough hangs into the frame
        index = scene.ahead(rng, 2, 4)
        top = scene.eye[1] + np.linalg.norm(index) * scene.fov * 0.5
        scene.objects.append(place(shrubs[0], index + [0, top, 0], roll=np.pi, size=1.3))
    return scene


def add_thin_things(p: Palette, scene: Scene, count: int) -> None:
    """Put poles, wires and the like in view."""
    makers: list[Maker] = [fittings.pole, fittings.pole, fittings.wires, fittings.wires]
    makers += [fittings.netting, made.lattice, made.bicycle, made.post, living.shrub, living.shrub]
    for _ in range(count):
        index = scene.ahead(p.rng, 1.8, 6)
        lift = [0, p.rng.uniform(0, 0.9) * p.rng.integers(2), 0]
        scene.objects.append(place(pick(p, makers), index + lift, p.rng.normal(0, 0.6)))


def thicket(p: Palette) -> Scene:
    """Poles, wires, fences and foliage, close by, before a busy street or wood."""
    scene = street(p) if p.rng.random() < 0.6 else nature(p)
    scene.eye[1], scene.turn = p.rng.uniform(0.8, 1.7), camera(p.rng, 0.4, p.rng.normal(0, 0.1))
    add_thin_things(p, scene, int(p.rng.integers(3, 9)))
    return scene
