"""Made things that depth models get wrong: pictures, wires and openings. Each faces +z."""

from dataclasses import replace

import numpy as np

from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import Mesh, box, curve, cushion, lathe, place, sheets, tube


def panel(p: Palette, width: float, height: float) -> list[Mesh]:
    """A picture about the origin. Some glow, and some have a frame."""
    rng = p.rng
    face = replace(p.picture(max(width, height)), glow=rng.uniform(0.3, 1) * (rng.random() < 0.3))
    rim = max(width, height) * rng.uniform(0, 0.12) * rng.integers(2)
    return [
        box([0, 0, 0], [width, height, 0.03], face),
        box([0, 0, 0], [width + rim, height + rim, 0.02], p.plain()),
    ]


def sign(p: Palette) -> list[Mesh]:
    """A banner or a board on legs."""
    width, height, low = p.rng.uniform([0.5, 0.7, 0.05], [1.6, 1.7, 0.9])
    legs = [tube([[x, 0, -0.03], [x, low, -0.03]], 0.02, p.plain()) for x in (-0.2, 0.2)]
    return [*place(panel(p, width, height), [0, low + height / 2, 0]), *legs]


def stand(p: Palette) -> list[Mesh]:
    """A tripod, with something on it."""
    rng, metal = p.rng, p.plain()
    hub, top, radius = rng.uniform([0.3, 1, 0.006], [1, 1.6, 0.018])
    feet = [[0.4 * np.cos(angle), 0, 0.4 * np.sin(angle)] for angle in np.arange(3) * 2.094]
    parts = [tube([[0, hub, 0], end], radius, metal) for end in [*feet, [0, top, 0]]]
    size = rng.uniform([0.08, 0.08, 0.02], [0.5, 0.4, 0.2])
    return [*parts, cushion([0, top, 0], size, p.any(0.4), rng.uniform(0.1, 1))]


def pendant(p: Palette, ceiling: float) -> list[Mesh]:
    """A lamp or a sign that hangs on a cord."""
    rng = p.rng
    low = max(1.8, ceiling - rng.uniform(0.4, 1.5))
    shade = lathe([-0.2, 0.05], [rng.uniform(0.1, 0.35), 0.04], replace(p.plain(), glow=0.5))
    thing = [shade] if rng.random() < 0.6 else panel(p, rng.uniform(0.6, 1.6), 0.4)
    return [tube([[0, low, 0], [0, ceiling, 0]], 0.008, p.plain()), *place(thing, [0, low, 0])]


def netting(p: Palette) -> list[Mesh]:
    """A wire fence or a cage's side, with square or slanting meshes."""
    rng, wire = p.rng, p.plain()
    width, height, gap = rng.uniform([0.6, 0.7, 0.07], [2.2, 1.8, 0.25])
    radius, lean = gap * rng.uniform(0.03, 0.08), rng.integers(2) * height / 2
    parts = [tube([[x, 0, 0], [x, height, 0]], 0.02, wire) for x in (-width / 2, width / 2)]
    for x in np.arange(-width / 2, width / 2 - lean, gap):
        parts += [
            tube([[x + low, 0, 0], [x + lean - low, height, 0]], radius, wire, 4)
            for low in {0, lean}
        ]
    for y in np.linspace(0, height, 2 if lean else round(height / gap)):
        parts.append(tube([[-width / 2, y, 0], [width / 2, y, 0]], radius, wire, 4))
    return parts


def cables(p: Palette) -> list[Mesh]:
    """Two poles, with lines that sag between them."""
    rng, dark = p.rng, p.plain(np.full(3, 0.03))
    half, height, sag, radius = rng.uniform([3, 3, 0.3, 0.012], [9, 6, 2, 0.035])
    parts = [tube([[x, 0, 0], [x, height, 0]], 0.09, p.wood()) for x in (-half, half)]
    for y in height - np.arange(rng.integers(1, 5)) * rng.uniform(0.2, 0.5):
        parts.append(tube(curve([[-half, y, 0], [0, y - sag, 0], [half, y, 0]]), radius, dark, 5))
    return parts


def arch(p: Palette) -> list[Mesh]:
    """A gate of stone, or a natural bridge."""
    rng, stone = p.rng, p.pattern(str(p.rng.choice(["tiles", "noise"])), 2)
    half, height, radius = rng.uniform([1, 3, 0.25], [3, 6, 0.9])
    path = curve([[-half, -1, 0], [-half, height, 0], [half, height, 0], [half, -1, 0]], 20)
    rough = rng.lognormal(0, 0.12 * rng.integers(2), 20)
    return [tube(path, radius * rough, stone, int(rng.choice([4, 10])))]


def paint(p: Palette, reach: float) -> list[Mesh]:
    """Lines, stripes and pictures on the ground within `reach` of the origin, with no height."""
    rng, parts = p.rng, []
    for layer in range(1, rng.integers(1, 7)):
        ink = p.plain(np.full(3, 0.85) if rng.random() < 0.5 else None)
        width, length = reach * rng.uniform([0.01, 0.3], [0.07, 3])
        count, lift = int(rng.choice([1, 1, 2, 7])), layer * reach * 2e-5
        if rng.random() < 0.35:
            width, length = reach * rng.uniform(0.2, 0.8, 2)
            ink, count = p.any(length), 1
        corners = np.array([[[x, lift, z] for x in (0, width)] for z in (-length / 2, length / 2)])
        marks = [sheets(corners + [2 * width * index, 0, 0], ink) for index in range(count)]
        parts += place(marks, rng.uniform(-1, 1, 3) * [reach, 0, reach] / 2, rng.normal(0, 0.8))
    return parts


def pole(p: Palette) -> list[Mesh]:
    """A mast, a stake or a bare stem, which may lean."""
    rng = p.rng
    height, radius = rng.uniform(1.2, 6), 0.012 * 6 ** rng.random()
    path = curve(
        [[0, 0, 0], *rng.normal(np.outer([0.5, 1], [0, 1, 0]), 0.06 * rng.random()) * height]
    )
    return [tube(path, radius, p.any(0.5))]


def wires(p: Palette) -> list[Mesh]:
    """A bundle of lines overhead, whose ends are out of sight."""
    rng, parts = p.rng, []
    skin = p.plain(np.full(3, 0.03) if rng.random() < 0.6 else None)
    ends = rng.normal(np.array([[-9, 2.6, 0], [0, 1.8, 0], [9, 2.6, 0]]), [0, 0.8, 0.5])
    for _ in range(rng.integers(1, 7)):
        path = curve(rng.normal(ends, [0, 0.35, 0.1]), 32)
        parts.append(tube(path, rng.uniform(0.008, 0.022), skin, 5))
    return parts
