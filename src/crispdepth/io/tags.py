"""The JSON tag in every result that can hold one. It says what the values mean."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from crispdepth.errors import CrispdepthError
from crispdepth.io import raw
from crispdepth.io.clips import VIDEO_SUFFIXES, open_video
from crispdepth.io.formats import PICTURES
from crispdepth.io.photo import open_image
from crispdepth.io.results import BLANK

KEY = "crispdepth"
VERSION = 1
Tag = dict[str, Any]


def encode(tag: Tag) -> str:
    """As JSON, with the version and a blank seal."""
    return json.dumps({KEY: VERSION, **tag, "seal": BLANK})


def decode(text: object) -> Tag:
    """The tag in `text`; empty if the text is someone else's."""
    if isinstance(text, bytes):
        text = text.decode("latin-1")
    if not isinstance(text, str) or not text.startswith(f'{{"{KEY}":'):
        return {}
    with suppress(ValueError):  # an editor may have cut it, or added to it
        return dict(json.JSONDecoder().raw_decode(text)[0])
    return {}


def of_image(image: Image.Image) -> Tag:
    """An open image's tag, or an empty one."""
    if image.format == "TIFF":
        return decode(image.getexif().get(ExifTags.Base.ImageDescription))
    return decode(image.info.get(KEY) or image.info.get("comment"))


def of_video(path: Path) -> Tag:
    """A video's tag, or an empty one."""
    with open_video(path) as container:
        return decode(container.metadata.get("comment") or container.metadata.get("COMMENT"))


def check_readable(tag: Tag, path: Path) -> None:
    """Refuse a newer version, and a picture that holds no depth."""
    if tag.get(KEY, 0) > VERSION:
        raise CrispdepthError(f"{path}: was written by a newer crispdepth; upgrade to read it")
    if (encoding := tag.get("encoding")) in (*PICTURES, "picture"):
        what = f"{encoding} picture" if encoding in PICTURES else encoding
        raise CrispdepthError(f"{path}: is a {what}, not a depth file")


def is_result(path: Path) -> bool:
    """Whether crispdepth wrote this image or video."""
    if path.suffix.lower() == ".exr":
        with path.open("rb") as file:
            return f"{KEY}\0string".encode() in file.read(1024)
    if path.suffix.lower() in raw.SUFFIXES:
        return False
    try:
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return bool(of_video(path))
        with open_image(path) as image:
            return bool(of_image(image))
    except CrispdepthError:
        return False
