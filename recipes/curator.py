"""Train the networks of `curate` on sound pairs, and on the same pairs with imitated faults.

python recipes/curator.py runs/curator --sensed data/nyu.csv data/redweb.csv \
    --exact data/scenes/scenes.csv data/middlebury.csv
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import faults
import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor
from torch.nn import functional as F

from crispdepth.curation.assessing import FeatureExtractor
from crispdepth.curation.evidence import HOLES, at_working_size, evidence
from crispdepth.curation.networks import VERDICTS, Curator
from crispdepth.data.manifest import read_manifest
from crispdepth.data.pair import Pair
from crispdepth.depth import Depth
from crispdepth.models.folder import loaded, save_weights
from crispdepth.nn.device import find_device
from crispdepth.sharpedge.labels import log_depth_map
from crispdepth.sharpedge.sacf import consistency
from crispdepth.training.fitting import Task, fit

SIZE, GRID, HALF = (640, 480), (12, 16), (64, 48)
BATCH = 24
FAULTS = {"shifted": 0.27, "foreign": 0.22, "blurred": 0.19, "patched": 0.32}
WEIGHTS = {"verdict": 1.0, "wrong": 2.0, "saliency": 2.0, "filter": 0.5}


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    log_depth: np.ndarray
    saliency: np.ndarray
    """The RGB predictor's map."""
    subject: np.ndarray
    """The true mask where there is one, and else that map's."""
    coarse: np.ndarray


def read_frame(pair: Pair, look: FeatureExtractor) -> Frame:
    """The middle of the pair, cut to the one shape that all examples have."""
    photo, depth = replace(pair, mask=None).read()
    shape = np.array(depth.values.shape)
    kept = np.rint(min(shape / SIZE[::-1]) * np.array(SIZE[::-1])).astype(int)
    box = tuple(map(slice, (shape - kept) // 2, (shape + kept) // 2))
    pixels = cv2.resize(photo.pixels[box], SIZE, interpolation=cv2.INTER_CUBIC)
    log_depth = cv2.resize(log_depth_map(depth)[box], SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    saliency, coarse = look(pixels, GRID)
    mask = pair.read_saliency(depth.values.shape)
    subject = cv2.resize(saliency if mask is None else mask[box], SIZE) > 0.5
    return Frame(
        pixels, log_depth - np.nanmedian(log_depth), saliency, subject.astype(np.float32), coarse
    )


def example(
    frame: Frame, other: Frame, verdict: str, is_exact: bool, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    true = faults.sensed(frame.log_depth, is_exact, rng)
    log_depth, subject = true, frame.subject
    if verdict == "patched":
        log_depth, patches = faults.patched(true, other.log_depth, rng)
        subject = np.where(patches, log_depth < true, subject)
    elif verdict == "foreign" and rng.random() < 0.45:
        log_depth, subject = faults.sensed(other.log_depth, is_exact, rng), other.subject
    elif verdict != "sound":
        moves = {"foreign": faults.flipped(rng), "blurred": faults.blurred(rng)}
        move = moves.get(verdict) or faults.shifted(true.shape, rng)
        log_depth, subject = move(true), np.nan_to_num(move(subject))
    known = faults.measured(log_depth, rng) & np.isfinite(log_depth)
    contrast = 2 ** rng.uniform(-0.8, 0.5)
    values = np.where(known, np.exp(contrast * log_depth), np.nan) if known.any() else np.exp(true)
    maps, figures = evidence(at_working_size(frame.pixels, Depth(values, "relative")), frame.coarse)
    wrong, compared, subject = (
        cv2.resize(plane.astype(np.float32), HALF, interpolation=cv2.INTER_AREA)[None]
        for plane in (np.abs(log_depth - true) > 0.1, np.isfinite(log_depth - true), subject)
    )
    wrong /= compared.clip(1e-3)
    planes = {"maps": maps, "wrong": wrong, "subject": subject, "saliency": frame.saliency[None]}
    return {
        **{name: plane.astype(np.float16) for name, plane in planes.items()},
        "figures": figures,
        "verdict": np.array(VERDICTS.index(verdict)),
    }


def examples(
    manifest: Path, is_exact: bool, look: FeatureExtractor, most: int
) -> Iterator[dict[str, np.ndarray]]:
    """For each pair, a sound example and two faulty ones."""
    pairs, rng = read_manifest(manifest), np.random.default_rng(0)
    order = rng.permutation(len(pairs))[:most]
    other = read_frame(pairs[order[-1]], look)
    for index in order:
        frame = read_frame(pairs[index], look)
        for verdict in ("sound", *rng.choice(list(FAULTS), 2, False, list(FAULTS.values()))):
            yield example(frame, other, verdict, is_exact, rng)
        other = frame


def batch_terms(network: Curator, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    verdicts, wrong = network.judge(batch["maps"], batch["figures"])
    subject = network.saliency(batch["maps"], batch["saliency"])
    predicted = subject.detach().float().sigmoid()
    both = zip(batch["saliency"][:, 0].cpu().numpy(), predicted[:, 0].cpu().numpy(), strict=True)
    measures = predicted.new_tensor([consistency(*tensor) for tensor in both])
    passed = network.filter(batch["saliency"], predicted, batch["gamma"])
    return {
        "verdict": F.cross_entropy(verdicts, batch["verdict"], label_smoothing=0.02),
        "wrong": F.binary_cross_entropy_with_logits(
            wrong, batch["wrong"], 1 - F.avg_pool2d(batch["maps"][:, HOLES, None], 2)
        ),
        "saliency": F.binary_cross_entropy_with_logits(subject, batch["subject"]),
        "filter": F.binary_cross_entropy_with_logits(
            passed, (measures >= batch["gamma"]).float(), measures.isfinite().float()
        ),
    }


def main(
    output: Path,
    sensed: Sequence[Path],
    exact: Sequence[Path],
    steps: int,
    pairs: int,
    start: Path | None,
) -> None:
    device, parts = find_device("auto"), []
    look = FeatureExtractor(device)
    output.mkdir(parents=True, exist_ok=True)
    for manifest in (*sensed, *exact):
        path = output / f"{manifest.stem}.examples"
        if not path.exists():
            made = list(examples(manifest, manifest in exact, look, pairs))
            save_file(
                {name: np.stack([example[name] for example in made]) for name in made[0]}, path
            )
        parts.append(load_file(path))
    data = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    chances = np.where(data["verdict"] == 0, 2, 1)

    def draw(number: int) -> dict[str, Tensor]:
        rng = np.random.default_rng(number)
        chosen = rng.choice(len(chances), BATCH, p=chances / chances.sum())
        batch = {name: torch.from_numpy(array[chosen]) for name, array in data.items()}
        axes = [axis for axis in (2, 3) if rng.random() < 0.5]
        for name in ("maps", "wrong", "subject", "saliency"):
            batch[name] = batch[name].flip(axes).float()
        batch["maps"][:, 0] *= rng.uniform(-1, 1)
        return {**batch, "gamma": torch.from_numpy(rng.uniform(0.45, 0.97, BATCH)).float()}

    torch.manual_seed(0)
    network = Curator() if start is None else loaded(Curator(), start)
    rate = 0.003 if start is None else 0.001
    fit(Task(network, draw, batch_terms, WEIGHTS, steps, rate, 0.2), output, device)
    save_weights(network, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    for name in ("--sensed", "--exact"):
        parser.add_argument(name, type=Path, nargs="+", required=True)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--pairs", type=int, default=600, help="The most from one manifest.")
    parser.add_argument("--start", type=Path, help="Weights to go on from.")
    main(**vars(parser.parse_args()))
