"""Judge `refine` at camera size: on straight edges in renders, and on everyday photos.

python benchmarks/large_photos.py --scenes large/scenes.csv --everyday photos references

A render's input is its true disparity, shrunk and enlarged again: as it is, and 3 px too fat and
blurred, as a model's is. An edge's jitter is its mean distance, in pixels, from the line that fits
it best.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from agreement import HEADER, Agreement, agreement
from everyday import downsampled, read_reference, with_references
from tables import show

from crispdepth import Depth, refine
from crispdepth.data.manifest import read_manifest
from crispdepth.io.photo import read_photo
from crispdepth.metrics.boundary import boundary_f1

_SHORTEST, _REACH, _LEAST_STEP = 100, 12, 0.1


def profiles(log_depth: np.ndarray, line: np.ndarray) -> np.ndarray:
    """A row across the line for each pixel along it, without its two ends."""
    start, length = line[:2], np.hypot(*(line[2:] - line[:2]))
    along = (line[2:] - start) / length
    steps, offsets = np.ogrid[_REACH : length - _REACH, -_REACH:_REACH:0.25]
    x, y = (
        start[axis] + steps * along[axis] + offsets * along[1 - axis] * (-1) ** axis
        for axis in (0, 1)
    )
    return cv2.remap(log_depth, x.astype("f"), y.astype("f"), cv2.INTER_LINEAR)


def jitter(across: np.ndarray, truth: np.ndarray) -> float:
    middle = (truth[:, :1] + truth[:, -1:]) / 2
    places, steps = (across > middle).sum(1) / 4, np.arange(len(across))
    return float(np.abs(places - np.polyval(np.polyfit(steps, places, 1), steps)).mean())


def straight_edges(log_depth: np.ndarray) -> Iterator[np.ndarray]:
    """The ends of long, straight steps with nothing else beside them."""
    is_step = cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, np.ones((2, 2))) > _LEAST_STEP
    lines = cv2.HoughLinesP(is_step.view(np.uint8), 1, np.pi / 1440, 80, None, _SHORTEST, 2)
    for line in [] if lines is None else lines.reshape(-1, 4).astype(float):
        truth = profiles(log_depth, line)
        rise = np.abs(truth[:, -1] - truth[:, 0])
        is_alone = (np.abs(np.diff(truth)).sum(1) < 1.2 * rise).all() and rise.min() > _LEAST_STEP
        if is_alone and jitter(truth, truth) < 0.3:
            yield line


def rendered(manifest: Path) -> None:
    jitters, scores = defaultdict(list), defaultdict(list)
    for pair in read_manifest(manifest):
        photo, truth = pair.read()
        inverse = np.where(truth.valid, 1 / truth.values, 1e-3).astype(np.float32)
        fat = cv2.resize(cv2.dilate(inverse, np.ones((7, 7))), None, fx=1 / 6, fy=1 / 6)
        inputs = {
            "Shrunk 8×": cv2.resize(cv2.GaussianBlur(inverse, (0, 0), 2), None, fx=1 / 8, fy=1 / 8),
            "Fat and soft": cv2.GaussianBlur(fat, (0, 0), 1),
        }
        results = {"Truth": inverse}
        for name, small in inputs.items():
            soft = Depth(cv2.resize(small, inverse.shape[::-1]), "disparity")
            results[name] = refine(photo.pixels, soft).values
        lines = list(straight_edges(true_log := -np.log(inverse)))
        for name, values in results.items():
            ours = -np.log(values)
            jitters[name] += [
                jitter(profiles(ours, ends), profiles(true_log, ends)) for ends in lines
            ]
            scores[name].append(boundary_f1(1 / values, truth.values, 1))
    rows = {
        name: [f"{np.mean(values):.2f}", f"{np.median(values):.2f}", f"{np.mean(scores[name]):.3f}"]
        for name, values in jitters.items()
    }
    show(f"{len(jitters['Truth'])} straight edges", ["Jitter", "Its median", "F1, 1 px"], rows)


def everyday(photos: Path, references: Path, every: int) -> None:
    scores = defaultdict(list)
    for path, reference_path in with_references(photos, references)[::every]:
        pixels, full = read_photo(path).pixels, read_reference(reference_path, None)
        reference = downsampled(full)
        for name, values in (("Full size", full), ("Shrunk 4×", reference)):
            depth = Depth(values, "disparity")
            for row, result in (
                ("input", depth.resized(*full.shape)),
                ("`snap`", refine(pixels, depth)),
            ):
                scores[f"{name}: {row}"].append(agreement(downsampled(result.values), reference))
    rows = {name: Agreement(*np.nanmean(values, 0)).cells() for name, values in scores.items()}
    show("The reference as the input", HEADER, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path)
    parser.add_argument("--everyday", type=Path, nargs=2)
    parser.add_argument("--every", type=int, default=1, help="Take every so-manyth photo.")
    arguments = parser.parse_args()
    if arguments.scenes:
        rendered(arguments.scenes)
    if arguments.everyday:
        everyday(*arguments.everyday, arguments.every)
