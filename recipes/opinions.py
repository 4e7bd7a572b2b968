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
from crispdepth.nn.grid import CELL, token_grid
from crispdepth.runtime.backend import find_backend

SHORT_SIDES = (20, 25)
"""Of a label, in tokens. A small photo is not enlarged past the least."""
FINER = 1.4
"""How many more tokens the sharp teacher has along each side. With no more than its student, it
finds fewer edges and thin things than the student does."""
Teacher = Callable[[np.ndarray], np.ndarray]


def label_shape(pixels: np.ndarray) -> tuple[int, int]:
    short = min(pixels.shape[:2])
    scale = np.clip(short / CELL, *SHORT_SIDES) * CELL / short
    rows, columns = (2 * round(side * scale / 2) for side in pixels.shape[:2])
    return rows, columns


def sharp_teacher(folder: Path) -> Teacher:
    """4×H×W: the near and the far surface, and the logits of the near side and of the sky."""
    predictor = SharpEdgeModel(folder, find_backend()).predictor

    def opinion(pixels: np.ndarray) -> np.ndarray:
        shape = label_shape(pixels)
        grid = token_grid(*shape, round(shape[0] * shape[1] * (FINER / CELL) ** 2))
        (output,) = predictor.infer([pixels], grid, False, False)
        centre = output.coarse.mean()
        maps = output.near - centre, output.far - centre, output.foreground, output.sky
        return np.stack([cv2.resize(plane, shape[::-1]) for plane in maps]).astype(np.float16)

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
