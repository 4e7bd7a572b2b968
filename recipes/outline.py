"""Train the network that carries a model's outlines to the photo's own size.

python recipes/outline.py runs/outline --large data/large/scenes.csv \
    --small data/unseen/scenes.csv data/middlebury.csv

A model predicts each scene at a fraction of its size, and the network learns to mend what it finds.
Large scenes are climbed twice, so that it also learns from its own output.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import default_collate

from crispdepth.data.manifest import read_manifest
from crispdepth.data.pair import Pair
from crispdepth.models.builtin import SharpEdgeModel
from crispdepth.models.folder import save_weights
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.device import find_device
from crispdepth.nn.layers import upsample
from crispdepth.nn.trunk import normalise_photo
from crispdepth.runtime.backend import find_backend
from crispdepth.sharpedge.heads import OutlineUpsampler
from crispdepth.sharpedge.labels import foreground_label, log_depth_map
from crispdepth.training.augmentation import photometric_augmentation
from crispdepth.training.fitting import Task, fit

LARGE, SMALL, CROP, RIM = 7, 4, 64, 4
"""Crops of each kind in a batch, their side, and how much of their border is not scored."""


@dataclass(frozen=True)
class Scene:
    photo: np.ndarray
    labels: np.ndarray
    """H×W×2, from 0 to 255: the near side, and how much that counts."""
    foreground: np.ndarray
    """The model's logit, enlarged to the size of the first climb."""
    places: np.ndarray
    """Where its outline has a step, at that size."""


def wide_labels(log_depth: np.ndarray) -> np.ndarray:
    """`foreground_label`, carried 12 px from each step, as far as a model's outline strays."""
    is_near, weight = foreground_label(log_depth)
    distance, nearest = cv2.distanceTransformWithLabels(
        (weight < 0.2).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    if (weight >= 0.2).any():
        is_near = is_near[weight >= 0.2][nearest - 1]
        weight = np.maximum(weight, 0.12 * (distance < 8))
    return np.uint8(255 * np.dstack([is_near, weight]))


def read_scene(pair: Pair, model: SharpEdgeModel, passes: int, rng: np.random.Generator) -> Scene:
    photo, depth = pair.read()
    size = [length // passes for length in photo.pixels.shape[1::-1]]
    tokens = size[0] * size[1] / (16 * rng.uniform(1.1, 2.2)) ** 2
    resolution = (min(tokens, 1300) / model.config.tokens) ** 0.5
    grid = model.at_resolution(resolution).grid(photo.pixels)
    (output,) = model.predictor.infer([photo.pixels], grid, False, False)
    foreground, gap = (
        cv2.resize(plane, size) for plane in (output.foreground, output.far - output.near)
    )
    places = np.argwhere((np.abs(foreground) < 0.5) & (gap > 0.04)).astype(np.int16)
    return Scene(
        photo.pixels, wide_labels(log_depth_map(depth)), foreground.astype(np.float16), places
    )


def example(scenes: list[Scene], rng: np.random.Generator) -> list[np.ndarray]:
    """A crop of the logit, and the photo and the labels over it at their own size."""
    scene = scenes[rng.integers(len(scenes))]
    zoom = len(scene.photo) // len(scene.foreground)
    corner = rng.choice(scene.places) - CROP // 2 + rng.integers(-12, 13, 2)
    top, left = corner.clip(0, np.subtract(scene.foreground.shape, CROP))
    down, across, swap = *rng.choice([-1, 1], 2), int(rng.random() < 0.5)
    foreground, photo, labels = (
        plane[top * by :, left * by :][: CROP * by, : CROP * by][::down, ::across].swapaxes(0, swap)
        for plane, by in (
            (scene.foreground[..., None], 1),
            (scene.photo, zoom),
            (scene.labels, zoom),
        )
    )
    foreground = foreground.astype(np.float32) * np.float32(rng.uniform(0.8, 1.3))
    photo = photometric_augmentation(np.ascontiguousarray(photo), rng, 0.35)
    return [foreground, photo, labels.astype(np.float32) / 255]


def upsampling_loss(predicted: Tensor, foreground: Tensor, labels: Tensor) -> Tensor:
    """Where the truth has no step, the logit is to stay smooth: the surfaces are blended there."""
    is_near, weight = labels.split(1, 1)
    smooth = F.avg_pool2d(foreground.clamp(-6, 6), 7, 1, 3, count_include_pad=False)
    target = torch.where(weight > 0.1, is_near, smooth.sigmoid())
    loss = F.binary_cross_entropy_with_logits(predicted, target, reduction="none")
    return 10 * (loss * weight.clamp_min(0.08))[..., RIM:-RIM, RIM:-RIM].mean()


def batch_terms(network: OutlineUpsampler, batch: list[list[Tensor]]) -> dict[str, Tensor]:
    large, small = (
        [foreground.permute(0, 3, 1, 2), normalise_photo(photo), labels.permute(0, 3, 1, 2)]
        for foreground, photo, labels in batch
    )
    halved = [large[0], *(F.avg_pool2d(entry, 2) for entry in large[1:])]
    foreground, photo, labels = map(torch.cat, zip(halved, small, strict=True))
    predicted = network(photo, foreground)
    first = upsampling_loss(predicted, foreground, labels)
    middle = np.s_[..., CROP // 2 : -CROP // 2, CROP // 2 : -CROP // 2]
    foreground = upsample(predicted[:LARGE].detach(), 2)[middle]
    second = upsampling_loss(network(large[1][middle], foreground), foreground, large[2][middle])
    return {"first": first, "second": second}


def main(output: Path, large: Path, small: list[Path], steps: int) -> None:
    model, rng = SharpEdgeModel(WEIGHTS / "general", find_backend()), np.random.default_rng(0)
    pools = [
        [read_scene(pair, model, passes, rng) for pair in read_manifest(manifest)]
        for manifest, passes in ((large, 2), *((entry, 1) for entry in small))
    ]
    twice, *once = ([scene for scene in pool if len(scene.places) > 200] for pool in pools)

    def draw(number: int) -> list[list[Tensor]]:
        rng = np.random.default_rng(number)
        return [
            default_collate([example(twice, rng) for _ in range(LARGE)]),
            default_collate([example(once[index % len(once)], rng) for index in range(SMALL)]),
        ]

    torch.manual_seed(0)
    network = OutlineUpsampler().to(memory_format=torch.channels_last)
    task = Task(network, draw, batch_terms, {"first": 1, "second": 1}, steps, 0.003, 0.03, 1000)
    fit(task, output, find_device("auto"))
    save_weights(network, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--large", type=Path, required=True)
    parser.add_argument("--small", type=Path, nargs="+", required=True)
    parser.add_argument("--steps", type=int, default=20000)
    main(**vars(parser.parse_args()))
