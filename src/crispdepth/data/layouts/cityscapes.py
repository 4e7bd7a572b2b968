"""Cityscapes: the `leftImg8bit`, `disparity` and `camera` packages."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from crispdepth.data.layouts.common import Rows, find
from crispdepth.depth import Depth
from crispdepth.io.depth_files import read_array
from crispdepth.io.photo import Photo, read_photo

_SPLITS = {"train": "train", "train_extra": "train", "val": "test"}


def _sibling(depth: Path, package: str, suffix: str) -> Path:
    """A package is in a folder of its name, at times inside one named for its archive."""
    root, inner = depth.parents[3], Path(package, *depth.parts[-3:-1])
    name = depth.stem.removesuffix("disparity") + package + suffix
    places = root, *(root.parent / f"{package}_{each}" for each in ("trainvaltest", "trainextra"))
    return next((each for each in places if (each / inner).is_dir()), root) / inner / name


def _calibration(depth: Path) -> Any:
    return json.loads(_sibling(depth, "camera", ".json").read_bytes())


def rows(folder: Path) -> Rows:
    for depth in find(folder, "disparity/*/*/*_disparity.png"):
        lens, split = _calibration(depth)["intrinsic"], depth.parts[-3]
        camera = {"fx": lens["fx"], "fy": lens["fy"], "cx": lens["u0"], "cy": lens["v0"]}
        image = _sibling(depth, "leftImg8bit", ".png")
        yield _SPLITS.get(split, "its own test"), {"image": image, "depth": depth, **camera}


def decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """A code p above 0 is a disparity of (p − 1) / 256 pixels."""
    calibration, codes = _calibration(depth), read_array(depth).values.astype(np.float32)
    disparity = np.where(codes > 1, (codes - 1) / 256, np.nan)
    product = calibration["extrinsic"]["baseline"] * calibration["intrinsic"]["fx"]
    return read_photo(image), Depth(product / disparity, "metric")
