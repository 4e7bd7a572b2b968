"""What the effects read and write."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth, read_depth
from crispdepth.effects.layers import coverage
from crispdepth.effects.parallax import parallax_frames
from crispdepth.errors import CrispdepthError, Report
from crispdepth.io import clouds, tags
from crispdepth.io.clips import Timing
from crispdepth.io.depth_files import write_array
from crispdepth.io.jobs import refuse_foreign, refuse_inputs, refuse_others
from crispdepth.io.photo import Photo, PhotoLike, srgb
from crispdepth.models import DEFAULT_MODEL, load, refine

PICTURES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
DEFAULT_SECONDS = 4.0
_RATE, _TAG = Fraction(30), {"encoding": "picture"}


@dataclass(frozen=True)
class DepthSource:
    """A file with the options of `read_depth`, or else a model with those of `load`."""

    file: Path | None = None
    kind: str | None = None
    scale: float | None = None
    missing: float | None = None
    model: str | None = None
    quality: str = "balanced"
    device: str = "auto"

    def depth_of(self, photo: Photo, camera: Camera | None = None) -> Depth:
        """A file of another size than the photo is refined to it."""
        if self.file is None:
            if (self.kind, self.scale, self.missing) != (None, None, None):
                raise CrispdepthError(
                    "--kind, --scale and --missing describe --depth, which is not given"
                )
            return load(self.model or DEFAULT_MODEL, self.device, None, self.quality).predict(
                photo, camera
            )
        if self.model is not None:
            raise CrispdepthError("give --model or --depth, not both")
        depth = read_depth(self.file, self.kind, self.scale, self.missing)
        fits = depth.values.shape == photo.pixels.shape[:2]
        return depth if fits else refine(photo, depth, device=self.device)


def check_output(path: Path, suffixes: tuple[str, ...], *inputs: Path | None) -> None:
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise CrispdepthError(f"{path}: the result is a file that ends in {', '.join(suffixes)}")
    refuse_inputs([path], filter(None, inputs))
    refuse_foreign(path)
    if path.suffix.lower() in clouds.SUFFIXES:
        refuse_others(path, tags.KEY, [])


def save_map(path: Path, name: str, photo: PhotoLike, depth: Depth, matte: bool) -> None:
    """In the format `name`. Only an EXR has room for the `matte`."""
    covered = coverage(photo, depth) if matte and name == "exr" else None
    depth.save(path, name, photo=photo, coverage=covered)


def save_picture(path: Path, pixels: np.ndarray, photo: Photo) -> None:
    """With the photo's colour profile, and none of its other metadata."""
    write_array(path, pixels, _TAG, profile=photo.profile)


def save_loop(
    path: Path,
    photo: Photo,
    depth: Depth,
    shift: float,
    seconds: float,
    report: Report = lambda *_: None,
) -> None:
    from crispdepth.io.movies import movie  # PyAV takes long to import

    count = max(2, round(seconds * _RATE))
    frames = parallax_frames(srgb(photo), depth, shift, count)
    with movie(path, _TAG, 1 / _RATE, _RATE) as write:
        for at, frame in enumerate(frames):
            write(frame, Timing(at, at, 1))
            report("Frames", at + 1, count)
