"""Stand things with exact outlines in model-labelled photos.

python recipes/overlay.py data/labelled data/overlaid

They are rendered poles, wires, fences and plants, and real subjects cut out of the other photos.
So sharp and thin things are learned against real backgrounds, at little cost. Some skies are made
dark, since few of the photos show a night. Others give way to another photo.
"""

import argparse
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from backdrop import before_backdrop
from label import pair_rows, write_pair

from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.data.pair import Pair
from crispdepth.data.scenes.materials import Palette, to_light
from crispdepth.data.scenes.outdoors import add_thin_things
from crispdepth.data.scenes.render import camera_rays
from crispdepth.data.scenes.scene import Scene, camera
from crispdepth.data.scenes.shading import pools_of_light, shade
from crispdepth.data.scenes.tracing import Tracer
from crispdepth.depth import Depth
from crispdepth.metrics.boundary import widened

LAYERS, SIDE, NIGHTS, BACKDROPS, TRIES = 600, 416, 0.3, 0.2, 10


class Layer(NamedTuple):
    light: np.ndarray
    """H×W×3 linear light, carried a little past the outline."""
    cover: np.ndarray
    disparity: np.ndarray
    """Its median is 1, and it is 0 where the pixel's centre is not covered."""


def carried_out(light: np.ndarray, inside: np.ndarray) -> np.ndarray:
    weight = inside.astype(np.float32)[..., None]
    total, share = (cv2.GaussianBlur(plane, (7, 7), 1) for plane in (light * weight, weight))
    return np.where(inside[..., None], light, total / (share[..., None] + 1e-6))


@cache
def rendered_layer(number: int, textures: tuple[Path, ...]) -> Layer:
    rng, size = np.random.default_rng([7, number]), (SIDE, SIDE)
    palette, sun = Palette(rng, textures), rng.normal([0, 1, 0.5], 0.5) * 1e4
    scene = Scene(np.array([0, 1.2, 0]), camera(rng, 0.2, 0.05), 1.0, sun, 0.5)
    add_thin_things(palette, scene, int(rng.integers(1, 4)))
    tracer, focal, grid = Tracer(scene), SIDE * rng.uniform(0.8, 1.3), np.indices(size)
    rays = camera_rays(scene, *grid, size, focal)
    hits = tracer.first_hits(scene.eye, rays.reshape(-1, 3))
    inside = (hits.part >= 0).reshape(size)
    if not 0.003 < inside.mean() < 0.4:
        return rendered_layer(number + 1000, textures)
    rows, columns = np.nonzero(cv2.dilate(inside.view(np.uint8), np.ones((3, 3))))
    cover = np.zeros(size, np.float32)
    for down, across in (np.indices((3, 3)).reshape(2, -1).T - 1) / 3:
        through = camera_rays(scene, rows + down, columns + across, size, focal)
        cover[rows, columns] += (tracer.parts_hit(scene.eye, through) >= 0) / 9
    light = carried_out(shade(scene, palette, tracer, rays, hits), inside)
    disparity = inside / hits.distance.reshape(size)
    disparity = (disparity / np.median(disparity[inside])) ** 0.6
    return Layer(light * 0.4, cover, disparity.astype(np.float32))


def cut_out(pair: Pair, size: tuple[int, int], rng: np.random.Generator) -> Layer | None:
    """A subject with its own labelled shape. If the frame cut it off, it is left out."""
    photo, depth = pair.read()
    mask = pair.read_saliency(depth.values.shape) > 0.5
    core = cv2.erode(mask.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    known = (core & depth.valid).astype(np.float32)
    if known.sum() < 1000 or mask[0].any() or mask[:, [0, -1]].any():
        return None
    values = np.nan_to_num(depth.inverse) / np.median(depth.inverse[known > 0])
    total, share = (cv2.GaussianBlur(plane, (0, 0), 5) for plane in (values * known, known))
    shape = ((total + 1e-3) / (share + 1e-3)).clip(0.8, 1.25) ** 0.5
    left, top, columns, rows = cv2.boundingRect(mask.view(np.uint8))
    zoom = min(1.1, min(size) * rng.uniform(0.4, 0.95) / max(rows, columns))
    foot = size[1] * (1.01 if mask[-3:].any() else rng.uniform(0.75, 1.05))
    x = size[0] * rng.uniform(0.15, 0.85) - zoom * (left + columns / 2)
    move = np.array([[zoom, 0, x], [0, zoom, foot - zoom * (top + rows)]])
    trimmed = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.2)
    cover = ((cv2.warpAffine(trimmed, move, size) - 0.7) * 3 * zoom + 0.5).clip(0, 1)
    light = cv2.warpAffine(carried_out(to_light(photo.pixels), trimmed > 0.75), move, size)
    return Layer(light, cover, cv2.warpAffine(shape, move, size) * (cover > 0.5))


def placed(layer: Layer, size: tuple[int, int], rng: np.random.Generator) -> Layer:
    """Flipped, shifted by whole pixels and tinted."""
    across = rng.choice([-1, 1])
    x, y = np.rint(np.subtract(size, SIDE) * rng.random(2))
    move = np.array([[across, 0, x + (SIDE - 1) * (across < 0)], [0, 1, y]], float)
    light, cover, disparity = (
        cv2.warpAffine(plane, move, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        for plane in layer
    )
    return Layer(light * rng.lognormal(0, 0.15, 3).astype(np.float32), cover, disparity)


def stand(
    layer: Layer, light: np.ndarray, label: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a layer before nearly all that it covers, and return where it shows."""
    inside = layer.disparity > 0
    behind = cv2.dilate(np.nan_to_num(label), np.ones((7, 7), np.uint8))
    if not inside.any():
        return inside
    base = max(np.quantile((behind / layer.disparity.clip(0.1))[inside], 0.93), np.median(behind))
    disparity = layer.disparity * np.float32(base * rng.uniform(1, 1.25))
    is_before = cv2.dilate(disparity, np.ones((3, 3), np.uint8)) > np.where(
        np.isnan(label), behind, label
    )
    exposure = np.float32((light[::8, ::8].mean() / 0.2) ** 0.6 * rng.lognormal(0, 0.25))
    soften = rng.uniform(0.3, 0.7)
    cover = cv2.GaussianBlur(layer.cover * is_before, (5, 5), soften)
    light += cover[..., None] * (cv2.GaussianBlur(layer.light, (5, 5), soften) * exposure - light)
    shows = inside & is_before
    label[shows] = disparity[shows]
    return shows


def at_night(light: np.ndarray, sky: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The dark reaches just past the sky, whose light is mixed into the pixels along it."""
    share = cv2.GaussianBlur(widened(sky, 1).astype(np.float32), (0, 0), 0.7)[..., None]
    lamps = (0.1 + pools_of_light(rng, sky.shape)) * rng.lognormal([0.1, 0, -0.3], 0.15)
    dark = rng.uniform(0, 0.2) ** 2 * rng.lognormal(0, 0.2, 3)
    return (light * lamps ** (1 - share) * (dark + 1e-3) ** share).astype(np.float32)


def background(
    pair: Pair, scenery: list[Pair], rng: np.random.Generator
) -> tuple[np.ndarray, Depth]:
    """The pair's light and depth, or at times one piece of `scenery` before another."""
    if scenery and rng.random() < BACKDROPS:
        for first, second in rng.integers(len(scenery), size=(TRIES, 2)):
            if joined := before_backdrop(scenery[first], scenery[second], rng):
                return joined
    photo, depth = pair.read()
    return to_light(photo.pixels), depth


def main(labelled: Path, output: Path, count: int, seed: int) -> None:
    """A rerun keeps the pairs that are there."""
    output.mkdir(parents=True, exist_ok=True)
    pairs = list(read_manifest(labelled / "pairs.csv"))
    subjects, textures = [p for p in pairs if p.saliency], tuple(p.image for p in pairs[:200])
    scenery = [pair for pair in pairs if pair.kind == "relative"]
    for number, pair in enumerate(pairs[:count]):
        stem = output / f"{pair.image.stem}_{seed}"
        if Path(f"{stem}_depth.png").exists():
            continue
        rng = np.random.default_rng([seed, number])
        light, depth = background(pair, scenery, rng)
        label, sky, size, layers = depth.inverse, depth.sky, depth.values.shape[::-1], []
        if sky.mean() > 0.03 and rng.random() < NIGHTS:
            light = at_night(light, sky, rng)
        for index in rng.integers(len(subjects), size=rng.integers(3)):
            layers.append(cut_out(subjects[index], size, rng))
        if not any(layers) or rng.random() < 0.7:
            thin = rendered_layer(LAYERS * seed + int(rng.integers(LAYERS)), textures)
            layers.append(placed(thin, size, rng))
        for layer in filter(None, layers):
            sky &= ~stand(layer, light, label, rng)
        pixels = np.rint(255 * light.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)
        write_pair(stem, pixels, Depth(depth.values_of(label), depth.kind, sky=sky), None)
    write_manifest(output / "pairs.csv", pair_rows(output))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labelled", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=10**9)
    parser.add_argument("--seed", type=int, default=0, help="Each seed adds other pairs.")
    main(**vars(parser.parse_args()))
