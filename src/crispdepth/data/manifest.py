"""A manifest: a CSV with one photo and its depth in each row."""

import csv
import io
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.table import DELIMITERS, parse_number, read_lines, split_rows, thousands_marks
from crispdepth.depth import Depth, Kind, parse_kind, read_depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.atomic import write_text
from crispdepth.io.photo import Photo, read_mask, read_photo

_NEEDED = ("image", "depth", "kind")
_FILES = ("image", "depth", "mask", "saliency", "sky")
_NUMBERS = ("scale", "missing", "focal", "fx", "fy", "cx", "cy")


@dataclass(frozen=True)
class Pair:
    image: Path
    depth: Path
    kind: Kind
    scale: float | None = None
    missing: float | None = None
    camera: Camera | None = None
    mask: Path | None = None
    saliency: Path | None = None
    sky: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Every cell of the row, as written."""

    def read(self) -> tuple[Photo, Depth]:
        """The photo and its depth, with the mask applied and the sky and camera attached."""
        photo = read_photo(self.image)
        depth = read_depth(self.depth, self.kind, self.scale, self.missing)
        shape = photo.pixels.shape[:2]
        _check_shape(depth.values, shape, self.depth)
        if self.mask is not None:
            depth.values[_check_shape(read_mask(self.mask), shape, self.mask) < 0.5] = np.nan
        sky = None if self.sky is None else _check_shape(read_mask(self.sky), shape, self.sky) > 0.5
        return photo, replace(depth, camera=self.camera or depth.camera, sky=sky)

    def read_saliency(self, shape: tuple[int, ...]) -> np.ndarray | None:
        if self.saliency is None:
            return None
        return _check_shape(read_mask(self.saliency), shape, self.saliency)


def _check_shape(array: np.ndarray, shape: tuple[int, ...], path: Path) -> np.ndarray:
    if array.shape != shape:
        found, wanted = (f"{size[1]}×{size[0]}" for size in (array.shape, shape))
        raise CrispdepthError(f"{path}: is {found}, but its upright photo is {wanted}")
    return array


def read_manifest(path: str | os.PathLike[str]) -> list[Pair]:
    """Read and check every row. Title rows, empty rows, semicolons and tabs are all accepted."""
    path = Path(path)
    lines = read_lines(path)
    start, delimiter, header = _find_header(lines, path)
    pairs, faults, marks = [], [], thousands_marks(lines[start:], delimiter)
    for number, cells in split_rows(lines[start:], delimiter, path):
        try:
            if [cell.lower() for cell in cells] != header:
                pairs.append(_pair(header, cells, path.parent, marks))
        except CrispdepthError as error:
            faults.append(f"row {start + number}: {error}")
    if faults:
        more = f"; and {len(faults) - 5} more rows" if len(faults) > 5 else ""
        raise CrispdepthError(f"{path}: {'; '.join(faults[:5])}{more}")
    if not pairs:
        raise CrispdepthError(f"{path}: has a header but no pairs")
    return pairs


def write_manifest(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write rows under one header. `Path` cells become relative to the manifest."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _cell(value, path.parent) for name, value in row.items()})
    write_text(path, text.getvalue())


def _cell(value: object, folder: Path) -> object:
    if not isinstance(value, Path):
        return value
    text = Path(os.path.relpath(value.resolve(), folder.resolve())).as_posix()
    return f"./{text}" if text[0] in "=+-@" else text  # else a spreadsheet runs it as a formula


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for (number, line), delimiter in product(enumerate(lines[:100], 1), DELIMITERS):
        header = [
            cell.lower() for _, cells in split_rows([line], delimiter, path) for cell in cells
        ]
        absent = [name for name in _NEEDED if name not in header]
        if len(absent) > 1:
            continue
        if absent:
            raise CrispdepthError(f"{path}: has no column named {absent[0]}")
        for name in ("kind", *_FILES, *_NUMBERS):
            if header.count(name) > 1:
                raise CrispdepthError(f"{path}: has two columns named {name}")
        return number, delimiter, header
    raise CrispdepthError(f"{path}: has no header row with the columns image, depth and kind")


def _pair(header: list[str], cells: list[str], folder: Path, marks: str) -> Pair:
    if any(cells[len(header) :]):
        raise CrispdepthError(f"has {len(cells)} cells under a header of {len(header)}")
    row = dict(zip(header, cells, strict=False))
    for name in _NEEDED:
        if not row.get(name):
            raise CrispdepthError(f"{name} is empty")
    files = {name: folder / row[name].replace("\\", "/") for name in _FILES if row.get(name)}
    for name, file in files.items():
        if not os.path.isfile(file):
            raise CrispdepthError(f"{name} {row[name]!r} does not exist")
    numbers = {name: parse_number(name, row[name], marks) for name in _NUMBERS if row.get(name)}
    if not 0 < numbers.get("scale", 1) < math.inf:
        raise CrispdepthError(f"scale is a positive number, not {row['scale']}")
    fx = numbers.get("fx", numbers.get("focal", numbers.get("fy")))
    camera = (
        None if fx is None else Camera(fx, numbers.get("fy"), numbers.get("cx"), numbers.get("cy"))
    )
    return Pair(
        files["image"],
        files["depth"],
        parse_kind(row["kind"]),
        numbers.get("scale"),
        numbers.get("missing"),
        camera,
        files.get("mask"),
        files.get("saliency"),
        files.get("sky"),
        row,
    )
