"""What the effects read and write."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from crispdepth.camera import Camera
from crispdepth.data.reading import ReadOptions
from crispdepth.depth import Depth, photo_of
from crispdepth.effects.bokeh import blurred_codes
from crispdepth.effects.matting import coverage, cut_out, matte
from crispdepth.effects.parallax import parallax_frames
from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.clips import Timing
from crispdepth.io.jobs import check_outputs
from crispdepth.io.photo import Photo, PhotoLike, read_16_bits, read_photo, srgb
from crispdepth.io.writing import write_array
from crispdepth.models import DEFAULT_MODEL, load, refine
from crispdepth.models.base import Model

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

    @cached_property
    def _model(self) -> Model:
        return load(self.model or DEFAULT_MODEL, self.device, None, self.quality, force=self.force)

    def depth_of(self, photo: Photo, camera: Camera | None = None) -> Depth:
        """A file of another size than the photo is refined to it."""
        if self.file is None:
            if self.read_options != ReadOptions():
                raise CrispdepthError(
                    "--kind, --scale, --missing and --channel describe --depth, which is not given"
                )
            return self._model.predict(photo, camera)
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


def save_map(path: Path, name: str, photo: PhotoLike, depth: Depth, with_coverage: bool) -> None:
    """In the format `name`. Only an EXR has room for the coverage."""
    if name == "matte":
        write_array(path, np.rint(255 * matte(photo, depth)).astype(np.uint8), {"encoding": name})
    elif name == "cutout":
        write_array(
            path, cut_out(photo, depth), {"encoding": name}, profile=read_photo(photo).profile
        )
    else:
        covered = coverage(photo, depth) if with_coverage and name == "exr" else None
        depth.save(path, name, photo=photo, coverage=covered)


def save_bokeh(
    path: Path,
    photo: Photo,
    depth: Depth,
    focus: tuple[float, float] | None,
    aperture: float,
    highlights: float = 0,
) -> None:
    """With the photo's 16 bits where both files have them, and its camera, lens and date."""
    pixels = photo_of(photo, depth)
    deep = None if _is_jpeg(path) or photo.alpha is not None else read_16_bits(Path(photo.name))
    codes = deep if deep is not None and deep.shape == pixels.shape else pixels
    save_picture(
        path, blurred_codes(codes, pixels, depth, focus, aperture, highlights), photo, photo.exif
    )


def _is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in (".jpg", ".jpeg")


def save_picture(
    path: Path, pixels: np.ndarray, photo: Photo, exif: Image.Exif | None = None
) -> None:
    """With the photo's colour profile, and no other metadata but `exif`. Where there is room for
    alpha, a picture of the photo's size keeps the photo's."""
    if pixels.shape == photo.pixels.shape and not _is_jpeg(path):
        pixels = photo.with_alpha(pixels)
    write_array(path, pixels, _TAG, profile=photo.profile, exif=exif)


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
