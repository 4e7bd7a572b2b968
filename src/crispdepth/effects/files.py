"""What the effects read and write."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.reading import ReadOptions
from crispdepth.depth import Depth
from crispdepth.effects.layers import coverage
from crispdepth.effects.parallax import parallax_frames
from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.clips import Timing
from crispdepth.io.jobs import check_outputs
from crispdepth.io.photo import Photo, PhotoLike, srgb
from crispdepth.io.writing import write_array
from crispdepth.models import DEFAULT_MODEL, load, refine

PICTURES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
DEFAULT_SECONDS = 4.0
_RATE, _TAG = Fraction(30), {"encoding": "picture"}


@dataclass(frozen=True)
class DepthSource:
    """A file with the options of `read_depth`, or else a model with those of `load`."""

    file: Path | None = None
    read_options: ReadOptions = field(default_factory=ReadOptions)
    model: str | None = None
    quality: str = "balanced"
    device: str = "auto"
    force: bool = True
    """Only an effect that keeps the metres has a reason to refuse a photo."""

    def depth_of(self, photo: Photo, camera: Camera | None = None) -> Depth:
        """A file of another size than the photo is refined to it."""
        if self.file is None:
            if self.read_options != ReadOptions():
                raise CrispdepthError(
                    "--kind, --scale, --missing and --channel describe --depth, which is not given"
                )
            return load(
                self.model or DEFAULT_MODEL, self.device, None, self.quality, force=self.force
            ).predict(photo, camera)
        if self.model is not None:
            raise CrispdepthError("give --model or --depth, not both")
        depth = self.read_options.read(self.file)
        fits = depth.values.shape == photo.pixels.shape[:2]
        return depth.shown_by(photo) if fits else refine(photo, depth, device=self.device)


def check_output(
    path: Path, suffixes: tuple[str, ...], overwrite: bool, *inputs: Path | None
) -> None:
    """Refuse a wrong suffix, or a file that would be lost."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise CrispdepthError(f"{path}: the result is a file that ends in {', '.join(suffixes)}")
    check_outputs([path], filter(None, inputs), overwrite)


def save_map(path: Path, name: str, photo: PhotoLike, depth: Depth, matte: bool) -> None:
    """In the format `name`. Only an EXR has room for the `matte`."""
    covered = coverage(photo, depth) if matte and name == "exr" else None
    depth.save(path, name, photo=photo, coverage=covered)


def save_picture(path: Path, pixels: np.ndarray, photo: Photo) -> None:
    """With the photo's colour profile, and none of its other metadata. Where the file has room for
    alpha, a picture of the photo's size keeps the photo's."""
    if pixels.shape == photo.pixels.shape and path.suffix.lower() not in (".jpg", ".jpeg"):
        pixels = photo.with_alpha(pixels)
    write_array(path, pixels, _TAG, profile=photo.profile)


def save_loop(
    path: Path,
    photo: Photo,
    depth: Depth,
    shift: float,
    seconds: float,
    report: Report = lambda *_: None,
) -> None:
    """Write a parallax loop as an MP4. `shift` is in percent of the longer side."""
    from crispdepth.io.movies import movie  # PyAV takes long to import

    count = max(2, round(seconds * _RATE))
    frames = parallax_frames(srgb(photo), depth.shown_by(photo), shift, count)
    with movie(path, _TAG, 1 / _RATE, _RATE) as write:
        for index, frame in enumerate(frames):
            write(frame, Timing(index, index, 1))
            report("Frames", index + 1, count)
