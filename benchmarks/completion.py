"""Score depth completion against plain interpolation, and time it against `predict`.

python benchmarks/completion.py middlebury/test.csv --lidar kitti/test.csv

Part of the true depth is kept, and AbsRel is taken on the rest.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import griddata
from tables import show

import crispdepth
from crispdepth.data.manifest import read_manifest
from crispdepth.depth import Depth
from crispdepth.metrics.accuracy import confident_abs_rel
from crispdepth.models.base import Model


def points(count: int) -> Callable[[np.ndarray, np.random.Generator], np.ndarray]:
    def pattern(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        kept = np.zeros(truth.shape, bool)
        kept.flat[rng.choice(np.flatnonzero(~np.isnan(truth)), count, replace=False)] = True
        return kept

    return pattern


def lines(every: int) -> Callable[[np.ndarray, np.random.Generator], np.ndarray]:
    def pattern(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        kept = np.zeros(truth.shape, bool)
        kept[every // 2 :: every, ::3] = True
        return kept

    return pattern


def holes(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stereo shadows, left of anything 10% nearer, and four blocks."""
    right = cv2.erode(np.nan_to_num(truth, nan=1e9), np.ones((1, 26), np.uint8), anchor=(0, 0))
    kept, size = right > 0.9 * truth, np.array(truth.shape) // 5
    for top, left in rng.integers(np.subtract(truth.shape, size), size=(4, 2)):
        kept[top : top + size[0], left : left + size[1]] = False
    return kept


PATTERNS = {
    "50 points": points(50),
    "500 points": points(500),
    "Scan lines": lines(24),
    "Holes": holes,
}


def interpolated(sparse: np.ndarray) -> np.ndarray:
    """Linear in inverse depth, and nearest outside the points' hull."""
    valid = ~np.isnan(sparse)
    is_needed = valid & (cv2.erode(valid.view(np.uint8), np.ones((5, 5), np.uint8)) == 0)
    known, wanted, result = np.argwhere(is_needed), np.argwhere(~valid), sparse.copy()
    linear, nearest = (
        griddata(known, 1 / sparse[is_needed], wanted, name) for name in ("linear", "nearest")
    )
    result[~valid] = 1 / np.where(np.isnan(linear), nearest, linear)
    return result


def score(manifest: Path, pattern: Callable[..., np.ndarray], model: Model) -> list[str]:
    rows, rng = [], np.random.default_rng(0)
    for pair in read_manifest(manifest):
        photo, truth = pair.read()
        sparse = np.where(pattern(truth.values, rng), truth.values, np.nan)
        unknown, marks = np.isnan(sparse) & truth.valid, [time.perf_counter()]
        model.predict(photo)
        marks.append(time.perf_counter())
        filled = crispdepth.refine(photo, Depth(sparse, truth.kind), fill=True, model=model)
        marks.append(time.perf_counter())
        errors = [
            np.abs(values / truth.values - 1) for values in (interpolated(sparse), filled.values)
        ]
        confident = confident_abs_rel(
            filled.values[unknown], truth.values[unknown], filled.confidence[unknown]
        )
        moved = errors[1][~np.isnan(sparse)].mean()
        rows.append(
            [*(error[unknown].mean() for error in errors), confident, moved, *np.diff(marks)]
        )
    plain, ours, confident, moved, _, _ = np.mean(rows, 0)
    predicting, filling = np.median(rows, 0)[-2:]
    return [
        f"{plain:.4f}",
        f"{ours:.4f}",
        f"{ours / plain:.2f}",
        f"{confident:.4f}",
        f"{moved:.2%}",
        f"{filling / predicting:.1f}×",
    ]


def main(manifest: Path, lidar: Path | None) -> None:
    model = crispdepth.load()
    rows = {name: score(manifest, pattern, model) for name, pattern in PATTERNS.items()}
    if lidar is not None:
        rows["Lidar, every 12th row"] = score(lidar, lines(12), model)
    show(
        "Completion",
        [
            "`griddata`",
            "`refine --fill`",
            "Ratio",
            "Its confident 80%",
            "Known values move",
            "Time",
        ],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--lidar", type=Path)
    main(**vars(parser.parse_args()))
