"""Made things. Each stands on y = 0 about the origin and faces +z."""

from dataclasses import replace

import numpy as np

from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.meshes import (
    Mesh,
    blob,
    box,
    curve,
    cushion,
    lathe,
    place,
    sheets,
    tube,
    waves,
)

_FEET = [(-1, -1), (-1, 1), (1, -1), (1, 1)]


def vessel(p: Palette) -> list[Mesh]:
    """A cup, bottle, vase or bowl of unit height."""
    rng = p.rng
    width, material = rng.uniform(0.15, 0.55), p.any(1)
    if rng.random() < 0.35:
        profile = np.array([[0, 1], [0.02, 1], [0.98, rng.uniform(0.9, 1.4)]])
    else:
        profile = curve(np.column_stack([np.linspace(0, 1, 5), rng.uniform(0.1, 1.5, 5)]))
    lip = profile[-1, 1]
    profile = np.vstack([profile, [[1, lip], [1, lip * 0.88], [rng.choice([0.4, 1]), 0.01]]])
    parts = [lathe(profile[:, 0], profile[:, 1] * width, material)]
    if rng.random() < 0.3:
        grip = [
            [width / 2, 0.85, 0],
            [width + 0.5, 0.9, 0],
            [width + 0.5, 0.2, 0],
            [width / 2, 0.2, 0],
        ]
        parts.append(tube(curve(grip), 0.035, material))
    return parts


def trinket(p: Palette) -> list[Mesh]:
    """Any small thing, about one unit tall."""
    rng = p.rng
    size, draw = np.array([rng.uniform(0.3, 1.3), 1, rng.uniform(0.15, 1)]), rng.random()
    if draw < 0.27:
        return vessel(p)
    if draw < 0.5:
        return [box([0, 0.5, 0], size, p.any(1))]
    if draw < 0.62:
        return [cushion([0, 0.5, 0], size + 0.1, p.any(1), rng.uniform(0.25, 1))]
    if draw < 0.74:
        return [blob(rng, [0, 0.42, 0], size + 0.2, p.any(1))]
    if draw < 0.82:  # a stack of books
        return [
            part
            for log_depth in range(rng.integers(2, 6))
            for part in place(
                [box([0, 0.08, 0], [rng.uniform(0.7, 1.1), 0.16, 0.7], p.any(0.8))],
                [0, log_depth * 0.16, 0],
                rng.normal(0, 0.3),
            )
        ]
    if draw < 0.88:  # a cone or pyramid
        return [lathe([0, 0.01, 1], [0.35, 0.35, 0.01], p.any(1), int(rng.choice([3, 4, 24])))]
    material = p.any(1)  # sticks in a pot
    tips = rng.normal([0, 1.2, 0], 0.25, (rng.integers(2, 7), 3))
    sticks = [tube([[0, 0.1, 0], tip], rng.uniform(0.012, 0.04), p.plain()) for tip in tips]
    return [lathe([0, 0.5], [0.2, 0.25], material), *sticks]


def _legs(p: Palette, width: float, length: float, height: float) -> list[Mesh]:
    rng = p.rng
    material, radius = p.wood() if rng.random() < 0.5 else p.plain(), rng.uniform(0.01, 0.035)
    if rng.random() < 0.2:
        spokes = [[0.3 * np.cos(a), 0.03, 0.3 * np.sin(a)] for a in np.arange(5) * 1.257]
        ends = [[0, height, 0], *spokes]
        return [tube([[0, 0.1, 0], end], 0.025, material) for end in ends]
    splay, sides = rng.uniform(1, 1.15), int(rng.choice([4, 8]))
    tops = [np.array([x * (width / 2 - 0.04), height, z * (length / 2 - 0.04)]) for x, z in _FEET]
    parts = [tube([top, top * [splay, 0, splay]], radius, material, sides) for top in tops]
    if rng.random() < 0.4:
        low = [top * [1, 0.35, 1] for top in tops]
        parts += [
            tube([low[a], low[b]], radius * 0.7, material) for a, b in ((0, 1), (2, 3), (0, 2))
        ]
    return parts


def scatter(
    p: Palette, count: int, width: float, length: float, y: float, size: float
) -> list[Mesh]:
    """Trinkets on a level surface."""
    rng, parts = p.rng, []
    for _ in range(count):
        index = [rng.uniform(-0.42, 0.42) * width, y, rng.uniform(-0.4, 0.4) * length]
        parts += place(trinket(p), index, rng.uniform(0, 7), size=size * rng.uniform(0.4, 1))
    return parts


def table(p: Palette) -> list[Mesh]:
    """A table's meshes, in metres."""
    rng = p.rng
    width, length, height = (
        rng.uniform(0.6, 1.9),
        rng.uniform(0.5, 1),
        rng.choice([0.45, 0.74, 0.76]),
    )
    top = box(
        [0, height - 0.02, 0], [width, 0.04, length], p.wood() if rng.random() < 0.5 else p.any(1)
    )
    things = scatter(p, int(rng.integers(0, 8)), width, length, height, 0.35)
    return [top, *_legs(p, width, length, height - 0.03), *things]


def chair(p: Palette) -> list[Mesh]:
    """A chair's meshes, in metres."""
    rng = p.rng
    material, top = p.any(0.5), rng.uniform(0.8, 1.1)
    parts = [cushion([0, 0.46, 0], [0.46, rng.uniform(0.04, 0.1), 0.46], material, 0.3)]
    parts += _legs(p, 0.44, 0.44, 0.45)
    for x in np.linspace(-0.2, 0.2, rng.integers(2, 7)):
        parts.append(tube([[x, 0.46, -0.2], [x, top - 0.03, -0.26]], 0.014, material))
    rest = rng.uniform(0.06, 0.45)
    parts.append(
        cushion([0, top - rest / 2, -0.25], [0.46, rest, 0.06], material, rng.uniform(0.2, 0.6))
    )
    if rng.random() < 0.3:
        for x in (-0.25, 0.25):
            arm = curve([[x, 0.7, -0.22], [x, 0.72, 0.3], [x, 0.45, 0.18]], 8)
            parts.append(tube(arm, 0.02, material))
    return parts


def sofa(p: Palette) -> list[Mesh]:
    """A sofa, an armchair or, with a long seat, a bed."""
    rng = p.rng
    seats, length, material = int(rng.integers(1, 4)), rng.choice([0.85, 0.9, 1.9]), p.any(0.8)
    width, soft = seats * 0.62, rng.uniform(0.2, 0.5)
    parts = [box([0, 0.2, 0], [width, 0.26, length], material)]
    for x in (np.arange(seats) - (seats - 1) / 2) * 0.62:
        parts.append(cushion([x, 0.4, 0.03], [0.64, 0.2, length], material, soft))
        parts.append(cushion([x, 0.62, 0.1 - length / 2], [0.66, 0.65, 0.26], material, soft))
        if rng.random() < 0.5:
            pillow = [cushion([0, 0, 0], [0.42, 0.4, 0.15], p.any(0.4), 0.55)]
            parts += place(pillow, [x, 0.66, 0.35 - length / 2], rng.normal(0, 0.4), -0.4)
    for side in (-1, 1) if length < 1 else ():
        parts.append(
            cushion([side * (width / 2 + 0.08), 0.35, 0], [0.2, 0.6, length], material, soft)
        )
    return parts


def shelf(p: Palette) -> list[Mesh]:
    """A shelf's meshes, in metres."""
    rng = p.rng
    width, levels, gap = rng.uniform(0.6, 1.6), int(rng.integers(2, 6)), rng.uniform(0.3, 0.45)
    material, height = p.wood() if rng.random() < 0.5 else p.plain(), levels * gap
    side = rng.choice([0.04, 0.36])
    parts = [
        box([x * width / 2, height / 2, z * (0.18 - side / 2)], [0.03, height, side], material)
        for x, z in (_FEET if side < 0.1 else _FEET[::2])
    ]
    for y in np.arange(levels + 1) * gap:
        parts.append(box([0, y + 0.015, 0], [width + 0.04, 0.03, 0.37], material))
        if rng.random() < 0.6:
            parts += scatter(p, int(rng.integers(1, 5)), width, 0.2, y + 0.03, gap * 0.8)
            continue
        for x in np.arange(0.05, width * rng.uniform(0.3, 0.95), 0.05):
            tall = gap * rng.uniform(0.5, 0.8)
            index = [x - width / 2, y + tall / 2, rng.normal(0.03, 0.015)]
            parts.append(box(index, [0.046, tall, 0.2], p.any(0.25)))
    return parts


def cabinet(p: Palette) -> list[Mesh]:
    """A cabinet's meshes, in metres."""
    rng = p.rng
    doors, height, material = int(rng.integers(1, 5)), rng.choice([0.6, 0.9, 0.9, 1.9]), p.any(1.2)
    width, rows, handle = doors * 0.48, int(rng.integers(1, 4)), p.plain()
    parts = [box([0, height / 2, 0], [width, height, 0.5], material)]
    parts.append(box([0, height + 0.015, 0.01], [width + 0.03, 0.03, 0.56], p.any(1)))
    for x in (np.arange(doors) - (doors - 1) / 2) * 0.48:
        for y in (np.arange(rows) + 0.5) * height / rows:
            parts.append(box([x, y, 0.26], [0.46, height / rows - 0.02, 0.02], material))
            parts.append(box([x, y, 0.29], [0.12, 0.015, 0.03], handle))
    if rng.random() < 0.3:  # a screen on top
        parts.append(box([0, height + 0.1, 0], [0.1, 0.2, 0.05], handle))
        parts.append(box([0, height + 0.4, 0.03], [0.75, 0.45, 0.04], p.any(0.8)))
    return parts + scatter(p, int(rng.integers(0, 6)), width, 0.5, height + 0.03, 0.35)


def lamp(p: Palette) -> list[Mesh]:
    """A lamp's meshes, in metres."""
    rng = p.rng
    material, head = p.plain(), np.array([rng.normal(0, 0.2), rng.uniform(1.1, 1.7), 0])
    shade = replace(p.plain(), glow=rng.choice([0, 0.7]))
    return [
        lathe([0, 0.03, 0.04], [0.15, 0.15, 0.01], material),
        tube(curve([[0, 0, 0], [0, head[1] + 0.2, 0], head]), 0.013, material),
        *place([lathe([-0.12, 0.15], [0.2, rng.uniform(0.05, 0.2)], shade)], head),
    ]


def drape(p: Palette, width: float, height: float) -> list[Mesh]:
    """Hanging cloth with folds."""
    x, y = np.meshgrid(np.linspace(-width / 2, width / 2, 70), np.linspace(height, 0, 30))
    folds = waves(p.rng, np.stack([x, y * p.rng.uniform(0.05, 0.6)], -1), 7 / width)
    return [
        sheets(np.stack([x, y, folds * width * p.rng.uniform(0.01, 0.04)], -1), p.any(width / 3))
    ]


def lattice(p: Palette, width: float | None = None) -> list[Mesh]:
    """A fence, railing, ladder or rack."""
    rng = p.rng
    width = rng.uniform(0.4, 2) if width is None else width
    height, material, gap = rng.uniform(0.7, 1.8), p.any(1), rng.uniform(0.12, 0.45)
    bar = gap * rng.uniform(0.1, 0.5)
    posts = np.arange(-width / 2, width / 2 + 0.01, gap)
    parts = [box([x, height / 2, 0], [bar, height, 0.03], material) for x in posts]
    for y in np.linspace(height * 0.95, 0.15, rng.integers(2, 6)):
        parts.append(box([0, y, 0.03], [width, rng.uniform(0.025, 0.07), 0.03], material))
    return parts


def pipes(p: Palette) -> list[Mesh]:
    """Pipes, hoses and cables."""
    rng, parts = p.rng, []
    for _ in range(rng.integers(1, 5)):
        radius, foot = 0.008 * 9 ** rng.random(), rng.normal(0, [0.4, 0, 0.2])
        if rng.random() < 0.5:
            path = curve(
                foot + np.cumsum(rng.normal([0, 0.3, 0], 0.5, (5, 3)), 0) * [1, 1, 0.5], 24
            )
        else:
            knee, run = foot + [0, rng.uniform(0.4, 2.2), 0], rng.normal(0, [1.5, 0, 0.5])
            path = np.vstack(
                [foot, curve([knee - [0, 0.15, 0], knee, knee + run * 0.1], 6), knee + run]
            )
        parts.append(tube(path, radius, p.plain(), 12))
    return parts


def bicycle(p: Palette) -> list[Mesh]:
    """A bicycle's meshes, in metres."""
    rng = p.rng
    paint, rubber, tyre = p.plain(), p.plain(np.full(3, 0.02)), rng.uniform(0.02, 0.07)
    turn = np.linspace(0, 2 * np.pi, 29)
    ring = 0.33 * np.stack([np.cos(turn), np.sin(turn), 0 * turn], -1)
    rear, front, crank = np.array([[-0.52, 0.35, 0], [0.52, 0.35, 0], [-0.08, 0.3, 0]])
    seat, head = np.array([[-0.22, 0.88, 0], [0.36, 0.95, 0]])
    parts = [cushion(seat + [0, 0.04, 0], [0.3, 0.07, 0.15], rubber)]
    for hub in (rear, front):
        parts.append(tube(hub + ring, tyre, rubber))
        parts += [tube([hub, hub + rim], tyre / 6, paint, 4) for rim in ring[:-1:4]]
    bars = [(rear, seat), (rear, crank), (crank, seat), (crank, head), (seat, head), (head, front)]
    bars.append((head + [0, 0.05, -0.28], head + [0, 0.05, 0.28]))
    parts += [tube(bar, 0.02, paint) for bar in bars]
    if tyre > 0.045:  # a motorcycle
        parts += [
            blob(rng, rng.normal([0, 0.6, 0], [0.2, 0.13, 0.04]), 0.32, p.plain()) for _ in range(6)
        ]
    return parts


def car(p: Palette) -> list[Mesh]:
    """A car's meshes, in metres."""
    rng = p.rng
    paint, tall = replace(p.plain(), gloss=1), rng.uniform(0.6, 1.1)
    dark = replace(p.plain(np.full(3, 0.02)), gloss=1)
    wheel = [lathe([-0.1, -0.1, 0.1, 0.1], [0.01, 0.33, 0.33, 0.01], dark)]
    return [
        cushion([0, 0.62, 0], [4.2, 0.75, 1.75], paint, 0.35),
        cushion([-0.3, 1.05, 0], [2.5, tall, 1.55], dark, 0.45),
        cushion([-0.3, 1.02 + tall / 2, 0], [1.8, 0.12, 1.3], paint, 0.45),
        *(
            part
            for x, z in _FEET
            for part in place(wheel, [x * 1.3, 0.33, z * 0.8], pitch=np.pi / 2)
        ),
    ]


def building(p: Palette, width: float) -> list[Mesh]:
    """Its front wall is at z = 0."""
    rng = p.rng
    floors, wall = int(rng.integers(1, 7)), p.pattern(str(rng.choice(["tiles", "noise"])), 3)
    wall = p.picture(width) if rng.random() < 0.2 else wall
    glass, trim, height = p.plain(p.colour() * 0.15), p.plain(), floors * 3 + 0.5
    parts = [box([0, height / 2, -4], [width, height, 8], wall)]
    for y in np.arange(floors) * 3 + 1.8:
        for x in np.arange(1.3 - width / 2, width / 2 - 0.8, 2.2):
            parts.append(box([x, y, 0], [1, 1.4, 0.04], glass))
            parts.append(box([x, y - 0.75, 0], [1.25, 0.1, 0.3], trim))
    if rng.random() < 0.5:
        roof = lathe(
            [0, 0.01, rng.uniform(1.5, 5)], [width * 0.75, width * 0.75, 0.01], p.any(3), 4
        )
        parts += place([roof], [0, height, -4], np.pi / 4)
    return parts


def post(p: Palette) -> list[Mesh]:
    """A street lamp or a sign."""
    rng = p.rng
    height, material = rng.uniform(2, 6), p.plain()
    stem = [
        [0, 0, 0],
        *curve([[0, height - 0.6, 0], [0, height, 0], [rng.uniform(0, 1), height, 0]], 6),
    ]
    head = cushion(stem[-1], rng.uniform([0.3, 0.2, 0.05], 0.8), p.any(0.6), rng.uniform(0.1, 1))
    return [tube(stem, rng.uniform(0.03, 0.09), material), head]
