"""Find the photos in a folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io.naming import absolute
from crispdepth.io.photo import SUFFIXES
from crispdepth.io.tags import is_result


def photos_under(folder: Path) -> list[Path]:
    """Every file with a photo's suffix, at any level, sorted. Hidden files and folders are left
    out: systems keep thumbnails and resource forks there under the photos' own names."""
    if not folder.is_dir():
        raise CrispdepthError(f"{folder}: is not a folder")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def gather_photos(inputs: Sequence[Path]) -> tuple[list[Path], Path]:
    """The given files and the photos in the given folders, once each, and their common parent.

    In a folder, what crispdepth wrote is not a photo.
    """
    photos: list[Path] = []
    for each in inputs:
        if each.is_dir():
            photos += [path for path in photos_under(each) if not is_result(path)]
        elif each.exists():
            photos.append(each)
        else:
            raise CrispdepthError(f"{each}: does not exist")
    if not photos:
        raise CrispdepthError(f"{', '.join(map(str, inputs))}: holds no photos")
    folders = [absolute(each) if each.is_dir() else absolute(each).parent for each in inputs]
    return list(dict.fromkeys(map(absolute, photos))), Path(os.path.commonpath(folders))
