"""From photos to two surfaces and the boundary between them, at the working size."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.nn.arrays import Run
from crispdepth.nn.grid import CELL, resize_photo

_OVERLAP = 4
"""The tokens that neighbouring tiles share."""
_LAYOUT_BLUR = 3


class Seen(NamedTuple):
    """Maps of one photo. The surfaces are log depth at stride 4; the others are logits."""

    layout: np.ndarray
    near: np.ndarray
    far: np.ndarray
    side: np.ndarray
    sky: np.ndarray
    doubt: np.ndarray
    """The log of the surfaces' expected error, at their size."""
    normals: np.ndarray | None = None
    """3×h×w at stride 2."""

    def shifted(self, change: np.ndarray) -> "Seen":
        """With a smooth change of the layout, which leaves the steps where they are."""
        fine = cv2.resize(change, self.near.shape[::-1])
        return self._replace(
            layout=self.layout + change, near=self.near + fine, far=self.far + fine
        )


@dataclass(frozen=True)
class Viewer:
    """The graphs of one model; see `graphs.py`."""

    encode: Run
    decode: Run
    lay: Run
    patch: int

    def look(
        self, photos: Sequence[np.ndarray], grid: tuple[int, int], mirror: bool, tiled: bool
    ) -> list[Seen]:
        """`mirror` averages the layout with that of the mirrored photo. `tiled` takes the detail
        from a grid of nearly twice the size, and only the layout from the whole photo."""
        whole = _stacked(photos, grid, self.patch)
        tokens, summary = self.encode(whole)
        if tiled:
            layouts, fine = self.lay(tokens, summary)[0], fine_grid(grid)
            found = []
            for at, photo in enumerate(photos):
                detail = self._in_tiles(photo, tokens[at])[None]
                (seen,) = self._decoded(detail, summary[at, None], [photo])
                change = cv2.resize(layouts[at], fine[::-1]) - seen.layout
                found.append(seen.shifted(cv2.GaussianBlur(change, (0, 0), _LAYOUT_BLUR)))
        else:
            found = self._decoded(tokens, summary, photos)
            layouts = np.stack([each.layout for each in found])
        if not mirror:
            return found
        changes = (self.lay(*self.encode(whole[:, :, ::-1]))[0][..., ::-1] - layouts) / 2
        return [
            seen.shifted(cv2.resize(_box_mean(change), seen.layout.shape[::-1]))
            for seen, change in zip(found, changes, strict=True)
        ]

    def _decoded(
        self, tokens: np.ndarray, summary: np.ndarray, photos: Sequence[np.ndarray]
    ) -> list[Seen]:
        maps = self.decode(tokens, summary, _stacked(photos, tokens.shape[1:3], CELL))
        return [Seen(*of_photo) for of_photo in zip(*maps, strict=True)]

    def _in_tiles(self, photo: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """The tokens of four tiles, blended. A tile lacks its context, so the slow part of each
        channel comes from the tokens of the `whole` photo."""
        rows, columns = grid = whole.shape[:2]
        fine, patch = fine_grid(grid), self.patch
        large = resize_photo(photo, fine[0] * patch, fine[1] * patch)
        ramps = [np.minimum(np.arange(side, 0, -1), np.arange(side) + 1) for side in grid]
        share = np.outer(*(each.clip(max=_OVERLAP + 1) ** 2 for each in ramps))[..., None]
        tokens = np.zeros((*fine, whole.shape[2]), np.float32)
        total = np.zeros((*fine, 1), np.float32)
        for top, left in product((0, fine[0] - rows), (0, fine[1] - columns)):
            tile = large[top * patch :, left * patch :][: rows * patch, : columns * patch]
            part = np.s_[top : top + rows, left : left + columns]
            tokens[part] += self.encode(tile[None])[0][0] * np.float32(share)
            total[part] += share
        tokens /= total
        lost = _resized(whole, fine) - tokens
        return tokens + _resized(_resized(lost, (rows // 2, columns // 2)), fine)


def _resized(tokens: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """OpenCV limits the channels, so it only makes the matrices."""
    method = cv2.INTER_AREA if grid[0] < len(tokens) else cv2.INTER_LINEAR
    down, across = (
        cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=method)
        for old, new in zip(tokens.shape, grid, strict=False)
    )
    return across @ np.tensordot(down, tokens, 1)


def fine_grid(grid: tuple[int, ...]) -> tuple[int, int]:
    rows, columns = (2 * side - min(_OVERLAP, side) for side in grid)
    return rows, columns


def _stacked(photos: Sequence[np.ndarray], grid: tuple[int, ...], pixels: int) -> np.ndarray:
    return np.stack([resize_photo(each, grid[0] * pixels, grid[1] * pixels) for each in photos])


def _box_mean(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (3, 3), borderType=cv2.BORDER_REPLICATE)
