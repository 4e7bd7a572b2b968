"""Each quality's accuracy, the tuned runtime against float32, and edges in large photos.

python benchmarks/qualities.py middlebury/test.csv --large data/huge/scenes.csv
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from tables import show

from crispdepth import Depth, load
from crispdepth.data.manifest import read_manifest
from crispdepth.evaluation.protocols import align
from crispdepth.metrics.accuracy import standard_errors
from crispdepth.metrics.boundary import boundary_f1, edge_abs_rel, flying_pixels
from crispdepth.models.presets import QUALITIES

PLAIN = {
    "nearest": cv2.INTER_NEAREST_EXACT,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "Lanczos": cv2.INTER_LANCZOS4,
}
HEADER = ["AbsRel", "Edge AbsRel", "F1", "F1, 1 px", "Flying pixels, %"]


def scores(depth: Depth, truth: np.ndarray) -> list[float]:
    fitted = align(depth, truth, "scale-shift").astype(np.float32)
    return [
        standard_errors(fitted, truth)["abs_rel"],
        edge_abs_rel(fitted, truth),
        *(boundary_f1(fitted, truth, slack) for slack in (0, 1)),
        100 * flying_pixels(fitted).mean(),
    ]


def means(rows: dict[str, list[list[float]]]) -> dict[str, list[str]]:
    return {name: [f"{mean:.3f}" for mean in np.nanmean(row, 0)] for name, row in rows.items()}


def small(manifest: Path) -> None:
    rows = defaultdict(list)
    for quality in QUALITIES:
        models = [load(quality=quality, runtime=runtime) for runtime in ("tuned", "torch")]
        for photo, truth in (pair.read() for pair in read_manifest(manifest, "test")):
            tuned, plain = (model.predict(photo) for model in models)
            difference = 100 * np.abs(tuned.values / plain.values - 1).mean()
            rows[quality].append([*scores(tuned, truth.values), difference])
            rows[f"{quality}, float32 torch"].append([*scores(plain, truth.values), 0])
    show("Qualities", [*HEADER, "Difference, %"], means(rows))


def large(manifest: Path) -> None:
    rows, models = defaultdict(list), {quality: load(quality=quality) for quality in QUALITIES}
    for photo, truth in (pair.read() for pair in read_manifest(manifest)):
        size = photo.pixels.shape[1::-1]
        downsampled = cv2.resize(
            photo.pixels, (640, 640 * size[1] // size[0]), interpolation=cv2.INTER_AREA
        )
        values = models["balanced"].predict(downsampled).values
        for name, method in PLAIN.items():
            upsampled_inputs = cv2.resize(values, size, interpolation=method).clip(values.min())
            rows[f"640 px, {name}"].append(
                scores(Depth(upsampled_inputs, "relative"), truth.values)
            )
        for name, model in models.items():
            rows[name].append(scores(model.predict(photo), truth.values))
    show("Large photos", HEADER, means(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--large", type=Path)
    given = parser.parse_args()
    small(given.manifest)
    if given.large:
        large(given.large)
