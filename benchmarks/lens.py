"""Check that a metric model's metres follow the lens.

The central part of each photo is enlarged to the photo's size, and predicted with its focal length.
Its median depth is compared with that of the whole photo's prediction over the same part.

python benchmarks/lens.py nyu/test.csv [--predictions FOLDER_OF_WHOLE_PHOTOS_DEPTH]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import crispdepth
from crispdepth.data.manifest import read_manifest
from crispdepth.data.reading import ReadOptions
from crispdepth.evaluation.run import FromFolder
from crispdepth.io.photo import read_photo


def main(manifest: Path, model: str, share: float, every: int, predictions: Path | None) -> None:
    pairs, predictor, ratios = read_manifest(manifest), crispdepth.load(model), []
    saved = None if predictions is None else FromFolder(predictions, ReadOptions())
    saved = saved and saved.predictor(saved.files(pairs))
    for pair in pairs[::every]:
        photo = read_photo(pair.image)
        whole = predictor.predict(photo, pair.camera) if saved is None else saved(pair, photo)
        height, width = whole.values.shape
        top, left = (round(side * (1 - share) / 2) for side in (height, width))
        centre = np.s_[top : height - top, left : width - left]
        upsampled_inputs = cv2.resize(
            photo.pixels[centre], (width, height), interpolation=cv2.INTER_CUBIC
        )
        part = predictor.predict(upsampled_inputs, crispdepth.Camera(whole.camera.fx / share))
        ratios.append(np.median(part.values) / np.median(whole.values[centre]))
    gaps = np.abs(np.subtract(ratios, 1))
    print(f"{len(ratios)} photos; median ratio {np.median(ratios):.3f}")
    print(f"gap: median {np.median(gaps):.1%}, mean {gaps.mean():.1%}")
    print(f"within 7%: {np.mean(gaps <= 0.07):.0%} of photos")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", default="indoor")
    parser.add_argument("--share", type=float, default=0.7)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--predictions", type=Path)
    main(**vars(parser.parse_args()))
