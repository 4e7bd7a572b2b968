"""Damage a third of a manifest's depth maps, and see whether `curate` finds them.

python benchmarks/curation.py nyu/test.csv runs/found
python benchmarks/curation.py data/nyu.csv runs/recovered \
    --train data/nyu_held.csv data/middlebury_held.csv

The damage here shares no code with that which trains the curator.
"""

import argparse
import csv
import time
from pathlib import Path

import cv2
import numpy as np
from tables import show
from trials import COLUMNS, run_cells, scored_run

from crispdepth import Depth
from crispdepth.curation.assessing import MEASURES
from crispdepth.curation.outputs import KEPT, SCORES
from crispdepth.curation.run import Settings, curate
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.data.pair import Pair, moved
from crispdepth.training.recipe import Recipe, Source

KINDS = ("shifted", "another frame", "flipped", "blurred", "patches")


def damaged(kind: str, depth: np.ndarray, other: Pair, rng: np.random.Generator) -> np.ndarray:
    if kind == "shifted":
        angle = rng.uniform(0, 2 * np.pi)
        return moved(depth, tuple(rng.uniform(10, 30) * np.array([np.cos(angle), np.sin(angle)])))
    if kind == "another frame":
        return other.read()[1].resized(*depth.shape).values
    if kind == "flipped":
        return depth[:, ::-1]
    if kind == "blurred":
        sigma, known = rng.uniform(6, 15), np.isfinite(depth).astype(np.float32)
        total, share = (
            cv2.GaussianBlur(plane, (0, 0), sigma) for plane in (np.nan_to_num(depth), known)
        )
        return np.where(known, total / share.clip(1e-6), np.nan)
    for _ in range(rng.integers(2, 4)):
        size = (depth.shape * rng.uniform(0.2, 0.4, 2)).astype(int)
        corner = rng.integers(depth.shape - size)
        depth[tuple(map(slice, corner, corner + size))] *= rng.uniform(1.4, 2.2) ** rng.choice(
            [-1, 1]
        )
    return depth


def write_sets(pairs: list[Pair], folder: Path) -> np.ndarray:
    """Write `sound.csv` and `damaged.csv`, and return each row's kind of damage."""
    if len(pairs) < 3 * len(KINDS):
        raise SystemExit(f"every kind of damage needs {3 * len(KINDS)} pairs or more in all")
    rng, kinds = np.random.default_rng(0), np.full(len(pairs), "", object)
    chosen = rng.permutation(len(pairs))[: len(pairs) // 3]
    kinds[chosen] = np.resize(KINDS, len(chosen))
    rows = [{**pair.columns, **pair.files} for pair in pairs]
    write_manifest(folder / "sound.csv", rows)
    for index in chosen:
        depth, path = pairs[index].read()[1], folder / "depth" / f"{index}.exr"
        values = damaged(
            kinds[index], depth.values, pairs[rng.choice(np.delete(chosen, chosen == index))], rng
        )
        if not path.exists():
            Depth(values, depth.kind).save(path)
        rows[index] |= {"depth": path, "scale": "", "missing": "", "layout": ""}
    write_manifest(folder / "damaged.csv", rows)
    return kinds


def auroc(sound: np.ndarray, faulty: np.ndarray) -> str:
    return f"{np.mean(np.sign(sound[:, None] - faulty)) / 2 + 0.5:.3f}"


def detection(folder: Path, kinds: np.ndarray) -> None:
    start = time.perf_counter()
    curate(folder / "damaged.csv", folder / "curated")
    seconds, start = time.perf_counter() - start, time.perf_counter()
    for pair in read_manifest(folder / "damaged.csv"):
        pair.read()
    reading = time.perf_counter() - start
    with (folder / "curated" / SCORES).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    groups = [kinds != "", *(kinds == kind for kind in KINDS)]
    table = {}
    for name in MEASURES:
        values = np.nan_to_num([float(row[name] or "nan") for row in rows])
        table[name] = [auroc(values[kinds == ""], values[group]) for group in groups]
    keep = np.array([row["keep"] == "1" for row in rows])
    table["Dropped"] = [f"{1 - keep[group].mean():.0%}" for group in groups]
    show(f"AUROC on {len(rows)} pairs", ["All", *KINDS], table)
    print(f"\nKept {keep[kinds == ''].mean():.1%} of the sound pairs.")
    print(
        f"{len(rows) / seconds:.1f} pairs a second: {seconds / reading:.1f}× the time to read them."
    )


def recovery(folder: Path, rooms: Path, sharp: Path, steps: int, seeds: int, cache: Path) -> None:
    """`train` at its defaults, on each manifest."""
    if not (folder / "masked" / KEPT).exists():
        curate(folder / "damaged.csv", folder / "masked", Settings(keep=1, masks=True))
    manifests = {
        "Undamaged": folder / "sound.csv",
        "Damaged": folder / "damaged.csv",
        "Curated": folder / "curated" / KEPT,
        "Damaged, with trust masks": folder / "masked" / KEPT,
    }
    rows = {}
    for index, (name, manifest) in enumerate(manifests.items()):
        recipes = [
            Recipe((Source(manifest),), steps=steps, seed=seed, cache=cache, cache_gb=40)
            for seed in range(seeds)
        ]
        rows[name] = run_cells(
            [
                scored_run(recipe, folder / f"run{index}_{recipe.seed}", rooms, sharp)
                for recipe in recipes
            ]
        )
    show(f"Trained for {steps} steps", list(COLUMNS), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take each Nth pair")
    parser.add_argument("--train", type=Path, nargs=2, metavar=("ROOMS", "SHARP"))
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cache", type=Path, default=Path("data/cache"))
    given = parser.parse_args()
    detection(given.output, write_sets(read_manifest(given.manifest)[:: given.every], given.output))
    if given.train:
        recovery(given.output, *given.train, given.steps, given.seeds, given.cache)
