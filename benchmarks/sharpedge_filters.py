"""SharpEdge's claims on filtering and on other designs, each trained briefly with each seed.

python benchmarks/sharpedge_filters.py runs/filters --train data/nyu.csv \
    --scenes data/scenes/scenes.csv --rooms data/nyu_held.csv --sharp data/middlebury_held.csv
"""

import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from curation import write_sets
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
    spread,
)

from crispdepth.curation.outputs import KEPT, SCORES
from crispdepth.curation.run import Settings, curate
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.data.pair import Pair
from crispdepth.nn.grid import fill_holes
from crispdepth.nn.hub import HUB_TRUNK
from crispdepth.sharpedge.design import VERSION_1, Design
from crispdepth.sharpedge.labels import gradient_label, log_depth_map
from crispdepth.training.recipe import Recipe, Source

FULL, HALVED = "The whole method", "SACF keeps half, as in the paper"
FILTERS = {
    "0.8": ("sound", Settings("sacf")),
    "half": ("sound", Settings("sacf", 0.96, keep=0.5)),
    **{f"damaged_{gamma}": ("damaged", Settings("sacf", gamma)) for gamma in (0.6, 0.8, 0.9)},
    # Two unrelated predictors seldom reach any γ, so they keep the share that is sound.
    **{
        f"by_{column}": (column, Settings("sacf", 0.6, 2 / 3))
        for column in ("saliency", "depth_saliency")
    },
}


def design(decoder: str = "crf", **settings: object) -> Design:
    """With the paper's decoders, and none of our additions to the full-size stage."""
    return Design(**VERSION_1 | {"decoder": decoder, **settings})


PLAIN = {"masking": "none", "loss": {"saliency": 0}, "data": "sound"}
VARIANTS: dict[str, dict[str, object]] = {
    FULL: {},
    HALVED: {"data": "half"},
    "Random masks": {"masking": "random"},
    "Fusion by multiplication": {"design": design(fusion="product")},
    "NeWCRFs alone": {**PLAIN, "design": design(branches=1)},
    "Trap alone": {**PLAIN, "design": design("trap", branches=1)},
    "Trap with the method": {"design": design("trap")},
    "Bins alone": {**PLAIN, "design": design("bins", branches=1)},
    "Bins with the method": {"design": design("bins")},
    "Damaged: no filter": {"data": "damaged"},
    **{f"Damaged: γ = {gamma}": {"data": f"damaged_{gamma}"} for gamma in (0.6, 0.8, 0.9)},
    "Damaged: spectral-residual RGB saliency": {"data": "by_saliency"},
    "Damaged: depth-contrast RGB-D saliency": {"data": "by_depth_saliency"},
}
HARD = ("Low light", "Small objects", "Rich in boundaries")


def classical_saliency(pair: Pair, column: str) -> np.ndarray:
    """The photo's spectral residual (Hou and Zhang 2007), or what is nearer than its surround."""
    photo, depth = pair.read()
    if column == "saliency":
        spectral = cv2.saliency.StaticSaliencySpectralResidual.create().computeSaliency(
            photo.pixels
        )[1]
    else:
        log_depth = fill_holes(log_depth_map(depth))
        spectral = (cv2.blur(log_depth, (len(log_depth) // 2,) * 2) - log_depth).clip(0)
    return cv2.convertScaleAbs(spectral, alpha=128 / (np.quantile(spectral, 0.85) + 1e-6))


def write_manifests(pairs: list[Pair], folder: Path) -> None:
    """The sound and the damaged set, and the latter with each classical predictor's maps."""
    write_sets(pairs, folder)
    damaged = read_manifest(folder / "damaged.csv")
    (folder / "maps").mkdir(exist_ok=True)
    for column in ("saliency", "depth_saliency"):
        rows = []
        for index, pair in enumerate(damaged):
            if not (path := folder / "maps" / f"{column}_{index}.png").exists():
                Image.fromarray(classical_saliency(pair, column)).save(path, compress_level=1)
            rows.append({**pair.columns, **pair.files, column: path})
        write_manifest(folder / f"{column}.csv", rows)


def filtered(folder: Path, name: str) -> Path:
    if name not in FILTERS:
        return folder / f"{name}.csv"
    if not (folder / name / KEPT).exists():
        source, settings = FILTERS[name]
        curate(folder / f"{source}.csv", folder / name, settings)
    return folder / name / KEPT


def hard_thirds(pairs: list[Pair]) -> np.ndarray:
    """For each of `HARD`, which pairs are in the hardest third."""
    measures = []
    for photo, depth in (pair.read() for pair in pairs):
        log_depth = fill_holes(log_depth_map(depth))
        narrow = cv2.morphologyEx(log_depth, cv2.MORPH_BLACKHAT, np.ones((21, 21))) > 0.1
        edges = gradient_label(log_depth, photo.pixels, exact=True)
        measures.append([-photo.pixels.mean(), narrow.mean(), edges.mean()])
    return (measures > np.quantile(measures, 2 / 3, 0)).T


def hard_scenes(
    folder: Path, pairs: list[Pair], rooms: Path, runs: dict[str, list[Scores]]
) -> None:
    with (folder / "half" / SCORES).open(encoding="utf-8") as file:
        scores = list(csv.DictReader(file))
    keep, rows = np.array([row["keep"] == "1" for row in scores]), {}
    judged = np.array([float(row["judge"]) >= 0.5 for row in scores])
    held = hard_thirds(list(read_manifest(rooms, "test")))
    for name, trained, scored in zip(
        (*HARD, "All"), (*hard_thirds(pairs), ...), (*held, ...), strict=True
    ):
        errors = [
            [np.array(seed["RMSE"])[scored].mean() for seed in runs[name]]
            for name in (HALVED, FULL)
        ]
        rows[name] = [
            *(f"{mask[trained].mean():.0%}" for mask in (keep, judged)),
            *map(spread, errors),
        ]
    show(
        "Hard scenes",
        ["In SACF's half", "The judge keeps", "RMSE with half", "RMSE with all"],
        rows,
    )
    fits = np.array([float(row["saliency_gradient"] or "nan") for row in scores])
    kept, dropped = np.nanmean(fits[keep]), np.nanmean(fits[~keep])
    print(f"\nS-measure of saliency and depth gradient: {kept:.3f} kept, {dropped:.3f} dropped.")


def main(
    output: Path,
    train: Path,
    scenes: Path,
    rooms: Path,
    sharp: Path,
    cache: Path,
    every: int,
    steps: int,
    seeds: int,
) -> None:
    pairs, runs, rows = read_manifest(train)[::every], {}, {}
    write_manifests(pairs, output)
    rendered = Source(first_scenes(scenes, 300, output), 0.4, exact=True, metres=False, views=1)
    base = Recipe(
        start="scratch", masking="structured", validation=0, steps=steps, learning_rate=0.003
    )
    base = replace(base, trunk=HUB_TRUNK, design=design())
    base = replace(
        base, batch=4, window=20, detail=6, checkpoint_every=steps, cache=cache, cache_gb=40
    )
    for name, changes in VARIANTS.items():
        manifest = filtered(output, str(changes.get("data", "0.8")))
        recipe = replace(base, **{**changes, "data": (Source(manifest, sharpen=False), rendered)})
        runs[name] = [
            scored_run(replace(recipe, seed=seed), run_folder(output, name, seed), rooms, sharp)
            for seed in range(seeds)
        ]
        rows[name] = [len(read_manifest(manifest)), *run_cells(runs[name])]
        rows[name].append(changes_by_seed(runs[name], runs[FULL], "AbsRel"))
    show(
        f"{steps} steps, {seeds} seeds",
        ["Pairs", *COLUMNS, "AbsRel less the first row's, by seed"],
        rows,
    )
    hard_scenes(output, pairs, rooms, runs)


if __name__ == "__main__":
    parser = paths_parser(__doc__)
    parser.add_argument("--every", type=int, default=3, help="take each Nth training pair")
    parser.add_argument("--steps", type=int, default=170)
    parser.add_argument("--seeds", type=int, default=2)
    main(**vars(parser.parse_args()))
