"""Other people's depth models, through `transformers`: each family's input and output."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional as F

from crispdepth.camera import Camera
from crispdepth.depth import SHIFTED_KINDS, Depth, Kind
from crispdepth.errors import CrispdepthError, first_line
from crispdepth.models.base import Model
from crispdepth.nn.grid import resize_photo
from crispdepth.nn.hub import find_file
from crispdepth.runtime.backend import Backend

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
_UNUSED = re.compile(r"mask_token|pooler|fusion_stage\.layers\.0\.residual_layer1")
"""Weights that published checkpoints may lack, since prediction never reads them."""


class Checkpoint:
    """A `transformers` folder or hub model. No code from it ever runs."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.model_type = self.settings("config.json").get("model_type")

    def settings(self, file: str) -> dict[str, Any]:
        """Empty if the checkpoint has no such file."""
        path = self._find(file)
        try:
            return {} if path is None else dict(json.loads(path.read_text(encoding="utf-8-sig")))
        except (ValueError, TypeError) as error:
            raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error

    def network(self, class_name: str) -> Any:
        """Load it as this class of `transformers`."""
        weights = self._find(*_WEIGHTS)
        if weights is None:
            raise CrispdepthError(f"{self.name}: has no {_WEIGHTS[0]}")
        if weights.suffix == ".json":
            for shard in set(self.settings(weights.name).get("weight_map", {}).values()):
                self._find(shard)
        try:
            with _quiet():
                network, loading = getattr(transformers, class_name).from_pretrained(
                    weights.parent,
                    local_files_only=True,
                    trust_remote_code=False,
                    weights_only=True,
                    dtype="float32",
                    output_loading_info=True,
                )
        except Exception as error:  # safetensors, pickle and JSON errors share no base class
            raise CrispdepthError(f"{self.name}: cannot be read: {first_line(error)}") from error
        if absent := sorted(key for key in loading["missing_keys"] if not _UNUSED.search(key)):
            raise CrispdepthError(f"{self.name}: is no whole depth model: it lacks {absent[0]}")
        return network.eval()

    def _find(self, *choices: str) -> Path | None:
        return find_file(self.name, choices, f"check the name, or run: hf download {self.name}")


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


_LEAST_SIDE, _MAX_ASPECT, _NEAREST = 64, 8, 1e-3
_MOST_PIXELS, _MOST_UNRESIZED = 3_000_000, 500_000


class Family(Model):
    """A kind of `transformers` depth model. A new one is a subclass and an entry in `FAMILIES`."""

    NETWORK: str
    PROCESSOR = "DPTImageProcessorPil"
    resizes = True
    """Whether the family's own processor brings every photo to one size."""

    def __init__(self, checkpoint: Checkpoint, backend: Backend, kind: Kind | None) -> None:
        self.name, self.backend = checkpoint.name, backend
        self.network = checkpoint.network(self.NETWORK).to(backend.device)
        self.config = self.network.config
        self.kind = kind or self._kind()
        self.settings = {**self._defaults(), **checkpoint.settings("preprocessor_config.json")}
        if self.settings.get("do_resize") is False:
            self.resizes = False

    def _kind(self) -> Kind:
        return "metric"

    def _defaults(self) -> dict[str, Any]:
        """The processor's settings, for a checkpoint that was saved without them."""
        return {}

    def _process(self, pixels: np.ndarray, **options: Any) -> Tensor:
        processor = getattr(transformers, self.PROCESSOR).from_dict(self.settings)
        if self.resolution != 1 and self.resizes:
            unit = self.settings.get("ensure_multiple_of", 1)
            unit = unit if unit > 1 else 32
            own = processor(pixels, return_tensors="pt", **options).pixel_values.shape[2:]
            height, width = (unit * max(1, round(side * self.resolution / unit)) for side in own)
            options |= {"size": {"height": height, "width": width}, "keep_aspect_ratio": False}
        return processor(pixels, return_tensors="pt", **options).pixel_values

    def _run(self, batch: Tensor) -> Any:
        return self.network(pixel_values=batch.to(self.network.device))

    def _estimate(self, pixels: np.ndarray) -> np.ndarray:
        return self._run(self._process(pixels)).predicted_depth[0].cpu().numpy()

    @torch.inference_mode()
    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        values = self._estimate(self._workable(pixels))
        values = values if self.kind in SHIFTED_KINDS else values.clip(_NEAREST)
        return replace(Depth(values, self.kind).resized(*pixels.shape[:2]), camera=camera)

    def _workable(self, pixels: np.ndarray) -> np.ndarray:
        """The processors fail on slivers, and use much memory on large photos."""
        size = np.maximum(pixels.shape[:2], max(pixels.shape[:2]) / _MAX_ASPECT)
        most, zoom = (_MOST_PIXELS, 1) if self.resizes else (_MOST_UNRESIZED, self.resolution)
        share = zoom * min(1, math.sqrt(most / size.prod()))
        size *= max(share, _LEAST_SIDE / size.min())
        return resize_photo(pixels, round(size[0]), round(size[1]))


def _without_padding(
    values: np.ndarray, inner: tuple[int, ...], outer: tuple[int, ...]
) -> np.ndarray:
    top, left = np.subtract(outer, inner) // 2
    return cv2.resize(values, (outer[1], outer[0]))[top : top + inner[0], left : left + inner[1]]


class DepthAnything(Family):
    """Disparity, or metres where its config says so."""

    NETWORK = "DepthAnythingForDepthEstimation"

    def _kind(self) -> Kind:
        return "metric" if self.config.depth_estimation_type == "metric" else "disparity"

    def _defaults(self) -> dict[str, Any]:
        return {
            "size": {"height": 518, "width": 518},
            "keep_aspect_ratio": True,
            "ensure_multiple_of": self.config.patch_size,
            "image_mean": [0.485, 0.456, 0.406],
            "image_std": [0.229, 0.224, 0.225],
        }


class Dpt(Family):
    """DPT and MiDaS."""

    NETWORK = "DPTForDepthEstimation"

    def __init__(self, checkpoint: Checkpoint, backend: Backend, kind: Kind | None) -> None:
        super().__init__(checkpoint, backend, kind)
        if self.config.backbone_config is None or self.config.is_hybrid:
            self.settings["keep_aspect_ratio"] = False  # these read their tokens as a square
        backbone = getattr(self.config.backbone_config, "model_type", "")
        self.has_one_resolution = self.config.is_hybrid or "swin" in backbone

    def _kind(self) -> Kind:
        """The config does not say. MiDaS's backbones give disparity, and the published models on
        DINOv2 are NYU and KITTI fine-tunes that give metres."""
        on_dino = getattr(self.config.backbone_config, "model_type", "").startswith("dinov2")
        fine_tuned = re.search("nyu|kitti|metric", Path(self.name).name, re.IGNORECASE)
        if on_dino != bool(fine_tuned):
            raise CrispdepthError(
                f"{self.name}: does not say what it predicts; give --model-kind metric or disparity"
            )
        return "metric" if on_dino else "disparity"

    def _defaults(self) -> dict[str, Any]:
        side = self.config.image_size or self.config.backbone_config.image_size
        return {"size": {"height": side, "width": side}}

    def _estimate(self, pixels: np.ndarray) -> np.ndarray:
        padded = self._process(pixels)
        bare = self._process(pixels, do_pad=False) if self.settings.get("do_pad") else padded
        values = self._run(padded).predicted_depth[0].cpu().numpy()
        if bare.shape == padded.shape:
            return values
        return _without_padding(values, bare.shape[2:], padded.shape[2:])


class Glpn(Family):
    """Metres, at the photo's own size."""

    NETWORK, PROCESSOR = "GLPNForDepthEstimation", "GLPNImageProcessorPil"
    resizes = False


class ZoeDepth(Family):
    """Metres."""

    NETWORK, PROCESSOR = "ZoeDepthForDepthEstimation", "ZoeDepthImageProcessorPil"

    def _defaults(self) -> dict[str, Any]:
        return {"ensure_multiple_of": 32}

    def _process(self, pixels: np.ndarray, **options: Any) -> Tensor:
        """Its processor pads by reflection, which widens the view and so inflates the metres."""
        return super()._process(pixels, **options, do_pad=False)


class DepthPro(Family):
    """It predicts inverse depth for a focal length equal to the width, and may predict the lens."""

    NETWORK = "DepthProForDepthEstimation"
    has_one_resolution = True

    def _kind(self) -> Kind:
        return "metric" if self.config.use_fov_model else "relative"

    def _defaults(self) -> dict[str, Any]:
        side = round(self.config.patch_size / min(self.config.scaled_images_ratios))
        return {"size": {"height": side, "width": side}, "image_mean": 0.5, "image_std": 0.5}

    @torch.inference_mode()
    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        height, width = pixels.shape[:2]
        mean, deviation = (
            torch.tensor(self.settings[name]) for name in ("image_mean", "image_std")
        )
        batch = ((torch.from_numpy(self._workable(pixels)) / 255 - mean) / deviation).permute(
            2, 0, 1
        )[None]
        size = self.settings["size"]
        output = self._run(F.interpolate(batch, (size["height"], size["width"]), mode="bilinear"))
        if camera is None and output.field_of_view is not None:
            degrees = float(output.field_of_view.clamp(1, 179))
            camera = Camera(Camera.from_fov(degrees, width).fx, source="predicted")
        inverse = cv2.resize(output.predicted_depth[0].cpu().numpy(), (width, height))
        inverse *= 1 if camera is None else width / camera.fx
        return Depth(
            1 / inverse.clip(1e-4, 1e4), "relative" if camera is None else "metric", camera
        )


FAMILIES: dict[str, type[Family]] = {
    "depth_anything": DepthAnything,
    "dpt": Dpt,
    "glpn": Glpn,
    "zoedepth": ZoeDepth,
    "depth_pro": DepthPro,
}


def load_foreign(name: str, backend: Backend, kind: Kind | None) -> Model:
    """Open a `transformers` model by hub name or folder."""
    checkpoint = Checkpoint(name)
    if checkpoint.model_type not in FAMILIES:
        raise CrispdepthError(
            f"{name}: has model type {checkpoint.model_type}; "
            f"the known ones are {', '.join(FAMILIES)}"
        )
    return FAMILIES[checkpoint.model_type](checkpoint, backend, kind)
