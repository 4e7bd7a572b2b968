"""Find the photos in a folder."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io.clips import VIDEO_SUFFIXES
from crispdepth.io.naming import absolute
from crispdepth.io.photo import SUFFIXES
from crispdepth.io.sequences import frames_of, is_pattern
from crispdepth.io.tags import is_result


def is_clip(path: Path) -> bool:
    """Whether it names a video or a numbered sequence."""
    return path.suffix.lower() in VIDEO_SUFFIXES or is_pattern(path)


def photos_under(folder: Path, suffixes: Collection[str] = SUFFIXES) -> list[Path]:
    """Every file with a photo's suffix, at any level, sorted. Hidden files and folders are left
    out: systems keep thumbnails and resource forks there under the photos' own names."""
    if not folder.is_dir():
        raise CrispdepthError(f"{folder}: is not a folder")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def gather_photos(inputs: Sequence[Path], clips: bool = False) -> tuple[list[Path], Path]:
    """The given files and the photos in the given folders, once each, and their common parent.

    In a folder, what crispdepth wrote is not a photo, and EXR files count only where there is
    nothing else: beside photos they are depth. With `clips`, videos and patterns count too.
    """
    photos: list[Path] = []
    for entry in inputs:
        if entry.is_dir():
            for suffixes in (SUFFIXES | VIDEO_SUFFIXES if clips else SUFFIXES, [".exr"]):
                if listed := [
                    path for path in photos_under(entry, suffixes) if not is_result(path)
                ]:
                    break
            photos += listed
        elif entry.exists() or (clips and is_pattern(entry) and frames_of(entry)):
            photos.append(entry)
        else:
            raise CrispdepthError(f"{entry}: does not exist")
    if not photos:
        raise CrispdepthError(f"{', '.join(map(str, inputs))}: holds no photos")
    folders = [absolute(entry) if entry.is_dir() else absolute(entry).parent for entry in inputs]
    return list(dict.fromkeys(map(absolute, photos))), Path(os.path.commonpath(folders))
