"""Turn a pair into a view with its labels at the working size, when it is first drawn."""

import hashlib
import math
import threading
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from crispdepth.camera import Camera
from crispdepth.data.pair import Pair
from crispdepth.depth import Depth, is_dense
from crispdepth.io.cache import Arrays, DiskCache, digest
from crispdepth.io.photo import Photo
from crispdepth.models.builders import saliency_predictor
from crispdepth.models.refining import refine
from crispdepth.nn.grid import CELL, resize_photo
from crispdepth.nn.hub import SHIPPED_TRUNK, trunk_digest
from crispdepth.nn.trunk import Trunk
from crispdepth.normals import unit_vectors
from crispdepth.sharpedge.heads import SaliencyPredictor
from crispdepth.sharpedge.labels import (
    foreground_label,
    horizon,
    log_depth_map,
    normal_label,
    sky_label,
)
from crispdepth.training.augmentation import Augmentation, fixed_augmentation, random_augmentation
from crispdepth.training.recipe import Source


class FeatureCache:
    """Files are named by content: an edited photo or another trunk never meets stale features."""

    def __init__(self, store: DiskCache, trunk: str, device: torch.device) -> None:
        self.store, self.name, self.device = store, trunk, device
        self._trunk: Trunk | None = None
        self._lock = threading.Lock()

    @cached_property
    def identity(self) -> str:
        """The trunk's digest."""
        return trunk_digest(self.name)

    def file_name(self, pixels: np.ndarray, augmentation: Augmentation) -> str:
        """Of this view's entry."""
        content = hashlib.sha256(pixels.data).hexdigest()
        return f"{digest(self.identity, content, augmentation)}.features"

    def fetch(self, pixels: np.ndarray, augmentation: Augmentation) -> Arrays:
        """`encode`, through the cache."""
        return self.store.fetch(
            self.file_name(pixels, augmentation), lambda: self.encode(pixels, augmentation)
        )

    def encode(self, pixels: np.ndarray, augmentation: Augmentation) -> Arrays:
        """The trunk's tokens as int8 codes, with what `unpack` needs."""
        with self._lock:
            self._trunk = self._trunk or Trunk(self.name).to(self.device).to_bfloat16()
            tokens, cls_token = (
                batch[0]
                for batch in self._trunk.encode(augmentation.photo(pixels), augmentation.grid)
            )
        low, high = tokens.flatten(0, 1).aminmax(dim=0)
        centre, step = (high + low) / 2, ((high - low) / 254).clamp_min(1e-8)
        codes = ((tokens - centre) / step).round().to(torch.int8)
        packed = {"codes": codes, "centre": centre, "step": step, "summary": cls_token}
        return {name: tensor.cpu().numpy() for name, tensor in packed.items()}


def unpack(features: Arrays, window: tuple[slice, ...] = ()) -> tuple[Tensor, Tensor]:
    """Patch tokens h×w×4C, or a window of them, and the class tokens 4C."""
    codes, step, centre, cls_token = (
        torch.from_numpy(features[name]) for name in ("codes", "step", "centre", "summary")
    )
    return codes[window].float().mul_(step).add_(centre), cls_token


_MOST_PIXELS, _BLUR = 1e6, 2


def sharpened(pixels: np.ndarray, depth: Depth, device: str) -> Arrays:
    """The `values` and any `sky`, at a megapixel or less."""
    shrink = min(1, math.sqrt(_MOST_PIXELS / depth.values.size))
    shape = [round(side * shrink) for side in depth.values.shape]
    depth = depth.resized(*shape)
    soft = depth if depth.has_shift else _blurred(depth)
    sharp = refine(resize_photo(pixels, *shape), soft, device=device)
    return {"values": sharp.values} | ({} if sharp.sky is None else {"sky": sharp.sky})


def with_maps(depth: Depth, maps: Arrays) -> Depth:
    """`depth` with the maps of `sharpened`, at its own size."""
    values, sky = (
        cv2.resize(plane, depth.values.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for plane in (maps["values"], maps.get("sky", np.zeros((1, 1), bool)).view(np.uint8))
    )
    return Depth(values, depth.kind, depth.camera, sky > 0 if "sky" in maps else None)


def _blurred(depth: Depth) -> Depth:
    """A sensor's depth has terraces, and it sits beside the camera, so its edges must move farther
    than a stereo match's."""
    total, share = (
        cv2.GaussianBlur(plane.astype(np.float32), (0, 0), _BLUR)
        for plane in (np.nan_to_num(depth.inverse), depth.valid)
    )
    return replace(depth, values=np.where(depth.valid, share / total.clip(1e-30), np.nan))


_VERSION, _SALIENCY_TOKENS = 5, 324


class Sample(NamedTuple):
    """One view of a pair."""

    labels: Arrays
    features: Arrays
    """Empty where the encoders run in each step."""


def cell_means(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each token's cell, the mean of its known values and the share that is known."""
    size = values.shape[1] // CELL, values.shape[0] // CELL
    total, share = (
        cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for plane in (np.where(known, values, 0), known)
    )
    return total / share.clip(1e-6), share


class Samples:
    """`trunk` is None if no features are wanted."""

    def __init__(self, store: DiskCache, trunk: str | None, device: torch.device) -> None:
        self.store, self.device = store, device
        self.shipped = FeatureCache(store, SHIPPED_TRUNK, device)
        self.features = None if trunk is None else FeatureCache(store, trunk, device)

    @cached_property
    def saliency(self) -> SaliencyPredictor:
        """It labels the photos that have no mask."""
        return saliency_predictor()

    def get(self, pair: Pair, source: Source, number: int) -> Sample:
        """View `number` of a pair. A cached one decodes no file."""
        settings = source.tokens, source.crop, source.exact, source.sharpen, source.subjects, number
        trunk = self.features and self.features.identity
        name = f"{digest(_VERSION, trunk, pair.stamp, settings, source.inverse)}.labels"
        if labels := self.store.get(name):
            features = self.store.get(labels["features"].tobytes().decode()) if trunk else {}
            if features is not None:
                return Sample(labels, features)
        photo, depth = pair.read()
        augmentation = fixed_augmentation(
            pair.image.name, number, depth.values.shape, source.tokens, source.crop
        )
        features = self.features.fetch(photo.pixels, augmentation) if self.features else {}
        labels = self._labels(pair, source, photo, depth, augmentation, features)
        if self.features:
            file_name = self.features.file_name(photo.pixels, augmentation)
            labels["features"] = np.frombuffer(file_name.encode(), np.uint8)
        self.store.put(name, labels)
        return Sample(labels, features)

    def new(self, pair: Pair, source: Source, side: int, rng: np.random.Generator) -> Sample:
        """A view of `side` tokens square that no other draw has."""
        photo, depth = pair.read()
        augmentation = random_augmentation(rng, depth.values.shape, source, side)
        features = self.features.encode(photo.pixels, augmentation) if self.features else {}
        labels = self._labels(pair, source, photo, depth, augmentation, features)
        labels["magnified"] *= side / math.sqrt(source.tokens)
        return Sample(labels, features)

    def _labels(
        self,
        pair: Pair,
        source: Source,
        photo: Photo,
        depth: Depth,
        augmentation: Augmentation,
        features: Arrays,
    ) -> Arrays:
        pixels, mask = photo.pixels, pair.read_saliency(depth.values.shape)
        subject = None if mask is None else augmentation.cut(mask)
        if subject is None and source.subjects:
            subject = self._subject(pixels, augmentation, features)
        extras = _normals(photo, depth, augmentation, source.exact)
        sharpens = source.sharpen and not source.exact and is_dense(depth)
        if sharpens:
            depth = self._sharp(pair, pixels, depth)
        if source.inverse and not depth.has_shift:
            depth = Depth(depth.inverse, "disparity", sky=depth.sky)
            extras["horizon"] = np.array([horizon(depth.values)])
        return _labels(pixels, depth, subject, augmentation, source.exact or sharpens) | extras

    def _sharp(self, pair: Pair, pixels: np.ndarray, depth: Depth) -> Depth:
        """All of a pair's views share it."""
        name = f"{digest(_VERSION, pair.stamp)}.labels"
        maps = self.store.fetch(name, lambda: sharpened(pixels, depth, str(self.device)))
        return with_maps(depth, maps)

    @torch.no_grad()
    def _subject(
        self, pixels: np.ndarray, augmentation: Augmentation, features: Arrays
    ) -> np.ndarray:
        """With another trunk's features, one small look at the plain photo serves all views."""
        if self.features and self.features.identity == self.shipped.identity:
            return self.saliency.subject(unpack(features)[0][None])
        plain = fixed_augmentation("", 0, pixels.shape, _SALIENCY_TOKENS, 1)
        subject = self.saliency.subject(unpack(self.shipped.fetch(pixels, plain))[0][None])
        return augmentation.cut(cv2.resize(subject, pixels.shape[1::-1]))


def _normals(photo: Photo, depth: Depth, augmentation: Augmentation, exact: bool) -> Arrays:
    """At stride 2, if the pair has them, or has dense depth of a true shape and a known lens."""
    size = augmentation.grid[1] * CELL // 2, augmentation.grid[0] * CELL // 2
    normals, camera = depth.normals, depth.camera or Camera.from_exif(photo.focal)
    if normals is None:
        if camera is None or depth.has_shift or not is_dense(depth):
            return {}
        shape = depth.values.shape
        small = Depth(depth.values, depth.kind, camera).resized(
            *(max(1, round(side * size[0] / augmentation.box[3])) for side in shape)
        )
        assert small.camera is not None
        normals = cv2.resize(normal_label(np.log(small.values), small.camera, exact), shape[::-1])
    normals = cv2.resize(augmentation.cut(normals), size, interpolation=cv2.INTER_AREA)
    return {"normals": unit_vectors(augmentation.turn_normals(normals)).astype(np.float16)}


def _labels(
    pixels: np.ndarray,
    depth: Depth,
    subject: np.ndarray | None,
    augmentation: Augmentation,
    exact: bool,
) -> Arrays:
    size = augmentation.grid[1] * CELL, augmentation.grid[0] * CELL
    log_depth, sky = (
        cv2.resize(augmentation.cut(plane), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for plane in (log_depth_map(depth), sky_label(depth, exact))
    )
    coarse, coarse_weight = cell_means(log_depth, ~np.isnan(log_depth))
    coarse_sky, sky_known = cell_means(sky, sky >= 0)
    steps = foreground_label(log_depth)[1] if exact else np.zeros_like(log_depth)
    labels = {
        "photo": resize_photo(augmentation.photo(pixels), *log_depth.shape),
        "log_depth": log_depth,
        "is_sharp": np.array([exact]),
        "sky": sky,
        "coarse": coarse,
        "coarse_weight": coarse_weight,
        "coarse_sky": np.where(sky_known > 0.5, coarse_sky, np.float32(-1)),
        "steps": cell_means(steps, ~np.isnan(log_depth))[0]
        + np.float32(0.004) * (coarse_weight > 0),
        "magnified": np.array([depth.values.size / (augmentation.box[2] * augmentation.box[3])])
        ** 0.5,
    }
    if subject is not None:
        labels["saliency"] = np.rint(255 * cv2.resize(subject, size)).astype(np.uint8)
    return labels
