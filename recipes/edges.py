"""Train ECFNet's edge detector on BSDS500's `train` part, and score it on `val`.

python recipes/edges.py BSDS500/data runs/edges
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.io import loadmat
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import default_collate

from crispdepth.io.finding import photos_under
from crispdepth.io.photo import read_photo
from crispdepth.models.folder import save_weights
from crispdepth.nn.device import find_device
from crispdepth.nn.trunk import normalise_photo
from crispdepth.refiners.ecfnet.edges import SOURCES, ZOOM, find_edges
from crispdepth.refiners.ecfnet.networks import EdgeDetector, EdgeGraph
from crispdepth.runtime.torch_session import TorchSession
from crispdepth.training.augmentation import colour_jitter
from crispdepth.training.fitting import Task, fit

STEPS, BATCH, CROP = 1200, 8, 224
EDGE_WEIGHT = 6


def read_part(folder: Path, part: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each photo, with the share of its annotators who drew a contour within a pixel."""
    pairs = []
    for path in photos_under(folder / "images" / part):
        drawn = loadmat(folder / "groundTruth" / part / f"{path.stem}.mat")["groundTruth"][0]
        lines = [
            cv2.dilate(sample["Boundaries"][0, 0], np.ones((3, 3), np.uint8)) for sample in drawn
        ]
        pairs.append((read_photo(path).pixels, np.mean(lines, 0, dtype=np.float32)))
    return pairs


def example(photo: np.ndarray, label: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Enlarged, as the detector's patches will be."""
    side = round(CROP / rng.uniform(1.5, ZOOM + 0.5))
    top, left = rng.integers(np.subtract(label.shape, side) + 1)
    down, across, swap = *rng.choice([-1, 1], 2), int(rng.random() < 0.5)
    photo, label = (
        cv2.resize(
            picture[top:, left:][:side, :side][::down, ::across].swapaxes(0, swap),
            (CROP, CROP),
            interpolation=method,
        )
        for picture, method in ((photo, cv2.INTER_CUBIC), (label, cv2.INTER_LINEAR))
    )
    return [colour_jitter(photo, rng.uniform(0.7, 1.4), rng.uniform(0.7, 1.1, 3)), label[None]]


def batch_terms(detector: EdgeDetector, batch: list[Tensor]) -> dict[str, Tensor]:
    losses = []
    for logit in detector(normalise_photo(batch[0])):
        label = F.adaptive_avg_pool2d(batch[1], logit.shape[2:])
        weight = logit.new_tensor(EDGE_WEIGHT)
        losses.append(F.binary_cross_entropy_with_logits(logit, label, pos_weight=weight))
    return {"deep": torch.stack(losses[:-1]).mean(), "fine": losses[-1]}


def main(folder: Path, output: Path) -> None:
    pairs = read_part(folder, "train")

    def draw(number: int) -> list[Tensor]:
        rng = np.random.default_rng(number)
        examples = [example(*pairs[index], rng) for index in rng.integers(len(pairs), size=BATCH)]
        return default_collate(examples)

    torch.manual_seed(0)
    detector = EdgeDetector()
    task = Task(detector, draw, batch_terms, {"deep": 0.3, "fine": 1}, STEPS, 0.004)
    fit(task, output, find_device("auto"), lambda *_: None)
    save_weights(detector, output)

    session = TorchSession(EdgeGraph(detector), "cpu")
    held = read_part(folder, "val")[::3]
    drawn = np.concatenate([label.ravel() for _, label in held]) > 0.3
    for source in SOURCES:
        samples = np.concatenate(
            [find_edges(session, photo, source).max(2).ravel() for photo, _ in held]
        )
        ranked = drawn[np.argsort(-samples, kind="stable")]
        precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
        print(f"{source}: average precision {precision[ranked].mean():.3f} on {len(held)} photos")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "output"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
