"""Find the photos in a folder."""

from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import SUFFIXES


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
