"""Read and write the stored numbers of a depth file, with its tag. No units are applied here."""

import re
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image, ImageOps, PngImagePlugin

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io import tags
from crispdepth.io.atomic import atomic
from crispdepth.io.exr import read_exr
from crispdepth.io.photo import open_image
from crispdepth.io.size import check_size

_PFM_HEADER = re.compile(rb"P([fF])\s+(\d+)\s+(\d+)\s+(\S+)[ \r]*\n")


def read_array(path: Path) -> tuple[np.ndarray, tags.Tag]:
    """The file's H×W values in their stored type, and its tag (empty if it has none)."""
    reader = {".npy": _read_npy, ".pfm": _read_pfm, ".exr": _read_exr}
    try:
        array, tag = reader.get(path.suffix.lower(), _read_image)(path)
    except CrispdepthError:
        raise
    except (OSError, ValueError, RuntimeError, EOFError) as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error
    tags.check_readable(tag, path)
    return _one_channel(array, path), tag


def _one_channel(array: np.ndarray, path: Path) -> np.ndarray:
    if array.ndim == 3 and array.shape[0] == 1 and array.shape[2] > 4:
        array = array[0]
    if array.ndim == 3 and array.shape[2] in (1, 3, 4):
        for channel in range(1, min(array.shape[2], 3)):
            if not np.array_equal(array[..., 0], array[..., channel], equal_nan=True):
                raise CrispdepthError(
                    f"{path}: is a colour picture, not depth; use the file with the raw values"
                )
        array = array[..., 0]
    if array.ndim != 2 or array.dtype.kind not in "uif":
        raise CrispdepthError(
            f"{path}: holds {array.dtype} of shape {array.shape}, but depth is H×W numbers"
        )
    check_size(array.shape[1], array.shape[0], path)
    return array


def _read_npy(path: Path) -> tuple[np.ndarray, tags.Tag]:
    return np.lib.format.open_memmap(path, mode="r"), {}


def _read_pfm(path: Path) -> tuple[np.ndarray, tags.Tag]:
    """Only the sign of the header's scale is used; OpenCV would also divide by its size."""
    with path.open("rb") as file:
        header = _PFM_HEADER.match(file.read(128))
    if header is None:
        raise CrispdepthError(f"{path}: is not a PFM file")
    shape = int(header[3]), int(header[2]), 1 if header[1] == b"f" else 3
    check_size(shape[1], shape[0], path)
    dtype = "<f4" if float(header[4]) < 0 else ">f4"
    return np.memmap(path, dtype, "r", header.end(), shape)[::-1], {}


def _read_exr(path: Path) -> tuple[np.ndarray, tags.Tag]:
    channels, header = read_exr(path)
    names = [name for name in channels if name.split(".")[-1] == "Z"] or list(channels)
    if len(names) != 1:
        raise CrispdepthError(f"{path}: needs one channel named Z, but has {', '.join(names)}")
    return channels[names[0]], tags.decode(header.get(tags.KEY))


def _read_image(path: Path) -> tuple[np.ndarray, tags.Tag]:
    with open_image(path) as image:
        tag = tags.of_image(image)
        upright = ImageOps.exif_transpose(image)
        if upright.mode in ("P", "LA", "CMYK"):
            upright = upright.convert("RGB")
        return np.asarray(upright), tag


def write_array(
    path: Path,
    array: np.ndarray,
    tag: tags.Tag,
    coverage: np.ndarray | None = None,
    profile: bytes | None = None,
) -> None:
    """Write in the container that the suffix names. NPY and PFM have no place for the tag.

    An EXR can also take a `coverage` channel, and a picture its colour `profile`.
    """
    text, suffix = tags.encode(tag), path.suffix.lower()
    with atomic(path) as partial:
        if suffix == ".png":
            info = PngImagePlugin.PngInfo()
            info.add_text(tags.KEY, text)
            Image.fromarray(array).save(
                partial, "PNG", pnginfo=info, icc_profile=profile, compress_level=3
            )
        elif suffix in (".jpg", ".jpeg"):
            Image.fromarray(array).save(
                partial, "JPEG", comment=text, icc_profile=profile, quality=92, subsampling=0
            )
        elif suffix in (".tif", ".tiff"):
            Image.fromarray(array).save(partial, "TIFF", description=text, icc_profile=profile)
        elif suffix == ".pfm":
            Image.fromarray(array).save(partial, "PPM")
        elif suffix == ".npy":
            with partial.open("wb") as file:
                np.save(file, array)
        elif suffix == ".exr":
            header = {"compression": OpenEXR.ZIP_COMPRESSION, tags.KEY: text}
            named = {"Z": array} | ({} if coverage is None else {"coverage": coverage})
            channels = {name: np.ascontiguousarray(each) for name, each in named.items()}
            with partial.open("wb") as file:
                OpenEXR.File(header, channels).write(file)
        else:
            raise CrispdepthError(f"{path}: no format has the suffix {suffix!r}")
