"""Open a video file, and nothing that it points to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crispdepth.errors import CrispdepthError, first_line

if TYPE_CHECKING:
    from av.container import InputContainer

SUFFIXES = frozenset(".mp4 .m4v .mov .mkv .webm .avi .mts .m2ts .mpg .mpeg .wmv .mxf .3gp".split())
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,mxf"}
"""A playlist with a video's suffix would fetch what it lists."""


@contextmanager
def open_video(path: Path) -> "Iterator[InputContainer]":
    import av

    is_strict = int(av.__version__.split(".")[0]) < 19  # about tags that are not UTF-8
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if is_strict else {}
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", options=_OPTIONS, **lenient) as container,
        ):
            if not container.streams.video:
                raise CrispdepthError(f"{path}: has no picture")
            yield container
    except (av.FFmpegError, OSError) as error:
        raise CrispdepthError(f"{path}: cannot be read as a video: {first_line(error)}") from error
