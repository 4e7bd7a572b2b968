"""Draw batches from cached samples. A batch depends only on the seed and its number, so a run
that resumes sees what it would have seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor

from crispdepth.nn.trunk import CELL
from crispdepth.sharpedge.labels import (
    away_from_edges,
    gradient_label,
    side_label,
    without_terraces,
)
from crispdepth.sharpedge.loss import Targets
from crispdepth.training.features import read_features
from crispdepth.training.recipe import Recipe
from crispdepth.training.samples import Sample
from crispdepth.training.views import retone

_DETAIL = 10
"""Tokens along the side of the square that trains the costly fine stages."""
_GOLDEN = (math.sqrt(5) - 1) / 2


class Batch(NamedTuple):
    tokens: Tensor
    summary: Tensor
    photo: Tensor
    """N×H×W×3 uint8, of the detail square alone."""
    corners: Tensor
    targets: Targets


class Batches:
    """`samples` has a list for each of the recipe's sources. Metres are rescaled to `zoom`."""

    def __init__(
        self, samples: Sequence[Sequence[Sample]], recipe: Recipe, zoom: float | None
    ) -> None:
        self.samples, self.recipe, self.zoom = samples, recipe, zoom
        shares = np.cumsum([source.share for source in recipe.data])
        self.bounds = shares / shares[-1]

    def draw(self, number: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, number])
        slots = number * self.recipe.batch + np.arange(self.recipe.batch)
        sources = [self.samples[at] for at in self.bounds.searchsorted(slots * _GOLDEN % 1)]
        chosen = [source[int(rng.integers(len(source)))] for source in sources]
        size = np.min([sample.grid for sample in chosen], 0).clip(max=self.recipe.window // 2 * 2)
        inputs, targets = zip(*(self._cut(sample, size, rng) for sample in chosen), strict=True)
        tokens, summary, photo, corners = (torch.stack(each) for each in zip(*inputs, strict=True))
        maps = {
            name: np.stack([each[name] for each in targets])[:, None] for name in Targets._fields
        }
        return Batch(
            tokens,
            summary,
            photo,
            corners,
            Targets(**{name: torch.from_numpy(each) for name, each in maps.items()}),
        )

    def _cut(
        self, sample: Sample, size: np.ndarray, rng: np.random.Generator
    ) -> tuple[tuple[Tensor, ...], dict[str, np.ndarray]]:
        start = rng.integers(np.subtract(sample.grid, size) + 1)
        window = slice(start[0], start[0] + size[0]), slice(start[1], start[1] + size[1])
        with safe_open(sample.labels, "np") as file:
            targets = {
                name: file.get_tensor(name)[window]
                for name in ("layout", "layout_weight", "layout_sky")
            }
            corner = _detail_corner(file.get_tensor("steps")[window], rng)
            square = tuple(slice(int(at) * CELL, int(at + _DETAIL) * CELL) for at in start + corner)
            photo, level, sky, saliency = (
                file.get_slice(name)[square] for name in ("photo", "level", "sky", "saliency")
            )
        targets |= _detail_targets(photo, level, sample.exact)
        targets |= {"sky": sky.astype(np.float32), "saliency": saliency / np.float32(255)}
        if sample.in_metres:
            lens = self.zoom / sample.zoom if self.zoom and sample.zoom else 1
            for name in ("layout", "level"):
                targets[name] = targets[name] + math.log(lens / sample.magnified)
        targets["in_metres"] = np.full((1, 1), sample.in_metres)
        targets["is_disparity"] = np.full((1, 1), sample.is_disparity)
        tokens, summary = read_features(sample.features, *window)
        return (
            tokens,
            summary,
            torch.from_numpy(_jitter(photo, rng)),
            torch.from_numpy(corner),
        ), targets


def _detail_corner(steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An even corner, more often where there are depth steps to learn from."""
    squares = np.lib.stride_tricks.sliding_window_view(steps, (_DETAIL, _DETAIL))[::2, ::2]
    chance = squares.mean((2, 3), dtype=np.float64) + 0.005
    return 2 * np.array(
        np.unravel_index(rng.choice(chance.size, p=chance.ravel() / chance.sum()), chance.shape)
    )


def _detail_targets(photo: np.ndarray, level: np.ndarray, exact: bool) -> dict[str, np.ndarray]:
    known = ~np.isnan(level)
    edges = gradient_label(level, photo, exact)
    if exact:
        is_near, side_weight = side_label(level)
    else:
        is_near, side_weight = np.zeros_like(known), np.zeros_like(level)
        known &= away_from_edges(level)
        level = without_terraces(level)
    return {
        "level": np.nan_to_num(level),
        "weight": known.astype(np.float32),
        "is_near": is_near,
        "side_weight": side_weight,
        "edges": edges.astype(np.float32),
    }


def _jitter(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The trunk's features are fixed, but the layers that read pixels can get new colours."""
    return retone(photo, rng.uniform(0.75, 1.3), rng.uniform(0.75, 1.15) * rng.uniform(0.9, 1.1, 3))
