"""Write a model or `snap` as one ONNX file, which is checked against the original first.

The post-processing is prediction's own, run on `TRACED` operations. A file has no branches and no
tiles, so only the order of the passes is its own.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
import onnx
import torch
from skimage import data
from torch import Tensor

from crispdepth.depth import Depth, Kind, parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.io.jobs import check_outputs
from crispdepth.io.results import BLANK, write_result
from crispdepth.models import load, refine
from crispdepth.models.builders import calibrator_graph, outline_graph, snap_graph
from crispdepth.models.builtin import InferenceOptions
from crispdepth.models.config import read_model_config
from crispdepth.models.folder import read_model, read_trunk
from crispdepth.models.presets import find_model, is_foreign_model
from crispdepth.nn.grid import CELL, LEEWAY, grid_for, resize_photo
from crispdepth.nn.traced_ops import TRACED, filled, resized_photo, rounded_up, window
from crispdepth.refiners.snap.refiner import (
    LEAST_PIXELS,
    MAX_UPSAMPLING,
    SOFTEST,
    STRIDE,
    WORTH_A_PASS,
    edge_width,
    held_to_planes,
    to_log_depth,
    upsampled_inputs,
)
from crispdepth.runtime.torch_session import Graph, blank_photos, to_onnx
from crispdepth.sharpedge.graphs import EXAMPLE_GRID, CoarseGraph, DecoderGraph, TrunkGraph
from crispdepth.sharpedge.postprocess import compose, near_share
from crispdepth.sharpedge.predictor import DecoderOutput

TOLERANCE = 0.01
_MARK = "crispdepth"
_TRIALS = ((2, 240, 320), (1, 517, 333), (1, 750, 1250))
"""Batch, height and width."""
_Original = Callable[[np.ndarray], tuple[Sequence[np.ndarray], np.ndarray]]
"""For a photo, the file's inputs and what it should give."""


_OUTLINE_PASSES, _SNAP_PASSES = 5, 2


class WholeModel(Graph):
    """N×H×W×3 uint8 photos to N×H×W depth."""

    INPUTS: ClassVar = {"image": "NHW."}

    def __init__(self, folder: Path, quality: str, is_scaled: bool = False) -> None:
        super().__init__()
        config, network = read_model(folder)
        self.options = InferenceOptions.of(config, quality)
        self.trunk, self.outline = TrunkGraph(read_trunk(folder, config)), outline_graph()
        self.decoder = DecoderGraph(network, config.trunk_width)
        self.coarse = CoarseGraph(network, config.trunk_width)
        self.calibrator = calibrator_graph() if is_scaled else None

    def example(self) -> tuple[Tensor, ...]:
        return (blank_photos(*(8 * length for length in EXAMPLE_GRID)),)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        photo = image.permute(0, 3, 1, 2).float()
        size = TRACED.size(photo)
        grid = grid_for(size.double(), self.options.tokens).long()
        whole, working = (
            resized_photo(photo, grid * pixels).permute(0, 2, 3, 1)
            for pixels in (self.trunk.network.patch, CELL)
        )
        features = self.trunk(whole)
        maps = self.decoder(**features, pixels=working)
        output = DecoderOutput(**{name: maps[name][:, None] for name in maps})
        if self.options.mirror:
            flipped = self.coarse(**self.trunk(whole.flip(2)))["coarse"][:, None]
            output = output.averaged_with(flipped, output.coarse, TRACED)
        share = (TRACED.resize(output.foreground, size) > 0).float()
        if self.options.guided:
            factor = (TRACED.area(size) / TRACED.area(grid * CELL)).sqrt() / LEEWAY
            upsampled = self._upsampled(photo, output.foreground, factor)
            share = torch.where(factor > 1, near_share(output, upsampled, TRACED), share)
        depth = compose(output, share, TRACED)[0].flatten(0, 1)
        if self.calibrator is not None:
            log_scale = self.calibrator(**features, coarse=maps["coarse"])["log_scale"]
            depth = depth * log_scale.exp()[:, None, None]
        return {"depth": depth}

    def _upsampled(self, photo: Tensor, foreground: Tensor, factor: Tensor) -> Tensor:
        """A pass that is not needed runs on a few pixels, to no effect."""
        pyramid, working = [photo], TRACED.size(foreground)
        for _ in range(_OUTLINE_PASSES - 1):
            halved = (TRACED.size(pyramid[-1]) + 1) // 2
            pyramid.append(TRACED.resize(pyramid[-1], halved, "area").round())
        for halvings in reversed(range(_OUTLINE_PASSES)):
            is_needed = factor > 2**halvings
            size = torch.where(is_needed, TRACED.size(pyramid[halvings]), working)
            foreground = TRACED.resize(foreground, size)
            run = torch.where(is_needed, rounded_up(size, 4), 16)
            pixels = window(pyramid[halvings], run, 4).permute(0, 2, 3, 1)
            better = self.outline(pixels, window(foreground, run, 4).flatten(0, 1))["foreground"]
            foreground = torch.where(is_needed, window(better[:, None, 4:, 4:], size), foreground)
        return TRACED.resize(foreground, TRACED.size(photo))


class WholeSnap(Graph):
    """N×H×W×3 uint8 photos and N×h×w maps of this `kind`, to N×H×W depth.

    It departs from `SnapRefiner` in three ways. Holes are filled from a pyramid, the whole photo
    judges whether the map was averaged, and the photos of a batch share the sizes on the way up.
    """

    INPUTS: ClassVar = {"image": "NHW.", "coarse": "Nhw"}

    def __init__(self, kind: Kind) -> None:
        super().__init__()
        self.snap, self.kind, self.is_disparity = snap_graph(), kind, kind == "disparity"

    def example(self) -> tuple[Tensor, ...]:
        return blank_photos(52, 68), torch.arange(1.0, 2 * 13 * 17 + 1).reshape(2, 13, 17)

    def forward(self, image: Tensor, coarse: Tensor) -> dict[str, Tensor]:
        photo, values = image.permute(0, 3, 1, 2).float(), coarse[:, None]
        known = (values.abs() < 1e38) & (values > (-1e38 if self.is_disparity else 0))
        low, high = TRACED.extremes(values, known)
        values = torch.where(known, values, low)
        log_depth, to_values = to_log_depth(values, known, self.kind, TRACED)
        sharp = to_values(self._in_passes(photo, filled(log_depth, known), known))
        is_kept = TRACED.resize(known.float(), TRACED.size(photo), "nearest") > 0
        sharp = torch.where(is_kept, sharp.maximum(low).minimum(high), torch.nan)
        return {"depth": sharp.flatten(0, 1)}

    def _in_passes(self, photo: Tensor, log_depth: Tensor, known: Tensor) -> Tensor:
        """A pass that is not needed runs on a few pixels, to no effect."""
        size, own, area = TRACED.size(photo), TRACED.size(log_depth), TRACED.area
        softness = edge_width(log_depth, TRACED).mean().double() * (area(size) / area(own)).sqrt()
        shrink = (area(size) / LEAST_PIXELS).sqrt().minimum(softness / SOFTEST)
        passes = (shrink > WORTH_A_PASS).double() + (shrink > MAX_UPSAMPLING).double()
        left = [
            (passes - done).clamp(min=0) / passes.clamp(min=1) for done in range(_SNAP_PASSES + 1)
        ]
        first, *sizes = (
            (size / (shrink.log() * share).exp()).round().long().clamp(min=1) for share in left
        )
        own = torch.where(area(own) > area(first), first, own)
        log_depth, holes = (
            TRACED.resize(maps, own, "nearest") for maps in (log_depth, 1 - known.float())
        )
        zero = torch.zeros_like(log_depth[..., :1, :1])
        _, logit = self._pass(photo, log_depth, holes, first, zero)
        is_averaged = (logit > 0) & (area(own) < area(first))
        log_depth, _ = self._pass(photo, log_depth, holes, first, is_averaged.float())
        for done, size in enumerate(sizes):
            sharp, _ = self._pass(
                photo, log_depth, zero, torch.where(passes > done, size, 16), zero
            )
            sharp, log_depth = (TRACED.resize(maps, size, "nearest") for maps in (sharp, log_depth))
            log_depth = torch.where(passes > done, sharp, log_depth)
        return log_depth

    def _pass(
        self, photo: Tensor, log_depth: Tensor, holes: Tensor, size: Tensor, averaged: Tensor
    ) -> tuple[Tensor, Tensor]:
        maps = upsampled_inputs(log_depth, holes, size, self.is_disparity, TRACED)
        doublings = (TRACED.area(size) / TRACED.area(TRACED.size(log_depth))).float().log2() / 2
        zero, padded = torch.zeros_like(averaged), rounded_up(size, STRIDE)
        outputs = self.snap(
            window(resized_photo(photo, size), padded).permute(0, 2, 3, 1),
            **{name: window(maps[name], padded) for name in maps},
            about=torch.cat([zero + doublings, zero + (-1 if self.is_disparity else 1)], 1),
            averaged=averaged,
        )
        sharp = held_to_planes(window(outputs["sharp"], size), maps["log_depth"], TRACED)
        return sharp, outputs["is_averaged"]


def export(
    model: str,
    path: Path,
    quality: str = "balanced",
    kind: str | None = None,
    overwrite: bool = False,
) -> float:
    """Returns the largest mean relative difference from the original. `kind` is what snap takes."""
    if path.suffix.lower() != ".onnx":
        raise CrispdepthError(f"{path}: an exported model ends in .onnx")
    check_outputs([path], [], overwrite)
    graph, original, facts = _snap(kind) if model == "snap" else _model(model, quality, kind)
    names = list(graph.INPUTS)
    file = onnx.load_from_string(to_onnx(graph, output_axes={"depth": "NHW"}))
    file.producer_name, file.producer_version = _MARK, BLANK
    onnx.helper.set_model_props(file, facts)
    content = file.SerializeToString()
    difference = _difference(content, names, original)
    if not difference <= TOLERANCE:
        raise CrispdepthError(
            f"{model}: its export differs by {difference:.1%}; nothing is written"
        )
    write_result(path, content)
    return difference


def _model(name: str, quality: str, kind: str | None) -> tuple[Graph, _Original, dict[str, str]]:
    if is_foreign_model(name):
        raise CrispdepthError(f"{name}: only presets, trained folders and snap can be exported")
    if quality not in ("fast", "balanced"):
        raise CrispdepthError(f"the quality of an export is fast or balanced, not {quality!r}")
    folder = find_model(name)
    config = read_model_config(folder)
    model = load(name, "cpu", kind, quality, "torch", force=True)
    is_scaled = model.kind != config.kind
    zoom = 1.0 if is_scaled else config.zoom

    def original(photo: np.ndarray) -> tuple[Sequence[np.ndarray], np.ndarray]:
        depth = model.predict(photo)
        if zoom is None or depth.camera is None:
            return [photo], depth.values
        return [photo], depth.values * (zoom / depth.camera.zoom(*photo.shape[:2]))

    facts = {"kind": str(model.kind)} | ({} if zoom is None else {"zoom": str(zoom)})
    return WholeModel(folder, quality, is_scaled), original, facts


def _snap(kind: str | None) -> tuple[Graph, _Original, dict[str, str]]:
    known = parse_kind(kind or "relative")
    if known == "affine":
        raise CrispdepthError("export snap for disparity, and give it affine depth negated")

    def original(photo: np.ndarray) -> tuple[Sequence[np.ndarray], np.ndarray]:
        is_bright = cv2.GaussianBlur(photo[..., 0], (0, 0), len(photo) / 80) > 128
        size = [side // 6 for side in photo.shape[1::-1]]
        coarse = cv2.resize(np.float32(1) + is_bright, size, interpolation=cv2.INTER_AREA)
        sharp = refine(photo, Depth(coarse, known), device="cpu", runtime="torch")
        return [photo, coarse], sharp.values

    return WholeSnap(known), original, {"kind": known}


def _difference(content: bytes, names: Sequence[str], original: _Original) -> float:
    session = onnxruntime().InferenceSession(content, providers=["CPUExecutionProvider"])
    photos, differences = [data.astronaut(), data.coffee()], []
    for count, *size in _TRIALS:
        given, wanted = zip(
            *(original(resize_photo(photo, *size)) for photo in photos[:count]), strict=True
        )
        inputs = dict(zip(names, map(np.stack, zip(*given, strict=True)), strict=True))
        (exported,) = session.run(["depth"], inputs)
        differences.extend(np.abs(exported / np.stack(wanted) - 1).mean((1, 2)))
    return float(np.max(differences))


def onnxruntime() -> Any:
    """ONNX Runtime, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
