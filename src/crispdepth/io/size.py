"""The limit on a picture's size."""

from crispdepth.errors import CrispdepthError

MAX_PIXELS = 200_000_000


def check_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        raise CrispdepthError(f"{name}: {width}×{height} is over the limit of 200 megapixels")
    if width * height == 0:
        raise CrispdepthError(f"{name}: has no pixels")
