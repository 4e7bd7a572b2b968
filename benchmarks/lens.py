"""Score the predicted field of view, the metres that rest on it, and `indoor`'s refusals.

python benchmarks/lens.py nyu/test.csv middlebury/test.csv kitti/test.csv --every 1

Each manifest needs metres and focal lengths.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from tables import show

import crispdepth
from crispdepth.data.manifest import read_manifest
from crispdepth.errors import CrispdepthError
from crispdepth.evaluation.protocols import find_protocol
from crispdepth.metrics.accuracy import standard_errors
from crispdepth.models.base import Model


def row(manifest: Path, every: int) -> list[str]:
    model, rows = crispdepth.load("metric"), []
    for pair in read_manifest(manifest)[::every]:
        photo, truth = pair.read()
        depth, width = model.predict(photo.pixels), photo.pixels.shape[1]
        protocol = {640: "nyu"}.get(width, "kitti" if width > 1200 else "full")
        scored = find_protocol(protocol).scored(truth)
        fovs = [
            2 * np.degrees(np.arctan(width / 2 / camera.fx))
            for camera in (depth.camera, truth.camera)
        ]
        errors = [
            standard_errors(each.values.clip(*find_protocol(protocol).limits), scored)
            for each in (model.predict(photo.pixels, truth.camera), depth)
        ]
        rows.append(
            [
                errors[0]["abs_rel"],
                errors[0]["delta1"],
                errors[1]["abs_rel"],
                abs(fovs[0] - fovs[1]),
                is_refused(photo.pixels),
            ]
        )
    true_lens, delta, own_lens, fov, refused = np.mean(rows, 0)
    return [
        str(len(rows)),
        f"{true_lens:.3f}",
        f"{delta:.3f}",
        f"{own_lens:.3f}",
        f"{fov:.1f}°",
        f"{refused:.1%}",
    ]


@cache
def indoor() -> Model:
    return crispdepth.load("indoor")


def is_refused(pixels: np.ndarray) -> bool:
    try:
        indoor().predict(pixels)
    except CrispdepthError:
        return True
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="Take every so many photos.")
    given = parser.parse_args()
    header = [
        "Photos",
        "AbsRel",
        "δ1",
        "AbsRel, predicted lens",
        "Field of view",
        "`indoor` refuses",
    ]
    show("`metric`", header, {str(path): row(path, given.every) for path in given.manifests})
