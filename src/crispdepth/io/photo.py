"""Read a photo as upright 8-bit RGB."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.exr import read_exr
from crispdepth.io.light import tone_mapped
from crispdepth.io.size import MAX_PIXELS, check_size

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .heic .heif .avif .bmp .gif .ppm .pgm".split()
)
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)

pillow_heif.register_heif_opener()
# Pillow's own limit is below ours, and warns about photos that we accept.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray
    """H×W×3 uint8 RGB, upright."""
    focal: float | None = None
    """In pixels, where EXIF has a 35 mm equivalent."""
    profile: bytes | None = None
    """The colour profile, if it is one for RGB."""


PhotoLike = str | os.PathLike[str] | Image.Image | np.ndarray | Photo


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image, refuse it from its header if too large, and name it in any decoding error."""
    try:
        with Image.open(path, formats=_formats()) as image:
            check_size(*image.size, path)
            yield image
    except CrispdepthError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise CrispdepthError(f"{path}: is over the limit of 200 megapixels") from None
    except UnidentifiedImageError:
        raise CrispdepthError(f"{path}: is not an image in a known format") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error


def _formats() -> list[str]:
    """Only photo formats: Pillow would hand a PostScript file named .jpg to Ghostscript."""
    return sorted({name for end, name in Image.registered_extensions().items() if end in SUFFIXES})


def read_photo(source: PhotoLike) -> Photo:
    """Take a path, a PIL image, or an array (uint8, uint16, or floats from 0 to 1)."""
    if isinstance(source, Photo):
        return source
    if isinstance(source, np.ndarray):
        return Photo(_to_rgb(source, "the array"))
    if isinstance(source, Image.Image):
        check_size(*source.size, "the image")
        return _decode(source, "the image")
    if not isinstance(source, str | os.PathLike):
        raise CrispdepthError(
            f"a photo is a path, a PIL image or a NumPy array, not {type(source).__name__}"
        )
    if Path(source).suffix.lower() == ".exr":
        return _plate(Path(source))
    with open_image(Path(source)) as image:
        return _decode(image, source)


def _plate(path: Path) -> Photo:
    """An EXR holds linear light."""
    channels, _ = read_exr(path)
    layers = [name for name, each in channels.items() if each.ndim == 3]
    names = [name for name in ["RGB", "RGBA", "Y", *layers] if name in channels]
    if not names:
        raise CrispdepthError(f"{path}: has no R, G and B, so it is not a photo")
    return Photo(_to_rgb(tone_mapped(channels[names[0]]), path))


def photo_pixels(path: Path) -> int:
    """From the header. Zero if it cannot be read."""
    try:
        with open_image(path) as image:
            return image.width * image.height
    except CrispdepthError:
        return 0


def read_mask(path: Path) -> np.ndarray:
    """An H×W float32 map from 0 to 1. A file that holds only 0 and 1 is read as binary."""
    with open_image(path) as image:
        upright = ImageOps.exif_transpose(image)
        wide = upright.mode.startswith(("I", "F"))
        values = np.asarray(upright if wide else upright.convert("L"), dtype=np.float32)
    peak = values.max()
    return values / (1 if peak <= 1 else 255 if peak <= 255 else 65535)


def _decode(image: Image.Image, name: object) -> Photo:
    equivalent = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    focal = None
    if isinstance(equivalent, int) and equivalent > 0:
        focal = equivalent * math.hypot(*image.size) / _FULL_FRAME_DIAGONAL_MM
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255
        return Photo(_to_rgb(np.asarray(upright).clip(0, 65535).astype(np.uint16), name), focal)
    if upright.mode == "F":
        return Photo(_to_rgb(np.asarray(upright), name), focal)
    upright.info.pop("transparency", None)
    profile = image.info.get("icc_profile") or b""
    return Photo(
        np.array(upright.convert("RGB")), focal, profile if profile[16:19] == b"RGB" else None
    )


def _to_rgb(array: np.ndarray, name: object) -> np.ndarray:
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise CrispdepthError(f"{name}: has shape {array.shape}, but a photo is H×W×3")
    check_size(array.shape[1], array.shape[0], name)
    array = array[..., :3]
    if array.dtype == np.uint16:
        array = ((array.astype(np.uint32) + 128) // 257).astype(np.uint8)
    elif array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    elif array.dtype != np.uint8:
        raise CrispdepthError(
            f"{name}: holds {array.dtype}, but a photo is uint8, uint16, or floats from 0 to 1"
        )
    return np.array(np.broadcast_to(array, (*array.shape[:2], 3)), order="C")


def srgb(photo: Photo) -> np.ndarray:
    """The pixels for a file that can hold no colour profile."""
    if photo.profile is None:
        return photo.pixels
    try:
        profiles = io.BytesIO(photo.profile), ImageCms.createProfile("sRGB")
        return np.array(ImageCms.profileToProfile(Image.fromarray(photo.pixels), *profiles))
    except ImageCms.PyCMSError:  # viewers pass over a damaged profile too
        return photo.pixels
