"""Write an array in the container that a file's suffix names."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR
from PIL import Image, PngImagePlugin

from crispdepth.errors import CrispdepthError
from crispdepth.io import tags
from crispdepth.io.results import write_result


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
) -> None:
    """NPY and PFM have no place for the tag.

    An EXR can also take a `coverage` channel, and a picture its colour `profile`.
    """
    text, suffix, file = tags.encode(tag), path.suffix.lower(), io.BytesIO()
    if suffix == ".png":
        info = PngImagePlugin.PngInfo()
        info.add_text(tags.KEY, text)
        content = encoded(array, "PNG", pnginfo=info, icc_profile=profile, compress_level=3)
    elif suffix in (".jpg", ".jpeg"):
        content = encoded(
            array, "JPEG", comment=text, icc_profile=profile, quality=92, subsampling=0
        )
    elif suffix in (".tif", ".tiff"):
        content = encoded(array, "TIFF", description=text, icc_profile=profile)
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
