"""The depth that phones store in a photo: Apple's in HEIC, and Google's two kinds in JPEG."""

import base64
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from crispdepth.errors import CrispdepthError, check_size, first_line
from crispdepth.io.photo import upright

_XMP, _EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_METRES = {"m": 1.0, "meters": 1.0, "mm": 0.001}
_HEIF_KINDS = {0: "disparity", 1: "disparity", 2: "affine"}
"""By HEIF's representation type: inverse depth, disparity, or depth, each in even steps."""


def embedded_depth(path: Path, image: Image.Image) -> tuple[np.ndarray, str] | None:
    """The upright H×W values and their kind, or None. `image` is the open photo."""
    try:
        if image.info.get("depth_images"):
            return _from_heif(image)
        return _from_xmp(path, image) if image.format in ("JPEG", "MPO") else None
    except (OSError, ValueError, LookupError, RuntimeError, ZeroDivisionError) as error:
        raise CrispdepthError(f"{path}: its depth map is damaged: {first_line(error)}") from error


def _from_heif(image: Image.Image) -> tuple[np.ndarray, str]:
    """A phone's disparity has no true zero, so it is not taken for metres."""
    stored: pillow_heif.HeifDepthImage = image.info["depth_images"][0]
    check_size(*stored.size, "its depth map")
    codes, facts = np.atleast_3d(np.asarray(stored))[..., 0], stored.info.get("metadata") or {}
    if (codes.shape[0] - codes.shape[1]) * (image.height - image.width) < 0:  # it was not turned
        codes = upright(codes, image.info.get("original_orientation"))
    low, high = facts.get("d_min", 0), facts.get("d_max", 1)
    values = low + (high - low) * (codes / np.float32(np.iinfo(codes.dtype).max))
    return values, _HEIF_KINDS.get(facts.get("representation_type", 1), "disparity")


def _from_xmp(path: Path, image: Image.Image) -> tuple[np.ndarray, str] | None:
    """GDepth has its map inside the XMP, and Dynamic Depth after the end of the photo."""
    xmp = _whole_xmp(image)
    if encoded := _field(xmp, "GDepth:Data"):
        prefix, content = "GDepth", base64.b64decode(re.sub(r"&#\w+;", "", encoded) + "==")
    elif name := _field(xmp, "DepthMap:DepthURI"):
        prefix, content = "DepthMap", _appended(path, xmp, name)
    else:
        return None
    with Image.open(io.BytesIO(content), formats=["PNG", "JPEG"]) as picture:
        check_size(*picture.size, "its depth map")
        is_wide = picture.mode.startswith("I")
        share = np.asarray(picture if is_wide else picture.convert("L"), np.float32)
    share = upright(share, image.getexif().get(ExifTags.Base.Orientation)) / (
        65535 if is_wide else 255
    )
    near, far = (float(_field(xmp, f"{prefix}:{end}")) for end in ("Near", "Far"))
    if _field(xmp, f"{prefix}:Format") == "RangeLinear":
        values = near + share * (far - near)
    else:
        values = 1 / ((1 - share) * (1 / near) + share * (1 / far))
    unit = _METRES.get(_field(xmp, f"{prefix}:Units").lower())
    return values * np.float32(unit or 1), "relative" if unit is None else "metric"


def _whole_xmp(image: Image.Image) -> str:
    """An extended part has its name, a 32-byte digest, the whole length and its own offset."""
    segments = [content for _, content in getattr(image, "applist", ())]
    plain = [content for content in segments if content.startswith(_XMP)]
    extended = sorted(
        part[len(_EXTENDED_XMP) :] for part in segments if part.startswith(_EXTENDED_XMP)
    )
    return b"".join([*plain, *(part[40:] for part in extended)]).decode(errors="replace")


def _fields(xmp: str, name: str) -> Iterator[re.Match[str]]:
    """XMP writes a property as an attribute or as an element."""
    return re.finditer(rf"""(?<![/\w])(?:{name})\s*(?:=\s*["']|>)([^"'<]*)""", xmp)


def _field(xmp: str, name: str) -> str:
    return next((match[1].strip() for match in _fields(xmp, name)), "")


def _appended(path: Path, xmp: str, name: str) -> bytes:
    """The directory lists the files that follow the photo in order, up to the file's end."""
    directory = re.search(r"Device:Container.*Device:Container", xmp, re.DOTALL)
    items = re.split(r"<rdf:li\b", directory[0] if directory else xmp)
    lengths = [int(_field(item, "Item:Length") or 0) for item in items]
    index = [_field(item, "Item:DataURI") for item in items].index(name)
    return path.read_bytes()[-sum(lengths[index:]) :][: lengths[index]]
