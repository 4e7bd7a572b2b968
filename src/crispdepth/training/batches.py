"""Draw batches. Each slot in one depends only on the seed and its number, so a run sees the same
data when it resumes, and when processes share its batches."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from crispdepth.depth import SHIFTED_KINDS
from crispdepth.io.cache import Arrays
from crispdepth.nn.grid import CELL
from crispdepth.sharpedge.labels import (
    away_from_edges,
    edge_heights,
    foreground_label,
    gradient_label,
    height_label,
    wide_foreground_label,
    without_terraces,
)
from crispdepth.sharpedge.losses import Targets
from crispdepth.sharpedge.masking import random_mask, structured_mask
from crispdepth.training.augmentation import colour_jitter
from crispdepth.training.datasets import Dataset, Entry
from crispdepth.training.recipe import Recipe
from crispdepth.training.samples import Sample, Samples, unpack

_GOLDEN = (math.sqrt(5) - 1) / 2


class Batch(NamedTuple):
    """One step's inputs and labels."""

    inputs: tuple[Tensor, ...]
    """Cached tokens and class tokens; or, where the encoders run in the step, uint8 photos."""
    photo: Tensor
    """N×H×W×3 uint8, of the detail square alone."""
    corners: Tensor
    targets: Targets


class Batches:
    """A batch holds `size` slots. Metres are rescaled to the lens of `zoom`."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        samples: Samples,
        recipe: Recipe,
        zoom: float | None,
        size: int,
    ) -> None:
        self.datasets, self.samples, self.recipe, self.zoom, self.size = (
            datasets,
            samples,
            recipe,
            zoom,
            size,
        )
        shares = np.cumsum([dataset.source.share for dataset in datasets])
        self.bounds = shares / shares[-1]
        grids = [dataset.grid for dataset in datasets if dataset.source.views]
        self.window = np.min([*grids, np.full(2, recipe.window // 2 * 2)], 0)
        self.detail = int(min(recipe.detail // 2 * 2, *self.window))

    def draw(self, number: int) -> Batch:
        """The batch of this number."""
        return self.collate(range(number * self.size, (number + 1) * self.size))

    def collate(self, slots: Iterable[int]) -> Batch:
        """A batch of these slots."""
        return default_collate([self._slot(slot) for slot in slots])

    def lens_shift(self, entry: Entry, sample: Sample) -> float:
        """What to add to a sample's levels, to have the network's log metres."""
        lens = self.zoom / entry.zoom if self.zoom and entry.zoom > 0 else 1
        return math.log(lens / sample.labels["magnified"].item()) if entry.in_metres else 0

    def _slot(self, slot: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, slot])
        entry = self.datasets[self.bounds.searchsorted(slot * _GOLDEN % 1)].pick(slot, rng)
        if views := entry.source.views:
            sample = self.samples.get(entry.pair, entry.source, int(rng.integers(views)))
        else:
            sample = self.samples.new(entry.pair, entry.source, int(self.window.max()), rng)
        labels = sample.labels
        start = rng.integers(labels["coarse"].shape - self.window + 1)
        window = tuple(map(slice, start, start + self.window))
        corner = _detail_corner(labels["steps"][window], self.detail, rng)
        square = tuple(map(slice, (start + corner) * CELL, (start + corner + self.detail) * CELL))
        photo, log_depth, sky = (
            np.ascontiguousarray(labels[name][square]) for name in ("photo", "log_depth", "sky")
        )
        targets = {name: labels[name][window] for name in ("coarse", "coarse_weight", "coarse_sky")}
        targets |= _detail_targets(photo, log_depth, labels["is_sharp"].item())
        targets |= _normal_targets(labels, square, entry.source.normals)
        targets["sky"], targets["saliency"] = sky.astype(np.float32), np.full_like(log_depth, -1)
        if "saliency" in labels:
            targets["saliency"] = labels["saliency"][square] / np.float32(255)
        for name in ("coarse", "log_depth"):
            targets[name] = targets[name] + self.lens_shift(entry, sample)
        targets["in_metres"] = np.full((1, 1), entry.in_metres)
        targets["has_shift"] = np.full(
            (1, 1), entry.pair.kind in SHIFTED_KINDS or "horizon" in labels
        )
        targets["horizon"] = np.full((1, 1), labels.get("horizon", 0), np.float32)
        targets["power"] = np.full((1, 1), 1 if entry.pair.kind == "affine" else -1, np.float32)
        tone = rng.uniform(0.75, 1.3), rng.uniform(0.75, 1.15) * rng.uniform(0.9, 1.1, 3)
        targets["hidden"] = np.zeros_like(log_depth)
        if self.recipe.masking == "random":
            targets["hidden"][random_mask(log_depth.shape, rng)] = 1
        elif self.recipe.masking == "structured":
            targets["hidden"][structured_mask(targets["saliency"], targets["edges"])] = 1
        whole = labels["photo"][tuple(map(slice, start * CELL, (start + self.window) * CELL))]
        return Batch(
            unpack(sample.features, window)
            if sample.features
            else (torch.from_numpy(colour_jitter(whole, *tone)),),
            torch.from_numpy(colour_jitter(photo, *tone)),
            torch.from_numpy(corner),
            Targets(
                **{
                    name: torch.from_numpy(array).reshape(-1, *array.shape[-2:])
                    for name, array in targets.items()
                }
            ),
        )


def _detail_corner(steps: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """An even corner, more often where there is depth, and steps in it, to learn from."""
    squares = np.lib.stride_tricks.sliding_window_view(steps, (side, side))[::2, ::2]
    chance = squares.mean((2, 3), dtype=np.float64) + 0.001
    return 2 * np.array(
        np.unravel_index(rng.choice(chance.size, p=chance.ravel() / chance.sum()), chance.shape)
    )


def _normal_targets(labels: Arrays, square: tuple[slice, ...], weight: float) -> Arrays:
    half = tuple(slice(part.start // 2, part.stop // 2) for part in square)
    normals = np.full((3, *(part.stop - part.start for part in half)), np.nan, np.float32)
    if "normals" in labels:
        normals[:] = labels["normals"][half].transpose(2, 0, 1)
    is_known = ~np.isnan(normals[0])
    return {"normals": np.nan_to_num(normals), "normal_weight": np.float32(weight) * is_known}


def _detail_targets(photo: np.ndarray, log_depth: np.ndarray, exact: bool) -> Arrays:
    trusted = known = ~np.isnan(log_depth)
    edges = gradient_label(log_depth, photo, exact)
    if exact:
        steps = edge_heights(log_depth)
        is_near, foreground_weight = foreground_label(log_depth, steps)
        height, wide_foreground = (
            height_label(log_depth, steps),
            wide_foreground_label(log_depth, steps, is_near),
        )
    else:
        is_near, foreground_weight = np.zeros_like(known), np.zeros_like(log_depth)
        height = wide_foreground = np.full_like(log_depth, -1)
        trusted = known & away_from_edges(log_depth)
        log_depth = without_terraces(log_depth)
    return {
        "log_depth": np.nan_to_num(log_depth),
        "known": known.astype(np.float32),
        "weight": trusted.astype(np.float32),
        "is_near": is_near,
        "foreground_weight": foreground_weight,
        "wide_foreground": wide_foreground,
        "height": height,
        "edges": edges.astype(np.float32),
    }
