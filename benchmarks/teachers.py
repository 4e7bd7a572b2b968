"""Score the teachers and their means, in coarse depth alone.

python benchmarks/teachers.py data/opinions runs/large_head runs/sharpened photos references \\
    data/nyu_held.csv data/middlebury_held.csv

`recipes/opinions.py` must have stored `dpt` and `dino` for these photos.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from agreement import agreement, fitted
from everyday import downsampled, read_reference
from tables import show

from crispdepth import Depth, load
from crispdepth.data.manifest import read_manifest
from crispdepth.evaluation.protocols import align
from crispdepth.io.finding import photos_under
from crispdepth.io.photo import read_photo
from crispdepth.metrics.accuracy import standard_errors
from crispdepth.models.folder import loaded

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from large_head import LargeHead
from opinions import opinion_file

MEANS = {
    "The sharp model": (1, 0, 0),
    "DPT-Large": (0, 1, 0),
    "The head on DINOv2-L": (0, 0, 1),
    "Sharp and DPT": (1, 1, 0),
    "Sharp and the head": (1, 0, 1),
    "All three": (1, 1, 1),
}


@torch.no_grad()
def main(
    opinions: Path, head: Path, sharp: Path, photos: Path, references: Path, manifests: list[Path]
) -> None:
    model, network, rows = load(sharp), loaded(LargeHead(), head), defaultdict(list)

    def means(photo: Path, pixels: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        dpt, dino = (np.load(opinion_file(opinions, name, photo)) for name in ("dpt", "dino"))
        maps = (
            model.predict(pixels).inverse,
            dpt,
            network(torch.from_numpy(dino)[None])[0, 0].numpy(),
        )
        maps = [cv2.resize(values, shape[::-1], interpolation=cv2.INTER_AREA) for values in maps]
        standard = np.stack([(values - values.mean()) / values.std() for values in maps])
        return [np.tensordot(weights, standard, 1) for weights in MEANS.values()]

    by_name = {path.name.split(".")[0]: path for path in photos_under(references)}
    for photo in photos_under(photos):
        reference = read_reference(by_name[photo.name.split(".")[0]])[1::4, 1::4].copy()
        estimates = means(photo, downsampled(read_photo(photo).pixels), reference.shape)
        rows["Everyday disorder"].append(
            [agreement(fitted(values, reference), reference)[0] for values in estimates]
        )
    for manifest in manifests:
        for pair in read_manifest(manifest):
            photo, depth = pair.read()
            truth = depth.values[::2, ::2].copy()
            estimates = means(pair.image, photo.pixels, truth.shape)
            aligned = (
                align(Depth(values, "disparity"), truth, "scale-shift") for values in estimates
            )
            rows[manifest.stem].append(
                [standard_errors(values, truth)["abs_rel"] for values in aligned]
            )
    table = np.transpose([np.mean(scores, 0) for scores in rows.values()])
    show(
        "Teachers",
        list(rows),
        {name: [f"{value:.4f}" for value in row] for name, row in zip(MEANS, table, strict=True)},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("opinions", "head", "sharp", "photos", "references"):
        parser.add_argument(name, type=Path)
    parser.add_argument("manifests", type=Path, nargs="*")
    main(**vars(parser.parse_args()))
