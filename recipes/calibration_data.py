"""The calibrator's examples: a view's trunk features and coarse depth, with their labels."""

import json
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from known_sizes import is_room, measures

from crispdepth.data.pair import Pair
from crispdepth.data.scenes.render import draw_scene_type
from crispdepth.io.cache import Arrays, DiskCache, digest
from crispdepth.io.photo import read_mask, read_photo
from crispdepth.models.builtin import SharpEdgeModel
from crispdepth.nn.grid import PATCH, resize_photo, token_grid
from crispdepth.training.augmentation import Augmentation

ASPECTS = {"wide": 3.0, "landscape": 4 / 3, "square": 1.0, "portrait": 3 / 4}
TOKENS = {426: 0.2, 768: 0.3, 1064: 0.5}
"""Those of the presets' qualities, and how often each is drawn."""
USUAL_ZOOM, NYU_ZOOM = 1.15, 0.936
"""`Camera.zoom` of an everyday photo, and of the camera that ZoeDepth learned rooms from."""
ROOM_SCENES = {"room": True, "hall": True, "workshop": None, "display": None}


@dataclass(frozen=True)
class Shot:
    """A photo, and what is known about it."""

    pixels: np.ndarray
    focal: float
    """In pixels."""
    focal_trust: float = 1
    is_room: bool | None = None
    footprint: np.ndarray | None = None
    """H×W: the log of a pixel's size in metres, or NaN."""
    trust: float = 1
    things: list[Any] = field(default_factory=list)
    """The `measures` of its detected things."""


def measured(pair: Pair, room: bool | None, trust: float = 1, metres: float = 1) -> Shot:
    """From a pair with depth and a camera. `metres` is the depth's unit."""
    photo, depth = pair.read()
    footprint = np.log(metres * depth.values / depth.camera.fx)
    return Shot(photo.pixels, depth.camera.fx, trust, room, footprint, trust)


def rendered(pair: Pair) -> Shot:
    """The scene's type is drawn again from its seed."""
    seed = re.match(r"seed (\d+)", pair.image.with_name("scenes.txt").read_text())[1]
    scene_type = draw_scene_type(np.random.default_rng([int(seed), int(pair.image.stem)]))
    return measured(pair, ROOM_SCENES.get(scene_type, False), 0.5)


def everyday(pair: Pair, detections: Path, opinions: Path) -> Shot:
    """From a model-labelled pair. In a room, ZoeDepth's metres count too."""
    pixels, things = read_photo(pair.image).pixels, things_in(pair, detections)
    height, width = pixels.shape[:2]
    shot = Shot(pixels, USUAL_ZOOM * math.sqrt(height * width), 0.12, says_room(pair, detections))
    if (file := opinions / "zoe" / f"{pair.image.stem}.npy").exists():
        metres = cv2.resize(np.load(file).astype(np.float32), (width, height))
        footprint = np.log(metres / (NYU_ZOOM * math.sqrt(height * width)))
        shot = replace(shot, footprint=footprint, trust=0.5)
    return replace(shot, things=measures(things, height, width))


def things_in(pair: Pair, detections: Path) -> list[Any]:
    return json.loads((detections / f"{pair.image.stem}.json").read_bytes())


def says_room(pair: Pair, detections: Path) -> bool | None:
    return is_room(things_in(pair, detections), read_mask(pair.sky).mean())


def draw_view(name: str, number: int, shape: tuple[int, ...], crop: float) -> Augmentation:
    """One of a few shapes, so that views can be batched. View 0 is as large as fits."""
    rng, (height, width) = np.random.default_rng([zlib.crc32(name.encode()), number]), shape[:2]
    aspect = min(ASPECTS.values(), key=lambda aspect: abs(math.log(aspect * height / width)))
    if rng.random() < (0.4 if number else 0.1):
        aspect = rng.choice(list(ASPECTS.values()))
    rows = min(height, width / aspect) * (crop ** rng.random() if number else 1)
    rows, columns = int(rows), int(rows * aspect)
    top, left = (int(room * rng.beta(3, 3)) for room in (height - rows, width - columns))
    tokens = rng.choice(list(TOKENS), p=list(TOKENS.values()))
    gain = tuple((rng.uniform(0.85, 1.15) * rng.uniform(0.93, 1.07, 3)).tolist())
    grid = token_grid(300, round(300 * aspect), int(tokens))
    return Augmentation(
        (top, left, rows, columns), grid, number % 2 == 1, gain, rng.uniform(0.8, 1.2)
    )


def features(model: SharpEdgeModel, pixels: np.ndarray, view: Augmentation) -> Arrays:
    """Tokens at stride 32 as int8, which is all that the calibrator reads of them."""
    small = resize_photo(view.photo(pixels), view.grid[0] * PATCH, view.grid[1] * PATCH)
    outputs = model.predictor.trunk(pixels=small[None])
    coarse = model.predictor.coarse(**outputs)["coarse"][0]
    tokens = outputs["tokens"].reshape(view.grid[0] // 2, 2, view.grid[1] // 2, 2, -1).mean((1, 3))
    step = np.abs(tokens).max((0, 1)) / 127 + 1e-8
    codes = np.rint(tokens / step).astype(np.int8)
    return {"codes": codes, "step": step, "cls_token": outputs["cls_token"][0], "coarse": coarse}


def labels(shot: Shot, view: Augmentation, coarse: np.ndarray) -> Arrays:
    """`canonical` is log depth at a zoom of 1, at stride 16, where its `weight` is not zero."""
    side = math.sqrt(view.box[2] * view.box[3])
    canonical, weight = np.zeros_like(coarse), np.zeros_like(coarse)

    def cells(plane: np.ndarray) -> np.ndarray:
        return cv2.resize(view.cut(plane), view.grid[::-1], interpolation=cv2.INTER_AREA)

    if shot.footprint is not None:
        known = cells(np.isfinite(shot.footprint).astype(np.float32))
        canonical = cells(np.nan_to_num(shot.footprint)) / known.clip(1e-6) + math.log(side)
        weight = shot.trust * known / max(known.mean(), 0.3)
    votes = []
    for (left, top, right, bottom), metres, trust in shot.things:
        mask, (height, width) = np.zeros(shot.pixels.shape[:2], np.float32), shot.pixels.shape[:2]
        rows = np.interp([0.3, 0.9], [0, 1], [top, bottom]).clip(0) * height
        columns = np.interp([0.3, 0.7], [0, 1], [left, right]).clip(0) * width
        mask[int(rows[0]) : int(rows[1]) + 1, int(columns[0]) : int(columns[1]) + 1] = 1
        if (cover := cells(mask)).any():
            place = np.quantile(coarse, 0.4, method="inverted_cdf", weights=cover)
            votes.append((place, math.log(metres * side) - place, trust))
    if votes:  # each thing speaks for what is at about its own depth
        places, offsets, trusts = np.array(votes).T[..., None, None]
        shares = trusts * np.exp(-np.abs(coarse - places) / 0.25) + 1e-12
        own = shares.sum(0)
        estimate = coarse + (shares * offsets).sum(0) / own
        own = own.clip(max=1)
        own *= min(trusts.sum(), 1) / max(own.mean(), 0.1)
        canonical = (weight * canonical + own * estimate) / (weight + own)
        weight = np.maximum(weight, own)
    scalars = {
        "log_zoom": math.log(shot.focal / side),
        "zoom_weight": shot.focal_trust,
        "is_room": float(bool(shot.is_room)),
        "room_weight": shot.is_room is not None
        and side > 0.5 * math.sqrt(shot.pixels[..., 0].size),
    }
    arrays = {"canonical": canonical, "weight": weight, **scalars}
    return {name: np.asarray(array, np.float32) for name, array in arrays.items()}


def examples(
    model: SharpEdgeModel, cache: DiskCache, name: str, shot: Shot, views: int, crop: float
) -> Iterator[Arrays]:
    """Features are cached, since they take the time."""
    for number in range(views):
        view = draw_view(name, number, shot.pixels.shape, crop)
        stored = cache.fetch(
            f"{digest(name, view)}.features", partial(features, model, shot.pixels, view)
        )
        yield stored | labels(shot, view, stored["coarse"])
