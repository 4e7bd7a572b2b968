"""Bokeh against a ray-traced lens, and clouds against the depth that they came from.

python benchmarks/effects.py middlebury/test.csv
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import trimesh
from skimage import data
from tables import show
from two_layers import TwoLayers

from crispdepth import Camera, effects
from crispdepth.data.manifest import read_manifest
from crispdepth.io.light import to_codes, to_linear

SIZE, RADIUS = (500, 400), 12


def weighted_blur(scene: TwoLayers, is_subject_sharp: bool, radius: float) -> np.ndarray:
    """The usual way: a blurred copy, mixed in by depth. It too has a disc, and linear light."""
    disc = (radius + 0.5 - np.hypot(*np.ogrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1])).clip(
        0, 1
    )
    light = to_linear(scene.view())
    is_sharp = (scene.distance < 0) == is_subject_sharp
    return to_codes(
        np.where(is_sharp[..., None], light, cv2.filter2D(light, -1, disc / disc.sum()))
    )


def lens_blur(scene: TwoLayers, is_subject_sharp: bool, radius: float) -> np.ndarray:
    focus = (SIZE[0] // 2, SIZE[1] // 2) if is_subject_sharp else (0, 0)
    return effects.bokeh(scene.view(), scene.depth, focus, 100 * radius / SIZE[0])


def bokeh() -> None:
    """A leak is how much a pixel 3 px or more outside changes when the subject turns from black to
    white."""
    person, back = (cv2.resize(photo, SIZE) for photo in (data.astronaut(), data.coffee()))
    scene, rows = TwoLayers(person, back), {}
    dark, bright = (TwoLayers(np.full_like(person, grey), back) for grey in (0, 255))
    band = np.abs(scene.distance) < RADIUS
    for name, blur in (("Depth-weighted blur", weighted_blur), ("`bokeh`", lens_blur)):
        leak = to_linear(blur(bright, True, RADIUS)) - to_linear(blur(dark, True, RADIUS))
        errors = [
            np.abs(np.int16(blur(scene, is_sharp, RADIUS)) - scene.through_lens(RADIUS, is_sharp))[
                band
            ].mean()
            for is_sharp in (True, False)
        ]
        rows[name] = [f"{100 * np.abs(leak[scene.distance >= 3]).max():.1f}%", *np.round(errors, 1)]
    show("Bokeh", ["Worst leak", "Error, subject sharp", "Error, background sharp"], rows)


def clouds(manifest: Path) -> None:
    misses, ratios = [], []
    for pair in read_manifest(manifest, "test"):
        photo, depth = pair.read()
        camera, (rows, columns) = depth.camera or Camera(1000), depth.values.shape
        cx = (columns - 1) / 2 if camera.cx is None else camera.cx
        cy = (rows - 1) / 2 if camera.cy is None else camera.cy
        for name in ("a.ply", "a.glb"):
            with tempfile.TemporaryDirectory() as folder:
                effects.point_cloud(photo, depth, camera).save(path := Path(folder, name))
                x, y, z = next(iter(trimesh.load_scene(path).geometry.values())).vertices.T
                seen = [cy + camera.fy * y / z, cx - camera.fx * x / z]
                misses.append(np.abs(np.subtract(seen, np.nonzero(depth.valid))).max())
                effects.point_cloud(photo, depth, camera, mesh=True).save(path)
                corners = -trimesh.load_mesh(path, process=False).triangles[..., 2]
                ratios.append((corners.max(1) / corners.min(1)).max())
    print(f"\nClouds reproject within {max(misses):.1g} px; no face spans {max(ratios) - 1:.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    manifest = parser.parse_args().manifest
    bokeh()
    clouds(manifest)
