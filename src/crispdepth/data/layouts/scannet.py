"""ScanNet, as its SensReader exports a scan: `color`, `depth` and `intrinsic` folders."""

from pathlib import Path

import cv2
import numpy as np

from crispdepth.data.layouts.common import Rows, find, intrinsics
from crispdepth.depth import Depth, read_depth
from crispdepth.io.photo import Photo, read_photo


def _camera(scan: Path, sensor: str) -> dict[str, float]:
    return intrinsics(
        (scan / "intrinsic" / f"intrinsic_{sensor}.txt").read_text(encoding="utf-8-sig")
    )


def rows(folder: Path) -> Rows:
    lists = find(folder, "scannetv2_val.txt", 2)
    held = {name for each in lists for name in each.read_text(encoding="utf-8-sig").split()}
    for calibration in find(folder, "intrinsic/intrinsic_color.txt", 2):
        scan = calibration.parents[1]
        split = "test" if scan.name in held or scan.parent.name == "scans_test" else "train"
        camera = _camera(scan, "color")
        for depth in find(scan, "depth/*.png", 0):
            yield split, {"image": scan / "color" / f"{depth.stem}.jpg", "depth": depth, **camera}


def decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """The two sensors share a viewpoint but not their intrinsics, so depth is resampled."""
    photo, colour, sensor = (
        read_photo(image),
        *(_camera(depth.parents[1], each) for each in ("color", "depth")),
    )
    across, down = (colour[name] / sensor[name] for name in ("fx", "fy"))
    matrix = [
        [across, 0, colour["cx"] - across * sensor["cx"]],
        [0, down, colour["cy"] - down * sensor["cy"]],
    ]
    metres, size = read_depth(depth, "metric", 1000).values, photo.pixels.shape[1::-1]
    if abs(2 * colour["cx"] / size[0] - 1) > 0.25:
        raise ValueError("its photo was resized, and no longer fits intrinsic_color.txt")
    return photo, Depth(
        cv2.warpAffine(metres, np.array(matrix), size, flags=cv2.INTER_NEAREST), "metric"
    )
