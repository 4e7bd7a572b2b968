"""Score mattes, and the detail that bokeh keeps, on photos with a true alpha.

python benchmarks/mattes.py P3M/original P3M/alpha

The band is within 12 px of a pixel whose true alpha is between 0.02 and 0.98.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from tables import show

import crispdepth
from crispdepth import effects
from crispdepth.depth import Depth
from crispdepth.io.finding import photos_under
from crispdepth.io.photo import read_mask, read_photo


def detail(pixels: np.ndarray) -> np.ndarray:
    return np.abs(cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.CV_32F))


def distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)


def scores(pixels: np.ndarray, truth: np.ndarray, depth: Depth) -> list[float]:
    band = distance_to((truth > 0.02) & (truth < 0.98)) <= 12
    levels = np.quantile(depth.inverse[band], np.linspace(0.05, 0.95, 19))
    cut = min(np.abs((depth.inverse[band] > level) - truth[band]).mean() for level in levels)
    error = np.abs(effects.matte(pixels, depth) - truth)
    before, after = detail(pixels), detail(effects.bokeh(pixels, depth))
    parts = (truth > 0.05) & (truth < 0.7), band & (truth > 0.98), distance_to(truth > 0.02) > 30
    kept = [np.minimum(before, after)[part].sum() / before[part].sum() for part in parts]
    return [cut, error[band].mean(), error.mean(), *kept]


def main(photos: Path, alphas: Path) -> None:
    model, rows = crispdepth.load(), []
    for path in photos_under(photos):
        pixels = read_photo(path).pixels
        rows.append(scores(pixels, read_mask(alphas / f"{path.stem}.png"), model.predict(pixels)))
    header = ["Best cut of the depth", "`matte`", "Whole photo", "Strands", "Rim", "Background"]
    show(
        "Mattes and bokeh",
        header,
        {f"{len(rows)} photos": [f"{mean:.3f}" for mean in np.mean(rows, 0)]},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photos", "alphas"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
