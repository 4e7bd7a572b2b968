"""A head on frozen DINOv2-L features that predicts coarse disparity: one of the three teachers.

python recipes/large_head.py data/opinions runs/large_head data/nyu.csv data/redweb.csv

It learns from NYU's and ReDWeb's measured depth, and from DPT-Large's on the other gathered photos,
so that DPT-Large need not see them all. A photo with no stored features is left out.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from gather import name_of
from torch import Tensor, nn

from crispdepth.data.manifest import read_manifest
from crispdepth.models.folder import save_weights
from crispdepth.nn.layers import Head, Residual, conv, shuffle, upsample
from crispdepth.nn.losses import gradient_matching, weighted_mean, weighted_moments
from crispdepth.training.muon import Muon

STEPS, BATCH, RATE, WIDTH = 1100, 8, 0.003, 96
GATHERED = re.compile("[0-9a-f]{8}_")
"""The names that `gather.py` gives, which no photo for validation has."""


class LargeHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout2d(0.15), conv(3072, WIDTH, 1))
        self.context = nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Sequential(Residual(WIDTH), Residual(WIDTH, 2), Residual(WIDTH), nn.ReLU())
        self.head = Head(WIDTH, 4, 1)
        nn.init.normal_(self.head.weight, std=0.05)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        """N×h×w×3072 int8 to disparity, N×1×4h×4w."""
        with torch.autocast("cpu"):
            maps = self.narrow(features.bfloat16().permute(0, 3, 1, 2) / 24)
            maps = maps + self.context(maps.relu().mean((2, 3)))[..., None, None]
            return upsample(shuffle(self.head(self.mix(maps)), 2), 2)


def standardised(values: Tensor, weight: Tensor) -> Tensor:
    mean, spread = weighted_moments(values, weight)
    return (values - mean) / (spread + 1e-6)


def labelled(opinions: Path, nyu: Path, redweb: Path) -> Iterator[tuple[Path, np.ndarray]]:
    """Files of features, each with a disparity map."""
    measured = {pair.image.stem: pair for pair in read_manifest(nyu)}
    measured |= {name_of(pair.image): pair for pair in read_manifest(redweb)}
    for path in sorted((opinions / "dino").glob("*.npy")):
        if path.stem in measured:
            yield path, measured[path.stem].read()[1].inverse
        elif GATHERED.match(path.name) and (other := opinions / "dpt" / path.name).exists():
            yield path, np.load(other)


def main(opinions: Path, output: Path, nyu: Path, redweb: Path) -> None:
    torch.manual_seed(0)
    by_shape: dict[tuple[int, ...], list[tuple[Tensor, ...]]] = {}
    for path, inverse in labelled(opinions, nyu, redweb):
        features = np.load(path)
        size = 4 * features.shape[1], 4 * features.shape[0]
        small = torch.from_numpy(cv2.resize(inverse, size, interpolation=cv2.INTER_AREA))[None]
        sample = torch.from_numpy(features), small.nan_to_num(), small.isfinite().float()
        by_shape.setdefault(features.shape, []).append(sample)
    groups, rng = list(by_shape.values()), np.random.default_rng(0)
    sizes = np.array([len(group) for group in groups])
    head = LargeHead()
    optimiser = Muon(head.parameters(), lr=RATE, weight_decay=0.2)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 20, 1 - step / STEPS)
        optimiser.zero_grad()
        for number in rng.choice(len(groups), 2, p=sizes / sizes.sum()):
            chosen = [
                groups[number][index] for index in rng.integers(sizes[number], size=BATCH // 2)
            ]
            features, truth, weight = map(torch.stack, zip(*chosen, strict=True))
            error = standardised(head(features), weight) - standardised(truth, weight)
            loss = weighted_mean(error.abs(), weight).mean()
            (loss + gradient_matching(error, weight, (2, 4, 8)) / 2).backward()
        optimiser.step()
    save_weights(head, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("opinions", "output", "nyu", "redweb"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
