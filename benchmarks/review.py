"""Draw sheets to judge by eye: each photo, its depth, shaded normals, bokeh, and cloud from aside.

python benchmarks/review.py sheets photos/*.jpg --model general
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from everyday import downsampled
from PIL import Image

from crispdepth import effects, load
from crispdepth.io.clouds import Cloud
from crispdepth.io.encodings import normalise
from crispdepth.io.photo import read_photo
from crispdepth.io.preview import colourise, display_range, shade
from crispdepth.models.base import Model

SIDE, PANEL, ROWS, COLUMNS = 1200, 250, 7, 2
TURN = np.radians([12, 25, 0])
"""The cloud's rotation vector."""


def from_aside(cloud: Cloud, shape: tuple[int, ...]) -> np.ndarray:
    """Turned about its median distance, on grey."""
    centre = np.array([0, 0, np.median(cloud.points[:, 2])])
    x, y, z = ((cloud.points - centre) @ cv2.Rodrigues(TURN)[0].T + 1.3 * centre).T
    scale = 0.8 * max(shape) / np.maximum(-z, 1e-9)
    rows, columns = shape[0] / 2 - y * scale, shape[1] / 2 + x * scale
    seen = np.flatnonzero((rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1]))
    seen = seen[np.argsort(z[seen])]
    picture = np.full((*shape[:2], 3), 90, np.uint8)
    picture[rows[seen].astype(int), columns[seen].astype(int)] = cloud.colours[seen]
    return picture


def panels(model: Model, path: Path) -> np.ndarray:
    pixels = read_photo(path).pixels
    pixels = downsampled(pixels, min(SIDE, max(pixels.shape)))
    depth, photo = model.predict(pixels), downsampled(pixels, PANEL)
    pictures = [
        photo,
        colourise(normalise(depth.inverse, *display_range(depth.inverse))),
        shade(depth.normals),
        effects.bokeh(pixels, depth),
        from_aside(effects.point_cloud(pixels, depth), photo.shape),
    ]
    padding = (0, PANEL - photo.shape[0]), (0, PANEL - photo.shape[1]), (0, 0)
    return np.hstack([np.pad(downsampled(picture, PANEL), padding) for picture in pictures])


def main(output: Path, photos: list[Path], model: str) -> None:
    output.mkdir(parents=True, exist_ok=True)
    loaded, count = load(model), ROWS * COLUMNS
    for first in range(0, len(photos), count):
        rows = [panels(loaded, path) for path in photos[first : first + count]]
        rows += [np.zeros_like(rows[0])] * (count - len(rows))
        sheet = np.hstack([np.vstack(rows[row : row + ROWS]) for row in range(0, count, ROWS)])
        Image.fromarray(sheet).save(output / f"{first:03}.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--model", default="general")
    main(**vars(parser.parse_args()))
