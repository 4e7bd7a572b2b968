"""Compare every refiner with the classical filters, and repeat the ECFNet paper's experiments.

python benchmarks/refiners.py middlebury/test.csv --base Intel/dpt-large [--parts shrunk ablations]
"""

import argparse
import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from ecfnet_ablations import ablate
from filters import FILTERS
from scipy.ndimage import distance_transform_edt
from scores import Scene, Table

import crispdepth
from crispdepth import Depth, Model
from crispdepth.data.manifest import read_manifest
from crispdepth.evaluation.protocols import find_protocol
from crispdepth.refiners.snap.refiner import to_log_depth

PARTS = ("shrunk", "models", "ablations", "degraded")
FIT = "scale-shift"


def filtered(name: str, photo: np.ndarray, depth: Depth, radius: int) -> Depth:
    full = depth.resized(*photo.shape[:2])
    log_depth, to_values = to_log_depth(full.values, full.valid, full.kind)
    return Depth(to_values(FILTERS[name](photo, log_depth, radius)), depth.kind)


def downsampled(scenes: list[Scene]) -> None:
    """Holes take their nearest value, and then the truth is shrunk by area averaging."""
    for factor in (1, 4, 8, 16):
        table = Table(f"Truth shrunk {factor}×", "none", "Weighted median")
        for scene in scenes:
            nearest = distance_transform_edt(
                ~scene.depth.valid, return_distances=False, return_indices=True
            )
            size = [round(side / factor) for side in scene.depth.values.shape[::-1]]
            values = cv2.resize(scene.depth.values[*nearest], size, interpolation=cv2.INTER_AREA)
            small = Depth(values, scene.depth.kind)
            table.add("Bilinear", scene, small.resized, *scene.depth.values.shape)
            for name in FILTERS:
                for radius in (
                    {factor} if name == "Toggle filter" else {factor // 2 or 1, factor, 2 * factor}
                ):
                    table.add(
                        name, scene, filtered, name, scene.photo, small, radius, setting=radius
                    )
            table.add("snap", scene, crispdepth.refine, scene.photo, small)
        table.show()


def equal_time(model: Model, photo: np.ndarray) -> Model:
    """The model at the resolution that takes about as long as ECFNet on it."""

    def seconds(other: Model, refiner: str) -> float:
        start = time.perf_counter()
        other.predict(photo, refiner=refiner)
        return time.perf_counter() - start

    budget, factor = seconds(model, "ecfnet"), 1.5
    for _ in range(2):
        factor *= (budget / seconds(model.at_resolution(factor), "none")) ** (1 / 3)
    return model.at_resolution(factor)


def models(scenes: list[Scene], name: str, model: Model) -> None:
    """A filter's time is its own; a refiner's includes the model's."""
    table = Table(f"On {name}", FIT, "None")
    model.predict(scenes[0].photo)
    larger = equal_time(model, scenes[0].photo)
    for scene in scenes:
        plain = table.add("None", scene, model.predict, scene.photo, None, "none")
        for method, radius in product(FILTERS, (2, 4, 8)):
            table.add(method, scene, filtered, method, scene.photo, plain, radius, setting=radius)
        table.add(
            f"{larger.resolution:.1f}× the resolution",
            scene,
            larger.predict,
            scene.photo,
            None,
            "none",
        )
        for refiner in ("ecfnet", "snap"):
            table.add(refiner, scene, model.predict, scene.photo, None, refiner)
    table.show()


def degraded(scenes: list[Scene], model: Model) -> None:
    """Noise of variance 0.01 and blur of σ 1.7783, as the names of the paper's sets suggest."""
    rng = np.random.default_rng(0)

    def noisy(photo: np.ndarray) -> np.ndarray:
        return np.rint(photo + rng.normal(0, 25.5, photo.shape)).clip(0, 255).astype(np.uint8)

    def blurred(photo: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(photo, (0, 0), 1.7783)

    def denoised(photo: np.ndarray) -> np.ndarray:
        return cv2.fastNlMeansDenoisingColored(photo, None, 12, 12)

    def unsharp_masked(photo: np.ndarray) -> np.ndarray:
        return cv2.addWeighted(photo, 2.5, blurred(photo), -1.5, 0)

    for spoil, restore in ((noisy, denoised), (blurred, unsharp_masked)):
        table = Table(f"The base on {spoil.__name__} photos", FIT)
        for scene in scenes:
            photo = spoil(scene.photo)
            for refiner in ("none", "ecfnet", "snap"):
                table.add(refiner, scene, model.predict, photo, None, refiner)
            label = f"{restore.__name__.replace('_', '-')} first"
            table.add(label, scene, model.predict, restore(photo), None, "none")
        table.show()


def main(manifest: Path, base: str, parts: list[str], protocol: str, every: int) -> None:
    scenes = [
        Scene.read(pair, find_protocol(protocol)) for pair in read_manifest(manifest)[::every]
    ]
    print(f"{len(scenes)} scenes")
    if "shrunk" in parts:
        downsampled(scenes)
    if "models" in parts:
        for name in (base, "general"):
            models(scenes, name, crispdepth.load(name))
    if "ablations" in parts:
        ablate(scenes, crispdepth.load(base), Table("ECFNet's parts", FIT))
    if "degraded" in parts:
        degraded(scenes, crispdepth.load(base))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--base", default="Intel/dpt-large")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--protocol", default="full")
    parser.add_argument("--every", type=int, default=1, help="score one row in so many")
    main(**vars(parser.parse_args()))
