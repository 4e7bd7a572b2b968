"""Gather all that a run needs into one small folder, for a machine with no network."""

import math
import shutil
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.checking import check_pairs
from crispdepth.data.manifest import open_manifest, write_manifest
from crispdepth.data.pair import Pair
from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.encodings import pack_normals
from crispdepth.io.threads import in_threads
from crispdepth.io.writing import encoded
from crispdepth.models.config import TRUNK_FOLDER, WEIGHTS_FILE, read_model_config
from crispdepth.models.folder import read_model, read_trunk, write_config, write_model
from crispdepth.models.presets import PRESETS, find_model
from crispdepth.nn.grid import CELL, resize_photo
from crispdepth.nn.hub import SHIPPED_TRUNK, copy_trunk
from crispdepth.training.progress import LOSSES
from crispdepth.training.recipe import SCRATCH, Recipe, Source, write_recipe

RECIPE = "recipe.toml"
_EXACT_BITS, _SENSED_BITS = 12, 9
"""Of a depth's mantissa. They keep it within 0.012% and 0.1%."""


def gather_model(model: Path, folder: Path) -> None:
    """Its weights, trunk, card and losses, without a run's checkpoint and cache."""
    config = read_model_config(model)
    if config.tuned_blocks and not config.holds_trunk:
        trunk = read_trunk(model, config)
        write_model(folder, replace(config, holds_trunk=True), read_model(model)[1], trunk)
    else:
        write_config(folder, asdict(replace(config, holds_trunk=not config.swin)))
        shutil.copyfile(model / WEIGHTS_FILE, folder / WEIGHTS_FILE)
        if not config.swin:
            copy_trunk(config.trunk_in(model), folder / TRUNK_FOLDER)
    for name in ("README.md", LOSSES):
        if (model / name).is_file():
            shutil.copyfile(model / name, folder / name)


def gather_run(recipe: Recipe, folder: Path, report: Report = lambda *_: None) -> None:
    """Its data, what it starts from, and a `RECIPE` that names them. Presets are not copied."""
    if not recipe.data:
        raise CrispdepthError("there is no data; give a manifest, or a config with [[data]] tables")
    if recipe.start not in (*PRESETS, SCRATCH):
        gather_model(find_model(recipe.start), folder / "start")
        recipe = replace(recipe, start="start")
    elif recipe.start == SCRATCH and recipe.trunk != SHIPPED_TRUNK:
        copy_trunk(recipe.trunk, folder / TRUNK_FOLDER)
        recipe = replace(recipe, trunk=TRUNK_FOLDER)
    copies: dict[Path, Path] = {}
    for manifest in dict.fromkeys(source.manifest.resolve() for source in recipe.data):
        copies[manifest] = Path("data", str(len(copies)), manifest.with_suffix(".csv").name)
        sources = [source for source in recipe.data if source.manifest.resolve() == manifest]
        _gather_pairs(manifest, sources, folder / copies[manifest], report)
    data = (replace(source, manifest=copies[source.manifest.resolve()]) for source in recipe.data)
    write_recipe(folder / RECIPE, replace(recipe, data=tuple(data), cache=None))


def _gather_pairs(manifest: Path, sources: list[Source], copy: Path, report: Report) -> None:
    pairs, rows = open_manifest(manifest, "train"), []
    check_pairs(pairs, report)
    copy.parent.mkdir(parents=True)
    most_pixels = max(source.tokens * (CELL / source.crop) ** 2 for source in sources)
    write = partial(_write_pair, copy.parent, most_pixels, any(source.exact for source in sources))
    for row in in_threads(write, enumerate(pairs)):
        rows.append(row)
        report(f"Packing {manifest.name}", len(rows), len(pairs))
    write_manifest(copy, rows)


def _write_pair(
    folder: Path, most_pixels: float, exact: bool, numbered: tuple[int, Pair]
) -> dict[str, object]:
    """No larger than the closest crop needs. No depth is mixed with another."""
    number, pair = numbered
    photo, depth = pair.read()
    shrink = min(1, math.sqrt(most_pixels / depth.values.size))
    rows, columns = (max(1, round(side * shrink)) for side in depth.values.shape)

    def small(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)

    camera = depth.camera or Camera.from_exif(photo.focal)
    camera = camera and camera.scaled(*np.divide((rows, columns), depth.values.shape))
    files = {"image": folder / f"{number}.jpg", "depth": folder / f"{number}.exr"}
    picture = resize_photo(photo.pixels, rows, columns) if shrink < 1 else photo.pixels
    options = {"quality": 90, "subsampling": 0 if exact else 2, "optimize": True}
    files["image"].write_bytes(encoded(picture, "JPEG", **options))
    values = small(depth.values)
    offset = np.float32(np.nanmin(values, initial=np.inf) if depth.has_shift else 0)
    rounded = _rounded(values - offset, _EXACT_BITS if exact else _SENSED_BITS)
    Depth(rounded, depth.kind, camera).save(files["depth"])
    saliency = pair.read_saliency(depth.values.shape)
    for name, plane in (
        ("sky", None if depth.sky is None else np.uint8(255) * depth.sky),
        ("saliency", None if saliency is None else np.rint(255 * saliency).astype(np.uint8)),
        ("normal_map", None if depth.normals is None else pack_normals(depth.normals)),
    ):
        if plane is not None:
            files[name] = folder / f"{number}_{name}.webp"
            files[name].write_bytes(encoded(small(plane), "WEBP", lossless=True, method=1))
    return {**files, "kind": depth.kind}


def _rounded(values: np.ndarray, bits: int) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 2 ** (bits + 1)), exponent - bits - 1)
