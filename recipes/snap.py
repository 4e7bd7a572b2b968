"""Train the `snap` refiner on exact depth that is damaged, and on a real model's output.

python recipes/snap.py runs/snap --scenes data/free/scenes.csv \
    --real data/middlebury_whole.csv data/middlebury_held.csv
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from degrade import AVERAGED, SAMPLED, degrade, downsampled, modelled, phone_like, quantised
from snap_loss import WEIGHTS, loss_terms
from torch import Tensor
from torch.utils.data import default_collate

from crispdepth import Model, load, read_depth
from crispdepth.data.manifest import read_manifest
from crispdepth.data.pair import Pair
from crispdepth.models.folder import save_weights
from crispdepth.nn.device import find_device
from crispdepth.nn.grid import domain_transform, fill_holes
from crispdepth.nn.trunk import normalise_photo
from crispdepth.refiners.snap.network import Snap, SnapInput
from crispdepth.refiners.snap.refiner import describe_input, to_log_depth, upsampled_inputs
from crispdepth.sharpedge.labels import foreground_label, log_depth_map
from crispdepth.training.augmentation import photometric_augmentation
from crispdepth.training.fitting import Task, fit

BATCH, CROP, FIELD = 10, 96, 144
"""Damage is done to a field that is wider than the crop."""
REAL_SHARE = 0.4
PREDICTED_SCENES = 120
KINDS = {
    "exact": 0.05,
    "plane": 0.01,
    "averaged": 0.5,
    "sampled": 0.04,
    "rough": 0.22,
    "modelled": 0.11,
    "predicted": 0.07,
}
"""Shares of a batch."""
EARLY_KINDS = KINDS | {
    "exact": 0.06,
    "averaged": 0.47,
    "sampled": 0.05,
    "rough": 0.1,
    "modelled": 0.22,
    "predicted": 0.09,
}
EARLY_STEPS = 16500
"""These steps have the early shares, with less of the worst damage."""
TOLD = 0.85
"""The share of averaged inputs that are said to be so. From the rest it learns to tell."""


@dataclass(frozen=True)
class Scene:
    photo: np.ndarray
    log_depth: np.ndarray
    known: np.ndarray
    steps: np.ndarray
    """Where crops are drawn most often."""
    predicted: np.ndarray | None = None
    is_disparity: bool = False


def read_scene(pair: Pair) -> Scene:
    photo, depth = pair.read()
    log_depth = log_depth_map(depth)
    steps = np.argwhere(foreground_label(log_depth)[1] > 0.7)[::7]
    return Scene(photo.pixels, fill_holes(log_depth), ~np.isnan(log_depth), steps)


def with_prediction(scene: Scene, model: Model, file: Path) -> Scene:
    """The target has the true edges and the model's own values: its layout is not to be changed.
    The prediction is kept in `file`."""
    if not file.exists():
        model.predict(scene.photo, refiner="none").save(file)
    depth = read_depth(file)
    predicted = to_log_depth(depth.values, depth.valid, depth.kind)[0]
    truth = scene.log_depth * np.float32(
        np.clip(predicted.std() / (scene.log_depth.std() + 1e-6), 0.5, 3)
    )
    trust = 1.01 - cv2.dilate(
        (foreground_label(scene.log_depth)[1] > 0.4).astype(np.float32), np.ones((7, 7))
    )
    weighted = np.dstack([(predicted - truth) * trust, trust])
    error, share = cv2.split(domain_transform(scene.log_depth, weighted, 7, 0.15))
    target = truth + error / share
    return Scene(
        scene.photo, target, scene.known, scene.steps, predicted, depth.kind == "disparity"
    )


def cut(scene: Scene, rng: np.random.Generator) -> list[np.ndarray]:
    """The scene's maps over one field, turned and mirrored at random."""
    room = np.subtract(scene.log_depth.shape, FIELD)
    corner = rng.integers(room + 1)
    if len(scene.steps) and rng.random() < 0.9:
        corner = (rng.choice(scene.steps) - FIELD // 2 + rng.integers(-30, 31, 2)).clip(0, room)
    down, across, swap = *rng.choice([-1, 1], 2), int(rng.random() < 0.5)
    predicted = scene.log_depth if scene.predicted is None else scene.predicted
    return [
        np.ascontiguousarray(
            plane[corner[0] :, corner[1] :][:FIELD, :FIELD][::down, ::across].swapaxes(0, swap)
        )
        for plane in (scene.photo, scene.log_depth, scene.known, predicted)
    ]


def example(scene: Scene, kind: str, rng: np.random.Generator) -> list[np.ndarray]:
    trim = rng.integers(6, size=2) * (rng.random() < 0.6)  # a real factor is seldom whole
    rows, columns = FIELD - trim
    photo, log_depth, known, predicted = (
        plane[:rows, :columns].copy() for plane in cut(scene, rng)
    )
    gain, middle = np.float32(2 ** rng.uniform(-1, 0.7)), log_depth.mean()
    gain *= 1 if scene.log_depth[::16, ::16].std() > 0.12 else 2
    log_depth, predicted = (log_depth - middle) * gain, (predicted - middle) * gain
    is_disparity = scene.is_disparity if kind == "predicted" else rng.random() < 0.25
    is_disparity |= kind == "modelled" and rng.random() < 0.6
    if kind == "plane":
        log_depth = np.tensordot(rng.normal(0, 0.002, 2), np.indices(log_depth.shape), 1).astype(
            np.float32
        )
    if kind == "predicted":
        factor = 1 if rng.random() < 0.7 else rng.uniform(1, 2.5)
        small = quantised(downsampled(predicted, factor, is_disparity, rng), rng)
    elif kind == "exact":
        small = quantised(
            np.where(known | (rng.random() < 0.5) | ~known.any(), log_depth, np.nan), rng
        )
    elif kind == "modelled":
        small = modelled(log_depth, is_disparity, rng)
    elif kind == "rough":
        small = degrade(log_depth, is_disparity, rng)
    else:
        factor = rng.choice([4, 8, 1.3 * 12.3 ** rng.random()], p=[0.27, 0.43, 0.3])
        small = downsampled(
            log_depth, factor, is_disparity, rng, SAMPLED if kind == "sampled" else AVERAGED
        )
    flags = np.float32(kind == "averaged") * np.float32([1, rng.random() < TOLD])
    inputs = upsampled_inputs(fill_holes(small), np.isnan(small), log_depth.shape, is_disparity)
    maps = [plane.reshape(-1, *log_depth.shape) for plane in inputs.values()]
    about = describe_input(small, log_depth.shape, is_disparity)
    top, left = rng.integers(16, FIELD - CROP - 15, 2)
    crop = np.s_[top : top + CROP, left : left + CROP]
    # Where the damage is worst the loss is greatest, and it would drown the rest.
    maps += [
        log_depth[None],
        known[None] * np.float32(0.7 if kind in ("rough", "predicted") else 1.5),
    ]
    if rng.random() < (0.55 if kind == "modelled" else 0.1):
        photo = phone_like(photo, rng)
    return [
        photometric_augmentation(photo[crop], rng, 0.05),
        about,
        *flags.reshape(2, 1, 1, 1),
        *(plane[:, *crop] for plane in maps),
    ]


def batch_terms(network: Snap, batch: list[Tensor]) -> dict[str, Tensor]:
    photo, about, averaged, told, *maps, truth, known = batch
    inputs = SnapInput(normalise_photo(photo).contiguous(), *maps, about, told)
    return loss_terms(network(inputs), truth, known, averaged, told)


def main(output: Path, scenes: Path, real: list[Path], model: str, steps: int) -> None:
    """`model` must not have been trained on any of the scenes."""
    base, kept = load(model), output / "predictions"
    kept.mkdir(parents=True, exist_ok=True)
    parts = read_manifest(scenes), [pair for manifest in real for pair in read_manifest(manifest)]
    exact = [list(map(read_scene, pairs)) for pairs in parts]
    predicted = [
        [
            with_prediction(scene, base, kept / f"{pair.image.stem}.exr")
            for pair, scene in zip(pairs[:PREDICTED_SCENES], part, strict=False)
        ]
        for pairs, part in zip(parts, exact, strict=True)
    ]

    def draw(number: int) -> list[Tensor]:
        rng, examples = np.random.default_rng(number), []
        shares = EARLY_KINDS if number < EARLY_STEPS else KINDS
        for kind in rng.choice(list(shares), BATCH, p=list(shares.values())):
            pool = (predicted if kind == "predicted" else exact)[int(rng.random() < REAL_SHARE)]
            examples.append(example(pool[rng.integers(len(pool))], kind, rng))
        return default_collate(examples)

    torch.manual_seed(0)
    network = Snap()
    task = Task(network, draw, batch_terms, WEIGHTS, steps, 0.003, 0.03, checkpoint_every=500)
    fit(task, output, find_device("auto"))
    save_weights(network, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--scenes", type=Path, required=True)
    parser.add_argument("--real", type=Path, nargs="+", required=True)
    parser.add_argument("--model", default="Intel/dpt-large")
    parser.add_argument("--steps", type=int, default=30000)
    main(**vars(parser.parse_args()))
