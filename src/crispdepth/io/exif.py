"""The focal length in pixels that a photo's EXIF gives."""

import math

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
