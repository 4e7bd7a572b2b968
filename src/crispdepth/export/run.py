"""Export, check the file against the original in ONNX Runtime, and only then write it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import onnx
from skimage import data

from crispdepth.depth import Depth, parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.export.model import WholeModel
from crispdepth.export.refiner import WholeSnap
from crispdepth.io.jobs import check_outputs
from crispdepth.io.results import BLANK, write_result
from crispdepth.models import load, refine
from crispdepth.models.config import read_model_config
from crispdepth.models.presets import find_model, is_foreign_model
from crispdepth.nn.graph import Graph
from crispdepth.nn.grid import resize_photo
from crispdepth.runtime.library import onnxruntime
from crispdepth.runtime.tracing import to_onnx

TOLERANCE = 0.01
_MARK = "crispdepth"
_TRIALS = ((2, 240, 320), (1, 517, 333), (1, 750, 1250))
"""Batch, height and width."""
_Original = Callable[[np.ndarray], tuple[Sequence[np.ndarray], np.ndarray]]
"""For a photo, the file's inputs and what it should give."""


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
    names = ["image", "coarse"][: len(graph.AXES)]
    file = onnx.load_from_string(to_onnx(graph, names, {"depth": "NHW"}))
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
    model = load(name, "cpu", kind, quality, "torch")
    facts = {"kind": config.kind} | ({} if config.zoom is None else {"zoom": str(config.zoom)})
    return WholeModel(folder, quality), lambda photo: ([photo], model.predict(photo).values), facts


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

    return WholeSnap(known == "disparity"), original, {"kind": known}


def _difference(content: bytes, names: Sequence[str], original: _Original) -> float:
    session = onnxruntime().InferenceSession(content, providers=["CPUExecutionProvider"])
    photos, differences = [data.astronaut(), data.coffee()], []
    for count, *size in _TRIALS:
        given, wanted = zip(
            *(original(resize_photo(each, *size)) for each in photos[:count]), strict=True
        )
        inputs = dict(zip(names, map(np.stack, zip(*given, strict=True)), strict=True))
        (found,) = session.run(["depth"], inputs)
        differences.extend(np.abs(found / np.stack(wanted) - 1).mean((1, 2)))
    return float(np.max(differences))
