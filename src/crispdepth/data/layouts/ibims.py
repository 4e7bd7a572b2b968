"""iBims-1: the `ibims1_core_raw` folder, which is a test set."""

from pathlib import Path

from crispdepth.data.layouts.common import Rows, find, intrinsics, numbers
from crispdepth.depth import Depth, read_depth
from crispdepth.io.photo import Photo, read_mask, read_photo


def rows(folder: Path) -> Rows:
    for mask in find(folder, "mask_invalid/*.png", 2):
        root = mask.parents[1]
        text = (root / "calib" / f"{mask.stem}.txt").read_text(encoding="utf-8-sig")
        camera = (
            dict(zip(("fx", "fy", "cx", "cy"), numbers(text), strict=True))
            if len(numbers(text)) == 4
            else intrinsics(text)
        )
        yield (
            "test",
            {"image": root / "rgb" / mask.name, "depth": root / "depth" / mask.name, **camera},
        )


def decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """Sixteen bits span 50 m. Both masks are black where a pixel does not count."""
    metres = read_depth(depth, "metric", 65535 / 50).values
    for name in ("mask_invalid", "mask_transp"):
        metres *= read_mask(depth.parents[1] / name / depth.name) > 0
    return read_photo(image), Depth(metres, "metric")


def edge_map(depth: Path) -> Path:
    return depth.parents[1] / "edges" / depth.name
