"""Predict with a SharpEdge model folder."""

import logging
import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError
from crispdepth.models.base import Model
from crispdepth.models.config import ModelConfig, read_model_config
from crispdepth.models.framing import Framing, is_blank
from crispdepth.models.presets import Preset
from crispdepth.models.specs import (
    CALIBRATOR,
    OUTLINE,
    LazySession,
    model_specs,
    open_trunk,
    shared_session,
    tile_session,
)
from crispdepth.nn.grid import CELL, PATCH, token_grid
from crispdepth.nn.hub import SHIPPED_TRUNK
from crispdepth.runtime.backend import Backend
from crispdepth.runtime.spec import Shapes
from crispdepth.sharpedge.postprocess import confidence, full_size_depth, full_size_normals
from crispdepth.sharpedge.predictor import Calibration, DecoderOutput, Predictor

_FAST_TOKENS = 0.4
_LEAST_ROOM_LOGIT, _ROOM_METRES = -1.5, (0.6, 14)
"""A room's median depth is within these, through a lens with a zoom of 1."""
_USUAL_SIZES = (1, 1), (3, 4), (2, 3), (9, 16)
_WIDE_DISAGREEMENT = 1.9
_SHARED_ERROR = 0.4
"""A view that is taken for too wide is also taken for too large, by this share of the log error."""
log = logging.getLogger("crispdepth")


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

    def __init__(
        self,
        folder: Path,
        backend: Backend,
        quality: str = "balanced",
        preset: Preset | None = None,
    ) -> None:
        self.config = config = read_model_config(folder)
        self.preset = preset if config.trunk == SHIPPED_TRUNK else None
        self.kind = "metric" if self.preset and self.preset.is_scaled else config.kind
        self.backend = backend
        self.options = InferenceOptions.of(config, quality)
        self.extras = ("confidence", "normals") if config.design.normals else ("confidence",)
        specs = model_specs(folder, config)
        self.predictor = Predictor(
            open_trunk(backend, specs.trunk),
            backend.open_by_shape(specs.decoder, partial(_is_usual, self.options.tokens))
            if self.preset
            else backend.open(specs.decoder),
            LazySession(partial(backend.open, specs.coarse)),
            CELL if config.swin else PATCH,
            shared_session(backend, CALIBRATOR) if self.preset else None,
        )
        self.outline = tile_session(backend, OUTLINE)

    def grid(self, pixels: np.ndarray) -> tuple[int, int]:
        """The rows and columns of tokens in which it sees this photo."""
        tokens = max(4, round(self.options.tokens * self.resolution**2))
        return token_grid(pixels.shape[0], pixels.shape[1], tokens)

    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        (output,) = self.predictor.infer([pixels], self.grid(pixels), *self._passes)
        return self._depth(output, pixels, camera)

    @property
    def _passes(self) -> tuple[bool, bool]:
        return self.options.mirror, self.options.tiled

    def _predict_batch(self, frames: Sequence[Framing], camera: Camera | None) -> list[Depth]:
        outputs, depths = [], []
        for grid, alike in groupby((frame.pixels for frame in frames), self.grid):
            outputs += self.predictor.infer(list(alike), grid, *self._passes)
        for output, frame in zip(outputs, frames, strict=True):
            if output.calibration is not None and not is_blank(frame.pixels):
                self._check_setting(output.calibration, output.coarse, frame)
                if camera is None:
                    _check_exif(output.calibration, frame)
            depths.append(self._depth(output, frame.pixels, frame.camera(camera)))
        return depths

    def _check_setting(self, calibration: Calibration, coarse: np.ndarray, frame: Framing) -> None:
        if self.preset is None or not self.preset.needs_room or self.is_forced:
            return
        metres = math.exp(np.median(coarse) + calibration.log_scale)
        if calibration.room > _LEAST_ROOM_LOGIT and _ROOM_METRES[0] < metres < _ROOM_METRES[1]:
            self.misses_left = self.patience
        elif self.misses_left:
            self.misses_left -= 1
        else:
            raise CrispdepthError(
                f"{frame.photo.name}: shows no room, so the metres of indoor would be wrong; "
                "use the model metric, or give --force"
            )

    def _depth(self, output: DecoderOutput, pixels: np.ndarray, camera: Camera | None) -> Depth:
        outline = self.outline if self.options.guided else None
        values, sky, is_near = full_size_depth(output, pixels, outline)
        zoom, side = self.config.zoom, math.sqrt(values.size)
        if (calibration := output.calibration) is not None:
            predicted = math.exp(calibration.log_zoom) * side
            camera = camera or Camera(predicted, source="predicted")
            if self.preset and self.preset.is_scaled:
                zoom = math.exp(-calibration.log_scale) * (camera.fx / predicted) ** _SHARED_ERROR
        if zoom is not None:
            camera = camera or Camera(zoom * side, source="assumed")
            values *= camera.zoom(*values.shape) / zoom
        normals = None
        if output.normals is not None:
            normals = partial(full_size_normals, output, np.packbits(is_near), sky)
        return Depth(values, self.kind, camera, sky, partial(confidence, output, sky), normals)


def _is_usual(tokens: int, shapes: Shapes) -> bool:
    """Whether these are the decoder's inputs for one photo in the aspect of a camera's."""
    count, *grid, _ = dict(shapes)["tokens"]
    return count == 1 and any(
        token_grid(*size, tokens) == tuple(sorted(grid)) for size in _USUAL_SIZES
    )


def _check_exif(calibration: Calibration, frame: Framing) -> None:
    """Say so where EXIF's focal length is left out, or is far from the predicted one."""
    photo, predicted = (
        frame.photo,
        math.exp(calibration.log_zoom) * math.sqrt(frame.pixels[..., 0].size),
    )
    if photo.is_cropped:
        log.warning(
            "%s: is cropped from the frame that its EXIF describes, so its focal length is "
            "predicted: %.0f px",
            photo.name,
            predicted,
        )
    elif photo.focal and abs(math.log(photo.focal / predicted)) > math.log(_WIDE_DISAGREEMENT):
        log.warning(
            "%s: EXIF's focal length of %.0f px is used, but the picture suggests %.0f px; "
            "if it was cropped, give the true one",
            photo.name,
            photo.focal,
            predicted,
        )
