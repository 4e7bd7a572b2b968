"""Read a photo as upright 8-bit RGB."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Protocol
from warnings import catch_warnings, simplefilter

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from crispdepth.errors import MAX_PIXELS, CrispdepthError, check_size, first_line, silenced
from crispdepth.io import raw
from crispdepth.io.exif import exif_focal, is_cropped, public_exif
from crispdepth.io.exr import read_exr
from crispdepth.io.light import tone_mapped

_PILLOW_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .tif .tiff .heic .heif .hif .avif .bmp .gif .ppm .pgm "
    ".pnm .jp2 .tga .psd".split()
)
SUFFIXES = _PILLOW_SUFFIXES | raw.SUFFIXES
_FRINGE = 7
BACKDROP = 128
"""The grey that shows where a photo is transparent."""

pillow_heif.register_heif_opener()
# Pillow's own limit is below ours, and warns about photos that we accept.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Photo:
    """A decoded photo."""

    pixels: np.ndarray
    """H×W×3 uint8 RGB, upright."""
    focal: float | None = None
    """In pixels, where EXIF gives it."""
    profile: bytes | None = None
    """The colour profile, if it is one for RGB."""
    alpha: np.ndarray | None = None
    """H×W uint8, if any pixel is transparent. `pixels` then show the photo over `BACKDROP`, so
    that what was cut away reaches nothing."""
    is_cropped: bool = False
    """Whether EXIF has a focal length that is left out, as it is for a frame of another shape."""
    name: str = "the photo"
    """For messages: its path, if it has one."""
    exif: Image.Exif | None = None
    """The fields that a result may keep."""
    is_panorama: bool = False
    """Whether its tag says that it is an equirectangular picture of the whole sphere."""

    def with_alpha(self, pixels: np.ndarray) -> np.ndarray:
        """A picture of this size as RGBA with the backdrop taken out again, if there is alpha."""
        if self.alpha is None:
            return pixels
        cover = self.alpha[..., None].clip(1) / np.float32(255)
        colour = (pixels.astype(np.float32) - BACKDROP) / cover + BACKDROP
        colour[self.alpha == 0] = BACKDROP
        return np.dstack([np.rint(colour.clip(0, 255)).astype(np.uint8), self.alpha])


class TensorLike(Protocol):
    """A torch tensor."""

    def detach(self) -> Any:
        """Without its gradient."""


PhotoLike = (
    str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray | TensorLike | Photo
)


@contextmanager
def open_image(path: Path | str, content: bytes | None = None) -> Iterator[Image.Image]:
    """Open an image, refuse it from its header if too large, and name it in any decoding error.
    With `content`, `path` is only its name."""
    try:
        with Image.open(
            path if content is None else io.BytesIO(content), formats=_formats()
        ) as image:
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
    return sorted(
        {name for end, name in Image.registered_extensions().items() if end in _PILLOW_SUFFIXES}
        & set(Image.OPEN)
    )


def read_photo(source: PhotoLike) -> Photo:
    """Take a path, a file's bytes, a binary file, a PIL image, an H×W×C array, or a torch tensor
    that is C×H×W or H×W×C. Numbers are uint8, uint16, or floats from 0 to 1."""
    if isinstance(source, Photo):
        return source
    if isinstance(source, np.ndarray):
        return _from_array(source, "the array", spare_alpha=True)
    if isinstance(source, Image.Image):
        check_size(*source.size, "the image")
        return _decode(source, "the image")
    if is_tensor(source):
        return _from_array(_channels_last(source), "the tensor", spare_alpha=True)
    if isinstance(source, bytes | bytearray | memoryview) or hasattr(source, "read"):
        return _from_bytes(source.read() if hasattr(source, "read") else bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise CrispdepthError(
            "a photo is a path, bytes, a binary file, a PIL image, a NumPy array or a torch "
            f"tensor, not {type(source).__name__}"
        )
    if Path(source).suffix.lower() == ".exr":
        return _plate(Path(source))
    if Path(source).suffix.lower() in raw.SUFFIXES:
        return _raw(Path(source))
    with open_image(Path(source)) as image:
        return _decode(image, source)


def is_tensor(source: object) -> bool:
    """Whether it is torch's, without importing torch."""
    return isinstance(source, getattr(sys.modules.get("torch"), "Tensor", ()))


def _channels_last(tensor: Any) -> np.ndarray:
    tensor = tensor.detach().cpu()
    array = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    array = array[0] if array.ndim == 4 and len(array) == 1 else array
    if array.ndim != 3 or len(array) > 4:
        return array
    if array.shape[2] <= 4:
        raise CrispdepthError(
            f"the tensor: has shape {array.shape}, which could be C×H×W or H×W×C; give an array"
        )
    return array.transpose(1, 2, 0)


def _from_bytes(content: bytes | str) -> Photo:
    if isinstance(content, str):
        raise CrispdepthError('the file: is open as text; open it with "rb"')
    with open_image("the file", content) as image:
        if image.format == "TIFF" and image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
            raise CrispdepthError("the file: is a camera raw file, which is read from a path alone")
        return _decode(image, "the file")


def _plate(path: Path) -> Photo:
    """An EXR holds linear light. Its picture is the plain R, G and B, or its main layer's."""
    channels, _ = read_exr(path)
    layers = [name[:-1] for name in channels if name.rpartition(".")[2] == "R"]
    layers = [layer for layer in layers if {layer + "G", layer + "B"} <= channels.keys()]
    layers.sort(
        key=lambda layer: (layer != "", not re.search("(?i)combined|beauty|rgba?\\.", layer))
    )
    if not layers and "Y" not in channels:
        raise CrispdepthError(f"{path}: has no R, G and B, so it is not a photo")
    names = [layers[0] + colour for colour in "RGB"] if layers else ["Y"] * 3
    light = np.dstack([channels[name].astype(np.float32) for name in names])
    alpha = channels.get(names[0][:-1] + "A")
    if alpha is None:
        return _from_array(tone_mapped(light), path)
    alpha = np.nan_to_num(alpha.astype(np.float32)).clip(0, 1)[..., None]
    straight = tone_mapped(light / np.where(alpha > 0, alpha, 1))
    return _from_array(
        np.dstack([straight, np.uint8(np.ceil(255 * alpha))]), path, spare_alpha=True
    )


def _raw(path: Path) -> Photo:
    """Most raw files are TIFFs, whose EXIF Pillow can read."""
    photo, exif = replace(_from_array(raw.decode(path), path), name=str(path)), Image.Exif()
    with suppress(OSError, ValueError, SyntaxError), path.open("rb") as file, catch_warnings():
        simplefilter("ignore")
        exif.load_from_fp(file)
        return replace(
            photo, focal=exif_focal(exif, photo.pixels.shape[1::-1]), exif=public_exif(exif)
        )
    return photo


def upright(array: np.ndarray, orientation: int | None) -> np.ndarray:
    """Turn and mirror an array as an EXIF orientation says."""
    array = array.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else array
    down, across = (-1 if orientation in turned else 1 for turned in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return array[::down, ::across]


def taken_at(path: Path) -> str:
    """The time in a photo's EXIF, if it has one."""
    with suppress(CrispdepthError), open_image(path) as image:
        if "exif" in image.info:
            exif = image.getexif().get_ifd(ExifTags.IFD.Exif)
            return str(exif.get(ExifTags.Base.DateTimeOriginal, ""))
    return ""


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
        turned = ImageOps.exif_transpose(image)
        wide = turned.mode.startswith(("I", "F"))
        values = np.asarray(turned if wide else turned.convert("L"), dtype=np.float32)
    peak = values.max()
    return values / (1 if peak <= 1 else 255 if peak <= 255 else 65535)


def _decode(image: Image.Image, name: object) -> Photo:
    focal = exif_focal(image.getexif(), image.size)
    image.load()
    is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    turned = image if is_upright else ImageOps.exif_transpose(image)
    if turned.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255
        array = np.asarray(turned).clip(0, 65535).astype(np.uint16)
        if "transparency" in turned.info:
            array = np.dstack([array, np.uint16(65535) * (array != turned.info["transparency"])])
    elif turned.mode == "F":
        array = np.asarray(turned)
    else:
        mode = "RGBA" if turned.has_transparency_data else "RGB"
        array = np.asarray(turned if turned.mode == mode else turned.convert(mode))
    profile = image.info.get("icc_profile") or b""
    photo = _from_array(array, name)
    cropped = focal is not None and is_cropped(image.getexif(), image.size)
    return replace(
        photo,
        focal=None if cropped else focal,
        profile=profile if profile[16:19] == b"RGB" else None,
        is_cropped=cropped,
        name=str(name),
        exif=public_exif(image.getexif()),
        is_panorama=_is_panorama(image.info.get("xmp") or b"", photo.pixels.shape),
    )


def _is_panorama(xmp: bytes | str, shape: tuple[int, ...]) -> bool:
    text = xmp if isinstance(xmp, str) else xmp.decode(errors="replace")
    widths = set(re.findall(r"(?:CroppedAreaImage|FullPano)WidthPixels\W+(\d+)", text))
    is_tagged = re.search(r"ProjectionType\W+equirectangular", text) is not None
    return is_tagged and len(widths) < 2 and abs(shape[1] / shape[0] - 2) < 0.01


def read_16_bits(path: Path) -> np.ndarray | None:
    """Upright H×W×3 uint16, for a raw file, or a PNG or TIFF that has so many bits."""
    if path.suffix.lower() in raw.RAW_SUFFIXES:
        return raw.decode(path, 16)
    if path.suffix.lower() not in (".png", ".tif", ".tiff"):
        return None
    import imagecodecs

    with open_image(path) as image, silenced():
        content = path.read_bytes()
        bits = content[24] if image.format == "PNG" else np.max(image.getexif().get(258, 8))
        if bits != 16 or not image.mode.startswith(("RGB", "I")):
            return None
        decode: Any = imagecodecs.png_decode if image.format == "PNG" else imagecodecs.tiff_decode
        codes = upright(
            np.atleast_3d(decode(content)), image.getexif().get(ExifTags.Base.Orientation)
        )
    if codes.dtype != np.uint16 or codes.shape[2] not in (1, 3, 4):
        return None
    return np.ascontiguousarray(np.broadcast_to(codes[..., :3], (*codes.shape[:2], 3)))


def _from_array(array: np.ndarray, name: object, spare_alpha: bool = False) -> Photo:
    """With `spare_alpha`, an alpha that is zero throughout is an unused channel."""
    if array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] not in (1, 2, 3, 4):
        raise CrispdepthError(f"{name}: has shape {array.shape}, but a photo is H×W×3")
    check_size(array.shape[1], array.shape[0], name)
    array, alpha = _to_bytes(np.atleast_3d(array), name), None
    if array.shape[2] in (2, 4):
        array, alpha = array[..., :-1], array[..., -1]
        if not (alpha.any() or spare_alpha):
            raise CrispdepthError(f"{name}: is transparent throughout")
    pixels = np.array(np.broadcast_to(array, (*array.shape[:2], 3)), order="C")
    if alpha is None or alpha.min() == 255 or not alpha.any():
        return Photo(pixels)
    flat = Image.new("RGB", alpha.shape[::-1], (BACKDROP,) * 3)
    flat.paste(Image.fromarray(_without_fringe(pixels, alpha)), mask=Image.fromarray(alpha))
    return Photo(np.array(flat), alpha=alpha.copy())


def _without_fringe(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """A cut's soft edge is mixed with what was cut away, so it takes the solid colour beside it."""
    square, is_solid = np.ones((_FRINGE, _FRINGE), np.uint8), alpha == 255
    count = cv2.boxFilter(is_solid.view(np.uint8), -1, square.shape, normalize=False)
    is_fringe = (alpha > 0) & ~is_solid & (count > 0) & (cv2.erode(alpha, square) == 0)
    sums = cv2.boxFilter(pixels * is_solid[..., None], cv2.CV_16U, square.shape, normalize=False)
    pixels[is_fringe] = sums[is_fringe] // count[is_fringe, None]
    return pixels


def _to_bytes(array: np.ndarray, name: object) -> np.ndarray:
    if array.dtype == np.uint16:
        array = ((array.astype(np.uint32) + 128) // 257).astype(np.uint8)
    elif array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    elif array.dtype != np.uint8:
        raise CrispdepthError(
            f"{name}: holds {array.dtype}, but a photo is uint8, uint16, or floats from 0 to 1"
        )
    return array


def srgb(photo: Photo) -> np.ndarray:
    """The pixels for a file that can hold no colour profile."""
    if photo.profile is None:
        return photo.pixels
    try:
        profiles = io.BytesIO(photo.profile), ImageCms.createProfile("sRGB")
        return np.array(ImageCms.profileToProfile(Image.fromarray(photo.pixels), *profiles))
    except ImageCms.PyCMSError:  # viewers pass over a damaged profile too
        return photo.pixels
