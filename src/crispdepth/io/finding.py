"""Find the photos in a folder."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io import containers
from crispdepth.io.naming import absolute
from crispdepth.io.photo import SUFFIXES
from crispdepth.io.sequences import frames_of, is_pattern
from crispdepth.io.tags import is_result


def is_clip(path: Path) -> bool:
    return path.suffix.lower() in containers.SUFFIXES or is_pattern(path)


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
    for each in inputs:
        if each.is_dir():
            for suffixes in (SUFFIXES | containers.SUFFIXES if clips else SUFFIXES, [".exr"]):
                if found := [path for path in photos_under(each, suffixes) if not is_result(path)]:
                    break
            photos += found
        elif each.exists() or (clips and is_pattern(each) and frames_of(each)):
            photos.append(each)
        else:
            raise CrispdepthError(f"{each}: does not exist")
    if not photos:
        raise CrispdepthError(f"{', '.join(map(str, inputs))}: holds no photos")
    folders = [absolute(each) if each.is_dir() else absolute(each).parent for each in inputs]
    return list(dict.fromkeys(map(absolute, photos))), Path(os.path.commonpath(folders))
