"""Turn a manifest's pairs into cached views, each with its labels at the working size."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file

from crispdepth.camera import Camera
from crispdepth.data.manifest import Pair
from crispdepth.depth import Depth
from crispdepth.io.atomic import atomic
from crispdepth.models.folder import load_weights
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.trunk import CELL, DEFAULT_TRUNK, resize_photo
from crispdepth.sharpedge.labels import level_map, side_label, sky_label
from crispdepth.sharpedge.saliency import SaliencyPredictor
from crispdepth.training.features import FeatureCache, digest, read_features
from crispdepth.training.recipe import Source
from crispdepth.training.views import View, make_view

_VERSION = 1


@dataclass(frozen=True)
class Sample:
    labels: Path
    exact: bool
    in_metres: bool
    is_disparity: bool
    features: Path
    grid: tuple[int, int]
    zoom: float | None
    """`Camera.zoom` of the whole photo."""
    magnified: float
    """How much the view's crop raises that."""


def cell_means(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each token's cell, the mean of its known values and the share that is known."""
    size = values.shape[1] // CELL, values.shape[0] // CELL
    total, share = (
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for each in (np.where(known, values, 0), known)
    )
    return total / share.clip(1e-6), share


class SampleCache:
    def __init__(self, folder: Path, trunk: str, device: torch.device) -> None:
        self.folder = folder
        self.features = FeatureCache(folder, trunk, device)
        self.saliency_features = (
            self.features if trunk == DEFAULT_TRUNK else FeatureCache(folder, DEFAULT_TRUNK, device)
        )

    @cached_property
    def saliency(self) -> SaliencyPredictor:
        predictor = SaliencyPredictor()
        load_weights(predictor, WEIGHTS / "saliency")
        return predictor.eval()

    def samples(self, pair: Pair, source: Source) -> list[Sample]:
        """One for each view; none if the pair has no valid depth. Cached views decode no file."""
        paths = [self._path(pair, source, number) for number in range(source.views)]
        absent = [at for at, path in enumerate(paths) if not self._is_whole(path)]
        if absent:
            photo, depth = pair.read()
            if not depth.valid.any():
                return []
            if depth.camera is None and photo.focal is not None:
                depth.camera = Camera(photo.focal)
            shape = depth.values.shape
            saliency = pair.read_saliency(shape)
            for at in absent:
                view = make_view(pair.image.name, at, shape, source.tokens, source.crop)
                self._write(paths[at], photo.pixels, depth, saliency, view, source.exact)
        in_metres, is_disparity = source.in_metres(pair.kind), pair.kind == "disparity"
        return [
            Sample(path, source.exact, in_metres, is_disparity, *self._facts(path))
            for path in paths
        ]

    def _path(self, pair: Pair, source: Source, number: int) -> Path:
        files = filter(None, (pair.image, pair.depth, pair.mask, pair.saliency, pair.sky))
        stamps = [(each.resolve(), each.stat().st_size, each.stat().st_mtime_ns) for each in files]
        reading = pair.kind, pair.scale, pair.missing, pair.camera, bool(pair.mask), bool(pair.sky)
        view = source.tokens, source.crop, source.exact, number
        return self.folder / f"{digest(_VERSION, self.features.name, stamps, reading, view)}.labels"

    def _facts(self, path: Path) -> tuple[Path, tuple[int, int], float | None, float]:
        with safe_open(path, "np") as file:
            name, rows, columns, zoom, magnified = json.loads(file.metadata()["view"])
        return self.folder / name, (rows, columns), zoom, magnified

    def _is_whole(self, path: Path) -> bool:
        return path.exists() and self._facts(path)[0].exists()

    def _write(
        self,
        path: Path,
        pixels: np.ndarray,
        depth: Depth,
        saliency: np.ndarray | None,
        view: View,
        exact: bool,
    ) -> None:
        size = view.grid[1] * CELL, view.grid[0] * CELL
        features = self.features.ensure(pixels, view)
        level, sky = (
            cv2.resize(view.cut(each), size, interpolation=cv2.INTER_NEAREST_EXACT)
            for each in (level_map(depth), sky_label(depth, exact))
        )
        layout, layout_weight = cell_means(level, ~np.isnan(level))
        layout_sky, sky_known = cell_means(sky, sky >= 0)
        steps = side_label(level)[1] if exact else np.zeros_like(level)
        subject = self._predict_saliency(pixels, view) if saliency is None else view.cut(saliency)
        arrays = {
            "photo": resize_photo(view.photo(pixels), *level.shape),
            "level": level,
            "sky": sky,
            "saliency": np.rint(255 * cv2.resize(subject, size)).astype(np.uint8),
            "layout": layout,
            "layout_weight": layout_weight,
            "layout_sky": np.where(sky_known > 0.5, layout_sky, np.float32(-1)),
            "steps": cell_means(steps, ~np.isnan(level))[0],
        }
        zoom = None if depth.camera is None else depth.camera.zoom(*depth.values.shape)
        magnified = (depth.values.size / (view.box[2] * view.box[3])) ** 0.5
        facts = json.dumps([features.name, *view.grid, zoom, magnified])
        with atomic(path) as partial:
            save_file(arrays, partial, {"view": facts})

    @torch.no_grad()
    def _predict_saliency(self, pixels: np.ndarray, view: View) -> np.ndarray:
        tokens, _ = read_features(self.saliency_features.ensure(pixels, view))
        return self.saliency(tokens[None]).sigmoid()[0, 0].numpy()
