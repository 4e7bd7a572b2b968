"""Store one teacher's output for each photo. A rerun keeps what is there.

python recipes/opinions.py dino data/opinions data/everyday/*.jpg

The teacher is `dpt`, `dino`, `zoe`, or a SharpEdge folder, whose files go under `sharp`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from crispdepth.io.atomic import atomic
from crispdepth.io.photo import read_photo
from crispdepth.models.builtin import SharpEdgeModel
from crispdepth.runtime.backend import find_backend

SHARP_RESOLUTION = 0.85
Teacher = Callable[[np.ndarray], np.ndarray]


def sharp_teacher(folder: Path) -> Teacher:
    """4×H×W: the near and the far surface, and the logits of the near side and of the sky."""
    model = SharpEdgeModel(folder, find_backend()).at_resolution(SHARP_RESOLUTION)

    def opinion(pixels: np.ndarray) -> np.ndarray:
        (output,) = model.predictor.infer([pixels], model.grid(pixels), False, False)
        surfaces = [
            cv2.resize(surface, output.foreground.shape[::-1])
            for surface in (output.near, output.far)
        ]
        centred = np.stack(surfaces) - output.coarse.mean()
        return np.stack([*centred, output.foreground, output.sky]).astype(np.float16)

    return opinion


def open_teacher(name: str) -> tuple[str, Teacher]:
    if name not in ("dpt", "dino", "zoe"):
        return "sharp", sharp_teacher(Path(name))
    from large_models import DinoLarge, DptLarge, ZoeRooms

    return name, {"dpt": DptLarge, "dino": DinoLarge, "zoe": ZoeRooms}[name]()


def opinion_file(folder: Path, teacher: str, photo: Path) -> Path:
    return folder / teacher / f"{photo.stem}.npy"


def main(teacher: str, output: Path, photos: list[Path]) -> None:
    name, model = open_teacher(teacher)
    for photo in photos:
        if not (path := opinion_file(output, name, photo)).exists():
            opinion = model(read_photo(photo).pixels)
            with atomic(path) as partial, partial.open("wb") as file:
                np.save(file, opinion)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("teacher")
    parser.add_argument("output", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    main(**vars(parser.parse_args()))
