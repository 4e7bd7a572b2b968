"""Gather freely licensed photos, as textures for the scenes that `snap` trains on.

python recipes/free_photos.py data/free_photos data/middlebury_whole.csv

They are scikit-image's samples under CC0 or with no known copyright, and Middlebury's training
photos.
"""

import argparse
import shutil
from pathlib import Path

from skimage import data

from crispdepth.data.manifest import read_manifest

SAMPLES = (
    "astronaut.png brick.png camera.png chelsea.png coffee.png grass.png gravel.png ihc.png "
    "rocket.jpg"
)


def main(output: Path, middlebury: Path) -> None:
    """`prepare.py` stores each photo twice, and every other one has its own colours."""
    output.mkdir(parents=True, exist_ok=True)
    photos = [Path(data.data_dir, name) for name in SAMPLES.split()]
    for photo in photos + [pair.image for pair in read_manifest(middlebury)[::2]]:
        shutil.copy(photo, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("output", "middlebury"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
