"""Train the matting network on drawn strands over real photos.

python recipes/matting.py data/everyday runs/matting

The folder is `gather.py`'s. Photos with a mask give the subjects, and all give backgrounds.
"""

import argparse
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import torch
from hair import SIDE, foreground, smooth_noise
from torch import Tensor
from torch.utils.data import default_collate

from crispdepth.io.photo import read_mask, read_photo
from crispdepth.models.folder import save_weights
from crispdepth.nn.device import find_device
from crispdepth.nn.losses import as_weight, gradient_matching
from crispdepth.nn.trunk import normalise_photo
from crispdepth.refiners.matting.network import Matting
from crispdepth.training.augmentation import colour_jitter
from crispdepth.training.fitting import Task, fit

BATCH, CROP, BACKGROUNDS = 6, 128, 1200


def rough_mask(alpha: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a cut of the depth gives it, or as the network's own result at half the size."""
    is_second_pass = rng.random() < 0.25
    wobble = rng.uniform(0, 0.7) if is_second_pass else 6 * rng.random() ** 2
    grain = rng.uniform(10, 60)
    y, x = (
        axis + wobble * smooth_noise(alpha.shape, grain, rng)
        for axis in np.indices(alpha.shape, np.float32)
    )
    alpha = cv2.remap(alpha, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if is_second_pass:
        soft = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(1, 2.5))
        soft **= np.exp((0.2 - rng.random()) * (1 + smooth_noise(alpha.shape, 50, rng)).clip(0, 2))
        return ((soft - rng.uniform(0, 0.15)) * rng.uniform(1.18, 1.4)).clip(0, 1)
    soft = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(0.7, 5))
    mask = (soft > rng.uniform(0.05, 0.75)).view(np.uint8)
    if rng.random() < 0.5:  # depth fills the gaps between locks and limbs
        mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((2 * rng.integers(2, 16) + 1,) * 2))
    inside, outside = (
        cv2.distanceTransform(side, cv2.DIST_L2, 3).clip(max=99) for side in (mask, 1 - mask)
    )
    fat = 14 * rng.random() ** 2.5 * (0.6 + 0.6 * smooth_noise(alpha.shape, 60, rng))
    return (inside - outside + fat > 0).astype(np.float32)


def example(
    layers: np.ndarray, backgrounds: list[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    layer = np.rot90(layers[rng.integers(len(layers))], rng.integers(4)).astype(np.float32)
    alpha, behind = (
        np.ascontiguousarray(layer[..., 3] / 255),
        backgrounds[rng.integers(len(backgrounds))],
    )
    side = int(SIDE / 2.5 ** rng.random() ** 2)
    top, left = (rng.integers(length - side + 1) for length in behind.shape[:2])
    behind = cv2.resize(behind[top : top + side, left : left + side], (SIDE, SIDE)).astype(
        np.float32
    )
    if rng.random() < 0.5:
        behind = cv2.GaussianBlur(behind, (0, 0), 0.7 * 10 ** rng.random())
    power, cover = (1 if rng.random() < 0.6 else 2), alpha[..., None]
    front = layer[..., :3] / cover.clip(1e-3)
    photo = (cover * front.clip(0, 255) ** power + (1 - cover) * behind**power) ** (1 / power)
    photo += rng.standard_normal(photo.shape, np.float32) * np.float32(5 * rng.random() ** 2)
    photo = colour_jitter(
        np.uint8(photo.clip(0, 255)), rng.uniform(0.8, 1.25), rng.uniform(0.85, 1.1, 3)
    )
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 97))]
        photo = cv2.imdecode(cv2.imencode(".jpg", photo, quality)[1], cv2.IMREAD_COLOR)
    top, left = rng.integers(12, SIDE - CROP - 11, 2)
    crop = np.s_[top : top + CROP, left : left + CROP]
    return [
        np.ascontiguousarray(photo[crop]),
        rough_mask(alpha, rng)[None, *crop],
        alpha[None, *crop],
    ]


def batch_terms(network: Matting, batch: list[Tensor]) -> dict[str, Tensor]:
    """The squared error keeps faint strands, which the absolute one alone would drop."""
    pixels, mask, truth = batch
    first, second = network(normalise_photo(pixels).contiguous(), mask)
    is_beyond = ((truth <= 0) & (second < 0)) | ((truth >= 1) & (second > 1))
    error = (second - truth) * (1 - 0.95 * as_weight(is_beyond))
    return {
        "first": (first - truth).abs().mean(),
        "alpha": error.abs().mean() + error.square().mean(),
        "detail": gradient_matching(error, torch.ones_like(error), (1,)),
    }


def main(photos: Path, output: Path, count: int, steps: int) -> None:
    rng, path = np.random.default_rng(0), output / "layers.npy"
    if not path.exists():
        subjects, layers = cycle(sorted(photos.glob("*_mask.png"))), []
        while len(layers) < count:
            mask = read_mask(file := next(subjects))
            if 0.05 < mask.mean() < 0.9:
                pixels = read_photo(str(file).replace("_mask.png", ".jpg")).pixels
                layers.append(foreground(pixels, mask, rng))
        output.mkdir(parents=True, exist_ok=True)
        np.save(path, layers)
    layers = np.load(path)
    backgrounds = [read_photo(file).pixels for file in sorted(photos.glob("*.jpg"))[:BACKGROUNDS]]

    def draw(number: int) -> list[Tensor]:
        rng = np.random.default_rng(number)
        return default_collate([example(layers, backgrounds, rng) for _ in range(BATCH)])

    torch.manual_seed(0)
    network, weights = Matting(), {"first": 4, "alpha": 10, "detail": 10}
    fit(
        Task(network, draw, batch_terms, weights, steps, 0.003, 0.03, 500),
        output,
        find_device("auto"),
    )
    save_weights(network, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photos", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=2000, help="Of foregrounds.")
    parser.add_argument("--steps", type=int, default=13000)
    main(**vars(parser.parse_args()))
