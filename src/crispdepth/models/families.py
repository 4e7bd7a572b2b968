"""Other people's depth models, through `transformers`: each family's input and output."""

import math
import re
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import transformers

from crispdepth.camera import Camera
from crispdepth.depth import SHIFTED_KINDS, Depth, Kind
from crispdepth.errors import CrispdepthError
from crispdepth.io.cache import Arrays
from crispdepth.models.base import Model
from crispdepth.models.checkpoint import Checkpoint
from crispdepth.models.foreign_session import open_foreign
from crispdepth.nn.grid import resize_photo
from crispdepth.runtime.backend import Backend
from crispdepth.runtime.spec import Precision, unbatched

_LEAST_SIDE, _MAX_ASPECT, _NEAREST = 64, 8, 1e-3
_MOST_PIXELS, _MOST_UNRESIZED = 3_000_000, 500_000


class Family(Model):
    """A kind of `transformers` depth model. A new one is a subclass and an entry in `FAMILIES`."""

    NETWORK: str
    PROCESSOR = "DPTImageProcessorPil"
    resizes = True
    """Whether the family's own processor brings every photo to one size."""
    precision: Precision = "mixed"

    def __init__(self, checkpoint: Checkpoint, backend: Backend, kind: Kind | None) -> None:
        self.name, self.backend = checkpoint.name, backend
        self.config = checkpoint.config()
        self.kind = kind or self._kind()
        self.settings = {**self._defaults(), **checkpoint.settings("preprocessor_config.json")}
        if self.settings.get("do_resize") is False:
            self.resizes = False
        self._adjust()
        self.session = open_foreign(
            checkpoint,
            self.NETWORK,
            self.precision,
            backend,
            lambda pixels, factor: self.at_resolution(factor)._prepared(pixels),
        )

    def _adjust(self) -> None:
        """Correct `settings` for what the network can take."""

    def _kind(self) -> Kind:
        return "metric"

    def _defaults(self) -> dict[str, Any]:
        """The processor's settings, for a checkpoint that was saved without them."""
        return {}

    def _process(self, pixels: np.ndarray, **options: Any) -> np.ndarray:
        processor = getattr(transformers, self.PROCESSOR).from_dict(self.settings)
        if self.resolution != 1 and self.resizes:
            unit = self.settings.get("ensure_multiple_of", 1)
            unit = unit if unit > 1 else 32
            own = processor(pixels, return_tensors="np", **options).pixel_values.shape[2:]
            height, width = (unit * max(1, round(side * self.resolution / unit)) for side in own)
            options |= {"size": {"height": height, "width": width}, "keep_aspect_ratio": False}
        return processor(pixels, return_tensors="np", **options).pixel_values

    def _prepared(self, pixels: np.ndarray) -> np.ndarray:
        """1×3×h×w, for the network."""
        return self._process(self._workable(pixels))

    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        return self._predict_each([pixels], [camera])[0]

    def _predict_each(self, photos: list[np.ndarray], cameras: list[Camera | None]) -> list[Depth]:
        outputs: list[Arrays] = []
        for _, alike in groupby(map(self._prepared, photos), np.shape):
            outputs += unbatched(self.session(pixel_values=np.concatenate(list(alike))))
        return list(map(self._depth, outputs, photos, cameras))

    def _depth(self, output: Arrays, pixels: np.ndarray, camera: Camera | None) -> Depth:
        values = output["depth"] if self.kind in SHIFTED_KINDS else output["depth"].clip(_NEAREST)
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

    def _adjust(self) -> None:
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

    def _depth(self, output: Arrays, pixels: np.ndarray, camera: Camera | None) -> Depth:
        if self.settings.get("do_pad"):
            bare = self._process(self._workable(pixels), do_pad=False).shape[2:]
            if bare != (padded := self._prepared(pixels).shape[2:]):
                output = {"depth": _without_padding(output["depth"], bare, padded)}
        return super()._depth(output, pixels, camera)


class Glpn(Family):
    """Metres, at the photo's own size."""

    NETWORK, PROCESSOR = "GLPNForDepthEstimation", "GLPNImageProcessorPil"
    resizes = False


class ZoeDepth(Family):
    """Metres."""

    NETWORK, PROCESSOR = "ZoeDepthForDepthEstimation", "ZoeDepthImageProcessorPil"
    precision = "float32"  # its bins are depths throughout

    def _defaults(self) -> dict[str, Any]:
        return {"ensure_multiple_of": 32}

    def _process(self, pixels: np.ndarray, **options: Any) -> np.ndarray:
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

    def _prepared(self, pixels: np.ndarray) -> np.ndarray:
        mean, deviation = (np.array(self.settings[name]) for name in ("image_mean", "image_std"))
        size = self.settings["size"]
        scaled = ((self._workable(pixels) / 255 - mean) / deviation).astype(np.float32)
        return cv2.resize(scaled, (size["width"], size["height"])).transpose(2, 0, 1)[None]

    def _depth(self, output: Arrays, pixels: np.ndarray, camera: Camera | None) -> Depth:
        height, width = pixels.shape[:2]
        if camera is None and "fov" in output:
            degrees = float(output["fov"].clip(1, 179))
            camera = Camera(Camera.from_fov(degrees, width).fx, source="predicted")
        inverse = cv2.resize(output["depth"], (width, height))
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
