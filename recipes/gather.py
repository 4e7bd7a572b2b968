"""Gather the photos that the teachers label, at about the size that training sees.

python recipes/gather.py data/everyday --photos OSIE 700 --masked DUTS/images DUTS/masks 1700

A photo with an object mask gets `<name>_mask.png` beside it. Names start with a hash, so that any
run of them in order is a fair sample.
"""

import argparse
import math
import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.io import loadmat

from crispdepth.io.finding import photos_under
from crispdepth.io.photo import read_mask, read_photo
from crispdepth.nn.grid import resize_photo

MOST_PIXELS, LEAST_SIDE = 640 * 480, 256


def name_of(path: Path) -> str:
    return f"{zlib.crc32(path.name.encode()):08x}_{path.stem}"


def object_mask(path: Path) -> np.ndarray:
    """Clothing Co-Parsing's masks are MATLAB files of garment classes."""
    if path.suffix == ".mat":
        return (loadmat(path)["groundtruth"] > 0).astype(np.float32)
    return read_mask(path)


def gather(folder: Path, masks: Path | None, count: int, output: Path, taken: set[str]) -> None:
    """A photo whose name an earlier set has `taken` is left out."""
    by_stem = {} if masks is None else {path.stem: path for path in masks.iterdir()}
    for path in sorted(photos_under(folder), key=name_of):
        if name_of(path) in taken or (masks is not None and path.stem not in by_stem):
            continue
        pixels = read_photo(path).pixels
        if min(pixels.shape[:2]) < LEAST_SIDE:
            continue
        shrink = min(1, math.sqrt(MOST_PIXELS / pixels[..., 0].size))
        rows, columns = (round(side * shrink) for side in pixels.shape[:2])
        stem = output / name_of(path)
        taken.add(stem.name)
        if masks is not None:
            mask = object_mask(by_stem[path.stem])
            mask = cv2.resize(mask, (columns, rows), interpolation=cv2.INTER_AREA)
            Image.fromarray(np.rint(255 * mask).astype(np.uint8)).save(f"{stem}_mask.png")
        photo = Image.fromarray(resize_photo(pixels, rows, columns))
        photo.save(f"{stem}.jpg", quality=97, subsampling=0)
        if not (count := count - 1):
            break


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--photos", nargs=2, action="append", default=[])
    parser.add_argument("--masked", nargs=3, action="append", default=[])
    given = parser.parse_args()
    given.output.mkdir(parents=True, exist_ok=True)
    taken: set[str] = set()
    for folder, count in given.photos:
        gather(Path(folder), None, int(count), given.output, taken)
    for folder, masks, count in given.masked:
        gather(Path(folder), Path(masks), int(count), given.output, taken)
