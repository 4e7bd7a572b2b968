"""Known distances in a photo, as rows of x, y and metres."""

import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from crispdepth.data.table import DELIMITERS, parse_number, read_lines, split_rows, thousands_marks
from crispdepth.depth import Depth, check_scale, read_depth, same_aspect
from crispdepth.errors import CrispdepthError
from crispdepth.io.formats import SUFFIXES

PointsLike = str | os.PathLike[str] | Depth | ArrayLike
_COLUMNS = {"x": ("x",), "y": ("y",), "metres": ("metres", "meters", "m", "depth", "z")}
_NUMERAL = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def read_points(
    source: PointsLike, shape: tuple[int, ...], scale: float | None = None
) -> np.ndarray:
    """N×3 points inside a photo of `shape`, from a table, a sparse depth map, or an array.

    Stored distances are divided by `scale`.
    """
    name = "the points"
    if isinstance(source, str | os.PathLike):
        path, name = Path(source), str(source)
        if path.suffix.lower() in SUFFIXES:
            source, scale = read_depth(path, "metric", scale), None
        else:
            source = _read_table(path)
    points = _of_map(source, shape, name) if isinstance(source, Depth) else np.array(source, float)
    if points.size == 0:
        raise CrispdepthError(f"{name}: holds no point")
    if points.ndim != 2 or points.shape[1] != 3:
        raise CrispdepthError(
            f"{name}: has shape {points.shape}, but points are rows of x, y, metres"
        )
    check_scale(scale)
    x, y, metres = points.T
    for good, fault in (
        (
            (x >= -0.5) & (x < shape[1]) & (y >= -0.5) & (y < shape[0]),
            f"is outside the {shape[1]}×{shape[0]} photo",
        ),
        ((metres > 0) & np.isfinite(metres), "has no positive distance"),
    ):
        if not good.all():
            raise CrispdepthError(f"{name}: the point at {x[~good][0]:g}, {y[~good][0]:g} {fault}")
    return points / [1, 1, scale or 1]


def _of_map(depth: Depth, shape: tuple[int, ...], name: str) -> np.ndarray:
    if depth.kind != "metric":
        raise CrispdepthError(f"{name}: a sparse map holds metres, not {depth.kind} values")
    down, across = np.divide(shape, depth.values.shape)
    if not same_aspect(depth.values.shape, shape):
        raise CrispdepthError(f"{name}: has another shape than the {shape[1]}×{shape[0]} photo")
    y, x = np.nonzero(depth.valid)
    return np.stack([(x + 0.5) * across - 0.5, (y + 0.5) * down - 0.5, depth.values[y, x]], 1)


def _read_table(path: Path) -> list[list[float]]:
    """Text above the first row of numbers is a title, or a header that orders the columns."""
    lines = read_lines(path)
    for delimiter in reversed(" " + DELIMITERS):
        rows = list(split_rows(lines, delimiter, path))
        numeric = [
            index
            for index, (_, cells) in enumerate(rows)
            if sum(bool(_NUMERAL.fullmatch(cell)) for cell in cells) > 1
        ]
        if numeric:
            break
    else:
        raise CrispdepthError(f"{path}: has no row of x, y, metres")
    header = [cell.lower() for cell in rows[numeric[0] - 1][1]] if numeric[0] else []
    order = _column_order(header, path)
    points, marks = [], thousands_marks(lines, delimiter)
    for number, cells in rows[numeric[0] :]:
        try:
            if len(cells) <= max(order) or any(cells[max(3, len(header)) :]):
                raise CrispdepthError(f"has {len(cells)} cells, but a point is x, y, metres")
            points.append(
                [
                    parse_number(name, cells[index], marks)
                    for name, index in zip(_COLUMNS, order, strict=True)
                ]
            )
        except CrispdepthError as error:
            raise CrispdepthError(f"{path}: row {number}: {error}") from error
    return points


def _column_order(header: list[str], path: Path) -> list[int]:
    if sum(map(bool, header)) < 3:
        return [0, 1, 2]
    order = []
    for name, spellings in _COLUMNS.items():
        columns = [header.index(spelling) for spelling in spellings if spelling in header]
        if not columns:
            raise CrispdepthError(
                f"{path}: the row above the numbers ({', '.join(header)}) has no "
                f"column named {name}"
            )
        order.append(columns[0])
    return order
