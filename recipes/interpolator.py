"""Train the interpolator of `refine --fill` and `--points`, on the errors that `general` makes.

python recipes/interpolator.py runs/completion data/wide/scenes.csv data/lenses/scenes.csv \\
    --real data/middlebury_whole.csv

The rendered scenes are ones that `general` did not train on.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor

from crispdepth import load
from crispdepth.data.manifest import read_manifest
from crispdepth.data.pair import Pair, moved
from crispdepth.models.base import Model
from crispdepth.models.folder import save_weights
from crispdepth.nn.device import find_device
from crispdepth.refiners.completion.neighbours import Guide, gather, thinned
from crispdepth.refiners.completion.network import Interpolator
from crispdepth.refiners.completion.refiner import anchored
from crispdepth.training.fitting import Task, fit

PIXELS, BATCH, RATE = 350, 1536, 0.006
"""From each pattern, and in each step."""
RENDERED_PATTERNS, REAL_PATTERNS = 4, 20


def as_sensed(depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sensor sits beside the camera, and its beam fattens near things."""
    fat = cv2.erode(np.nan_to_num(depth, nan=1e9), np.ones(rng.integers(1, 9, 2), np.uint8))
    return moved(np.where(fat < 1e9, fat, np.nan), tuple(rng.integers(-3, 4, 2)))


def draw_pattern(kind: int, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mask of the known pixels: scattered points, a lidar's lines, or all but holes."""
    y, x = np.indices(truth.shape)
    if kind == 0:
        return rng.random(truth.shape) < 12 * 250 ** rng.random() / truth.size
    if kind == 1:
        slant, every = rng.normal(0, 0.05) * (rng.random() < 0.5), int(5 * 7 ** rng.random())
        is_line = np.rint(y + slant * x + rng.integers(every)) % every == 0
        return is_line & (rng.random(truth.shape) < 0.05 * 9 ** rng.random())
    reach = int(rng.integers(6, 34))
    anchor = (0 if rng.random() < 0.6 else reach - 1, 0)
    beside = cv2.erode(np.nan_to_num(truth, nan=1e9), np.ones((1, reach), np.uint8), anchor=anchor)
    kept = beside > rng.uniform(0.85, 0.95) * truth
    for _ in range(rng.integers(1, 6)):
        centre, size = rng.random(2) * truth.shape, rng.uniform(0.03, 0.14, 2) * truth.shape
        kept &= np.maximum(abs(y - centre[0]) / size[0], abs(x - centre[1]) / size[1]) > 1
    return kept


def examples(
    pair: Pair, model: Model, is_real: bool, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """`general` has learned the real scenes, so it sees them sheared and in other colours."""
    photo, depth = pair.read()
    for number in range(REAL_PATTERNS if is_real else RENDERED_PATTERNS):
        if number % 5 == 0:
            pixels, exact = photo.pixels, depth.values
            if is_real:
                shear = np.array(
                    [[1.15, rng.uniform(-0.2, 0.2), -30], [rng.uniform(-0.2, 0.2), 1.15, -30]]
                )
                warp = partial(
                    cv2.warpAffine, M=shear, dsize=exact.shape[::-1], borderMode=cv2.BORDER_REFLECT
                )
                pixels, exact = (
                    warp(pixels)[..., rng.permutation(3)],
                    warp(exact, flags=cv2.INTER_NEAREST),
                )
            prior = model.at_resolution(rng.uniform(0.6, 0.9)).predict(pixels)
        kind = int(rng.choice(3, p=[0.27, 0.5, 0.23]))
        truth = as_sensed(exact, rng) if rng.random() < (0.6 if kind == 1 else 0.1) else exact
        kept = draw_pattern(kind, truth, rng) & ~np.isnan(truth)
        unknown = np.argwhere(~kept & ~np.isnan(truth))
        if kept.sum() < 4 or not len(unknown):
            continue
        noise = 1 + rng.normal(0, 0.006 * rng.random() ** 3, truth.shape)
        points = thinned(np.where(kept, truth * noise, np.nan), truth.shape)
        guide = Guide(prior.inverse, pixels if rng.random() < 0.85 else None)
        fitted, table, is_sound = anchored(guide, points, prior)
        rows, columns = unknown[rng.integers(len(unknown), size=PIXELS)].T
        cells = guide.describe(rows, columns, fitted)
        change = np.log(truth[rows, columns]) - cells[:, 2]
        weight = np.full(PIXELS, 0.06 / (np.abs(change).mean() + 0.06))
        yield [cells, gather(cells, table[is_sound]), np.float32(change), np.float32(weight)]


def batch_terms(network: Interpolator, batch: list[Tensor]) -> dict[str, Tensor]:
    pixels, points, truth, weight = batch
    with torch.autocast(pixels.device.type, enabled=False):
        change, log_error = network(pixels, points)
    error = (change - truth).abs()
    relative = ((change - truth).clamp_max(2).exp() - 1).abs()
    excess = (error.detach() + 0.001).log() - log_error
    return {
        "depth": (weight * relative).mean(),
        "error": (excess.clamp_max(4).exp() - excess - 1).mean(),
    }


def main(output: Path, rendered: list[Path], real: Path, steps: int, scenes: int) -> None:
    path, rng = output / "examples.safetensors", np.random.default_rng(0)
    if not path.exists():
        model, made = load(), []
        for manifest in (*rendered, real):
            for pair in read_manifest(manifest)[:scenes]:
                made += examples(pair, model, manifest == real, rng)
        output.mkdir(parents=True, exist_ok=True)
        save_file(
            {
                str(index): np.concatenate(parts)
                for index, parts in enumerate(zip(*made, strict=True))
            },
            path,
        )
    arrays = [torch.from_numpy(array) for _, array in sorted(load_file(path).items())]

    def draw(number: int) -> list[Tensor]:
        chosen = np.random.default_rng(number).integers(len(arrays[0]), size=BATCH)
        return [array[chosen] for array in arrays]

    torch.manual_seed(0)
    network = Interpolator()
    task = Task(network, draw, batch_terms, {"depth": 100, "error": 0.1}, steps, RATE, 0.01, 1000)
    fit(task, output, find_device("auto"))
    save_weights(network, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("rendered", type=Path, nargs="+")
    parser.add_argument("--real", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--scenes", type=int, default=200, help="The most from one manifest.")
    main(**vars(parser.parse_args()))
