"""Write the real-photo manifests and folders that the recipes train on.

python recipes/prepare.py NYU_TRAIN.csv MIDDLEBURY_TRAIN.csv ReDWeb_V1 data
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from crispdepth.camera import Camera
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.depth import Depth
from crispdepth.io.finding import photos_under

MIDDLEBURY_HELD = ("aloe", "books", "dolls", "lampshade", "midd", "reindeer")
MIDDLEBURY_OFFSET = 250
"""The third-size disparity files leave out an offset of about this much."""
MIDDLEBURY_FOCAL = 3740 / 3
CORNERS = {"top": np.s_[:352, :416], "bottom": np.s_[-352:, -416:]}
"""22×26 tokens at 16 px each, so that exact labels are not resampled."""


def save(array: np.ndarray, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, compress_level=1)
    return path


def nyu(manifest: Path, output: Path) -> None:
    """Runs of 15 photos are held back, since neighbours in the list show the same room."""
    measured = np.zeros((480, 640), bool)
    measured[45:471, 41:601] = True
    mask = save(measured, output / "nyu_mask.png")
    parts: dict[str, list[dict[str, object]]] = {"nyu": [], "nyu_held": []}
    for number, pair in enumerate(sorted(read_manifest(manifest), key=lambda row: row.image)):
        row = {**pair.columns, **pair.files, "mask": mask}
        parts["nyu_held" if number // 15 % 13 == 6 else "nyu"].append(row)
    parts["nyu_all"] = parts["nyu"] + parts["nyu_held"]
    for name, rows in parts.items():
        write_manifest(output / f"{name}.csv", rows)


def without_rounding(codes: np.ndarray) -> np.ndarray:
    """Whole codes draw terraces on every slope. Each value moves by less than one."""
    smooth = np.nan_to_num(codes, nan=-1e3)
    for _ in range(3):
        smooth = cv2.bilateralFilter(smooth, 9, 1.5, 3)
    return np.clip(smooth, codes - 0.9, codes + 0.9)


def middlebury(manifest: Path, output: Path) -> None:
    parts: dict[str, list[dict[str, object]]] = defaultdict(list)
    for pair in read_manifest(manifest):
        photo, disparity = pair.read()
        pixels, depth = photo.pixels, 1 / (without_rounding(disparity.values) + MIDDLEBURY_OFFSET)
        is_held = pair.image.stem.startswith(MIDDLEBURY_HELD)
        for number, picture in enumerate([pixels] if is_held else [pixels, pixels[..., ::-1]]):
            image = save(picture, output / "middlebury" / f"{pair.image.stem}_{number}.png")
            Depth(depth, "relative", Camera(MIDDLEBURY_FOCAL)).save(image.with_suffix(".exr"))
            row = {"image": image, "depth": image.with_suffix(".exr"), "kind": "relative"}
            parts["middlebury_held" if is_held else "middlebury_whole"].append(row)
            for name, corner in {} if is_held else CORNERS.items():
                part = save(picture[corner], image.with_stem(f"{image.stem}_{name}"))
                Depth(depth[corner], "relative").save(part.with_suffix(".exr"))
                parts["middlebury"].append(row | {"image": part, "depth": part.with_suffix(".exr")})
    for name, rows in parts.items():
        write_manifest(output / f"{name}.csv", rows)


def unlabelled(nyu: Path, web: Path, output: Path) -> None:
    """Sixty photos, from which ECFNet's modules learn."""
    output.mkdir(exist_ok=True)
    for manifest in (nyu, web):
        pairs = read_manifest(manifest)
        for pair in pairs[:: len(pairs) // 30][:30]:
            shutil.copy(pair.image, output)


def redweb(folder: Path, output: Path) -> None:
    """Its files are white where far, and pure white in the sky. Small photos are left out,
    and so are the few whose depth has another size."""
    rows = []
    for image in photos_under(folder / "Imgs"):
        with Image.open(folder / "RDs" / f"{image.stem}.png") as file:
            farness = np.asarray(file.convert("L"))
        with Image.open(image) as file:
            fits = file.size == farness.shape[::-1]
        if fits and min(farness.shape) >= 280:
            sky = (farness == 255) & (np.mean(farness == 255) >= 0.015)
            rows.append(
                {
                    "image": image,
                    "depth": save(255 - farness, output / "redweb" / f"{image.stem}.png"),
                    "kind": "disparity",
                    "sky": save(sky, output / "redweb" / f"{image.stem}_sky.png"),
                }
            )
    write_manifest(output / "redweb.csv", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("nyu", "middlebury", "redweb", "output"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    nyu(given.nyu, given.output)
    middlebury(given.middlebury, given.output)
    redweb(given.redweb, given.output)
    unlabelled(*(given.output / name for name in ("nyu.csv", "redweb.csv", "photos")))
