"""Train and score many small models. Finished runs are kept, so a benchmark resumes."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crispdepth import load
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.evaluation.protocols import find_protocol
from crispdepth.evaluation.scoring import compare
from crispdepth.metrics.accuracy import standard_errors
from crispdepth.metrics.boundary import boundary_f1, edge_abs_rel
from crispdepth.training.progress import CHECKPOINT
from crispdepth.training.recipe import Recipe
from crispdepth.training.run import train

Scores = dict[str, list[float]]
"""Each figure, for each scored pair."""
COLUMNS = {"AbsRel": 3, "RMSE": 3, "δ1": 3, "F1": 3, "F1, 1 px": 3, "Edge AbsRel": 3}


def paths_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output", type=Path)
    for name in ("--train", "--scenes", "--rooms", "--sharp"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Path("data/cache"))
    return parser


def first_scenes(scenes: Path, count: int, output: Path) -> Path:
    """A manifest of them, written in `output`."""
    rows = [{**pair.columns, **pair.files} for pair in read_manifest(scenes)[:count]]
    write_manifest(output / "scenes.csv", rows)
    return output / "scenes.csv"


def run_folder(output: Path, name: str, seed: int) -> Path:
    return output / "runs" / re.sub(r"\W+", "_", name.lower(), flags=re.ASCII) / str(seed)


def scored_run(recipe: Recipe, folder: Path, rooms: Path, sharp: Path) -> Scores:
    """Accuracy in metres on `rooms` (NYU's protocol), and edges on `sharp` after a fit."""
    if not (path := folder / "scores.json").exists():
        train(recipe, folder)
        model, results = load(folder), []
        for manifest, protocol, fit in (
            (rooms, "nyu-eigen", "none"),
            (sharp, "full", "scale-shift"),
        ):
            pairs = compare(
                read_manifest(manifest, "test"),
                lambda pair, photo: model.predict(photo, pair.camera),
                find_protocol(protocol),
                fit,
            )
            results.append([(pair.predicted, pair.truth) for pair in pairs])
        errors = [standard_errors(*pair) for pair in results[0]]
        columns = [
            *([error[name] for error in errors] for name in ("abs_rel", "rmse", "delta1")),
            *([boundary_f1(*pair, slack) for pair in results[1]] for slack in (0, 1)),
            [edge_abs_rel(*pair) for pair in results[1]],
        ]
        path.write_text(json.dumps(dict(zip(COLUMNS, columns, strict=True))))
        (folder / CHECKPOINT).unlink()
    return json.loads(path.read_text(encoding="utf-8-sig"))


def spread(values: Sequence[float], digits: int = 3) -> str:
    """The mean over the seeds, and half their range."""
    return f"{np.mean(values):.{digits}f} ± {np.ptp(values) / 2:.{digits}f}"


def run_cells(seeds: Sequence[Scores]) -> list[str]:
    return [spread([np.nanmean(seed[name]) for seed in seeds], COLUMNS[name]) for name in COLUMNS]


def changes_by_seed(seeds: Sequence[Scores], bases: Sequence[Scores], name: str) -> str:
    """A seed fixes the first weights and the batches, so differences at one seed spread less."""
    return ", ".join(
        f"{np.nanmean(seed[name]) - np.nanmean(base[name]):+.3f}"
        for seed, base in zip(seeds, bases, strict=True)
    )
