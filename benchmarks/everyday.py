"""Compare models with a reference on everyday photos, and draw a contact sheet.

python benchmarks/everyday.py photos references general runs/other --sheet sheet.jpg

The references are disparity in the inferno colour map. Each has its photo's name up to the first
dot. They are model-labelled, so the figures measure agreement, not truth.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from agreement import HEADER, Agreement, agreement, edges_and_strays, fitted
from PIL import Image
from scipy.spatial import KDTree
from tables import show

from crispdepth import load
from crispdepth.effects.cloud import own_camera
from crispdepth.io.finding import photos_under
from crispdepth.io.photo import read_photo
from crispdepth.io.preview import colourise, shade
from crispdepth.normals import normals_from_depth

SIDE, PANEL = 1020, 510


def downsampled(values: np.ndarray, side: int = SIDE) -> np.ndarray:
    size = [round(length * side / max(values.shape[:2])) for length in values.shape[1::-1]]
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def with_references(photos: Path, references: Path) -> list[tuple[Path, Path]]:
    by_name = {path.name.split(".")[0]: path for path in photos_under(references)}
    return [(path, by_name[path.name.split(".")[0]]) for path in photos_under(photos)]


def read_reference(path: Path, side: int | None = SIDE) -> np.ndarray:
    """Its 1st to 99th percentile is 0 to 1."""
    packed = read_photo(path).pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    used = np.flatnonzero(np.bincount(packed.ravel()))
    palette = colourise(np.linspace(0, 1, 256)[None], cv2.COLORMAP_INFERNO)[0]
    codes = np.zeros(1 << 24, np.float32)
    codes[used] = KDTree(palette).query((used[:, None] >> [16, 8, 0]) & 255)[1]
    disparity = downsampled(codes[packed], side or max(packed.shape))
    low, high = np.percentile(disparity, [1, 99])
    return ((disparity - low) / (high - low)).astype(np.float32)


def with_strays(ours: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Stray edges are green."""
    picture = colourise(ours, cv2.COLORMAP_INFERNO)
    picture[edges_and_strays(ours, reference)[1]] = 0, 255, 0
    return picture


def main(photos: Path, references: Path, models: list[str], every: int, sheet: Path | None) -> None:
    loaded = {name: load(name) for name in models}
    scores, rows = defaultdict(list), []
    for path, reference_path in with_references(photos, references)[::every]:
        photo, reference = read_photo(path), read_reference(reference_path)
        panels = [downsampled(photo.pixels), colourise(reference, cv2.COLORMAP_INFERNO)]
        for name, model in loaded.items():
            depth = model.predict(photo)
            inverse = downsampled(depth.inverse)
            ours = fitted(inverse, reference)
            scores[name].append(agreement(ours, reference))
            camera = own_camera(photo, depth).scaled(*np.divide(ours.shape, depth.values.shape))
            panels += [with_strays(ours, reference), shade(normals_from_depth(1 / inverse, camera))]
        cells = [downsampled(panel, PANEL) for panel in panels]
        padding = (0, 0), (0, PANEL - cells[0].shape[1]), (0, 0)
        rows.append(np.hstack([np.pad(cell, padding) for cell in cells]))
    means = {name: Agreement(*np.nanmean(rows, 0)).cells() for name, rows in scores.items()}
    show(f"{len(rows)} everyday photos", HEADER, means)
    if sheet is not None:
        Image.fromarray(np.vstack(rows)).save(sheet, quality=92)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--every", type=int, default=1, help="Take every so-manyth photo.")
    parser.add_argument("--sheet", type=Path)
    main(**vars(parser.parse_args()))
