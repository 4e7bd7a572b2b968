"""Write an array in the container that a file's suffix names."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR
from PIL import ExifTags, Image, PngImagePlugin

from crispdepth.errors import CrispdepthError
from crispdepth.io import tags
from crispdepth.io.results import write_result

_PNG_HEADER = 33
"""Bytes, to the end of the first chunk."""


def encoded(array: np.ndarray, format: str, **options: Any) -> bytes:
    """A picture's bytes. Given a file, Pillow's encoders do not notice a short write."""
    file = io.BytesIO()
    Image.fromarray(array).save(file, format, **options)
    return file.getvalue()


def write_array(
    path: Path,
    array: np.ndarray,
    tag: tags.Tag,
    coverage: np.ndarray | None = None,
    profile: bytes | None = None,
    exif: Image.Exif | None = None,
) -> None:
    """NPY and PFM have no place for the tag.

    An EXR can also take a `coverage` channel, and a picture its colour `profile` and `exif`.
    """
    text, suffix, file = tags.encode(tag), path.suffix.lower(), io.BytesIO()
    options: dict[str, Any] = {"icc_profile": profile} | ({"exif": exif.tobytes()} if exif else {})
    is_deep = array.ndim == 3 and array.dtype == np.uint16  # which Pillow cannot write
    if suffix == ".png":
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_text(tags.KEY, text)
        content = _png(array, options)
    elif suffix in (".jpg", ".jpeg"):
        content = encoded(array, "JPEG", comment=text, quality=92, subsampling=0, **options)
    elif suffix in (".tif", ".tiff") and is_deep:
        content = _deep_tiff(array, text, profile, exif or Image.Exif())
    elif suffix in (".tif", ".tiff"):
        content = encoded(array, "TIFF", description=text, **options)
    elif suffix == ".pfm":
        content = encoded(array, "PPM")
    elif suffix == ".npy":
        np.save(file, array)
        content = file.getvalue()
    elif suffix == ".exr":
        header = {"compression": OpenEXR.ZIP_COMPRESSION, tags.KEY: text}
        named = {"Z": array} | ({} if coverage is None else {"coverage": coverage})
        planes = {name: np.ascontiguousarray(plane) for name, plane in named.items()}
        OpenEXR.File(header, planes).write(file)
        content = file.getvalue()
    else:
        raise CrispdepthError(f"{path}: no format has the suffix {suffix!r}")
    write_result(path, content)


def _png(array: np.ndarray, options: dict[str, Any]) -> bytes:
    """libpng is three times as fast as Pillow, and writes 16-bit colour. The metadata's chunks come
    from a picture of one pixel."""
    import imagecodecs

    up = imagecodecs.PNG.FILTER.UP
    picture = bytes(imagecodecs.png_encode(np.ascontiguousarray(array), level=1, filter=up))
    carrier = encoded(np.zeros((1, 1, 3), np.uint8), "PNG", **options)
    return (
        picture[:_PNG_HEADER]
        + carrier[_PNG_HEADER : carrier.rindex(b"IDAT") - 4]
        + picture[_PNG_HEADER:]
    )


def _deep_tiff(array: np.ndarray, text: str, profile: bytes | None, exif: Image.Exif) -> bytes:
    """EXIF's texts go among the picture's own tags, as TIFF/EP has them."""
    import tifffile

    fields, file = {**exif, **exif.get(ExifTags.IFD.Exif, {})}, io.BytesIO()
    texts = [
        (tag, "s", 0, value.encode(), True)
        for tag, value in fields.items()
        if isinstance(value, str)
    ]
    tifffile.imwrite(
        file,
        array,
        photometric="rgb",
        description=text,
        metadata=None,
        iccprofile=profile,
        extratags=texts,
    )
    return file.getvalue()
