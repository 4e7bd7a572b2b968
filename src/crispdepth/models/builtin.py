"""Predict with a SharpEdge model folder."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth
from crispdepth.models.base import Model
from crispdepth.models.config import ModelConfig, read_model_config
from crispdepth.models.specs import OUTLINE, LazySession, model_specs, shared_session
from crispdepth.nn.grid import CELL, PATCH, token_grid
from crispdepth.runtime.backend import Backend
from crispdepth.sharpedge.postprocess import confidence, full_size_depth, full_size_normals
from crispdepth.sharpedge.predictor import DecoderOutput, Predictor

_FAST_TOKENS = 0.4


class InferenceOptions(NamedTuple):
    """What a quality stands for."""

    tokens: int
    mirror: bool
    tiled: bool
    guided: bool
    """Whether outlines are moved onto a large photo's edges as they are upsampled."""

    @classmethod
    def of(cls, config: ModelConfig, quality: str) -> "InferenceOptions":
        """For "fast", "balanced" or "best"."""
        if quality == "fast":
            return cls(round(config.tokens * _FAST_TOKENS), False, False, False)
        return cls(config.tokens, config.mirror, quality == "best", config.design.step_stage)


class SharpEdgeModel(Model):
    """A preset, or a folder that `train` wrote."""

    best_refiner = "none"

    def __init__(self, folder: Path, backend: Backend, quality: str = "balanced") -> None:
        self.config = config = read_model_config(folder)
        self.kind, self.backend = config.kind, backend
        self.options = InferenceOptions.of(config, quality)
        self.extras = ("confidence", "normals") if config.design.normals else ("confidence",)
        specs = model_specs(folder, config)
        self.predictor = Predictor(
            backend.open(specs.trunk),
            backend.open(specs.decoder),
            LazySession(partial(backend.open, specs.coarse)),
            CELL if config.swin else PATCH,
        )
        self.outline = LazySession(partial(shared_session, backend, OUTLINE))

    def grid(self, pixels: np.ndarray) -> tuple[int, int]:
        """The rows and columns of tokens in which it sees this photo."""
        tokens = max(4, round(self.options.tokens * self.resolution**2))
        return token_grid(pixels.shape[0], pixels.shape[1], tokens)

    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        return self._predict_batch([pixels], [camera])[0]

    def _predict_batch(
        self, photos: Sequence[np.ndarray], cameras: Sequence[Camera | None]
    ) -> list[Depth]:
        mirror, tiled, outputs = self.options.mirror, self.options.tiled, []
        for grid, alike in groupby(photos, self.grid):
            outputs += self.predictor.infer(list(alike), grid, mirror, tiled)
        return list(map(self._depth, outputs, photos, cameras))

    def _depth(self, output: DecoderOutput, pixels: np.ndarray, camera: Camera | None) -> Depth:
        outline = self.outline if self.options.guided else None
        values, sky, is_near = full_size_depth(output, pixels, outline)
        if (zoom := self.config.zoom) is not None:
            camera = camera or Camera(zoom * math.sqrt(values.size), source="assumed")
            values *= camera.zoom(*values.shape) / zoom
        normals = None
        if output.normals is not None:
            normals = partial(full_size_normals, output, np.packbits(is_near), sky)
        return Depth(values, self.kind, camera, sky, partial(confidence, output, sky), normals)
