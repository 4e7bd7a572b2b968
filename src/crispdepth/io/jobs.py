"""Decide, before any work, which files a command reads and writes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io import containers, formats
from crispdepth.io.finding import gather_photos, is_clip
from crispdepth.io.naming import absolute, is_foreign, match_results, no_result, plan_outputs
from crispdepth.io.photo import SUFFIXES as PHOTO_SUFFIXES
from crispdepth.io.sequences import files_named, is_pattern

_KINDS_OF_INPUT = {
    False: ("png,preview", formats.format_named),
    True: ("mp4,preview", formats.clip_format),
}
"""For a photo and for a clip: the default formats, and how one is found by name."""
_FILE_SUFFIXES = formats.SUFFIXES | PHOTO_SUFFIXES | containers.SUFFIXES


@dataclass(frozen=True)
class Job:
    photo: Path
    outputs: dict[str, Path]
    """By format name."""
    pictures: dict[str, Path] = field(default_factory=dict)


def plan_jobs(
    photos: Sequence[Path],
    root: Path,
    output: Path,
    format_names: str | None = None,
    pictures: Sequence[str] = (),
) -> list[Job]:
    """No output is a photo, another photo's output, or a picture that crispdepth did not write.

    `pictures` names further files to look at, for each photo.
    """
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
        plans = [{find(output, name).name: output}]
    elif output.exists() and not output.is_dir():
        raise CrispdepthError(f"{output}: is a file, not a folder")
    else:
        plans = plan_outputs(photos, root, output, chosen)
    refuse_inputs([path for plan in plans for path in plan.values()], photos)
    refuse_foreign(output)
    return [
        Job(photo, plan, {name: plan.pop(name) for name in pictures})
        for photo, plan in zip(photos, plans, strict=True)
    ]


def _clip_format_for(path: Path, name: str | None) -> formats.Format:
    if (
        is_pattern(path)
        and (found := formats.format_for(path, name)).name not in formats.VIDEO_FORMATS
    ):
        return found
    for each in formats.VIDEO_FORMATS.values():
        if path.suffix.lower() in each.suffixes and name in (None, each.name):
            return each
    raise CrispdepthError(
        f"{path}: a video's depth goes to an .mp4, .mkv or .npy of its format, "
        "or to frames such as z.####.exr"
    )


def refuse_foreign(path: Path) -> None:
    if is_foreign(path):
        raise CrispdepthError(
            f"{path}: is a picture that crispdepth did not write; choose another name"
        )


def plan_pairs(
    image: Path, depth: Path, output: Path, format_names: str | None = None
) -> tuple[list[Job], dict[Path, Path]]:
    """The jobs, and the depth file of each photo that has one. The two may share a folder."""
    photos, root = gather_photos([image], clips=not image.is_dir())
    if not any(each.exists() for each in files_named(depth)):
        raise CrispdepthError(f"{depth}: does not exist")
    if depth.is_dir() and is_clip(photos[0]):
        raise CrispdepthError(f"{depth}: is a folder; name a clip's frames, as in z.####.exr")
    if depth.is_dir():
        sources = match_results(photos, depth)
        taken = set(map(absolute, sources.values()))
        photos = [photo for photo in photos if photo not in taken]
        if not sources:
            raise no_result(photos[0], depth)
    elif image.is_dir():
        raise CrispdepthError(f"{depth}: is one file, but {image} is a folder; give two of a kind")
    else:
        sources = {photos[0]: depth}
    jobs = plan_jobs(photos, root, output, format_names)
    refuse_inputs([path for job in jobs for path in job.outputs.values()], list(sources.values()))
    return jobs, sources


def refuse_inputs(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Compare files and not names, which links and case can hide."""

    def identity(path: Path) -> tuple[int, int]:
        status = os.stat(path)
        return status.st_dev, status.st_ino

    read = {identity(each) for path in inputs for each in files_named(path) if each.exists()}
    for path in (each for name in outputs for each in files_named(name)):
        if path.exists() and identity(path) in read:
            raise CrispdepthError(
                f"{path}: is an input, and would be overwritten; choose another name"
            )


def refuse_others(path: Path, mark: str, inputs: Iterable[Path]) -> None:
    """An earlier result, which has `mark` near its start, may be replaced, and nothing else."""
    if not path.exists():
        return
    refuse_inputs([path], inputs)
    if not path.is_file():
        raise CrispdepthError(f"{path}: is not a plain file")
    with path.open("rb") as file:
        start = file.read(200)
    if start and mark.encode() not in start:
        raise CrispdepthError(
            f"{path}: is not an earlier result, and would be overwritten; choose another name"
        )
