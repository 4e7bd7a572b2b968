"""Read and write the stored numbers of a depth file, with its tag. No units are applied here."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image, ImageOps, PngImagePlugin

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io import tags
from crispdepth.io.atomic import atomic
from crispdepth.io.photo import check_size, open_image

_PFM_HEADER = re.compile(rb"P([fF])\s+(\d+)\s+(\d+)\s+(\S+)[ \r]*\n")
_HUSH = threading.Lock()


def read_array(path: Path) -> tuple[np.ndarray, tags.Tag]:
    """The file's H×W values in their stored type, and its tag (empty if it has none)."""
    reader = {".npy": _read_npy, ".pfm": _read_pfm, ".exr": _read_exr}
    try:
        array, tag = reader.get(path.suffix.lower(), _read_image)(path)
    except CrispdepthError:
        raise
    except (OSError, ValueError, RuntimeError, EOFError) as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error
    if tag.get(tags.KEY, 0) > tags.VERSION:
        raise CrispdepthError(f"{path}: was written by a newer crispdepth; upgrade to read it")
    if tag.get("encoding") == "preview":
        raise CrispdepthError(f"{path}: is a preview picture, not a depth file")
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


@contextmanager
def _hushed() -> Iterator[None]:
    """OpenEXR prints its own lines about a damaged file, from C and from Python."""
    with _HUSH, open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@_hushed()
def _read_exr(path: Path) -> tuple[np.ndarray, tags.Tag]:
    with path.open("rb") as file:
        if file.read(4) != b"v/1\x01":
            raise CrispdepthError(f"{path}: is not an EXR file")
    with OpenEXR.File(str(path), header_only=True) as exr:
        low, high = exr.header()["dataWindow"]
        check_size(int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1, path)
    with OpenEXR.File(str(path)) as exr:
        if not exr.parts:
            raise CrispdepthError(f"{path}: is damaged or cut off")
        channels = exr.channels()
        names = [name for name in channels if name.split(".")[-1] == "Z"] or list(channels)
        if len(names) != 1:
            raise CrispdepthError(f"{path}: needs one channel named Z, but has {', '.join(names)}")
        return channels[names[0]].pixels, tags.decode(exr.header().get(tags.KEY))


def _read_image(path: Path) -> tuple[np.ndarray, tags.Tag]:
    with open_image(path) as image:
        tag = tags.of_image(image)
        upright = ImageOps.exif_transpose(image)
        if upright.mode in ("P", "LA", "CMYK"):
            upright = upright.convert("RGB")
        return np.asarray(upright), tag


def write_array(path: Path, array: np.ndarray, tag: tags.Tag) -> None:
    """Write in the container that the suffix names. NPY and PFM have no place for the tag."""
    text, suffix = tags.encode(tag), path.suffix.lower()
    with atomic(path) as partial:
        if suffix == ".png":
            info = PngImagePlugin.PngInfo()
            info.add_text(tags.KEY, text)
            Image.fromarray(array).save(partial, "PNG", pnginfo=info, compress_level=3)
        elif suffix in (".jpg", ".jpeg"):
            Image.fromarray(array).save(partial, "JPEG", comment=text, quality=92, subsampling=0)
        elif suffix in (".tif", ".tiff"):
            Image.fromarray(array).save(partial, "TIFF", description=text)
        elif suffix == ".pfm":
            Image.fromarray(array).save(partial, "PPM")
        elif suffix == ".npy":
            with partial.open("wb") as file:
                np.save(file, array)
        elif suffix == ".exr":
            header = {"compression": OpenEXR.ZIP_COMPRESSION, tags.KEY: text}
            with partial.open("wb") as file:
                OpenEXR.File(header, {"Z": np.ascontiguousarray(array)}).write(file)
        else:
            raise CrispdepthError(f"{path}: no format has the suffix {suffix!r}")
