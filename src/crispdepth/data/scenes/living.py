"""People, animals and plants. Each stands on y = 0 about the origin and faces +z."""

import numpy as np

from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import Mesh, blob, curve, cushion, lathe, leaves, tube


def _limb(rng: np.random.Generator, root: np.ndarray, bone: float, swing: float) -> np.ndarray:
    """Two bones that hang from `root`, as points on a smooth bend."""
    steps = np.cumsum(rng.normal(0, swing, (2, 3)), 0) * [0.7, 0.7, 1] + [0, -1, 0]
    joint, end = root + np.cumsum(steps / np.linalg.norm(steps, axis=1, keepdims=True) * bone, 0)
    return curve([root, joint, joint, end], 8)


def person(p: Palette) -> list[Mesh]:
    """A person's meshes, in metres."""
    rng = p.rng
    skin = p.plain(p.hue(rng.uniform(0.04, 0.08), (0.25, 0.55), (0.35, 0.95)))
    hair = p.pattern("grain", 0.2, p.hue(0.08, (0.2, 0.7), (0.08, 0.6)))
    shirt, trousers, girth = p.any(0.5), p.any(0.6), rng.uniform(0.9, 1.3)
    parts = [
        cushion([0, 1.2, 0], [0.38 * girth, 0.6, 0.23 * girth], shirt, 0.6),
        cushion([0, 0.92, 0], [0.35 * girth, 0.28, 0.23 * girth], trousers, 0.7),
        tube([[0, 1.45, 0], [0, 1.58, 0.01]], 0.05, skin),
        cushion([0, 1.64, 0.02], [0.16, 0.23, 0.19], skin, 0.9),
        cushion([0, 1.63, 0.115], [0.03, 0.05, 0.04], skin),
        blob(rng, [0, 1.68, -0.025], [0.18, rng.uniform(0.17, 0.3), 0.19], hair),
    ]
    for side in (-1, 1):
        leg = _limb(rng, np.array([side * 0.09, 0.9, 0]), 0.44, 0.15)
        arm = _limb(rng, np.array([side * 0.21 * girth, 1.43, 0]), 0.29, rng.choice([0.25, 0.8]))
        parts += [
            cushion([side * 0.035, 1.66, 0.105], [0.03, 0.014, 0.015], hair),
            tube(leg, np.linspace(0.09, 0.05, 8) * girth, trousers, 10),
            cushion(leg[-1] + [0, 0.02, 0.05], [0.1, 0.09, 0.26], hair, 0.7),
            tube(arm[:4], np.linspace(0.06, 0.05, 4) * girth, shirt, 10),
            tube(arm[3:], np.linspace(0.047, 0.03, 5), skin if girth < 1.1 else shirt, 10),
            cushion(arm[-1], [0.07, 0.13, 0.07], skin),
        ]
    if rng.random() < 0.25:
        parts.append(lathe([rng.uniform(0.2, 0.6), 1.05], [0.3, 0.17], shirt))
    return parts


def animal(p: Palette) -> list[Mesh]:
    """A four-legged one, about a metre long."""
    rng = p.rng
    fur = (
        p.pattern("noise", 0.4, p.hue(0.08, (0, 0.7), (0.15, 0.9)))
        if rng.random() < 0.7
        else p.any(0.6)
    )
    height, girth = rng.uniform(0.3, 0.8), rng.uniform(0.28, 0.5)
    head = np.array([rng.normal(0, 0.1), height + rng.uniform(0, 0.5), 0.62])
    tail = curve(np.cumsum([[0, height, -0.4], *rng.normal([0, 0, -0.15], 0.15, (3, 3))], 0), 8)
    parts = [
        blob(rng, [0, height, 0], [girth, girth, 0.95], fur),
        tube([[0, height, 0.3], head], [girth * 0.35, 0.08], fur),
        cushion(head, [0.22, 0.22, 0.26], fur),
        cushion(head + [0, -0.04, 0.13], [0.11, 0.1, 0.2], fur),
        tube(tail, np.linspace(0.04, 0.012, 8), fur),
    ]
    for side in (-1, 1):
        parts.append(cushion(head + [side * 0.08, 0.13, -0.03], [0.07, 0.15, 0.03], fur))
        for z in (-0.3, 0.3):
            leg = _limb(rng, np.array([side * girth * 0.28, height, z]), height / 2, 0.2)
            parts.append(tube(leg, np.linspace(0.08, 0.03, 8), fur))
    return parts


def shrub(p: Palette) -> list[Mesh]:
    """Long blades from one root, or stems with leaves and flowers; about a metre tall."""
    rng, green = p.rng, p.foliage()
    if rng.random() < 0.4:
        reach = rng.normal([0, 0.85, 0], [0.35, 0.2, 0.35], (rng.integers(8, 40), 3))
        return [
            leaves(
                rng,
                reach * [0.1, 0, 0.1],
                reach,
                rng.uniform(0.02, 0.09),
                green,
                rng.uniform(0, 0.5),
            )
        ]
    parts, size, petals = [], rng.uniform(0.05, 0.15), p.plain() if rng.random() < 0.4 else None
    for _ in range(rng.integers(3, 9)):
        tip = rng.normal([0, 0.8, 0], [0.25, 0.2, 0.25])
        stem = curve([[0, 0, 0], tip * [0.2, 0.7, 0.2], tip], 10)
        roots = stem[rng.integers(3, 10, rng.integers(5, 22))]
        parts.append(tube(stem, 0.007, green, 5))
        parts.append(
            leaves(rng, roots, rng.normal(0, size, roots.shape), rng.uniform(0.15, 0.35), green)
        )
        if petals is not None:
            parts.append(
                leaves(rng, np.tile(tip, (12, 1)), rng.normal(0, 0.055, (12, 3)), 0.35, petals)
            )
    return parts


def pot_plant(p: Palette) -> list[Mesh]:
    """A pot plant's meshes, in metres."""
    pot = lathe([0, 0.25, 0.25, 0.2], [0.11, 0.16, 0.14, 0.01], p.any(0.4))
    return [pot, *shrub(p)]


def tree(p: Palette) -> list[Mesh]:
    """A tree's meshes, in metres."""
    rng = p.rng
    bark = p.pattern("grain", 1, p.hue(0.08, (0.1, 0.5), (0.2, 0.55)))
    green, height = p.foliage(1.5), rng.uniform(3, 9)
    trunk = curve([[0, 0, 0], *rng.normal([[0, height / 2, 0], [0, height, 0]], 0.3)], 10)
    parts, bare = [tube(trunk, np.linspace(height * 0.035, 0.03, 10), bark)], rng.random() < 0.15
    for root in trunk[rng.integers(3, 10, rng.integers(6, 13))]:
        tip = root + rng.normal([0, 0.12, 0], [0.17, 0.06, 0.17]) * height
        bough = curve([root, (root + tip) / 2 + rng.normal(0, 0.25, 3), tip], 6)
        parts.append(tube(bough, np.linspace(height * 0.014, 0.015, 6), bark, 5))
        if not bare:
            roots = rng.normal(tip, height * 0.06, (130, 3))
            parts.append(leaves(rng, roots, rng.normal(0, height * 0.028, roots.shape), 0.3, green))
            parts.append(blob(rng, tip, height * 0.15, green))
    return parts
