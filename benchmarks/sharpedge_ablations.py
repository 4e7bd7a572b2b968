"""SharpEdge's priors, masking and fusion, each trained from scratch on the shipped trunk.

python benchmarks/sharpedge_ablations.py runs/ablations --train data/nyu.csv \
    --scenes data/scenes/scenes.csv --rooms data/nyu_held.csv --sharp data/middlebury_held.csv
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from tables import show
from trials import (
    COLUMNS,
    Scores,
    changes_by_seed,
    first_scenes,
    paths_parser,
    run_cells,
    run_folder,
    scored_run,
)

from crispdepth.data.manifest import read_manifest
from crispdepth.io.preview import colourise
from crispdepth.models.folder import read_model, read_trunk
from crispdepth.models.presets import find_model
from crispdepth.nn.grid import CELL, resize_photo, token_grid
from crispdepth.nn.trunk import normalise_photo
from crispdepth.sharpedge.design import Design
from crispdepth.training.recipe import Recipe, Source

BASE = "Both priors, adaptive fusion, no masking"
VARIANTS: dict[str, dict[str, object]] = {
    BASE: {},
    "Structured masks": {"masking": "structured"},
    "No saliency prior": {"loss": {"saliency": 0}},
    "No gradient prior": {"loss": {"gradient": 0, "gradient_anchor": 0}},
    "Fusion by addition": {"design": Design(fusion="sum")},
    "One branch, no prior": {"design": Design(branches=1), "loss": {"saliency": 0}},
}
COMPARED = ("AbsRel", "F1")
SCENES = 1200


@torch.no_grad()
def fusion_weights(run: Path, rooms: Path, picture: Path) -> None:
    """Photos over the saliency branch's weight, from blue at 0 to red at 1."""
    (config, network), weights, panels = read_model(run), [], []
    trunk = read_trunk(run, config)
    for pair in read_manifest(rooms, "test")[::5]:
        pixels = pair.read()[0].pixels
        grid = token_grid(*pixels.shape[:2], config.tokens)
        photo = resize_photo(pixels, grid[0] * CELL, grid[1] * CELL)
        output = network(
            *trunk.encode(pixels, grid), normalise_photo(torch.from_numpy(photo)[None])
        )
        weights.append(output.fusion_logits.softmax(1)[0, 0].numpy())
        panels.append(
            np.vstack(
                [cv2.resize(picture, (320, 240)) for picture in (photo, colourise(weights[-1]))]
            )
        )
    Image.fromarray(np.hstack(panels[::2])).save(picture)
    means, within = (
        [weight.mean() for weight in weights],
        np.mean([weight.std() for weight in weights]),
    )
    print(
        f"\nThe saliency branch's mean weight in a photo is {min(means):.2f} to {max(means):.2f},"
    )
    print(f"and deviates by {within:.2f} within one. See {picture}.")


def main(
    output: Path,
    train: Path,
    scenes: Path,
    rooms: Path,
    sharp: Path,
    cache: Path,
    steps: int,
    seeds: list[int],
) -> None:
    data = (
        Source(train, sharpen=False),
        Source(first_scenes(scenes, SCENES, output), exact=True, metres=False, views=1, tokens=576),
    )
    base = Recipe(data, start="scratch", validation=0, steps=steps, learning_rate=0.003)
    base = replace(base, batch=4, window=20, detail=8, cache=cache, cache_gb=40)
    runs: dict[str, list[Scores]] = {name: [] for name in VARIANTS}
    for seed in seeds:
        for name, changes in VARIANTS.items():
            recipe = replace(base, seed=seed, **changes)
            runs[name].append(scored_run(recipe, run_folder(output, name, seed), rooms, sharp))
    show(
        f"{steps} steps, {len(seeds)} seeds",
        [*COLUMNS, *(f"{name} less the first row's, by seed" for name in COMPARED)],
        {
            name: [*run_cells(run), *(changes_by_seed(run, runs[BASE], key) for key in COMPARED)]
            for name, run in runs.items()
        },
    )
    fusion_weights(run_folder(output, BASE, seeds[0]), rooms, output / "fusion.png")
    fusion_weights(find_model("general"), rooms, output / "fusion_general.png")


if __name__ == "__main__":
    parser = paths_parser(__doc__)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    main(**vars(parser.parse_args()))
