"""Published data sets, read from their own folders.

Each module has `rows(folder)`, which yields a split's name and a manifest row for each pair. One
whose files need more than a scale also has `decode(image, depth)`. It may also have
`decode_truth`, for the depth that is scored, and `edge_map(depth)`.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from crispdepth.data.layouts import cityscapes, ibims, kitti, make3d, middlebury, nyu, scannet
from crispdepth.errors import CrispdepthError, first_line

LAYOUTS = {
    module.__name__.rpartition(".")[2]: module
    for module in (nyu, kitti, scannet, cityscapes, make3d, ibims, middlebury)
}
HEADER = ("image", "depth", "kind", "scale", "fx", "fy", "cx", "cy", "layout")
log = logging.getLogger("crispdepth")


def table(folder: Path, split: str) -> Iterator[list[str]]:
    """The rows of a split. A folder that holds only one gives that one."""
    for name in LAYOUTS:
        try:
            splits = _splits(name, folder)
        except (OSError, ValueError, LookupError) as error:
            cause = f"{getattr(error, 'filename', None) or ''} {first_line(error)}".strip()
            raise CrispdepthError(f"{folder}: cannot be read as {name}: {cause}") from error
        if splits:
            found = split if split in splits else next(iter(splits))
            if found != split:
                log.warning("%s: has no %s split; using %s pairs", folder, split, found)
            return (row.split("\0") for row in splits[found])
    raise CrispdepthError(
        f"{folder}: is no manifest, and is not in the layout of {', '.join(LAYOUTS)}; "
        "photos without depth can train only --refiner ecfnet"
    )


def _splits(name: str, folder: Path) -> dict[str, list[str]]:
    splits = defaultdict(list)
    for split, row in LAYOUTS[name].rows(folder):
        row |= {each: os.path.relpath(row[each], folder) for each in ("image", "depth")}
        row = {"kind": "metric", "layout": name, **row}
        splits[split].append("\0".join(str(row.get(each, "")) for each in HEADER))
    return splits
