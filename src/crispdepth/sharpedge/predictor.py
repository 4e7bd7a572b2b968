"""From photos to two surfaces and the boundary between them, at the working size."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from crispdepth.nn.grid import CELL, resize_photo
from crispdepth.nn.ops import ARRAYS, Map, Ops
from crispdepth.runtime.spec import Session, unbatched

_OVERLAP = 4
"""The tokens that neighbouring tiles share."""
_COARSE_BLUR = 3


class Calibration(NamedTuple):
    """What the calibrator makes of one photo."""

    log_scale: float
    """Added to the decoder's log depth, it gives log metres for a `Camera.zoom` of 1."""
    log_zoom: float
    room: float
    """The logit that it shows a room."""


class DecoderOutput(NamedTuple):
    """The network's maps of one photo, whose working size is 16 pixels a token."""

    coarse: Map
    """Log depth at stride 16."""
    near: Map
    """Log depth of the near surface at stride 4."""
    far: Map
    foreground: Map
    """A logit at the working size, positive where a pixel is on the near surface."""
    sky: Map
    """A logit at the working size."""
    uncertainty: Map
    """The log of the surfaces' expected error, at stride 4."""
    normals: Map | None = None
    """3×h×w at stride 2."""
    calibration: Calibration | None = None

    def shifted(self, change: Map, ops: Ops = ARRAYS) -> "DecoderOutput":
        """With a smooth change of log depth at stride 16, which leaves the edges where they are."""
        fine = ops.resize(change, ops.size(self.near))
        return self._replace(
            coarse=self.coarse + change, near=self.near + fine, far=self.far + fine
        )

    def averaged_with(self, flipped: Map, own: Map, ops: Ops = ARRAYS) -> "DecoderOutput":
        """Move halfway from its `own` coarse depth to that of the horizontally `flipped` photo."""
        change = ops.box_mean((ops.xp.flip(flipped, (-1,)) - own) / 2)
        return self.shifted(ops.resize(change, ops.size(self.coarse)), ops)


@dataclass(frozen=True)
class Predictor:
    """One model's networks, each a session of a graph in `graphs.py`."""

    trunk: Session
    decoder: Session
    coarse: Session
    patch: int
    """The trunk's pixels a token."""
    calibrator: Session | None = None

    def infer(
        self, photos: Sequence[np.ndarray], grid: tuple[int, int], mirror: bool, tiled: bool
    ) -> list[DecoderOutput]:
        """Run on H×W×3 uint8 photos, resized to `grid` tokens.

        `mirror` is horizontal-flip test-time augmentation of the coarse depth. `tiled` takes the
        detail from a grid of nearly twice the size, and only the coarse depth from the whole photo.
        """
        whole = _stacked(photos, grid, self.patch)
        features = self.trunk(pixels=whole)
        if tiled:
            coarse = self.coarse(**features)["coarse"]
            outputs = list(map(self._tiled, photos, unbatched(features), coarse))
        else:
            maps = self.decoder(**features, pixels=_stacked(photos, grid, CELL))
            coarse = maps["coarse"]
            outputs = [DecoderOutput(**of_photo) for of_photo in unbatched(maps)]
        if mirror:
            flipped = self.coarse(**self.trunk(pixels=whole[:, :, ::-1]))["coarse"]
            outputs = list(map(DecoderOutput.averaged_with, outputs, flipped, coarse))
        if self.calibrator is not None:
            rows = unbatched(self.calibrator(**features, coarse=coarse))
            outputs = [
                output._replace(calibration=Calibration(**{name: float(row[name]) for name in row}))
                for output, row in zip(outputs, rows, strict=True)
            ]
        return outputs

    def _tiled(
        self, photo: np.ndarray, features: dict[str, np.ndarray], coarse: np.ndarray
    ) -> DecoderOutput:
        tokens = self._in_tiles(photo, features["tokens"])
        pixels = _stacked([photo], tokens.shape, CELL)
        maps = self.decoder(
            tokens=tokens[None], cls_token=features["cls_token"][None], pixels=pixels
        )
        output = DecoderOutput(**unbatched(maps)[0])
        change = cv2.resize(coarse, output.coarse.shape[::-1]) - output.coarse
        return output.shifted(cv2.GaussianBlur(change, (0, 0), _COARSE_BLUR))

    def _in_tiles(self, photo: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """The tokens of four tiles, blended. Tiles lack global context, so the low frequencies
        come from the tokens of the `whole` photo."""
        rows, columns = grid = whole.shape[:2]
        fine, patch = _fine_grid(grid), self.patch
        large = resize_photo(photo, fine[0] * patch, fine[1] * patch)
        ramps = [np.minimum(np.arange(side, 0, -1), np.arange(side) + 1) for side in grid]
        share = np.outer(*(ramp.clip(max=_OVERLAP + 1) ** 2 for ramp in ramps))[..., None]
        tokens = np.zeros((*fine, whole.shape[2]), np.float32)
        total = np.zeros((*fine, 1), np.float32)
        for top, left in product((0, fine[0] - rows), (0, fine[1] - columns)):
            tile = large[top * patch :, left * patch :][: rows * patch, : columns * patch]
            part = np.s_[top : top + rows, left : left + columns]
            tokens[part] += self.trunk(pixels=tile[None])["tokens"][0] * np.float32(share)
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


def _fine_grid(grid: tuple[int, ...]) -> tuple[int, int]:
    rows, columns = (2 * side - min(_OVERLAP, side) for side in grid)
    return rows, columns


def _stacked(photos: Sequence[np.ndarray], grid: tuple[int, ...], pixels: int) -> np.ndarray:
    return np.stack([resize_photo(photo, grid[0] * pixels, grid[1] * pixels) for photo in photos])
