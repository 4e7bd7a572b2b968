"""Turn a pair into a view with its labels at the working size, when it is first drawn."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch

from crispdepth.camera import Camera
from crispdepth.data.pair import Pair
from crispdepth.depth import Depth
from crispdepth.io.photo import Photo
from crispdepth.models.saliency import saliency_predictor
from crispdepth.nn.grid import CELL, resize_photo
from crispdepth.nn.hub import SHIPPED_TRUNK
from crispdepth.normals import unit_vectors
from crispdepth.sharpedge.labels import level_map, normal_label, side_label, sky_label
from crispdepth.sharpedge.saliency import SaliencyPredictor
from crispdepth.training.features import FeatureCache, unpack
from crispdepth.training.recipe import Source
from crispdepth.training.sharpening import is_dense, sharpened, with_maps
from crispdepth.training.store import Arrays, Store, digest
from crispdepth.training.views import View, make_view, new_view

_VERSION, _SALIENCY_TOKENS = 4, 324


class Sample(NamedTuple):
    labels: Arrays
    features: Arrays
    """Empty where the encoders run in each step."""


def cell_means(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each token's cell, the mean of its known values and the share that is known."""
    size = values.shape[1] // CELL, values.shape[0] // CELL
    total, share = (
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for each in (np.where(known, values, 0), known)
    )
    return total / share.clip(1e-6), share


class Samples:
    """`trunk` is None if no features are wanted."""

    def __init__(self, store: Store, trunk: str | None, device: torch.device) -> None:
        self.store, self.device = store, device
        self.shipped = FeatureCache(store, SHIPPED_TRUNK, device)
        self.features = None if trunk is None else FeatureCache(store, trunk, device)

    @cached_property
    def saliency(self) -> SaliencyPredictor:
        return saliency_predictor()

    def get(self, pair: Pair, source: Source, number: int) -> Sample:
        """View `number` of a pair. A cached one decodes no file."""
        settings = source.tokens, source.crop, source.exact, source.sharpen, source.subjects, number
        trunk = self.features and self.features.identity
        name = f"{digest(_VERSION, trunk, pair.stamp, settings)}.labels"
        if labels := self.store.get(name):
            features = self.store.get(labels["features"].tobytes().decode()) if trunk else {}
            if features is not None:
                return Sample(labels, features)
        photo, depth = pair.read()
        view = make_view(pair.image.name, number, depth.values.shape, source.tokens, source.crop)
        features = self.features.fetch(photo.pixels, view) if self.features else {}
        labels = self._labels(pair, source, photo, depth, view, features)
        if self.features:
            file_name = self.features.file_name(photo.pixels, view)
            labels["features"] = np.frombuffer(file_name.encode(), np.uint8)
        self.store.put(name, labels)
        return Sample(labels, features)

    def new(self, pair: Pair, source: Source, side: int, rng: np.random.Generator) -> Sample:
        """A view of `side` tokens square that no other draw has."""
        photo, depth = pair.read()
        view = new_view(rng, depth.values.shape, source, side)
        features = self.features.encode(photo.pixels, view) if self.features else {}
        labels = self._labels(pair, source, photo, depth, view, features)
        labels["magnified"] *= side / math.sqrt(source.tokens)
        return Sample(labels, features)

    def _labels(
        self, pair: Pair, source: Source, photo: Photo, depth: Depth, view: View, features: Arrays
    ) -> Arrays:
        pixels, mask = photo.pixels, pair.read_saliency(depth.values.shape)
        subject = None if mask is None else view.cut(mask)
        if subject is None and source.subjects:
            subject = self._subject(pixels, view, features)
        normals = _normals(photo, depth, view, source.exact)
        sharpens = source.sharpen and not source.exact and is_dense(depth)
        if sharpens:
            depth = self._sharp(pair, pixels, depth)
        return _labels(pixels, depth, subject, view, source.exact or sharpens) | normals

    def _sharp(self, pair: Pair, pixels: np.ndarray, depth: Depth) -> Depth:
        """All of a pair's views share it."""
        name = f"{digest(_VERSION, pair.stamp)}.labels"
        maps = self.store.fetch(name, lambda: sharpened(pixels, depth, str(self.device)))
        return with_maps(depth, maps)

    @torch.no_grad()
    def _subject(self, pixels: np.ndarray, view: View, features: Arrays) -> np.ndarray:
        """With another trunk's features, one small look at the plain photo serves all views."""
        if self.features and self.features.identity == self.shipped.identity:
            return self.saliency.subject(unpack(features)[0][None]).numpy()
        plain = make_view("", 0, pixels.shape, _SALIENCY_TOKENS, 1)
        found = self.saliency.subject(unpack(self.shipped.fetch(pixels, plain))[0][None]).numpy()
        return view.cut(cv2.resize(found, pixels.shape[1::-1]))


def _normals(photo: Photo, depth: Depth, view: View, exact: bool) -> Arrays:
    """At stride 2, if the pair has them, or has dense depth of a true shape and a known lens."""
    size = view.grid[1] * CELL // 2, view.grid[0] * CELL // 2
    normals, camera = depth.normals, depth.camera or Camera.from_exif(photo.focal)
    if normals is None:
        if camera is None or depth.has_shift or not is_dense(depth):
            return {}
        shape = depth.values.shape
        small = Depth(depth.values, depth.kind, camera).resized(
            *(max(1, round(side * size[0] / view.box[3])) for side in shape)
        )
        assert small.camera is not None
        normals = cv2.resize(normal_label(np.log(small.values), small.camera, exact), shape[::-1])
    normals = cv2.resize(view.cut(normals), size, interpolation=cv2.INTER_AREA)
    return {"normals": unit_vectors(view.turn_normals(normals)).astype(np.float16)}


def _labels(
    pixels: np.ndarray, depth: Depth, subject: np.ndarray | None, view: View, exact: bool
) -> Arrays:
    size = view.grid[1] * CELL, view.grid[0] * CELL
    level, sky = (
        cv2.resize(view.cut(each), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for each in (level_map(depth), sky_label(depth, exact))
    )
    layout, layout_weight = cell_means(level, ~np.isnan(level))
    layout_sky, sky_known = cell_means(sky, sky >= 0)
    steps = side_label(level)[1] if exact else np.zeros_like(level)
    labels = {
        "photo": resize_photo(view.photo(pixels), *level.shape),
        "level": level,
        "is_sharp": np.array([exact]),
        "sky": sky,
        "layout": layout,
        "layout_weight": layout_weight,
        "layout_sky": np.where(sky_known > 0.5, layout_sky, np.float32(-1)),
        "steps": cell_means(steps, ~np.isnan(level))[0] + np.float32(0.004) * (layout_weight > 0),
        "magnified": np.array([depth.values.size / (view.box[2] * view.box[3])]) ** 0.5,
    }
    if subject is not None:
        labels["saliency"] = np.rint(255 * cv2.resize(subject, size)).astype(np.uint8)
    return labels
