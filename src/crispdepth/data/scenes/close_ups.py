"""Scenes with no horizon, in which the bottom of the frame need not be its nearest part."""

from dataclasses import replace

import numpy as np

from crispdepth.data.scenes import fittings, living
from crispdepth.data.scenes import furniture as made
from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import Mesh, blob, box, lathe, place, rotation
from crispdepth.data.scenes.scene import Maker, Scene, pick


def _dish(p: Palette) -> list[Mesh]:
    """A plate or a bowl of food, one unit across."""
    rng, rim, rise = p.rng, p.rng.uniform(0.05, 0.55), np.linspace(0, 1, 7)
    heights, radii = rim * rise**2, 0.2 + 0.3 * rise
    inside = np.minimum(heights + 0.03, rim)[::-1], radii[::-1] - 0.02
    parts = [lathe([*heights, *inside[0], 0.03], [*radii, *inside[1], 0.001], p.any(1))]
    foods, level = [p.any(0.3) for _ in range(3)], rng.uniform(0, 0.8)
    if rng.random() < 0.5:
        parts.append(lathe([0.035 + rim * level**2] * 2, [0.19 + 0.3 * level, 0.001], foods[0]))
    for _ in range(rng.integers(-10, 25)):
        index = rng.normal([0, 0.05 + rim * level**2, 0], [0.11, 0.02, 0.11])
        parts.append(blob(rng, index, rng.uniform(0.04, 0.22, 3), foods[rng.integers(3)]))
    return parts


def tabletop(p: Palette) -> Scene:
    """Things on a table or a floor, from above. The camera may be turned any way round."""
    rng = p.rng
    height, fov = 0.3 * 6 ** rng.random(), rng.uniform(0.6, 1.3)
    tilt = rng.uniform(0, 0.95)
    roll = rng.uniform(0, 7) if tilt < 0.5 else rng.normal(0, 0.1)
    light = rng.uniform([-2, 2, -2], [2, 3, 2])
    size = height / np.cos(tilt) * np.tan(fov / 2)
    turn = rotation(0, tilt - np.pi / 2, roll)
    scene = Scene(np.array([0, height, 0]), turn, fov, light, size / 2, nearest=0.08)
    middle = np.array([0, 0, -height * np.tan(tilt)])
    top = size * (rng.uniform(1.5, 5, 2) if rng.random() < 0.5 else np.full(2, 30))
    table = [box([0, -0.02, 0], [top[0], 0.04, top[1]], p.any(size * 2))]
    scene.stage += place(table, middle, rng.uniform(0, 7))
    scene.stage.append(box([0, -0.8, 0], [60, 0.1, 60], p.any(2)))
    scene.stage += place(fittings.paint(p, size), middle, rng.uniform(0, 7))
    makers: list[Maker] = [*[made.trinket] * 6, *[_dish] * 3, living.pot_plant, made.pipes]
    for _ in range(rng.integers(1, 14)):
        make, index = (
            makers[rng.integers(len(makers))],
            middle + rng.normal(0, 0.55, 3) * [size, 0, size],
        )
        scale = min(size * rng.uniform(0.15, 0.6), height * 0.45) * (1.8 if make is _dish else 1)
        is_lying = make is made.trinket and rng.random() < 0.35
        index[1] = 0.15 * scale * is_lying
        scene.objects.append(
            place(make(p), index, rng.uniform(0, 7), 0, is_lying * np.pi / 2, scale)
        )
    return scene


def surface(p: Palette) -> Scene:
    """One flat texture that fills the frame. Only its perspective says how it leans."""
    rng = p.rng
    distance, fov = 0.3 * 12 ** rng.random(), rng.uniform(0.4, 1.1)
    span = 2 * distance * np.tan(fov / 2)
    lean = rng.normal(0, 0.35, 2).clip(-0.7, 0.7) * (rng.random() < 0.4)
    turn = rotation(lean[0], lean[1], rng.uniform(0, 7) * rng.integers(2))
    light = rng.uniform([-3, -3, 0], [3, 3, 3]) * span
    scene = Scene(np.zeros(3), turn, fov, light, span / 4, nearest=0.05)
    name = str(rng.choice(["pebbles", "pebbles", "tiles", "noise", "grain", "stripes"]))
    paint = replace(p.pattern(name, span * 0.7), contrast=rng.uniform(0.7, 1))
    if rng.random() < 0.35:
        paint = p.picture(span * rng.uniform(0.1, 0.3))
    scene.stage.append(box([0, 0, -distance - 0.05], [20 * span, 20 * span, 0.1], paint))
    if rng.random() < 0.3:  # only its shadow is in view
        caster = pick(p, [living.shrub, made.lattice, fittings.netting])
        scene.stage += place(caster, light / 2 - [0, span / 2, distance / 2], size=span)
    return scene
