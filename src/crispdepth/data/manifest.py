"""A manifest: a CSV with one photo and its depth in each row, or a published data set's folder."""

import hashlib
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import overload

from crispdepth.camera import Camera
from crispdepth.data.pair import FILES, Pair
from crispdepth.data.readers import DATASET_READERS, HEADER, dataset_rows
from crispdepth.data.table import (
    DELIMITERS,
    parse_number,
    read_lines,
    split_rows,
    table_writer,
    thousands_marks,
)
from crispdepth.depth import parse_kind
from crispdepth.errors import CrispdepthError

_NEEDED = ("image", "depth", "kind")
_NUMBERS = ("scale", "missing", "focal", "fx", "fy", "cx", "cy", "offset_x", "offset_y")
_KNOWN = ("kind", "layout", "depth_channel", *FILES, *_NUMBERS)
_LISTED = 50


class Manifest(Sequence[Pair]):
    """Rows are kept as text and parsed on demand, so that a million of them stay small.

    It holds the sound rows. `faults` has the cause of each other one, by its row's number.
    """

    def __init__(
        self, path: Path, header: Sequence[str], rows: Iterable[tuple[int, list[str]]], marks: str
    ) -> None:
        self.path, self.header, self._marks = path, header, marks
        self._folder = path if path.is_dir() else path.parent
        self._rows: list[str] = []
        self.faults: dict[int, str] = {}
        for number, cells in rows:
            try:
                _check_files(self._pair(cells))
                self._rows.append("\0".join([str(number), *cells]))
            except CrispdepthError as error:
                self.faults[number] = str(error)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Pair: ...
    @overload
    def __getitem__(self, index: slice) -> list[Pair]: ...
    def __getitem__(self, index: int | slice) -> Pair | list[Pair]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return self._pair(self._rows[index].split("\0")[1:])

    def row_number(self, index: int) -> int:
        """Of a pair, in the file."""
        return int(self._rows[index].partition("\0")[0])

    def digest(self) -> str:
        """The same for the same cells, however the file is laid out."""
        running = hashlib.sha256()
        for pair in self:
            running.update(ascii(sorted(pair.columns.items())).encode())
        return running.hexdigest()[:32]

    def refuse_faults(self) -> None:
        """Raise one error that lists the faulty rows, if there are any."""
        listed = [f"row {row}: {cause}" for row, cause in sorted(self.faults.items())[:_LISTED]]
        if len(self.faults) > _LISTED:
            listed.append(f"and {len(self.faults) - _LISTED} more rows")
        if listed:
            raise CrispdepthError(f"{self.path}: {'; '.join(listed)}")
        if not self:
            raise CrispdepthError(f"{self.path}: has a header but no pairs")

    def _pair(self, cells: list[str]) -> Pair:
        if any(cells[len(self.header) :]):
            raise CrispdepthError(f"has {len(cells)} cells under a header of {len(self.header)}")
        return _pair(dict(zip(self.header, cells, strict=False)), self._folder, self._marks)


def read_manifest(path: str | os.PathLike[str], split: str = "train") -> Manifest:
    """Read and check every row. Title rows, empty rows, semicolons and tabs are all accepted.

    `split` is "train" or "test", and applies to a folder in a published layout.
    """
    manifest = open_manifest(Path(path), split)
    manifest.refuse_faults()
    return manifest


def open_manifest(path: Path, split: str) -> Manifest:
    """As `read_manifest`, but faulty rows are only noted."""
    if path.is_dir():
        return Manifest(path, HEADER, enumerate(dataset_rows(path, split), 1), ",")
    lines = read_lines(path)
    start, delimiter, header = _find_header(lines, path)
    lines = lines[start:]
    numbered = (
        (start + number, cells)
        for number, cells in split_rows(lines, delimiter, path)
        if _names(cells) != header
    )
    return Manifest(path, header, numbered, thousands_marks(lines, delimiter))


def write_manifest(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write rows under one header. `Path` cells become relative to the manifest."""
    with table_writer(path, list(dict.fromkeys(name for row in rows for name in row))) as write:
        for row in rows:
            write(row)


def _names(cells: Iterable[str]) -> list[str]:
    """Known columns may be in any case, with spaces or hyphens. Others stay as they are."""
    plain = [(re.sub(r"[\s-]+", "_", cell.lower()), cell) for cell in cells]
    return [name if name in _KNOWN else cell for name, cell in plain]


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for (number, line), delimiter in product(enumerate(lines[:100], 1), DELIMITERS):
        header = _names(cell for _, cells in split_rows([line], delimiter, path) for cell in cells)
        absent = [name for name in _NEEDED if name not in header]
        if len(absent) > 1:
            continue
        if absent:
            raise CrispdepthError(f"{path}: has no column named {absent[0]}")
        for name in _KNOWN:
            if header.count(name) > 1:
                raise CrispdepthError(f"{path}: has two columns named {name}")
        return number, delimiter, header
    raise CrispdepthError(f"{path}: has no header row with the columns image, depth and kind")


def _pair(row: dict[str, str], folder: Path, marks: str) -> Pair:
    for name in _NEEDED:
        if not row.get(name):
            raise CrispdepthError(f"{name} is empty")
    files = {name: folder / row[name].replace("\\", "/") for name in FILES if row.get(name)}
    numbers = {name: parse_number(name, row[name], marks) for name in _NUMBERS if row.get(name)}
    if not 0 < numbers.get("scale", 1) < math.inf:
        raise CrispdepthError(f"scale is a positive number, not {row['scale']}")
    offset = numbers.get("offset_x", 0), numbers.get("offset_y", 0)
    if not all(map(math.isfinite, offset)):
        raise CrispdepthError("an offset is a number of pixels")
    fx = numbers.get("fx", numbers.get("focal", numbers.get("fy")))
    camera = (
        None if fx is None else Camera(fx, numbers.get("fy"), numbers.get("cx"), numbers.get("cy"))
    )
    reader_name = row.get("layout", "").lower()
    return Pair(
        files["image"],
        files["depth"],
        parse_kind(row["kind"]),
        numbers.get("scale"),
        numbers.get("missing"),
        camera,
        files.get("mask"),
        files.get("saliency"),
        files.get("depth_saliency"),
        files.get("sky"),
        offset,
        reader_name if reader_name in DATASET_READERS else None,
        row,
        files.get("normal_map"),
        row.get("depth_channel") or None,
    )


def _check_files(pair: Pair) -> None:
    for name, file in pair.files.items():
        is_packed = (name, pair.reader_name) == ("image", "nyu")
        if not is_packed and not os.path.isfile(file):
            raise CrispdepthError(f"{name} {pair.columns[name]!r} does not exist")
