"""Middlebury stereo: the scene folders of 2014 and 2021, and those of 2005 and 2006."""

from pathlib import Path

import numpy as np

from crispdepth.data.layouts.common import ALL, Rows, find, intrinsics, settings
from crispdepth.depth import Depth
from crispdepth.io.depth_files import read_array
from crispdepth.io.photo import Photo, open_image, read_photo

_FOCAL, _BASELINE, _WIDTH = 3740, 0.16, 1320
"""Of 2005 and 2006 at full size, where the widths run from 1240 to 1396."""


def rows(folder: Path) -> Rows:
    for depth in find(folder, "disp0.pfm", 3) + find(folder, "disp0GT.pfm", 3):
        camera = intrinsics(settings(depth.with_name("calib.txt"), "=")["cam0"])
        yield ALL, {"image": depth.with_name("im0.png"), "depth": depth, **camera}
    for depth in find(folder, "disp1.png", 2):
        image = depth.with_name("view1.png")
        image = image if image.exists() else depth.parent / "Illum1" / "Exp1" / image.name
        with open_image(depth) as opened:
            focal = _FOCAL / max(1, round(_WIDTH / opened.width))
        yield ALL, {"image": image, "depth": depth, "fx": f"{focal:.2f}"}


def decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """Depth is baseline × focal length / (disparity + offset). The older scenes hold full-size
    disparities at every size, with 0 for unknown."""
    disparity = read_array(depth).values.astype(np.float32)
    if depth.suffix == ".pfm":
        calibration = settings(depth.with_name("calib.txt"), "=")
        product = float(calibration["baseline"]) / 1000 * intrinsics(calibration["cam0"])["fx"]
        disparity += float(calibration["doffs"])
    else:
        product, offset = (
            _BASELINE * _FOCAL,
            float(depth.with_name("dmin.txt").read_text(encoding="utf-8-sig")),
        )
        disparity = np.where(disparity > 0, disparity + offset, np.nan)
    return read_photo(image), Depth(product / np.where(disparity > 0, disparity, np.nan), "metric")
