"""Train the head that gives a photo's scale and focal length, and says whether it shows a room.

python recipes/calibrator.py runs/calibrator data

`data` has what `recipes/README.md` makes. With `--rooms` it only lists the everyday photos that
show rooms, for ZoeDepth to label.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from calibration_data import Shot, everyday, examples, measured, rendered, says_room
from torch import Tensor
from torch.nn import functional as F

from crispdepth.data.manifest import read_manifest
from crispdepth.data.pair import Pair
from crispdepth.io.cache import Arrays, DiskCache
from crispdepth.models.builtin import SharpEdgeModel
from crispdepth.models.folder import save_weights
from crispdepth.models.presets import find_model
from crispdepth.nn.device import find_device
from crispdepth.nn.hub import SHIPPED_TRUNK, trunk_digest
from crispdepth.nn.losses import cross_entropy
from crispdepth.runtime.backend import find_backend
from crispdepth.sharpedge.calibrator import Calibrator
from crispdepth.training.fitting import Task, fit

MIDDLEBURY_METRES = 3740 * 0.16
"""Focal length times baseline, which `prepare.py` leaves out of the depth."""
SHARES = {"nyu": 0.27, "middlebury": 0.05, "rendered": 0.18, "everyday": 0.5}
WEIGHTS = {"scale": 1.0, "canonical": 0.7, "zoom": 1.0, "room": 0.3}
BATCH, RATE, DECAY = 24, 0.002, 0.3


def shots(data: Path) -> Iterator[tuple[str, Pair, Shot, int, float]]:
    """Each with its set, its number of views, and its closest crop."""
    for pair in read_manifest(data / "nyu.csv"):
        yield "nyu", pair, measured(pair, True), 3, 0.45
    for pair in read_manifest(data / "middlebury_whole.csv"):
        yield (
            "middlebury",
            pair,
            replace(measured(pair, False, 1, MIDDLEBURY_METRES), focal_trust=0.3),
            4,
            0.6,
        )
    for pair in read_manifest(data / "labelled" / "pairs.csv"):
        shot = everyday(pair, data / "detections", data / "opinions")
        if shot.things or shot.is_room or (shot.is_room is False and pair.image.name < "8"):
            has_cars = sum(thing.metres_a_pixel > 0.008 for thing in shot.things) > 1
            yield "everyday", pair, shot, 2 if shot.is_room or has_cars else 1, 0.6
    for name in ("wide", "lenses", "scenes"):
        for pair in read_manifest(data / name / "scenes.csv")[:700]:
            yield "rendered", pair, rendered(pair), 1, 1


def collated(chosen: list[Arrays]) -> dict[str, Tensor]:
    batch = {name: torch.from_numpy(np.stack([row[name] for row in chosen])) for name in chosen[0]}
    return batch | {"tokens": batch.pop("codes") * batch.pop("step")[:, None, None]}


def batch_terms(network: Calibrator, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Errors are absolute, since many labels are rough."""
    outputs = network(batch["tokens"], batch["cls_token"], batch["coarse"])
    truth, weight = batch["canonical"], batch["weight"]
    cell_weight = F.avg_pool2d(weight[:, None], 2)[:, 0]
    cells = F.avg_pool2d((truth * weight)[:, None], 2)[:, 0] / cell_weight.clamp_min(1e-9)
    scaled = batch["coarse"] + outputs["log_scale"][..., None, None]
    return {
        "scale": ((scaled - truth).abs() * weight).mean(),
        "canonical": ((outputs["canonical"] - cells).abs() * cell_weight).mean(),
        "zoom": ((outputs["log_zoom"] - batch["log_zoom"]).abs() * batch["zoom_weight"]).mean(),
        "room": (cross_entropy(outputs["room"], batch["is_room"]) * batch["room_weight"]).mean(),
    }


def gathered(data: Path) -> dict[str, list[Arrays]]:
    model, cache = (
        SharpEdgeModel(find_model("general"), find_backend()),
        DiskCache(data / "cache", 5e10),
    )
    trunk, sets = trunk_digest(SHIPPED_TRUNK), defaultdict(list)
    for name, pair, shot, views, crop in shots(data):
        key = f"{trunk} {pair.image.parent.name}/{pair.image.name}"
        sets[name] += examples(model, cache, key, shot, views, crop)
    return sets


def train(sets: dict[str, list[Arrays]], output: Path, steps: int) -> Calibrator:
    by_shape = defaultdict(list)
    for name, rows in sets.items():
        for row in rows:
            by_shape[row["coarse"].shape].append((row, SHARES[name] / len(rows)))
    groups = list(by_shape.values())
    chances = [np.array([chance for _, chance in group]) for group in groups]
    totals = np.array([chance.sum() for chance in chances])

    def draw(number: int) -> dict[str, Tensor]:
        rng = np.random.default_rng(number)
        group = rng.choice(len(groups), p=totals / totals.sum())
        chosen = rng.choice(len(groups[group]), BATCH, p=chances[group] / totals[group])
        return collated([groups[group][index][0] for index in chosen])

    torch.manual_seed(0)
    network, sample = Calibrator(), [draw(number) for number in range(8)]
    network.norm.fit(torch.cat([batch["tokens"].flatten(0, 2) for batch in sample]))
    network.cls_norm.fit(torch.cat([batch["cls_token"] for batch in sample]))
    fit(
        Task(network, draw, batch_terms, WEIGHTS, steps, RATE, DECAY, 500),
        output,
        find_device("auto"),
    )
    save_weights(network, output)
    return network


def main(output: Path, data: Path, steps: int, rooms: bool) -> None:
    if rooms:
        pairs = read_manifest(data / "labelled" / "pairs.csv")
        print(*(pair.image for pair in pairs if says_room(pair, data / "detections")), sep="\n")
    else:
        output.mkdir(parents=True, exist_ok=True)
        train(gathered(data), output, steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("output", "data"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--rooms", action="store_true")
    main(**vars(parser.parse_args()))
