"""Predict with a SharpEdge model folder."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth
from crispdepth.models.base import Model
from crispdepth.models.config import CONFIG_FILE, WEIGHTS_FILE, ModelConfig, read_model_config
from crispdepth.models.stored import open_encoder, open_stored, shipped
from crispdepth.nn.arrays import Run
from crispdepth.nn.grid import CELL, PATCH, token_grid
from crispdepth.nn.hub import find_trunk
from crispdepth.runtime.target import Target
from crispdepth.sharpedge.confidence import confidence
from crispdepth.sharpedge.full_size import full_size_depth, full_size_normals
from crispdepth.sharpedge.inference import Seen, Viewer

_FAST_TOKENS = 0.4


class Effort(NamedTuple):
    """What a quality stands for."""

    tokens: int
    mirror: bool
    tiled: bool
    climbs: bool

    @classmethod
    def of(cls, config: ModelConfig, quality: str) -> "Effort":
        if quality == "fast":
            return cls(round(config.tokens * _FAST_TOKENS), False, False, False)
        return cls(config.tokens, config.mirror, quality == "best", config.design.step_stage)


class SharpEdgeModel(Model):
    best_refiner = "none"

    def __init__(self, folder: Path, target: Target, quality: str = "balanced") -> None:
        self.config = config = read_model_config(folder)
        self.kind, self.target, self.effort = config.kind, target, Effort.of(config, quality)
        self.extras = ("confidence", "normals") if config.design.normals else ("confidence",)
        own = [folder / CONFIG_FILE, folder / WEIGHTS_FILE]
        base = (
            [] if config.swin else [find_trunk(config.trunk_in(folder)) / each.name for each in own]
        )
        decode = open_stored(target, "decode", folder, own + base)
        lay: Callable[[], Run] = cache(lambda: open_stored(target, "lay", folder, own))
        self.viewer = Viewer(
            open_encoder(target, folder, config),
            decode,
            lambda *arrays: lay()(*arrays),
            CELL if config.swin else PATCH,
        )

    def look(self, photos: Sequence[np.ndarray]) -> list[Seen]:
        tokens, mirror, tiled, _ = self.effort
        tokens = max(4, round(tokens * self.resolution**2))
        return [
            seen
            for grid, alike in groupby(
                photos, lambda each: token_grid(len(each), len(each[0]), tokens)
            )
            for seen in self.viewer.look(list(alike), grid, mirror, tiled)
        ]

    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        return self._predict_batch([pixels], [camera])[0]

    def _predict_batch(
        self, photos: Sequence[np.ndarray], cameras: Sequence[Camera | None]
    ) -> list[Depth]:
        return list(map(self._depth, self.look(photos), photos, cameras))

    def _depth(self, seen: Seen, pixels: np.ndarray, camera: Camera | None) -> Depth:
        def climb(*arrays: np.ndarray) -> Sequence[np.ndarray]:
            return shipped(self.target, "outline")(*arrays)

        values, sky, is_near = full_size_depth(seen, pixels, climb if self.effort.climbs else None)
        if (zoom := self.config.zoom) is not None:
            camera = camera or Camera(zoom * math.sqrt(values.size), source="assumed")
            values *= camera.zoom(*values.shape) / zoom
        sides = np.packbits(is_near)
        normals = None if seen.normals is None else partial(full_size_normals, seen, sides, sky)
        return Depth(values, self.kind, camera, sky, partial(confidence, seen, sky), normals)
