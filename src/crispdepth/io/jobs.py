"""Decide, before any work, which files a command reads and writes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io import formats
from crispdepth.io.clips import VIDEO_SUFFIXES
from crispdepth.io.finding import gather_photos, is_clip
from crispdepth.io.naming import absolute, identities, match_results, no_result, plan_outputs
from crispdepth.io.photo import SUFFIXES as PHOTO_SUFFIXES
from crispdepth.io.results import check_replaceable
from crispdepth.io.sequences import files_named, is_pattern

_KINDS_OF_INPUT = {
    False: ("png,preview", formats.format_named),
    True: ("mp4,preview", formats.clip_format),
}
"""For a photo and for a clip: the default formats, and how one is found by name."""
_PICTURE_SUFFIXES = dict.fromkeys((".jpg", ".jpeg", ".heic", ".heif"), ".jpg") | dict.fromkeys(
    (".tif", ".tiff"), ".tif"
)
_FILE_SUFFIXES = formats.SUFFIXES | PHOTO_SUFFIXES | VIDEO_SUFFIXES


@dataclass(frozen=True)
class Job:
    """A photo or a clip, and the file to write in each format."""

    photo: Path
    plan: dict[formats.Format, Path]

    @property
    def outputs(self) -> dict[str, Path]:
        """By format name."""
        return {format.name: path for format, path in self.plan.items() if format.holds}

    @property
    def pictures(self) -> dict[str, Path]:
        """The files that only show a stage, by name."""
        return {format.name: path for format, path in self.plan.items() if not format.holds}

    @property
    def files(self) -> list[Path]:
        """Its outputs, and of numbered frames those that exist."""
        return [file for format, path in self.plan.items() for file in format.files(path)]


@dataclass(frozen=True)
class Destination:
    """Where a command's results go: a folder, or one file."""

    output: Path
    format_names: str | None = None
    overwrite: bool = False
    tell: Callable[[str], None] = lambda _: None
    """Hears of each result that takes another name."""


def plan_jobs(
    photos: Sequence[Path],
    root: Path,
    to: Destination,
    pictures: Sequence[str] = (),
    others: Sequence[Path] = (),
) -> list[Job]:
    """No output is a photo, one of the `others` that are read, or a file that would be lost.

    `pictures` names further files to look at, for each photo.
    """
    output, format_names = to.output, to.format_names
    stages = [
        formats.Format(name, f"_stage{number}_{name}.png", (".png",))
        for number, name in enumerate(pictures, 1)
    ]
    if pictures and any(map(is_clip, photos)):
        raise CrispdepthError("--stages is for photos, not videos")

    def chosen(photo: Path) -> list[formats.Format]:
        default, named = _KINDS_OF_INPUT[is_clip(photo)]
        names = [name for name in (format_names or default).split(",") if name.strip()]
        return [*dict.fromkeys(map(named, names or [""])), *stages]

    if output.suffix.lower() in _FILE_SUFFIXES and not output.is_dir():
        if len(photos) > 1 or pictures or (format_names and len(chosen(photos[0])) > 1):
            raise CrispdepthError(
                f"{output}: is one file, but there are several results; name a folder"
            )
        name = chosen(photos[0])[0].name if format_names else None
        find = _clip_format_for if is_clip(photos[0]) else formats.format_for
        job = Job(photos[0], {find(output, name): output})
        check_outputs(job.files, [*photos, *others], to.overwrite)
        return [job]
    if output.exists() and not output.is_dir():
        raise CrispdepthError(f"{output}: is a file, not a folder")
    read = identities(file for path in (*photos, *others) for file in files_named(path))
    plans = plan_outputs(photos, root, output, chosen, to.overwrite, read, to.tell)
    return list(map(Job, photos, plans))


def _clip_format_for(path: Path, name: str | None) -> formats.Format:
    for format in formats.VIDEO_FORMATS.values():
        if path.suffix.lower() in format.suffixes and name in (None, format.name):
            return format
    if is_pattern(path) and path.suffix.lower() in formats.SUFFIXES:
        still = formats.format_for(path, name)
        if still.name not in formats.VIDEO_FORMATS:
            return formats.clip_format(still.name)
    raise CrispdepthError(
        f"{path}: a video's depth goes to an .mp4, .mkv or .npy of its format, "
        "or to frames such as z.####.exr"
    )


def plan_pairs(
    image: Path, depth: Path | None, to: Destination
) -> tuple[list[Job], dict[Path, list[Path]]]:
    """The jobs, and the depth files of each photo that has any. The two may share a folder.

    Without `depth`, each photo is its own depth file.
    """
    photos, root = gather_photos([image], clips=not image.is_dir())
    if depth is None:
        if is_clip(photos[0]):
            raise CrispdepthError(f"{image}: a clip holds no depth of its own; give its depth too")
        return plan_jobs(photos, root, to), {photo: [photo] for photo in photos}
    if not any(file.exists() for file in files_named(depth)):
        raise CrispdepthError(f"{depth}: does not exist")
    if depth.is_dir() and is_clip(photos[0]):
        raise CrispdepthError(f"{depth}: is a folder; name a clip's frames, as in z.####.exr")
    if depth.is_dir():
        sources = match_results(photos, depth)
        taken = {absolute(file) for files in sources.values() for file in files}
        photos = [photo for photo in photos if photo not in taken]
        if not sources:
            raise no_result(photos[0], depth)
    elif image.is_dir():
        raise CrispdepthError(f"{depth}: is one file, but {image} is a folder; give two of a kind")
    else:
        sources = {photos[0]: [depth]}
    read = [file for files in sources.values() for file in files]
    return plan_jobs(photos, root, to, (), read), sources


def plan_pictures(
    folder: Path, depth: Path | None, to: Destination, name: str
) -> tuple[list[Job], dict[Path, list[Path]]]:
    """As `plan_pairs`, for an effect's pictures. A JPEG or a HEIC gives a JPEG, a TIFF a TIFF, and
    anything else a PNG, which has room for alpha and 16 bits."""
    if to.output.suffix.lower() in _FILE_SUFFIXES or to.output.is_file():
        raise CrispdepthError(f"{to.output}: is one file, but {folder} is a folder; name a folder")
    photos, root = gather_photos([folder])
    sources = {} if depth is None else match_results(photos, depth)
    read = [file for files in sources.values() for file in files]
    taken = set(map(absolute, read))
    photos = [photo for photo in photos if photo not in taken]

    def chosen(photo: Path) -> list[formats.Format]:
        suffix = _PICTURE_SUFFIXES.get(photo.suffix.lower(), ".png")
        return [formats.Format(name, f"_{name}{suffix}", (suffix,), "a picture")]

    plans = plan_outputs(
        photos, root, to.output, chosen, to.overwrite, identities([*photos, *read]), to.tell
    )
    return list(map(Job, photos, plans)), sources


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path], overwrite: bool = False) -> None:
    """For files that the user names. Not even `overwrite` replaces an input."""
    read = identities(file for path in inputs for file in files_named(path))
    for path in outputs:
        if not identities([path]).isdisjoint(read):
            raise CrispdepthError(
                f"{path}: is an input, and would be overwritten; choose another name"
            )
    check_replaceable(outputs, overwrite)
