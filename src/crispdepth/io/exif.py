"""What is taken from a photo's EXIF: its focal length in pixels, and what a result may keep."""

import math
import struct
from collections.abc import Mapping
from contextlib import suppress

from PIL import ExifTags, Image

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0}
_SENSOR_MM, _EOS_SENSOR_MM = (4, 60), (20, 37)


def is_cropped(exif: Image.Exif, size: tuple[int, int]) -> bool:
    """Whether a photo of this width and height has another shape than its EXIF states."""
    tags, names = exif.get_ifd(ExifTags.IFD.Exif), ExifTags.Base
    stated = [tags.get(name, 0) for name in (names.ExifImageWidth, names.ExifImageHeight)]
    if not all(isinstance(length, int) and length > 0 for length in stated):
        return False
    expected = min(size) * max(stated) / min(stated)
    return abs(max(size) - expected) > 0.012 * expected + 2


def exif_focal(exif: Image.Exif, size: tuple[int, int]) -> float | None:
    """From the 35 mm equivalent, or as Canon writes it, from the sensor's resolution and width.

    A resizer may rewrite that width and leave the resolution. The sensor then comes out at a size
    that no such camera has, and nothing is returned.
    """
    tags, names = exif.get_ifd(ExifTags.IFD.Exif), ExifTags.Base

    def number(tag: int) -> float:
        try:
            value = float(tags.get(tag, 0))
        except (TypeError, ValueError):
            return 0
        return value if 0 < value < math.inf else 0

    if equivalent := number(names.FocalLengthIn35mmFilm):
        return equivalent * math.hypot(*size) / _FULL_FRAME_DIAGONAL_MM
    millimetres, resolution = number(names.FocalLength), number(names.FocalPlaneXResolution)
    if not (millimetres and resolution):
        return None
    width = max(number(names.ExifImageWidth), number(names.ExifImageHeight)) or max(size)
    sensor = width / resolution * _UNIT_MM.get(int(number(names.FocalPlaneResolutionUnit)), 25.4)
    least, most = _EOS_SENSOR_MM if "EOS" in str(exif.get(names.Model)) else _SENSOR_MM
    return millimetres * max(size) / sensor if least <= sensor <= most else None


_KEPT = "Make Model DateTime"
_KEPT_OF_EXPOSURE = (
    "DateTimeOriginal DateTimeDigitized OffsetTimeOriginal LensMake LensModel LensSpecification "
    "FocalLength FocalLengthIn35mmFilm FNumber ExposureTime ISOSpeedRatings"
)


def public_exif(exif: Image.Exif) -> Image.Exif:
    """The camera, the lens, the exposure and the date. Only listed fields are copied, so no place,
    serial number, maker note or thumbnail is."""
    kept, exposure = Image.Exif(), exif.get_ifd(ExifTags.IFD.Exif)
    kept.update(_chosen(exif, _KEPT))
    if fields := _chosen(exposure, _KEPT_OF_EXPOSURE):
        kept[ExifTags.IFD.Exif] = fields
    return kept


def _chosen(fields: Mapping[int, object], names: str) -> dict[int, object]:
    """A field whose value is not of its own type cannot be written again."""
    chosen = {}
    for tag in (ExifTags.Base[name].value for name in names.split()):
        with suppress(KeyError, TypeError, ValueError, AttributeError, struct.error):
            trial = Image.Exif()
            trial[tag] = fields[tag]
            trial.tobytes()
            chosen[tag] = fields[tag]
    return chosen
